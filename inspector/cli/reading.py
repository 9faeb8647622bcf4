"""`inspector summary` and `inspector run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.api.trace import Trace
from inspector.cli import options
from inspector.cli.options import emit, open_model, parse_reference, parse_scaling
from inspector.errors import InputError
from inspector.runtime.run import run as run_model


def summary(
    model: options.ModelPath,
    node: Annotated[str | None, Option(help="Only this node, by index or name.")] = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Print a model's inputs, outputs, training info and nodes."""
    loaded = open_model(model, shape, weights)
    result = loaded.summary() if node is None else loaded.summary(parse_reference(node))
    emit(result, as_json, output, loaded)


def run(
    model: options.ModelPath,
    files: Annotated[
        list[str] | None, Argument(metavar="[[NAME=]FILE]...", help="The inputs, as for --input.")
    ] = None,
    inputs: options.InputOptions = None,
    signature: options.SignatureName = None,
    arithmetic: options.ArithmeticName = "litert",
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    bgr: options.Bgr = False,
    sample_rate: options.SampleRate = None,
    text: Annotated[str | None, Option(help="The input of a language model.")] = None,
    tokenizer: Annotated[
        Path | None, Option(metavar="FILE", help="A tokenizer.json file, for --text.")
    ] = None,
    class_names: options.ClassNames = None,
    until: Annotated[str | None, Option(help="Stop after this node, by index or name.")] = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Run a model and print its outputs. With -o FILE.npz, save every tensor too."""
    loaded = open_model(model, weights=weights, class_names=class_names, tokenizer=tokenizer)
    texts = [*(files or ()), *(inputs or ())]
    if text is not None and (texts or loaded.tokenizer is None):
        raise InputError("--text needs --tokenizer, and takes the place of input files.")
    given = options.inputs_or_example(texts, loaded) if text is None else text
    saves_tensors = output is not None and output.suffix.lower() == ".npz"
    trace = run_model(
        loaded,
        given,
        signature=signature,
        arithmetic=arithmetic,
        until=None if until is None else parse_reference(until),
        keep=None if saves_tensors or loaded.tokenizer else [],
        scaling=parse_scaling(scaling),
        resize=resize,
        bgr=bgr,
        sample_rate=sample_rate,
        keep_not_finite=True,
        trace_type=Trace,
    )
    if output is not None and saves_tensors:
        trace.save(output)
    emit(trace.summary(), as_json, None if saves_tensors else output, loaded)
