"""The sets of tensors that have to share one scale."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.ir import Model, Node, Quantization, Tensor
from inspector.ir.quantization import integer_range
from inspector.targets.quantizers import quantizer_of
from inspector.targets.quantizers.base import Quantizer
from inspector.targets.quantizers.layers import layers_of, quantized_form

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Tie:
    """Tensors with one scale, such as a layer's result and the pool and reshape after it."""

    tensors: tuple[Tensor, ...]
    """The quantized activations, in the order that they are computed."""
    constants: tuple[tuple[Node, int], ...]
    """Operands that are stored in the same steps, such as the value that a pad fills in."""
    symmetric: bool
    fixed: bool
    """A kernel prescribes the scale, or other parameters that cannot be redone depend on it."""

    def quantization_for(self, low: float, high: float) -> Quantization:
        """The finest steps that cover the range and hold zero exactly."""
        least, most = integer_range(self.tensors[0].dtype)
        low, high = min(low, 0.0), max(high, 0.0)
        if self.symmetric:
            return Quantization.of([max(-low, high) / most], [0])
        scale = (high - low) / (most - least)
        return Quantization.of([scale], [least + round(-low / scale)])


def range_of(tensor: Tensor, quantization: Quantization | None = None) -> Interval:
    """The real values that the tensor can hold."""
    own = quantization or tensor.quantization
    assert own is not None
    least, most = integer_range(tensor.dtype)
    return (least - own.zero_point) * own.scale, (most - own.zero_point) * own.scale


def ties_of(model: Model, graph: int, without: Collection[Node] = ()) -> list[Tie]:
    """Each quantized activation is in one. The nodes in `without` tie nothing."""
    quantizer, own = quantizer_of(model), model.graphs[graph]
    sets: dict[Tensor, set[Tensor]] = {}
    constants: list[tuple[Tensor, Node, int]] = []
    fixed = {tensor for node in own.nodes for tensor in _fixed_by(quantizer, node)}

    def join(tensors: list[Tensor]) -> None:
        joined = set(tensors).union(*(sets.get(tensor, ()) for tensor in tensors))
        sets.update(dict.fromkeys(joined, joined))

    for node in own.nodes:
        if node not in without and (shared := _shared_by(quantizer, node)):
            join([tensor for tensor in shared if not tensor.is_constant])
            for tensor in filter(lambda tensor: tensor.is_constant, shared):
                slots = (slot for slot, operand in enumerate(node.inputs) if operand is tensor)
                constants += [(shared[0], node, slot) for slot in slots] or [
                    (shared[0], reader, 0) for reader in own.consumers(tensor)
                ]
                # Where scales belong to tensors, all readers of a constant see the same one.
                if tensor.quantization and len(own.consumers(tensor)) > 1:
                    fixed.add(shared[0])
    by_bias: dict[Tensor, list[Tensor]] = {}
    for layer in layers_of(model, graph):
        if layer.bias and layer.source:
            by_bias.setdefault(layer.bias, []).append(layer.source)
    for sources in by_bias.values():
        join(sources)

    members: dict[int, list[Tensor]] = {}
    for tensor in (*own.inputs, *(t for node in own.nodes for t in node.outputs)):
        if tensor.quantization and tensor.bits <= 16 and not weights_of(model).stored(tensor):
            members.setdefault(id(sets.setdefault(tensor, {tensor})), []).append(tensor)
    ties = []
    for tensors in members.values():
        tied = sets[tensors[0]]
        if all(t.quantization and t.quantization.per_tensor for t in tensors):
            operands = tuple((node, slot) for anchor, node, slot in constants if anchor in tied)
            symmetric = quantizer.needs_symmetry(tensors[0])
            ties.append(Tie(tuple(tensors), operands, symmetric, not fixed.isdisjoint(tied)))
    return ties


def _shared_by(quantizer: Quantizer, node: Node) -> list[Tensor]:
    """The tensors to which the node gives one scale, a result first."""
    if not node.outputs or node.outputs[0].is_constant or not quantizer.shares_scale(node):
        return []
    result, model = node.outputs[0], quantizer.model
    if "int" in result.type_name:
        operands = [t for t in node.inputs if t and t.dtype == result.dtype]
        return [*node.outputs, *operands] if result.bits <= 16 else []
    # Between a dequantizer and a quantizer, equal scales let a runtime stay in integers.
    readers = [r for t in node.outputs for r in model.graphs[node.graph].consumers(t)]
    results = [t for reader in readers for t in reader.outputs[:1] if t.quantization]
    sources = [source for t in node.inputs if (source := quantized_form(model, t))]
    steps = {(t.dtype, str(t.quantization)) for t in (*results, *sources)}
    return [*results, *sources] if results and sources and len(steps) == 1 else []


def _fixed_by(quantizer: Quantizer, node: Node) -> Iterator[Tensor]:
    model = quantizer.model
    op = dialect_of(model).try_bind(node)
    operands = [tensor for tensor in node.inputs if tensor]
    if op is None or node.subgraphs or node.intermediates or op.state_inputs:
        yield from (*operands, *node.outputs)
    elif quantizer.fixes_output(node):
        yield from node.outputs
    elif any(t.quantization and t.bits >= 32 for t in operands):
        redone = any(layer.node is node and layer.bias for layer in layers_of(model, node.graph))
        yield from () if redone else operands
    for tensor, slot in quantizer.scale_operands(node):
        if not all(part.is_constant for part in node.inputs[slot : slot + 2] if part):
            yield tensor
