"""`inspector compare` and `inspector diff`."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from inspector.api import comparing
from inspector.api.model import Model
from inspector.cli import options
from inspector.cli.analyses import announce, deliver
from inspector.cli.golden import golden
from inspector.cli.options import (
    emit,
    is_page,
    open_model,
    parse_reference,
    parse_scaling,
)
from inspector.cli.thresholds import Failures, Thresholds, parse_share
from inspector.display.result import Record, Result, Section
from inspector.display.showable import Showable
from inspector.display.text import printable
from inspector.errors import InputError
from inspector.files import atomic_output

_MODEL = "A model file, or sample:NAME."


@dataclass(frozen=True, repr=False)
class _WithExtras(Result):
    comparison: Result
    extras: dict[str, Result]

    def sections(self) -> list[Section]:
        parts = self.comparison, *self.extras.values()
        return [section for part in parts for section in part.sections()]

    def to_dict(self) -> Record:
        extras = {name: part.to_dict() for name, part in self.extras.items()}
        return self.comparison.to_dict() | extras


def compare(
    reference: Annotated[str, Argument(metavar="REFERENCE", help=_MODEL)],
    candidate: Annotated[
        str | None, Argument(metavar="[CANDIDATE]", help="By default, the same model.")
    ] = None,
    files: options.SampleFiles = None,
    inputs: options.SampleOptions = None,
    labels: options.LabelsPath = None,
    dump: Annotated[
        Path | None, Option(help="A device's tensors (.npz or a folder), in place of CANDIDATE.")
    ] = None,
    arithmetic: Annotated[
        str, Option(help="litert or tflite-micro; or one for each side, as in litert,tflite-micro.")
    ] = "litert",
    in_float: Annotated[
        list[str] | None,
        Option("--in-float", metavar="NODE", help="What if this node were in float; or: worst."),
    ] = None,
    repair: Annotated[
        Path | None, Option(metavar="FILE", help="Set better ranges, and save the model here.")
    ] = None,
    keep_in_float: Annotated[
        float | None,
        Option(metavar="DB", help="Find the nodes to leave in float for this output SQNR."),
    ] = None,
    recipe: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the quantizer's settings for those nodes, as JSON."),
    ] = None,
    min_sqnr: Annotated[
        float | None, Option(metavar="DB", help="Fail if an output's SQNR is lower.")
    ] = None,
    min_agreement: Annotated[
        str | None, Option(metavar="SHARE", help="Fail if top-1 agreement is lower, as in 99%.")
    ] = None,
    max_accuracy_drop: Annotated[
        str | None, Option(metavar="SHARE", help="Fail if accuracy drops by more, as in 1%.")
    ] = None,
    scores: options.ScoresName = None,
    tolerance: Annotated[
        float, Option(help="For a mismatch of floats, as a share of the largest value.")
    ] = 1e-4,
    signature: options.SignatureName = None,
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    bgr: options.Bgr = False,
    sample_rate: options.SampleRate = None,
    hop: options.Hop = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Find where two models, two arithmetics, or a model and a device part ways.

    -o FILE.html writes a report. The exit status is 1 if the candidate misses a threshold, if
    --keep-in-float cannot reach its SQNR, or if a tensor of a --dump mismatches.
    """
    thresholds = Thresholds(
        min_sqnr,
        parse_share("--min-agreement", min_agreement),
        parse_share("--max-accuracy-drop", max_accuracy_drop),
    )
    if recipe is not None and bool(in_float) == (keep_in_float is not None):
        raise InputError("--recipe needs either --keep-in-float or --in-float.")
    written = [path.resolve() for path in (repair, recipe, output) if path]
    if len(set(written)) < len(written):
        raise InputError("--repair, --recipe and --output each need a file of their own.")
    scored = None if scores is None else parse_reference(scores)
    first = open_model(reference)
    given = [*(files or ()), *(inputs or ())]
    reading: dict[str, Any] = {
        "signature": signature,
        "scaling": parse_scaling(scaling),
        "resize": resize,
        "bgr": bgr,
        "sample_rate": sample_rate,
    }
    if dump is not None:
        if in_float or repair or keep_in_float is not None:
            raise InputError(
                "--in-float, --keep-in-float and --repair need two models, not a dump."
            )
        if hop:
            raise InputError("--hop needs two models, not a dump.")
        given = [candidate, *given] if candidate else given
        trace = first.run(options.inputs_or_example(given, first), arithmetic=arithmetic, **reading)
        against = comparing.compare(trace, dump, labels=labels, tolerance=tolerance, scores=scored)
        missed = thresholds.check(against) if thresholds else None
        _deliver(against, {"thresholds": missed} if missed else {}, as_json, output, first)
        raise Exit(1 if against.first_mismatch or (missed and missed.lines) else 0)
    arithmetics: Any = tuple(part.strip() for part in arithmetic.split(","))
    if candidate is None and len(arithmetics) == 1:
        raise InputError("Give a second model, --dump, or --arithmetic litert,tflite-micro.")
    second = first if candidate is None else open_model(candidate)
    samples, truth = options.labelled_samples(given, labels, first, second)
    comparison = comparing.compare(
        first,
        second,
        samples,
        truth,
        arithmetic=arithmetics if len(arithmetics) > 1 else arithmetics[0],
        hop=hop,
        tolerance=tolerance,
        scores=scored,
        **reading,
    )
    failures = thresholds.check(comparison) if thresholds else None
    extras: dict[str, Result] = {}
    passed = not (failures and failures.lines)
    if in_float:
        worst = comparison.ranked[:1] if "worst" in in_float else ()
        nodes = [parse_reference(text) for text in in_float if text != "worst"]
        extras["what_if"] = prediction = comparison.what_if([*nodes, *worst])
    if keep_in_float is not None:
        extras["keep_in_float"] = prediction = comparison.keep_in_float(min_sqnr_db=keep_in_float)
        passed = passed and prediction.reached
    if recipe is not None:
        content = json.dumps(prediction.recipe, indent=2).encode()
        with atomic_output(recipe, protect=first.origin.paths | second.origin.paths) as file:
            file.write(content + b"\n")
    if repair is not None:
        extras["repair"] = repaired = comparison.repair()
        Model.of(repaired.model).save(repair)
    if failures:
        extras["thresholds"] = failures
    _deliver(comparison, extras, as_json, output, first, second)
    for path in filter(None, (repair, recipe)):
        # Standard output may be JSON or CSV for another program.
        print(f"Wrote {printable(str(path))}.", file=sys.stderr)
    raise Exit(int(not passed))


def _deliver(
    comparison: Showable,
    extras: dict[str, Result],
    as_json: bool,
    output: Path | None,
    *models: Model,
) -> None:
    if not extras:
        deliver(comparison, as_json, output, *models)
    elif output is not None and is_page(output):
        panels = {name.replace("_", " ").capitalize(): part for name, part in extras.items()}
        announce(comparison.report(output, panels=panels), as_json)
    else:
        emit(_WithExtras(comparison, extras), as_json, output, *models)
    failures = extras.get("thresholds")
    for line in failures.lines if output and isinstance(failures, Failures) else ():
        print(printable(line), file=sys.stderr)


def diff(
    a: Annotated[str, Argument(metavar="OLD", help=_MODEL)],
    b: Annotated[str, Argument(metavar="NEW", help=_MODEL)],
    exit_code: Annotated[
        bool, Option("--exit-code", help="Exit with status 1 if the models differ.")
    ] = False,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """List the nodes that were added, removed and changed, and the change in cost.

    -o FILE.html writes a report, with the changes on one graph.
    """
    old, new = open_model(a), open_model(b)
    result = comparing.diff(old, new)
    deliver(result, as_json, output, old, new)
    raise Exit(int(exit_code and not result.identical))


COMMANDS: tuple[Callable[..., None], ...] = (compare, diff, golden)
