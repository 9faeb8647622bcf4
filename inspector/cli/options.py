"""Arguments that several commands share, and what is done with them."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from inspector.api.loading import load
from inspector.api.model import Model
from inspector.api.samples import SampleModel, load_sample
from inspector.data.images import Scaling
from inspector.data.random_inputs import RandomInputs, random_inputs
from inspector.display.result import Result
from inspector.errors import InputError
from inspector.files import as_path, atomic_output

_RANDOM = re.compile(r"random(?::([0-9]+))?(?::([0-9]+))?")


def _output_file(text: str) -> Path:
    # A Path would drop the slash that ends a folder's name.
    if text and os.path.basename(text) in ("", ".", ".."):
        raise InputError(f"Cannot write {text}: it is a folder. Add a file's name.")
    return as_path(text)


def output_option(description: str) -> Any:
    return Option("--output", "-o", metavar="FILE", parser=_output_file, help=description)


ModelPath = Annotated[
    str, Argument(metavar="MODEL", help="A model file, or sample:NAME for a bundled one.")
]
Output = Annotated[Path | None, output_option("Write to this file.")]
Json = Annotated[bool, Option("--json", help="Give JSON, for scripts.")]
ShapeOptions = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="[NAME=]DIMS",
        help="Fix an input or a dim: image=1,96,96,3 or sequence=128.",
    ),
]
WeightsPath = Annotated[Path | None, Option("--weights", help="A separate weight file.")]
InputOptions = Annotated[
    list[str] | None,
    Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="An image, .wav, .npy, .npz or .bin for each input; or random[:SEED].",
    ),
]
SampleFiles = Annotated[list[str] | None, Argument(metavar="[SAMPLES]...", help="As for --input.")]
SampleOptions = Annotated[
    list[str] | None,
    Option("--input", "--inputs", "-i", help="A folder, or images, recordings or array files."),
]
LabelsPath = Annotated[Path | None, Option("--labels", help="A .txt, .csv or .npy file of labels.")]
ScoresName = Annotated[
    str | None,
    Option("--scores", metavar="OUTPUT", help="The output with class scores: a name or index."),
]
ClassNames = Annotated[
    Path | None,
    Option("--class-names", metavar="FILE", help="A text file with a name on each line."),
]
SignatureName = Annotated[str | None, Option("--signature", help="The entry point to run.")]
ArithmeticName = Annotated[str, Option("--arithmetic", help="litert or tflite-micro.")]
ScalingText = Annotated[
    str | None,
    Option("--scaling", help="For pixels: 0..1, -1..1, 0..255, imagenet, raw, or MEAN/STD."),
]
ResizeName = Annotated[
    str,
    Option("--resize", help="For images: stretch, crop, letterbox (on grey) or pad (on black)."),
]
Bgr = Annotated[bool, Option("--bgr", help="For images: the model takes blue first.")]
SampleRate = Annotated[
    int | None,
    Option("--sample-rate", metavar="HZ", min=1, help="For sound: the rate that the model needs."),
]
Hop = Annotated[
    int | None,
    Option("--hop", min=1, help="Run frame by frame, this many samples apart, carrying the state."),
]


def open_model(
    path: str,
    shapes: Sequence[str] | None = None,
    weights: Path | None = None,
    **naming: Path | None,
) -> Model:
    fixed = {}
    for position, text in enumerate(shapes or ()):
        name, _, dims = text.rpartition("=")
        if name in fixed:
            raise InputError(f"--shape is given twice for {name!r}.")
        fixed[name or position] = parse_numbers(
            dims.lower().replace("x", ",").replace("×", ","), int
        )
    if path.startswith("sample:"):
        name = path.removeprefix("sample:")
        return load_sample(name, shapes=fixed or None, weights=weights, **naming)
    return load(path, shapes=fixed or None, weights=weights, **naming)


def parse_inputs(texts: Sequence[str]) -> Any:
    """Files in input order, or by name where they are written NAME=FILE."""
    given: dict[str | int, Path | RandomInputs] = {}
    for position, text in enumerate(texts):
        name, _, file = ("", "", text) if os.path.exists(text) else text.rpartition("=")
        if name in given:
            raise InputError(f"The input {name!r} is given twice.")
        given[name or position] = _source(file)
    # A lone .npz may hold all of the inputs.
    if list(given) == [0]:
        return given[0]
    return list(given.values()) if given and list(given) == [*range(len(given))] else given


def parse_samples(texts: Sequence[str]) -> Any:
    """A data set: a folder or files, a stack of samples for each NAME=FILE, or random ones."""
    if any("=" in text and not os.path.exists(text) for text in texts):
        return parse_inputs(texts)
    return _source(texts[0]) if len(texts) == 1 else list(texts)


def labelled_samples(texts: Sequence[str], labels: Path | None, *models: Model) -> tuple[Any, Any]:
    """The data set and its labels. Given none, a bundled model brings its own."""
    if texts:
        return parse_samples(texts), labels
    for model in models:
        if isinstance(model, SampleModel):
            return model.example_inputs, labels or model.example_labels
    raise InputError("Give samples to run on: a folder, or images, recordings or array files.")


def inputs_or_example(texts: Sequence[str], model: Model) -> Any:
    """Given none, a bundled model runs on its first example."""
    return (
        model.example_inputs[0]
        if not texts and isinstance(model, SampleModel)
        else parse_inputs(texts)
    )


def _source(text: str) -> Path | RandomInputs:
    """`random`, `random:SEED` and `random:SEED:COUNT` are noise, unless a file has that name."""
    asked = None if os.path.exists(text) else _RANDOM.fullmatch(text)
    return random_inputs(int(asked[1] or 0), int(asked[2] or 1)) if asked else Path(text)


def parse_scaling(text: str | None) -> Scaling | None:
    if text is None or "/" not in text:
        return text
    mean, _, std = text.partition("/")
    return parse_numbers(mean, float), parse_numbers(std, float)


def parse_reference(text: str) -> int | str:
    """A node or tensor: digits are an index, anything else a name."""
    return int(text) if text.isdecimal() else text


def parse_numbers(
    text: str, kind: Callable[[str], Any], like: str = "1,96,96,3"
) -> tuple[Any, ...]:
    try:
        return tuple(kind(part) for part in text.strip("()[] ").split(",") if part.strip())
    except ValueError:
        raise InputError(f"{text!r} is not a list of numbers such as {like}.") from None


def is_page(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in (".html", ".htm")


def emit(result: Result, as_json: bool, output: Path | None, *models: Model) -> None:
    """Print a result, or write it to a file that is none of the models'."""
    if is_page(output):
        raise InputError("This command writes text or JSON. For a page, use `inspector report`.")
    as_json = as_json or (output is not None and output.suffix.lower() == ".json")
    text = json.dumps(result.to_dict(), indent=2) if as_json else str(result)
    if output is None:
        print(text)
        return
    own = [file for model in models for file in model.origin.paths]
    with atomic_output(output, protect=own) as file:
        file.write(f"{text}\n".encode())
