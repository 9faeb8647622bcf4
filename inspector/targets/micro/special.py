"""What the kernels for control flow and variables take, and the custom ones."""

from inspector.targets.micro.rules import (
    Kernel,
    KernelCall,
    Rule,
    never,
    rank,
    signatures,
    table,
)

_ANY = signatures("* -> *")


_VECTOR_RESULT = never(lambda call: len(call["output"].shape) != 1, "whose output is not a vector")
_SCALAR_FLAG = never(lambda call: call.node.outputs[1].shape, "whose second output is not a scalar")
_SAME_RANK = never(
    lambda call: len(call["input"].shape) != len(call["output"].shape),
    "whose input and output differ in rank",
)


def _vector(operands: str, types: str, *rules: Rule, outputs: int = 1) -> Kernel:
    return Kernel(
        operands, signatures(types), rank(operands, 1, 1), _VECTOR_RESULT, *rules, outputs=outputs
    )


def _not_one_more_axis(more: str, fewer: str) -> Rule:
    return never(
        lambda call: len(call[more].shape) != len(call[fewer].shape) + 1,
        f"unless its {more} has one more axis than its {fewer}",
    )


def _wrong_class_count(call: KernelCall) -> bool:
    columns = call["scores"].shape[2]
    return call.option("num_classes") not in (columns, columns - 1)


def _wrong_overlap(call: KernelCall) -> bool:
    overlap = call.option("nms_iou_threshold")
    return not (isinstance(overlap, int | float) and 0 < overlap <= 1)


def _not_a_queue(call: KernelCall) -> bool:
    batch, frames, *frame = call["input"].shape
    return frames != 1 or (batch, *frame) != call["output"].shape[:1] + call["output"].shape[2:]


_CONTROL = {
    "IF": Kernel(
        "condition input?...",
        signatures("bool * -> *"),
        never(lambda call: call["condition"].size != 1, "for a condition that is not one value"),
        outputs=None,
    ),
    "WHILE": Kernel("input...", _ANY, outputs=None),
    "CALL_ONCE": Kernel("", _ANY, outputs=0),
    "VAR_HANDLE": Kernel("", _ANY),
    "READ_VARIABLE": Kernel("handle", signatures("resource|int32 -> *")),
    "ASSIGN_VARIABLE": Kernel("handle value", signatures("resource|int32 * -> *"), outputs=0),
}

_SIGNAL = {
    "SignalDelay": Kernel("input", signatures("int16 -> int16")),
    "SignalEnergy": _vector("input", "int16 -> uint32"),
    "SignalFftAutoScale": _vector("input", "int16 -> int16 int32", _SCALAR_FLAG, outputs=2),
    "SignalFilterBank": _vector(
        "input weights unweights frequency_starts weight_starts widths", "uint32 int16 -> uint64"
    ),
    "SignalFilterBankLog": _vector("input", "uint32 -> int16"),
    "SignalFilterBankSpectralSubtraction": _vector(
        "input", "uint32 -> uint32", rank("output", 1, 1), outputs=2
    ),
    "SignalFilterBankSquareRoot": Kernel(
        "input scale_bits",
        signatures("uint64 int32 -> uint32"),
        rank("input output", 1, 1),
        rank("scale_bits", 0, 0),
    ),
    "SignalFramer": Kernel(
        "input",
        signatures("int16 -> int16 bool"),
        _not_one_more_axis("output", "input"),
        _SCALAR_FLAG,
        outputs=2,
    ),
    "SignalOverlapAdd": Kernel(
        "input",
        signatures("T -> T", T="float32 int16"),
        rank("input", 2),
        _not_one_more_axis("input", "output"),
    ),
    "SignalPCAN": _vector("input noise_estimate gain_table", "uint32 uint32 int16 -> uint32"),
    "SignalRfft SignalIrfft": Kernel(
        "input", signatures("T -> T", T="float32 int16 int32"), rank("input", 1), _SAME_RANK
    ),
    "SignalStacker": _vector("input", "int16 -> int16 bool", _SCALAR_FLAG, outputs=2),
    "SignalWindow": Kernel(
        "input weights",
        signatures("int16 -> int16"),
        rank("input", 1),
        rank("weights", 1, 1),
        _SAME_RANK,
    ),
}

_CUSTOM = {
    "BasicClassifier": Kernel(
        "input targets thresholds",
        signatures("int32 -> bool int32"),
        rank("input", 1, 2),
        rank("targets thresholds output", 1, 1),
        outputs=2,
    ),
    "CIRCULAR_BUFFER": Kernel(
        "input",
        signatures("int8 -> int8 *"),
        rank("input", 4, 4),
        never(_not_a_queue, "unless its input is one frame of its output"),
        outputs=None,
    ),
    "TFLite_Detection_PostProcess": Kernel(
        "boxes scores anchors",
        signatures("float32 -> float32"),
        rank("boxes scores", 3, 3),
        rank("anchors", 2, 2),
        never(lambda call: call["boxes"].shape[0] != 1, "for a batch of several images"),
        never(_wrong_class_count, "for scores that do not match num_classes"),
        never(
            _wrong_overlap,
            "for an nms_iou_threshold that is not above 0 and at most 1",
        ),
        outputs=4,
    ),
    "TFLM_DECODE": Kernel(
        "input...",
        _ANY,
        never(
            lambda call: len(call.node.inputs) != 2 * len(call.node.outputs),
            "without two operands for each output",
        ),
        outputs=None,
    ),
}

KERNELS = table(_CONTROL | _SIGNAL | _CUSTOM)
