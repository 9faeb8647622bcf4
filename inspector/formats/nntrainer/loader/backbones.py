"""TFLite backbones, whose graphs become further graphs of the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from inspector.errors import ModelError
from inspector.formats.nntrainer.loader.layers import LayerSpec, named_file
from inspector.formats.reading.source import Source
from inspector.ir import Graph, Named, Tensor
from inspector.ir.editing import edited


def read_backbones(
    root: Source, layers: Sequence[LayerSpec]
) -> tuple[list[Graph], dict[LayerSpec, int]]:
    """The graphs, numbered from 1, and the one that each TFLite layer calls."""
    graphs: list[Graph] = []
    called: dict[LayerSpec, int] = {}
    by_path: dict[str, int] = {}
    for layer in layers:
        if layer.type == "backbone_tflite":
            path = layer.attributes["model_path"]
            if path not in by_path:
                first = by_path[path] = len(graphs) + 1
                graphs += [_renumbered(graph, first, path) for graph in _graphs(root, layer)]
            called[layer] = by_path[path]
    return graphs, called


def _graphs(root: Source, layer: LayerSpec) -> tuple[Graph, ...]:
    from inspector.formats.tflite.loader.reader import read_tflite

    key = "backbone" if "backbone" in layer.section.values else "model_path"
    source = named_file(root, layer.section, key)
    try:
        if source.size < 8 or source.read(4, 4) != b"TFL3":
            raise ModelError(f"{source.name} is not a TFLite model")
        graphs = read_tflite(source).graphs
    except ModelError as error:
        raise layer.section.error(key, error) from error
    for tensor in (*graphs[0].inputs, *graphs[0].outputs):
        if tensor.type_name != "float32" or len(tensor.shape) > 4 or not tensor.size:
            problem = f"{tensor.label!r} is {tensor.dims} {tensor.type_name}"
            raise layer.section.error(key, f"{problem}; nntrainer needs float32 and up to 4 dims")
    return graphs


def _renumbered(graph: Graph, first: int, path: str) -> Graph:
    index = graph.index + first

    @cache
    def moved(tensor: Tensor) -> Tensor:
        storage = tensor.storage
        if storage is not None and storage.place is not None:
            storage = replace(storage, place=(storage.place[0] or path, storage.place[1]))
        return edited(tensor, graph=index, storage=storage)

    def ends(kind: str, named: Named[Tensor]) -> Named[Tensor]:
        return Named(kind, ((name, moved(tensor)) for name, tensor in named.items()))

    nodes = tuple(
        edited(
            node,
            graph=index,
            inputs=tuple(tensor and moved(tensor) for tensor in node.inputs),
            outputs=tuple(map(moved, node.outputs)),
            intermediates=tuple(map(moved, node.intermediates)),
            subgraphs=tuple(called + first for called in node.subgraphs),
        )
        for node in graph.nodes
    )
    name = graph.name if graph.index else path
    tensors = tuple(map(moved, graph.tensors))
    return Graph(
        index, name, tensors, nodes, ends("input", graph.inputs), ends("output", graph.outputs)
    )
