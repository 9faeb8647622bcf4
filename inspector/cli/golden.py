"""`inspector golden`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from inspector.api.model import Model
from inspector.api.samples import SampleModel
from inspector.cli import options
from inspector.cli.options import open_model, parse_inputs, parse_reference, parse_scaling
from inspector.display.text import printable
from inspector.errors import InputError
from inspector.formats.c_source import C_ENDINGS, ending_of
from inspector.runtime.run import entry_point


def golden(
    model: options.ModelPath,
    output: Annotated[
        str, Option("--output", "-o", help="A .h or .c file of arrays, or a folder for .npy files.")
    ],
    files: Annotated[
        list[str] | None,
        Argument(metavar="[[NAME=]FILE]...", help="The samples: files, or a folder of them."),
    ] = None,
    inputs: options.InputOptions = None,
    tensor: Annotated[
        list[str] | None, Option(help="Only this tensor, by index or name. May be repeated.")
    ] = None,
    signature: options.SignatureName = None,
    arithmetic: Annotated[
        str | None,
        Option(help="litert or tflite-micro. By default tflite-micro for C arrays, else litert."),
    ] = None,
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    bgr: options.Bgr = False,
    sample_rate: options.SampleRate = None,
) -> None:
    """Run a model on samples and write its tensors, for a test on a device."""
    from inspector.analysis.golden import default_arithmetic, save_golden_samples

    opened, given = open_model(model), [*(files or ()), *(inputs or ())]
    chosen = [*map(parse_reference, tensor)] if tensor else None
    settings: dict[str, Any] = {
        "signature": signature,
        "arithmetic": default_arithmetic(opened, output) if arithmetic is None else arithmetic,
        "scaling": parse_scaling(scaling),
        "resize": resize,
        "bgr": bgr,
        "sample_rate": sample_rate,
    }
    trace = None
    if given and ending_of(output) not in C_ENDINGS:
        # A folder mirrors `compare --dump`, where a batch that the model takes is one run.
        with suppress(InputError):
            trace = opened.run(parse_inputs(given), **settings)
    if trace is None:
        samples = _samples(opened, given, signature)
        paths = save_golden_samples(opened, output, samples, chosen, **settings)
    else:
        paths = trace.save_golden(output, chosen)
    for path in paths:
        print(printable(str(path)))


def _samples(model: Model, given: list[str], signature: str | None) -> Any:
    """With several inputs, a file is one input, unless it is an `.npz` that holds them all."""
    if not given and isinstance(model, SampleModel):
        first = model.example_inputs[0]
        return [dict(enumerate(first)) if isinstance(first, tuple) else first]
    parsed, count = parse_inputs(given), len(entry_point(model, signature).inputs)
    if isinstance(parsed, list) and count > 1 and not all(_holds_all(f, count) for f in parsed):
        return dict(enumerate(parsed))
    return parsed


def _holds_all(file: Path, count: int) -> bool:
    from inspector.data.array_files import read_array_file

    return file.suffix.lower() == ".npz" and len(read_array_file(file)) >= count
