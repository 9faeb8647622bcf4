"""Pictures and data for scripts, of a whole graph or a part."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from inspector.analysis.scopes import name_parts
from inspector.analysis.sizes import as_computed
from inspector.errors import InputError, NotFoundError
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import NodeRef
from inspector.ir.node_index import as_refs
from inspector.summary import ModelSummary
from inspector.summary.training import training_fields
from inspector.view.cards import summary_of
from inspector.view.groups import Group, Member, Role, first_index
from inspector.view.layers import layers_of
from inspector.view.outline import outline_of
from inspector.view.pictures import Png, Svg
from inspector.view.protocol import Layout
from inspector.view.scene import Scene
from inspector.view.settings import choice
from inspector.view.svg import to_svg
from inspector.view.wrapping import wrapped_to

JSON_VERSION = 1
GraphPart = Iterable[NodeRef] | str | None
"""Some nodes; or a name scope such as `encoder/layer.0`; or None for all."""
Aspect = float | str | None
"""A picture's width over its height, as a number or as in `16:9`."""
_WIDEST = 20
_CLOSED = Role.LAYER, Role.SIDE, Role.RUN


def part_nodes(model: Model, part: GraphPart, graph: int | str) -> tuple[int, list[Node]]:
    """The graph's index and the chosen nodes. `graph` is an index or a signature's name."""
    index = model.signatures[graph].graph if isinstance(graph, str) else graph
    if not 0 <= index < len(model.graphs):
        raise NotFoundError(f"{model.name} has no graph {index}: it has {len(model.graphs)}.")
    nodes = model.graphs[index].nodes
    if part is None:
        return index, list(nodes)
    if isinstance(part, str):
        wanted = [f"/{part.strip('/')}{end}" for end in "/."]
        names = (f"/{'/'.join(name_parts(node.name, dots=False))}/" for node in nodes)
        chosen = {n for n, name in zip(nodes, names, strict=True) if any(w in name for w in wanted)}
        chosen |= {n for n in nodes if any(f"{m.path}.".startswith(f"{part}.") for m in n.scope)}
        if not chosen:
            raise NotFoundError(f"No node's name has the scope {part!r}.")
    else:
        refs = as_refs(part)
        chosen = {model.node((index, ref) if isinstance(ref, int) else ref) for ref in refs}
    graphs = {node.graph for node in chosen}
    if len(graphs) != 1:
        raise InputError("A part needs at least one node, and all from the same graph.")
    return graphs.pop(), sorted(chosen, key=lambda node: node.index)


def part_scene(
    model: Model, part: GraphPart, graph: int | str, constants: bool, layers: bool
) -> Scene:
    model = as_computed(model)
    index, nodes = part_nodes(model, part, graph)
    outline = (layers_of if layers else outline_of)(model)
    root = outline.groups[index]
    cards = root.members
    # A picture cannot be opened, and a card such as `nodes 0–99` says nothing by itself.
    is_only_cut = all(card.role is Role.STRETCH for card in cards if isinstance(card, Group))
    if not layers or part is not None or is_only_cut:
        cards = sorted(_cards_of(set(nodes), root), key=first_index)
    if part is not None and len(cards) == 1 and isinstance(only := cards[0], Group):
        cards = only.members if only.role is not Role.RUN else cards
    scene = Scene(model, index, cards, outline) if cards else Scene(model, index, nodes)
    return scene.with_constants() if constants else scene


def _cards_of(nodes: set[Node], group: Group) -> Iterator[Member]:
    """The layers and runs that lie wholly among the nodes, and the other nodes that are drawn."""
    for member in group.members:
        if isinstance(member, Node):
            if member in nodes:
                yield member
        elif member.role in _CLOSED and nodes.issuperset(member.nodes):
            yield member
        else:
            yield from _cards_of(nodes, member)


def _ratio(aspect: float | str) -> float:
    width, _, height = re.sub("[/x×]", ":", str(aspect)).partition(":")
    with suppress(ValueError, ZeroDivisionError):
        if 1 / _WIDEST <= (ratio := float(width) / float(height or 1)) <= _WIDEST:
            return ratio
    raise InputError(
        f"The aspect is a width over a height, such as 16:9 or 1.5, "
        f"from 1:{_WIDEST} to {_WIDEST}:1; not {aspect!r}."
    )


def _laid_out(scene: Scene, direction: str, aspect: Aspect) -> tuple[Scene, Layout, str]:
    direction = choice("direction", direction)
    layout = scene.layouts[direction]
    if aspect is not None:
        layout = wrapped_to(layout, direction, _ratio(aspect))
    return scene, layout, direction


def svg_of(
    model: Model,
    part: GraphPart,
    graph: int | str,
    direction: str,
    constants: bool,
    aspect: Aspect,
    layers: bool,
) -> Svg:
    scene = part_scene(model, part, graph, constants, layers)
    picture = Svg(to_svg(*_laid_out(scene, direction, aspect)))
    picture.model_files = tuple(model.origin.paths)
    return picture


def png_of(
    model: Model,
    part: GraphPart,
    graph: int | str,
    direction: str,
    constants: bool,
    aspect: Aspect,
    layers: bool,
) -> Png:
    from inspector.view.png import to_png

    scene = part_scene(model, part, graph, constants, layers)
    picture = Png(to_png(*_laid_out(scene, direction, aspect)))
    picture.model_files = tuple(model.origin.paths)
    return picture


def to_dict(model: Model, part: GraphPart = None, graph: int | str | None = None) -> dict[str, Any]:
    """Structure without weights. Nodes refer to tensors by their index in the same graph."""
    if part is None and graph is None:
        graphs = [_graph(model, g.index, g.nodes, g.tensors) for g in model.graphs]
    else:
        index, nodes = part_nodes(model, part, graph or 0)
        used = {tensor for node in nodes for tensor in (*node.inputs, *node.outputs)}
        tensors = [t for t in model.graphs[index].tensors if part is None or t in used]
        graphs = [_graph(model, index, nodes, tensors)]
    summary = ModelSummary(model)
    return {
        "version": JSON_VERSION,
        "name": model.name,
        "format": model.format,
        "graphs": graphs,
        "signatures": summary.signatures,
        "training": training_fields(model),
        "metadata": summary.metadata,
    }


def _graph(
    model: Model, index: int, nodes: Iterable[Node], tensors: Iterable[Tensor]
) -> dict[str, Any]:
    graph = model.graphs[index]
    return {
        "index": index,
        "name": graph.name,
        "inputs": [tensor.index for tensor in graph.inputs],
        "outputs": [tensor.index for tensor in graph.outputs],
        "nodes": [
            {
                "index": node.index,
                "op": node.op,
                "name": node.name,
                "inputs": [tensor and tensor.index for tensor in node.inputs],
                "outputs": [tensor.index for tensor in node.outputs],
                "arguments": dict(summary_of(model, node).arguments),
                "subgraphs": list(node.subgraphs),
            }
            for node in nodes
        ],
        "tensors": [
            {
                "index": tensor.index,
                "name": tensor.name,
                "shape": list(tensor.shape_signature or tensor.shape) if tensor.has_rank else None,
                "dtype": tensor.type_name,
                "layout": tensor.layout.name,
                "quantization": tensor.quantization and str(tensor.quantization),
                "constant": tensor.is_constant,
            }
            for tensor in tensors
        ],
    }
