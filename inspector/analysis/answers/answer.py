"""A run's answer, in words and over its input picture."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inspector.analysis.answers import detectors
from inspector.analysis.answers.classes import TopClasses, class_name, names_misfit, top_by_output
from inspector.analysis.answers.marks import Box, Mark, Mask, Point
from inspector.analysis.answers.not_finite import NotFinite, first_not_finite
from inspector.analysis.answers.tokens import tokens_of
from inspector.analysis.explaining.receptive_field import picture_axes
from inspector.display.images import data_url
from inspector.display.plain import json_safe
from inspector.display.result import Record, Result, Section
from inspector.display.text import counted
from inspector.errors import InputError, InspectorError
from inspector.ir import Array, Tensor
from inspector.runtime.trace import Trace

if TYPE_CHECKING:
    from PIL.Image import Image

Region = tuple[float, float, float, float]
_CLASSES = 5
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Result):
    not_finite: NotFinite | None
    top: TopClasses | None
    tokens: tuple[str, ...]
    marks: tuple[Mark, ...] | None = None
    """In fractions of the input. None if nothing says how to decode the outputs."""
    pixels: Array | None = None
    """The input as the model saw it, but with red first: (height, width, channels)."""
    region: Region = (0, 0, 1, 1)
    """What the input spans of the user's image, in its pixels."""
    problem: str = ""

    @property
    def boxes(self) -> list[Box]:
        """In the pixels of the image that was passed, with any cropping or letterboxing undone."""
        found = []
        for box in (mark for mark in self.marks or () if isinstance(mark, Box)):
            left, top = self._placed(box.left, box.top)
            right, bottom = self._placed(box.right, box.bottom)
            found.append(replace(box, left=left, top=top, right=right, bottom=bottom))
        return found

    @property
    def points(self) -> list[Point]:
        """In the same pixels as the boxes."""
        own = (mark for mark in self.marks or () if isinstance(mark, Point))
        return [Point(*self._placed(point.x, point.y), point.label) for point in own]

    @property
    def masks(self) -> list[Mask]:
        return [mark for mark in self.marks or () if isinstance(mark, Mask)]

    def _placed(self, x: float, y: float) -> tuple[float, float]:
        left, top, right, bottom = self.region
        return float(left + x * (right - left)), float(top + y * (bottom - top))

    def picture(self) -> "Image | None":
        """The input with the marks over it, if the outputs could be decoded.

        >>> detector = inspector.load(model.save("digits.tflite"), decoder=lambda trace: [])
        >>> detector.run(image).answer.picture().mode
        'RGB'
        """
        from inspector.analysis.answers.drawing import marked_picture

        if self.marks is None or self.pixels is None:
            return None
        return marked_picture(self.pixels, self.marks)

    def findings(self) -> list[str]:
        """A sentence for each kind of mark."""
        lines = [_mask_text(mask) for mask in self.masks]
        if boxes := self.boxes:
            best = (
                f"{b.label or 'box'}{'' if b.score is None else f' ({b.score:.2f})'}"
                for b in boxes[:3]
            )
            number = "1 box" if len(boxes) == 1 else f"{len(boxes)} boxes"
            lines.insert(0, f"{number}: {', '.join(best)}{', …' * (len(boxes) > 3)}")
        if points := self.points:
            lines.append(counted(len(points), "point"))
        return lines or ["Nothing was detected"] * (self.marks is not None)

    def marked_section(self) -> Section | None:
        if self.marks is None:
            return Section("Answer", [self.problem]) if self.problem else None
        rows = [
            {"label": box.label, "score": None if box.score is None else round(box.score, 3)}
            | {side: round(getattr(box, side), 1) for side in ("left", "top", "right", "bottom")}
            for box in self.boxes[:_MOST_LISTED]
        ]
        return Section("Answer", self.findings(), rows=rows)

    def sections(self) -> list[Section]:
        found = [Section("Not finite", [self.not_finite.message])] if self.not_finite else []
        found += [Section("Tokens", [" ".join(map(repr, self.tokens))])] * bool(self.tokens)
        found += filter(None, [self.marked_section()])
        found += self.top.sections() if self.top and self.marks is None else []
        return found or [Section("Answer", ["Nothing says how to read the outputs. See decoder=."])]

    def to_records(self) -> list[Record]:
        """The boxes, or else the top classes."""
        return (
            self.top.to_records() if self.top and self.marks is None else [*map(asdict, self.boxes)]
        )

    def to_dict(self) -> Record:
        fault = self.not_finite
        return {
            "not_finite": fault
            and {"graph": fault.node.graph, "node": fault.node.index, "message": fault.message},
            "top": self.top.to_dict()["top"] if self.top else [],
            "tokens": list(self.tokens),
            "boxes": json_safe([*map(asdict, self.boxes)]),
            "points": json_safe([*map(asdict, self.points)]),
        }

    def picture_html(self) -> str:
        if (picture := self.picture()) is None:
            return ""
        source = data_url(picture, "jpeg")
        return f'<img alt="The answer over the input" style="max-width:100%" src="{source}">'

    def _repr_html_(self) -> str:
        return super()._repr_html_() + self.picture_html()


def answer_of(trace: Trace) -> Answer:
    top = next(iter(top_by_output(trace, _CLASSES).values()), None)
    answer = Answer(
        first_not_finite(trace), top, tuple(tokens_of(trace)), problem=names_misfit(trace)
    )
    decoder, images = trace.model.decoder, _pictures(trace)
    if len(images) == 1 or (images and decoder):
        tensor, pixels = next(iter(images.items()))
        region = trace.regions.get(tensor.key, (0, 0, pixels.shape[1], pixels.shape[0]))
        answer = replace(answer, pixels=pixels, region=region)
    try:
        return replace(answer, marks=_marks(trace, answer.pixels, next(iter(images), None)))
    except InspectorError as error:
        return replace(answer, problem=f"The outputs were not decoded. {error}")


def _pictures(trace: Trace) -> dict[Tensor, Array]:
    """The first sample of each input that is a picture."""
    found: dict[Tensor, Array] = {}
    for tensor in (t for t in trace.entry.inputs if t in trace and trace[t].size):
        axes = picture_axes(tensor) or ""
        if len(axes) == trace[tensor].ndim and {*"HWC"} <= {*axes}:
            sample = trace.real(tensor)[tuple(slice(None) if a in "HWC" else 0 for a in axes)]
            order = [axis for axis in axes if axis in "HWC"]
            pixels = sample.transpose([order.index(axis) for axis in "HWC"])
            channels = pixels.shape[2]
            if channels in (1, 3, 4):
                is_swapped = trace.bgr and channels > 1
                found[tensor] = pixels[..., [2, 1, 0, 3][:channels]] if is_swapped else pixels
    return found


def _marks(trace: Trace, pixels: Array | None, image: Tensor | None) -> tuple[Mark, ...] | None:
    decoder = trace.model.decoder
    if callable(decoder):
        return _checked(decoder(trace))
    boxes = detectors.post_processed_boxes(trace)
    if pixels is None or image is None:
        return None if boxes is None else tuple(boxes)
    size = pixels.shape[0], pixels.shape[1]
    boxes = detectors.yolo_boxes(trace, size, decoder) if boxes is None else boxes
    if boxes is not None:
        return tuple(boxes)
    return tuple(detectors.masks(trace, size, (picture_axes(image) or "")[-1] != "C")) or None


def _checked(given: object) -> tuple[Mark, ...]:
    marks = []
    for mark in given if isinstance(given, Iterable) else [given]:
        if isinstance(mark, Mask):
            mark = Mask(np.asarray(mark.values), str(mark.label), tuple(mark.names))
            if mark.values.ndim != 2 or not mark.values.size:
                raise InputError(f"A mask has rows and columns, not the shape {mark.values.shape}.")
        elif isinstance(mark, Box):
            score = None if mark.score is None else float(mark.score)
            mark = replace(mark, label=str(mark.label), score=score)
        elif not isinstance(mark, Point):
            raise InputError(
                f"A decoder gives a list of Box, Point and Mask, not {type(mark).__name__}."
            )
        marks.append(mark)
    return tuple(marks)


def _mask_text(mask: Mask) -> str:
    values = mask.values
    if values.dtype.kind == "f":
        return (
            f"Heat map of {mask.label or 'values'}, from {values.min():.3g} to {values.max():.3g}"
        )
    classes, counts = np.unique(values, return_counts=True)
    shares = (
        f"{class_name(mask.names, int(classes[at]))} {counts[at] / values.size:.0%}"
        for at in np.argsort(-counts)[:_CLASSES]
    )
    return f"Mask of {mask.label or 'classes'}: {', '.join(shares)}"
