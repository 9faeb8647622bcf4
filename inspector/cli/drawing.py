"""`inspector report` and `inspector export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from inspector.api import comparing
from inspector.api.model import REPORT_BYTES, Model
from inspector.cli import options
from inspector.cli.analyses import Budget, Target, announce
from inspector.cli.options import open_model, parse_inputs, parse_reference, parse_scaling
from inspector.errors import InputError
from inspector.ir import Node

Direction = Annotated[str, Option(help="TB for top-down, LR for left to right.")]
Constants = Annotated[bool, Option("--constants", help="Draw constants as cards of their own.")]
Raw = Annotated[
    bool, Option("--raw", help="Draw the file's nodes as they are, in place of its layers.")
]

_FORMATS = ("svg", "png", "dot", "json")


def report(
    model: options.ModelPath,
    output: Annotated[
        Path | None, options.output_option("The file to write; MODEL.html by default.")
    ] = None,
    inputs: options.InputOptions = None,
    signature: options.SignatureName = None,
    arithmetic: options.ArithmeticName = "litert",
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    bgr: options.Bgr = False,
    sample_rate: options.SampleRate = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    notes: Annotated[
        list[str] | None, Option("--note", "--notes", help="A paragraph for the top of the page.")
    ] = None,
    node_notes: Annotated[
        list[str] | None, Option("--node-note", metavar="NODE=TEXT", help="A note on a node.")
    ] = None,
    target: Target = None,
    budget: Budget = None,
    diff: Annotated[
        str | None, Option(metavar="OLD", help="Draw the changes since this older model.")
    ] = None,
    explain: Annotated[
        list[str] | None,
        Option(metavar="TENSOR=INDEX", help="Also explain this element, as in 14=0,8,6,5."),
    ] = None,
    class_names: options.ClassNames = None,
    no_explain: Annotated[
        bool, Option("--no-explain", help="No explanations, and so none of their weights.")
    ] = False,
    weight_values: Annotated[
        bool, Option("--weight-values", help="Include the weights, not only their statistics.")
    ] = False,
    max_bytes: Annotated[str, Option(metavar="SIZE", help="The size budget, as in 5MB.")] = str(
        REPORT_BYTES
    ),
    direction: Direction = "TB",
    constants: Constants = False,
    raw: Raw = False,
    as_json: options.Json = False,
) -> None:
    """Write the analyses and the explorer to one offline HTML file. With --input, include a run."""
    if not inputs and (signature, arithmetic, scaling, resize) != (None, "litert", None, "stretch"):
        raise InputError("--signature, --arithmetic, --scaling and --resize need an --input.")
    if not inputs and (bgr or sample_rate):
        raise InputError("--bgr and --sample-rate need an --input.")
    if explain and no_explain:
        raise InputError("Give --explain or --no-explain, not both.")
    loaded = open_model(model, shape, weights, class_names=class_names)
    trace = None
    if inputs:
        trace = loaded.run(
            parse_inputs(inputs),
            signature=signature,
            arithmetic=arithmetic,
            scaling=parse_scaling(scaling),
            resize=resize,
            bgr=bgr,
            sample_rate=sample_rate,
        )
    path = loaded.report(
        output or f"{Path(loaded.name).stem}.html",
        trace=trace,
        title=title,
        notes=notes or (),
        node_notes=_notes_by_node(loaded, node_notes or []),
        target=target,
        budget=budget,
        diff=diff and comparing.diff(open_model(diff), loaded),
        explain=not no_explain and [_element(text) for text in explain or ()],
        weight_values=weight_values,
        max_bytes=max_bytes,
        direction=direction,
        constants=constants,
        raw=raw,
    )
    announce(path, as_json)


def _notes_by_node(model: Model, texts: list[str]) -> dict[Node, str]:
    notes: dict[Node, list[str]] = {}
    for text in texts:
        ref, note = _pair(text, "--node-note NODE=TEXT")
        notes.setdefault(model.node(ref), []).append(note)
    return {node: "\n".join(lines) for node, lines in notes.items()}


def _pair(text: str, form: str) -> tuple[int | str, str]:
    name, sign, rest = text.partition("=")
    if not sign:
        raise InputError(f"{text!r} is not of the form {form}.")
    return parse_reference(name.strip()), rest


def _element(text: str) -> tuple[int | str, int | list[int]]:
    tensor, index = _pair(text, "--explain TENSOR=INDEX")
    numbers = options.parse_numbers(index, int, like="0,8,6,5")
    return tensor, numbers[0] if len(numbers) == 1 else list(numbers)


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
    layers: Annotated[
        bool, Option("--layers", help="Draw layers and repeated blocks as one card each.")
    ] = False,
    aspect: Annotated[
        str | None, Option(help="Wrap the picture to this shape, as in 16:9.", metavar="W:H")
    ] = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
) -> None:
    """Write the graph, or a part of it, as SVG, PNG, DOT or JSON; or the model as a C array."""
    from inspector.api.showing import write_file
    from inspector.formats.c_source import C_ENDINGS, ending_of
    from inspector.formats.saving import save_as_c

    if output is not None and ending_of(output) in C_ENDINGS and not (kind or as_json):
        if nodes or scope or graph or constants or layers or aspect or shape or direction != "TB":
            raise InputError("A C array holds the whole model as it is. Only --weights applies.")
        for path in save_as_c(open_model(model, weights=weights), output):
            announce(path, as_json=False)
        return
    ending = output.suffix[1:].lower().replace("gv", "dot") if output else "svg"
    kind = (kind or ("json" if as_json else ending)).lower()
    if kind not in _FORMATS:
        raise InputError(
            f"Cannot export as {kind!r}. Use --format with: {', '.join(_FORMATS)}. "
            "For a C array, give -o FILE.cc."
        )
    if as_json and kind != "json":
        raise InputError(f"Give --json or --format {kind}, not both.")
    if kind == "json" and (direction != "TB" or constants or layers):
        raise InputError("--direction, --constants and --layers are for pictures, not for JSON.")
    if aspect is not None and kind not in ("svg", "png"):
        raise InputError(f"--aspect is for SVG and PNG, not for {kind.upper()}.")
    if nodes and scope:
        raise InputError("Give --nodes or --scope, not both.")
    if kind == "png" and output is None:
        raise InputError("A PNG needs a file: give -o FILE.png.")
    loaded = open_model(model, shape, weights)
    part = _parse_ranges(nodes, loaded) if nodes else scope
    chosen = None if graph is None else parse_reference(graph)
    if kind == "json":
        content = json.dumps(loaded.to_dict(part, graph=chosen), indent=2).encode() + b"\n"
    elif kind == "dot":
        dot = loaded.to_graphviz(
            part, graph=chosen or 0, direction=direction, constants=constants, layers=layers
        )
        content = dot.source.encode()
    else:
        from inspector.view.export import png_of, svg_of

        draw = png_of if kind == "png" else svg_of
        content = bytes(draw(loaded, part, chosen or 0, direction, constants, aspect, layers))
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
        if int(ends[0]) > int(ends[-1]):
            raise InputError(f"The range {piece.strip()} runs backwards.")
        # One index past the end is enough to be refused by name.
        indices += range(int(ends[0]), int(ends[-1]) + 1)[: most + 1]
    return indices
