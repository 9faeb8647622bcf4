"""What TFLite Micro's reference kernels take from the arena, on a 64-bit host.

Scratch buffers live for one node and are planned with the tensors, in the head. They are exact.
What a kernel keeps goes in the tail. Those figures are upper bounds.
"""

import math
from collections.abc import Callable

import numpy as np

from inspector.errors import MALFORMED
from inspector.ir import Model, Node, Tensor
from inspector.targets.micro.resolver import resolver_method

ALIGNMENT = 16
HANDLE_BYTES = {"resource": 4}
_POINTER = 8


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def holds_its_output(node: Node | None) -> bool:
    """Whether the kernel points its output at its own record, so that nothing is planned."""
    return node is not None and node.op == "VAR_HANDLE"


def allocated_bytes(tensor: Tensor, if_unstated: int) -> int:
    """Micro infers nothing: it takes the stored shape and type, even where they are wrong."""
    size = if_unstated if tensor.nbytes is None else tensor.nbytes
    return size * tensor.declared_bits // tensor.bits if tensor.declared_bits else size


def _operand(node: Node, slot: int) -> Tensor:
    tensor = node.inputs[slot]
    if tensor is None:
        raise LookupError(slot)
    return tensor


def _count(tensor: Tensor) -> int:
    return math.prod(tensor.shape)


def _unpacked_filter(node: Node) -> list[int]:
    weights = _operand(node, 1)
    return [_count(weights)] if weights.type_name == "int4" else []


def _transposed_convolution(node: Node) -> list[int]:
    kind, bias, outputs = _operand(node, 2).type_name, node.input(3), _count(node.outputs[0])
    if kind == "int16":
        widened = [8 * _count(bias)] if bias and bias.type_name == "int16" else []
        return [*widened, 8 * outputs]
    return [4 * outputs] if kind == "int8" else []


def _reduction(node: Node) -> list[int]:
    return [4 * len(_operand(node, 0).shape), 4 * _count(_operand(node, 1))]


def _summation(node: Node) -> list[int]:
    integer = _operand(node, 0).type_name in ("int8", "int16")
    return [4 * _count(node.outputs[0])] * integer + _reduction(node)


def _svdf(node: Node) -> list[int]:
    x, filters = _operand(node, 0), _operand(node, 1).shape[0]
    units = [filters // node.attributes["rank"]] if x.type_name == "int8" else []
    return [4 * x.shape[0] * count for count in (filters, *units)]


def _detection(node: Node) -> list[int]:
    boxes, scores = _operand(node, 0).shape[1], math.prod(_operand(node, 1).shape[1:])
    most, classes = int(node.attributes["max_detections"]), int(node.attributes["num_classes"])
    words = 1, 1, most, most, 1, most, max(classes, most), min(boxes, most)
    return [boxes, 16 * boxes, 4 * scores, *(4 * boxes * count for count in words)]


def _fft_bytes(node: Node) -> int:
    return int(node.attributes["fft_length"]) * _operand(node, 0).dtype.itemsize


_SCRATCH: dict[str, Callable[[Node], list[int]]] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), _unpacked_filter),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_MAX", "REDUCE_MIN"), _reduction),
    **dict.fromkeys(("MEAN", "SUM"), _summation),
    "ADD_N": lambda node: [_POINTER * len(node.inputs)],
    "MIRROR_PAD": lambda node: [4 * len(_operand(node, 0).shape)] * 2,
    "SVDF": _svdf,
    "SignalRfft": lambda node: [_fft_bytes(node)],
    "TFLite_Detection_PostProcess": _detection,
    "TRANSPOSE_CONV": _transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda node: [_operand(node, 19).nbytes or 0] * 4,
}
_SCRATCH_NOT_MODELLED = {"ethos-u", "TFLM_DECODE"}


def scratch_buffers(node: Node) -> list[int] | None:
    """The sizes that a node's kernel asks for, in order; None if they are not modelled."""
    if resolver_method(node) is None or node.op in _SCRATCH_NOT_MODELLED:
        return None
    try:
        return _SCRATCH[node.op](node) if node.op in _SCRATCH else []
    except MALFORMED:
        return None


def _multipliers(axis: int) -> Callable[[Node], int]:
    return lambda node: 2 * aligned(4 * _operand(node, 1).shape[axis])


def _dense_multipliers(node: Node) -> int:
    quantization = _operand(node, 1).quantization
    return 0 if quantization is None or quantization.per_tensor else _multipliers(0)(node)


def _transposed_operands(node: Node) -> int:
    copied = node.attributes.get("adj_x", False), not node.attributes.get("adj_y", False)
    return 256 + sum(aligned(_operand(node, at).nbytes or 0) for at in (0, 1) if copied[at])


_KEPT: dict[str, Callable[[Node], int]] = {
    "ASSIGN_VARIABLE": lambda node: 64 + aligned(_operand(node, 1).nbytes or 0),
    "BATCH_MATMUL": _transposed_operands,
    "CONCATENATION": lambda node: 64 + 8 * len(node.inputs),
    "CONV_2D": _multipliers(0),
    "DEPTHWISE_CONV_2D": _multipliers(3),
    "ELU": lambda node: 256,
    "FULLY_CONNECTED": _dense_multipliers,
    "SOFTMAX": lambda node: 2 * aligned(2 * 513) * (_operand(node, 0).type_name == "int16"),
    "STRIDED_SLICE": lambda node: 64,
    "SignalFilterBank": lambda node: 8 * int(node.attributes["num_channels"]) + 32,
    "SignalFilterBankSpectralSubtraction": lambda node: 4 * int(node.attributes["num_channels"]),
    "SignalRfft": lambda node: 512 + 4 * _fft_bytes(node),
    "TRANSPOSE_CONV": _multipliers(0),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda node: 768,
}
_KEPT_NOT_MODELLED = _SCRATCH_NOT_MODELLED | {
    "BasicClassifier",
    *(f"Signal{name}" for name in ("Delay", "Framer", "Irfft", "OverlapAdd", "Stacker")),
}
_PER_NODE = 208
"""Its registration, its parsed options and its kernel's own record."""
_PER_TENSOR = 24
_PER_END = 160
"""A full tensor record, with its quantization, for each of the model's inputs and outputs."""
_PER_GRAPH = 64
_INTERPRETER = 1024


def kept_bytes(node: Node) -> int | None:
    """What a node keeps in the tail; None if that is not modelled."""
    if resolver_method(node) is None or node.op in _KEPT_NOT_MODELLED:
        return None
    try:
        return _PER_NODE + (_KEPT[node.op](node) if node.op in _KEPT else 0)
    except MALFORMED:
        return None


def bookkeeping_bytes(model: Model, scratch_count: int) -> int:
    """The part of the tail that belongs to no node and holds no state."""
    tensors = sum(len(graph.tensors) for graph in model.graphs)
    ends = sum(_PER_END + _zero_points(t) for t in (*model.inputs, *model.outputs))
    graphs = len(model.graphs) * (_PER_GRAPH + _POINTER * scratch_count)
    return _INTERPRETER + _PER_TENSOR * tensors + ends + graphs


def startup_bytes(model: Model, buffer_count: int, scratch_count: int) -> int:
    """What the head's space must hold while the kernels are prepared and the plan is made."""
    requests = 16 * (scratch_count + 12)
    tensors = sum(len(graph.tensors) + 1 for graph in model.graphs)
    planning = 32 * (tensors + scratch_count) + 40 * buffer_count
    # A kernel may open each of its tensors twice before any is released.
    preparing = max(
        (
            2 * sum(112 + _zero_points(t) for t in (*node.inputs, *node.outputs) if t is not None)
            for graph in model.graphs
            for node in graph.nodes
        ),
        default=0,
    )
    return aligned(requests + max(planning, preparing))


def _zero_points(tensor: Tensor) -> int:
    axes = tensor.quantization.axes if tensor.quantization else ()
    return 4 * math.prod(tensor.shape[axis] for axis in axes if 0 <= axis < len(tensor.shape))


def offline_offsets(model: Model) -> dict[Tensor, int]:
    """The offsets that a tool such as Vela has fixed in the file."""
    entry = model.metadata.get("OfflineMemoryAllocation")
    if not isinstance(entry, bytes):
        return {}
    # A version, a graph and a count come first. -1 leaves a tensor to the planner.
    offsets = np.frombuffer(entry, "<i4", len(entry) // 4)[3:].tolist()
    tensors = (tensor for graph in model.graphs for tensor in graph.tensors)
    return {tensor: at for tensor, at in zip(tensors, offsets, strict=False) if at >= 0}
