"""Boxes and masks from outputs whose meaning the model itself shows."""

from collections.abc import Iterator

import numpy as np

from inspector.analysis.answers.classes import class_name, output_position
from inspector.analysis.answers.marks import Box, Mask
from inspector.binding import dialect_of
from inspector.errors import InputError
from inspector.ir import Array, Model, Node
from inspector.kernels.boxes import non_max_suppression
from inspector.ops.base.kinds import Kind
from inspector.runtime.trace import Trace

Size = tuple[int, int]
"""Height and width."""

YOLO_LAYOUTS = {"yolov8": (1, 4), "yolov5": (2, 5)}
"""The axis that runs over one box's numbers, and how many of them come before the classes."""
LEAST_SCORE = 0.25
_MOST_OVERLAP = 0.45
_MOST_BOXES = 300
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_ANCHORS = {"yolov8": 1, "yolov5": 3}
_LARGEST_FRACTION = 4
_LEAST_MASK_SIDE = 4
_COLOUR_CHANNELS = (3, 4)


def post_processing(model: Model) -> tuple[Node, int] | None:
    """The node that gives boxes, classes, scores and their count; and how many classes it has."""
    for node in (node for node in model.nodes if len(node.outputs) == 4):
        op = dialect_of(model).try_bind(node)
        if op and op.kind == Kind.DETECTION_POST_PROCESSING:
            return node, vars(op)["classes"]
    return None


def post_processed_boxes(trace: Trace) -> list[Box] | None:
    found = post_processing(trace.model)
    if found is None or not all(tensor in trace for tensor in found[0].outputs):
        return None
    corners, classes, scores, count = (trace.real(tensor)[0] for tensor in found[0].outputs)
    op, names = vars(dialect_of(trace.model).bind(found[0])), trace.model.class_names
    # Each box takes one place for each of its classes, the best first.
    stride = 1 if op["each_class_apart"] else op["classes_per_detection"]
    return [
        _box(corners[at, [1, 0, 3, 2]], names, classes[at], scores[at])
        for at in range(0, int(count) * stride, stride)
        if scores[at] >= LEAST_SCORE
    ]


def _box(corners: Array, names: tuple[str, ...], number: float, score: float) -> Box:
    left, top, right, bottom = corners.tolist()
    return Box(left, top, right, bottom, class_name(names, int(number)), float(score))


def yolo_boxes(trace: Trace, size: Size, stated: str | None) -> list[Box] | None:
    """Unless it is `stated`, the layout must have one box for each cell of YOLO's grids."""
    for tensor in (t for t in trace.entry.outputs if t in trace and trace[t].ndim == 3):
        for layout in [stated] if stated else YOLO_LAYOUTS:
            axis, first_class = YOLO_LAYOUTS[layout]
            if trace[tensor].shape[axis] <= first_class or not trace[tensor].size:
                continue
            rows = trace.real(tensor)[0].T if axis == 1 else trace.real(tensor)[0]
            if stated or _is_yolo(rows, size, _ANCHORS[layout]):
                return _suppressed(
                    rows.astype(np.float32), first_class, size, trace.model.class_names
                )
    if stated:
        raise InputError(f"No output has the layout of {stated}.")
    return None


def _is_yolo(rows: Array, size: Size, anchors: int) -> bool:
    height, width = size
    cells = (sum(-(-height // s) * -(-width // s) for s in strides) for strides in _STRIDES)
    if rows.dtype.kind != "f" or len(rows) not in (anchors * count for count in cells):
        return False
    # Logits, key points and mask coefficients leave this range; so do offsets not yet decoded.
    if not (rows[:, 2:].min() >= 0 and rows[:, 4:].max() <= 1.01):
        return False
    # If the third number follows the first, it is a right side and not a width.
    with np.errstate(all="ignore"):
        return not np.corrcoef(rows[:, 0], rows[:, 2])[0, 1] > 0.6 or rows[:, 2].min() == 0


def _suppressed(rows: Array, first_class: int, size: Size, names: tuple[str, ...]) -> list[Box]:
    by_class = rows[:, first_class:] * rows[:, 4:first_class].prod(1, keepdims=True)
    if names and len(names) != by_class.shape[1]:
        raise InputError(
            f"Got {len(names)} class names, but the detector has {by_class.shape[1]} classes."
        )
    classes, scores = by_class.argmax(1), by_class.max(1)
    # Exports to ONNX count in pixels, and those to TFLite in fractions.
    unit = np.array(size[::-1]) if rows[:, :2].max() > _LARGEST_FRACTION else 1
    centres, halves = rows[:, :2] / unit, rows[:, 2:4] / unit / 2
    corners = np.hstack([centres - halves, centres + halves])
    eligible = scores >= LEAST_SCORE
    kept = [
        at
        for number in np.unique(classes[eligible])
        for at in non_max_suppression(
            corners, scores, eligible & (classes == number), _MOST_BOXES, _MOST_OVERLAP
        )
    ]
    return [
        _box(corners[at], names, classes[at], scores[at])
        for at in sorted(kept, key=lambda at: -scores[at])[:_MOST_BOXES]
    ]


def masks(trace: Trace, size: Size, channels_first: bool) -> Iterator[Mask]:
    """The outputs that have the picture's proportions, and one value or class at each place."""
    model = trace.model
    for name, tensor in trace.entry.outputs.items():
        if tensor not in trace or trace[tensor].ndim not in (3, 4) or not trace[tensor].size:
            continue
        first, position = trace.real(tensor)[0], output_position(trace, tensor)
        if first.dtype.kind not in "biuf":
            continue
        ways = [first[..., None]] if first.ndim == 2 else [first, np.moveaxis(first, 0, -1)]
        fitting = [w for w in (ways[::-1] if channels_first else ways) if _spans(w.shape[:2], size)]
        if not fitting:
            continue
        planes, names = fitting[0], model.output_labels.get(position, ())
        channels, is_whole = planes.shape[2], planes.shape[:2] == size
        if channels == 1 and (is_whole or first.ndim == 3):
            yield Mask(planes[..., 0], name, model.value_labels.get(position, ()))
        elif channels == len(names):
            yield Mask(planes.argmax(2), name, names)
        elif is_whole and (
            channels not in _COLOUR_CHANNELS or np.allclose(planes.sum(2), 1, atol=0.02)
        ):
            yield Mask(planes.argmax(2), f"{name}, its largest channel")


def _spans(shape: tuple[int, ...], size: Size) -> bool:
    return min(shape) >= _LEAST_MASK_SIDE and shape[0] * size[1] == shape[1] * size[0]
