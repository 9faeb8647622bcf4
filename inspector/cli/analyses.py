"""`inspector cost`, `inspector memory` and `inspector check`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from inspector.api.model import Model
from inspector.cli import options
from inspector.cli.options import emit, is_page, open_model
from inspector.display.showable import Showable
from inspector.display.text import format_bytes, printable
from inspector.files import atomic_output

Target = Annotated[str | None, Option(help="litert or tflite-micro: check for that runtime.")]
Budget = Annotated[str | None, Option(metavar="SIZE", help="The RAM for the arena, as in 256KiB.")]


def announce(report: Path, as_json: bool) -> None:
    if report == Path("/dev/stdout"):
        return
    size = report.stat().st_size
    said = f"Wrote {printable(str(report))} ({format_bytes(size)})."
    print(json.dumps({"path": str(report), "bytes": size}) if as_json else said)


def deliver(result: Showable, as_json: bool, output: Path | None, *models: Model) -> None:
    """As `emit` does, except that `-o FILE.html` writes a report."""
    if output is not None and is_page(output):
        announce(result.report(output), as_json)
    else:
        emit(result, as_json, output, *models)


def cost(
    model: options.ModelPath,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Print the MACs, parameters and bytes of a model, its groups and its nodes."""
    loaded = open_model(model, shape, weights)
    deliver(loaded.cost(), as_json, output, loaded)


def memory(
    model: options.ModelPath,
    budget: Budget = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Print the live peak, TFLite Micro's plan and the weights. -o FILE.svg draws the chart."""
    loaded = open_model(model, shape, weights)
    result = loaded.memory(budget)
    draws = output is not None and output.suffix.lower() == ".svg"
    if output is not None and draws:
        with atomic_output(output, protect=loaded.origin.paths) as file:
            file.write(result.chart().encode())
    deliver(result, as_json, None if draws else output, loaded)


def check(
    model: options.ModelPath,
    target: Target = None,
    max_arena: Annotated[
        str | None, Option(metavar="SIZE", help="Fail unless the arena fits, as in 256KiB.")
    ] = None,
    max_macs: Annotated[
        str | None, Option(metavar="COUNT", help="Fail unless a run is within this, as in 10M.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Look for faults in a model. The exit status is 1 if there is an error."""
    loaded = open_model(model, shape, weights)
    findings = loaded.check(target, max_arena=max_arena, max_macs=max_macs, strict=strict)
    deliver(findings, as_json, output, loaded)
    if not findings.passed:
        raise Exit(1)


COMMANDS: tuple[Callable[..., None], ...] = (cost, memory, check)
