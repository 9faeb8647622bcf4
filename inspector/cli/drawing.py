"""`inspector report` and `inspector export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from inspector.api.model import REPORT_BYTES, Model
from inspector.cli import options
from inspector.cli.options import open_model, parse_inputs, parse_reference, parse_scaling
from inspector.display.text import format_bytes, printable
from inspector.errors import InputError

Direction = Annotated[str, Option(help="TB for top-down, LR for left to right.")]
Constants = Annotated[bool, Option("--constants", help="Draw constants as cards of their own.")]

_FORMATS = ("svg", "png", "dot", "json")


def report(
    model: options.ModelPath,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write; MODEL.html by default.")
    ] = None,
    inputs: options.InputOptions = None,
    signature: options.SignatureName = None,
    arithmetic: options.ArithmeticName = "litert",
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    weight_values: Annotated[
        bool, Option("--weight-values", help="Include the weights, not only their statistics.")
    ] = False,
    max_bytes: Annotated[int, Option(help="The size budget.")] = REPORT_BYTES,
    direction: Direction = "TB",
    constants: Constants = False,
    as_json: options.Json = False,
) -> None:
    """Write the explorer to one offline HTML file. With --input, include a run."""
    loaded = open_model(model, shape, weights)
    trace = None
    if inputs:
        trace = loaded.run(
            parse_inputs(inputs),
            signature=signature,
            arithmetic=arithmetic,
            scaling=parse_scaling(scaling),
            resize=resize,
        )
    path = loaded.report(
        output or f"{Path(loaded.name).stem}.html",
        trace=trace,
        title=title,
        weight_values=weight_values,
        max_bytes=max_bytes,
        direction=direction,
        constants=constants,
    )
    size = path.stat().st_size
    said = f"Wrote {printable(str(path))} ({format_bytes(size)})."
    print(json.dumps({"path": str(path), "bytes": size}) if as_json else said)


def export(
    model: options.ModelPath,
    output: options.Output = None,
    kind: Annotated[
        str | None, Option("--format", help="svg, png, dot or json; by default, as -o ends.")
    ] = None,
    nodes: Annotated[
        str | None, Option(help="Only these nodes, by index, as in 0-5,9.", metavar="RANGES")
    ] = None,
    scope: Annotated[str | None, Option(help="Only the nodes in this name scope.")] = None,
    graph: Annotated[str | None, Option(help="A graph's index or a signature's name.")] = None,
    direction: Direction = "TB",
    constants: Constants = False,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
) -> None:
    """Write the graph, or a part of it, as SVG, PNG, DOT or JSON."""
    from inspector.api.showing import write_file

    ending = output.suffix[1:].lower().replace("gv", "dot") if output else "svg"
    kind = (kind or ("json" if as_json else ending)).lower()
    if kind not in _FORMATS:
        raise InputError(f"Cannot export as {kind!r}. Use --format with: {', '.join(_FORMATS)}.")
    if nodes and scope:
        raise InputError("Give --nodes or --scope, not both.")
    if kind == "png" and output is None:
        raise InputError("A PNG needs a file: give -o FILE.png.")
    loaded = open_model(model, shape, weights)
    part = _parse_ranges(nodes, loaded) if nodes else scope
    chosen = None if graph is None else parse_reference(graph)
    if kind == "json":
        content = json.dumps(loaded.to_dict(part, graph=chosen), indent=2).encode() + b"\n"
    else:
        from inspector.view.export import picture

        content = picture(kind, loaded, part, chosen or 0, direction, constants)
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write_file(loaded, output, content)


def _parse_ranges(text: str, model: Model) -> list[int]:
    most = max(len(graph.nodes) for graph in model.graphs)
    indices: list[int] = []
    for piece in text.split(","):
        ends = [end.strip() for end in piece.split("-")]
        if len(ends) > 2 or not all(end.isdecimal() for end in ends):
            raise InputError(f"{text!r} is not a list of node indices such as 0-5,9.")
        # One index past the end is enough to be refused by name.
        indices += range(int(ends[0]), int(ends[-1]) + 1)[: most + 1]
    return indices
