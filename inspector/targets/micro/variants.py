"""A TFLite model as it would be after a change that shrinks its arena."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from inspector.binding.propagation import Propagation
from inspector.ir import Model, Named, Node, Shape, Tensor
from inspector.ir.editing import edited, with_tensors

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")


def can_be_reordered(model: Model) -> bool:
    """Control dependencies name the nodes by their positions."""
    return "model_control_dependencies" not in model.metadata


def with_nodes(model: Model, nodes: Iterable[Node]) -> Model:
    """The main graph with just these nodes, in this order."""
    numbered = tuple(edited(node, index=at) for at, node in enumerate(nodes))
    return replace(model, graphs=(replace(model.graphs[0], nodes=numbered), *model.graphs[1:]))


def float_ends(model: Model) -> dict[Tensor, tuple[Node, Tensor]]:
    """The float inputs and outputs that one node only converts, with it and its integer side."""
    graph, ends = model.graphs[0], {}
    for tensor in set(graph.inputs).difference(graph.outputs):
        readers = graph.consumers(tensor)
        if len(readers) == 1 and readers[0].op == "QUANTIZE" and readers[0].outputs:
            ends[tensor] = readers[0], readers[0].outputs[0]
    for tensor in graph.outputs:
        writer = graph.producer(tensor)
        source = writer.input(0) if writer and writer.op == "DEQUANTIZE" else None
        if writer and source and source.quantization and not graph.consumers(tensor):
            ends[tensor] = writer, source
    return {
        end: ends[end]
        for end in (*graph.inputs, *graph.outputs)
        if end in ends and end.type_name == "float32" and not ends[end][1].is_constant
    }


def with_integer_ends(model: Model) -> Model:
    """As written when `inference_input_type` and `inference_output_type` are integers."""
    graph, ends = model.graphs[0], float_ends(model)
    converters = {node for node, _ in ends.values()}

    def moved(kind: str, named: Named[Tensor]) -> Named[Tensor]:
        return Named(kind, ((name, ends[t][1] if t in ends else t) for name, t in named.items()))

    kept = {tensor: at for at, tensor in enumerate(t for t in graph.tensors if t not in ends)}
    graph = replace(
        graph,
        tensors=tuple(kept),
        inputs=moved("input", graph.inputs),
        outputs=moved("output", graph.outputs),
    )
    model = replace(model, graphs=(graph, *model.graphs[1:]), signatures=Named("signature", ()))
    model = with_nodes(model, (node for node in graph.nodes if node not in converters))
    return with_tensors(model, lambda t: edited(t, index=kept[t]) if t in kept else t)


def global_pools(model: Model) -> Sequence[Node]:
    """The pools whose one window is their whole input."""
    return [
        node
        for node in model.nodes
        if node.op in _POOLS and (source := node.input(0)) and node.outputs
        if node.outputs[0].shape[1:3] == (1, 1)
        if source.shape[1:3] == (node.attributes["filter_height"], node.attributes["filter_width"])
    ]


def with_input_shape(model: Model, resized: Tensor, shape: Shape) -> Model | None:
    """None unless the same weights suit that shape. A global pool stays global."""
    pools = set(global_pools(model))

    def padded(pool: Node) -> Node:
        """Padding gives one cell from any smaller input, as a smaller window would."""
        height, width = pool.attributes["filter_height"], pool.attributes["filter_width"]
        window = {"padding": "SAME", "stride_h": height, "stride_w": width}
        return edited(pool, attributes={**pool.attributes, **window})

    model = with_nodes(model, (padded(node) if node in pools else node for node in model.nodes))
    found = Propagation(model)
    found.start(model.graphs[0], {t: shape if t is resized else t.shape for t in model.inputs})
    shapes = {}
    for tensor in (*model.inputs, *(t for node in model.nodes for t in node.outputs)):
        known = found.known.get(tensor)
        # A dense layer or a reshape that was made for the old size would cut up the batch.
        if known is None or 0 in known.shape or known.shape[:1] != tensor.shape[:1]:
            return None
        shapes[tensor] = known.shape
    if found.rejected or len(model.graphs) > 1:
        return None
    return with_tensors(
        model, lambda t: edited(t, shape=shapes[t], shape_signature=None) if t in shapes else t
    )
