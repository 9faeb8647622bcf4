"""What the kernels that only move elements take."""

from inspector.targets.micro.rules import (
    NO_ACTIVATION,
    Kernel,
    KernelCall,
    constant,
    count,
    for_types,
    like_output,
    never,
    rank,
    signatures,
    table,
    when,
    zero_point,
)

_SIZED = "float32 float16 bfloat16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
_SIZED += " complex64 complex128"
"""For the kernels that copy bytes."""


def _scattered_axes(call: KernelCall) -> bool:
    axes = sorted(axis % max(len(call["input"].shape), 1) for axis in call.values("axes"))
    return bool(axes) and axes != list(range(axes[0], axes[0] + len(axes)))


def _misread_slice(call: KernelCall) -> str | None:
    """The kernel knows only the begin, end and shrink masks, and checks the shape they give."""
    bounds = (call.values(role) for role in ("begin", "end", "strides"))
    sizes = []
    for axis, (dim, begin, end, stride) in enumerate(
        zip(call["input"].shape, *bounds, strict=False)
    ):
        open_begin, open_end, dropped = (
            call.option(f"{mask}_mask") >> axis & 1 for mask in ("begin", "end", "shrink_axis")
        )
        if not dropped:
            taken = slice(None if open_begin else begin, None if open_end else end, stride)
            sizes.append(len(range(dim)[taken]))
    if tuple(sizes) == call["output"].shape:
        return None
    unknown = [name for name in ("new_axis_mask", "ellipsis_mask", "offset") if call.option(name)]
    return f"with {unknown[0]}" if unknown else "whose output's shape is not that of the slice"


_SHAPES = {
    "RESHAPE": Kernel(
        "input shape?",
        signatures("T * -> T", T=_SIZED),
        never(
            lambda call: len(call.option("new_shape", None) or ()) > 8,
            "with a new_shape of more than 8 dims",
        ),
    ),
    "SQUEEZE": Kernel("input", signatures("T -> T", T=_SIZED), rank("input", 0, 8)),
    "EXPAND_DIMS": Kernel(
        "input axis",
        signatures("T int32 -> T", T="float32 int8 int16"),
        constant("axis"),
        rank("output", 1, 8),
    ),
    "SHAPE": Kernel("input", signatures("* -> int32")),
    "BROADCAST_ARGS": Kernel("shape second_shape", signatures("T T -> T", T="int32 int64")),
    "BROADCAST_TO": Kernel(
        "input shape",
        signatures("T int32|int64 -> T", T=_SIZED),
        constant("shape"),
        rank("input output", 0, 5),
    ),
    "FILL": Kernel(
        "dims value",
        signatures("int8|int16|int32|int64 T -> T", T="float32 int8 int32"),
        constant("dims"),
        rank("dims", 1, 1),
        rank("value", 0, 0),
    ),
    "TRANSPOSE": Kernel(
        "input permutation",
        signatures("T int32 -> T", T="float32 int8 int16"),
        constant("permutation"),
        rank("input", 0, 5),
        never(
            lambda call: any(axis < 0 for axis in call.values("permutation")),
            "with a negative axis in its permutation",
        ),
    ),
    "REVERSE_V2": Kernel(
        "input axes",
        signatures("T int32 -> T", T="float32 int8 int16 int32 int64 uint8 bool"),
        rank("input", 0, 6),
        rank("axes", 1, 1),
        never(lambda call: call["axes"].size == 0, "without an axis"),
        never(_scattered_axes, "for axes that are not next to each other"),
    ),
}

_JOINS = {
    "CONCATENATION": Kernel(
        "input...",
        signatures("T -> T", T="float32 int8 int16 int32 int64 bool"),
        count("input", 1, 10),
        rank("input", 0, 6),
        NO_ACTIVATION,
        for_types("int8", like_output("input")),
        for_types("int16", zero_point("input output")),
    ),
    "PACK": Kernel("input...", signatures("T -> T", T="float32 int8 int16 int32 int64")),
    "UNPACK": Kernel("input", signatures("T -> T", T="float32 int8 int16 int32"), outputs=None),
    "SPLIT": Kernel(
        "axis input",
        signatures("int32|int64 T -> T", T="float32 int8 int16 int32"),
        constant("axis"),
        outputs=None,
    ),
    "SPLIT_V": Kernel(
        "input sizes axis",
        signatures("T * int32|int64 -> T", T="float32 int8 int16 int32"),
        constant("axis"),
        outputs=None,
    ),
}

_PARTS = {
    "SLICE": Kernel(
        "input begin size",
        signatures("T int32 int32 -> T", "T int64 int64 -> T", T="float32 int8 int16 int32 bool"),
        rank("input", 0, 5),
        rank("begin size", 1, 1),
    ),
    "STRIDED_SLICE": Kernel(
        "input begin end strides",
        signatures("T int32 -> T", T="float32 int8 int16 int32 bool"),
        rank("input", 0, 4),
        constant("begin end strides"),
        never(lambda call: 0 in call.values("strides"), "with a stride of 0"),
        never(
            lambda call: len(call.values("strides")) < len(call["input"].shape),
            "that leaves out axes; it takes a begin, end and stride for each",
        ),
        _misread_slice,
    ),
    "DYNAMIC_UPDATE_SLICE": Kernel(
        "input update start",
        signatures("T T int32|int64 -> T", T="float32 int8 int16 int32"),
        rank("input", 1, 6),
    ),
    "GATHER": Kernel("input indices", signatures("T int32 -> T", T="float32 int8")),
    "GATHER_ND": Kernel(
        "input indices",
        signatures("T int32 -> T", T="float32 int8"),
        rank("input indices", 1),
        never(lambda call: call["indices"].shape[-1] > 5, "for indices into more than 5 axes"),
    ),
    "EMBEDDING_LOOKUP": Kernel(
        "indices table",
        signatures("int32 float32 -> float32", "int32 int8 -> int8|float32"),
        rank("indices", 1, 1),
        rank("table", 2),
        for_types("float32", zero_point("table"), of="output"),
    ),
}

_IMAGES = {
    "PAD PADV2": Kernel(
        "input paddings fill?",
        signatures("T int32 T -> T", T="float32 int8 int16 int32"),
        constant("paddings"),
        rank("input", 0, 5),
        for_types("int8", like_output("fill")),
        for_types("int16", when(lambda call: "fill" not in call.roles, zero_point("output"))),
    ),
    "MIRROR_PAD": Kernel("input paddings", signatures("T int32|int64 -> T", T="float32 int8")),
    "DEPTH_TO_SPACE SPACE_TO_DEPTH": Kernel(
        "input", signatures("T -> T", T="float32 int8"), rank("input", 4, 4)
    ),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": Kernel(
        "input block_shape margins",
        signatures("T int32 -> T", T="float32 int8"),
        rank("input output", 3, 4),
    ),
    "RESIZE_NEAREST_NEIGHBOR": Kernel(
        "input size",
        signatures("T int32 -> T", T="float32 int8 int16"),
        rank("input", 4, 4),
        rank("size", 1, 1),
        constant("size"),
    ),
    "RESIZE_BILINEAR": Kernel(
        "input size",
        signatures("T int32 -> T", T="float32 int8"),
        rank("input", 4, 4),
        rank("size", 1, 1),
        constant("size"),
        never(
            lambda call: call.option("align_corners") and call.option("half_pixel_centers"),
            "with both align_corners and half_pixel_centers",
        ),
    ),
}

KERNELS = table(_SHAPES | _JOINS | _PARTS | _IMAGES)
