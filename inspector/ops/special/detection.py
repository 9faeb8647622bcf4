"""Choosing among overlapping boxes: non-maximum suppression, and SSD's post-processing."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.boxes import intersection_over_union, non_max_suppression
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op


@dataclass(order=True, slots=True)
class _Entry:
    """Compared by key alone, so that heapq breaks ties as the runtime's C++ heaps do."""

    key: float
    index: int = field(compare=False)
    checked: int = field(compare=False, default=0)


class NonMaxSuppression(Op):
    """Gives the chosen indices, their scores if `soft`, and a count. Unused places hold zero."""

    soft: bool = False
    shape_inputs = (2,)

    kind = "non-maximum suppression"

    def forward(
        self, boxes: Array, scores: Array, most: Array, overlap: Array, least: Array, sigma: Any = 0
    ) -> tuple[Array, ...]:
        reserve((most.item(), 2), np.float32)
        indices, kept = np.zeros(most.item(), np.int32), np.zeros(most.item(), np.float32)
        # The corners may come in either order.
        boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        queue: list[_Entry] = []
        for index in np.flatnonzero(scores > least).tolist():
            heapq.heappush(queue, _Entry(-float(scores[index]), index))
        count, wanted = 0, min(len(queue), len(indices))
        while queue and count < wanted:
            best = heapq.heappop(queue)
            shares = intersection_over_union(
                boxes[best.index], boxes[indices[best.checked : count]]
            )
            if (shares >= overlap).any():
                continue
            score = np.float32(-best.key)
            if sigma > 0:
                decays = np.exp(np.float32(-0.5 / sigma) * shares * shares)
                score = np.multiply.reduce(decays[::-1], initial=score)
            # The runtime queues even a chosen box again; it then falls to its overlap with itself.
            if score > least:
                heapq.heappush(queue, _Entry(-float(score), best.index, count))
            if score == -best.key:
                indices[count], kept[count] = best.index, score
                count += 1
        total = np.array(count, np.int32)
        return (indices, kept, total) if self.soft else (indices, total)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        most = inputs[2].value
        return None if most is None else [*[(most().item(),)] * (1 + self.soft), ()]


class NonMaxSuppressionByClass(Op):
    """Gives a row (image, class, box) for each box that is kept."""

    centre_and_size: bool
    """A box is a centre and a size, rather than two corners."""

    kind = "non-maximum suppression"

    def forward(self, boxes: Array, scores: Array, *limits: Array | None) -> Array:
        most, overlap, least = (
            default if given is None else given.item()
            for given, default in zip((*limits, None, None, None), (0, 0, -np.inf), strict=False)
        )
        pairs = boxes.reshape(*boxes.shape[:2], 2, 2)
        if self.centre_and_size:
            pairs = pairs[:, :, :1] + pairs[:, :, 1:] * np.array([[-0.5], [0.5]], boxes.dtype)
        corners = np.sort(pairs, axis=2).reshape(boxes.shape)
        kept: list[tuple[int, int, int]] = []
        for image, label in np.ndindex(*scores.shape[:2]):
            own = scores[image, label]
            chosen = non_max_suppression(corners[image], own, own > least, int(most), overlap)
            kept += [(image, label, box) for box in chosen]
        return np.array(kept, np.int64).reshape(-1, 3)

    def shapes(self, *inputs: Any) -> None:
        return None


class DetectionPostProcess(Op, kw_only=True):
    """Gives the boxes, classes, scores and a count. Unused places hold zero."""

    classes: int
    """Without the background, which may come first in the scores."""
    max_detections: int
    classes_per_detection: int
    detections_per_class: int
    each_class_apart: bool
    """Suppress within each class ("regular"), rather than by each box's best score ("fast")."""
    least_score: float
    most_overlap: float
    scales: tuple[float, ...]
    """What the encoded y, x, height and width are divided by."""

    kind = Kind.DETECTION_POST_PROCESSING

    def prepare(self, context: KernelContext) -> Kernel:
        tensors = [context.input(slot) for slot in range(3)]
        if any(t.dtype != np.float32 and (t.dtype != np.uint8 or context.micro) for t in tensors):
            raise context.unsupported()
        if context.micro and self.classes_per_detection > 1:
            raise context.unsupported("several classes a detection in TFLite Micro")
        return lambda *stored: self.forward(
            *(
                x if x.dtype == np.float32 else t.real(x)
                for t, x in zip(tensors, stored, strict=True)
            )
        )

    def forward(self, encodings: Array, scores: Array, anchors: Array) -> tuple[Array, ...]:
        if len(scores) != 1 or scores.shape[2] - self.classes not in (0, 1):
            raise ModelError(f"the scores must be for one image and {self.classes} classes")
        boxes, scores = self._decode(encodings[0], anchors), scores[0, :, -self.classes :]
        if (boxes[:, :2] > boxes[:, 2:]).any():
            raise ModelError("an anchor has a negative height or width")
        choose = self._choose_in_each_class if self.each_class_apart else self._choose_by_best_class
        chosen, classes = choose(boxes, scores)
        reserve((self._places, 6), np.float32)
        table = np.zeros((1, self._places, 6), np.float32)
        stride = 1 if self.each_class_apart else self.classes_per_detection
        for row, (box, labels) in enumerate(zip(chosen, classes, strict=True)):
            for place, label in enumerate(labels, row * stride):
                table[0, place] = *boxes[box], label, scores[box, label]
        return table[..., :4], table[..., 4], table[..., 5], np.array([len(chosen)], np.float32)

    def _decode(self, encodings: Array, anchors: Array) -> Array:
        offsets = encodings[:, :4].astype(np.float64) / self.scales
        centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.hstack([centres - halves, centres + halves])

    def _suppress(self, boxes: Array, scores: Array, most: int) -> list[int]:
        eligible = scores >= np.float32(self.least_score)
        return non_max_suppression(boxes, scores, eligible, most, self.most_overlap)

    def _choose_in_each_class(self, boxes: Array, scores: Array) -> tuple[Any, Any]:
        most = min(self.detections_per_class, self.max_detections)
        found = [
            (box, label)
            for label in range(self.classes)
            for box in self._suppress(boxes, scores[:, label], most)
        ]
        found = sorted(found, key=lambda place: -scores[place])[: self.max_detections]
        return [box for box, _ in found], [[label] for _, label in found]

    def _choose_by_best_class(self, boxes: Array, scores: Array) -> tuple[Any, Any]:
        chosen = self._suppress(boxes, scores.max(axis=1), self.max_detections)
        return chosen, [_best(scores[box], self.classes_per_detection) for box in chosen]

    @property
    def _places(self) -> int:
        return self.max_detections * self.classes_per_detection

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(1, self._places, 4), (1, self._places), (1, self._places), (1,)]


def _best(scores: Array, count: int) -> list[int]:
    """The indices of the highest scores, in the order that std::partial_sort leaves them."""
    entries = [_Entry(score, index) for index, score in enumerate(scores.tolist())]
    heap = entries[:count]
    heapq.heapify(heap)
    for entry in entries[count:]:
        heapq.heappushpop(heap, entry)
    return [heapq.heappop(heap).index for _ in range(len(heap))][::-1]
