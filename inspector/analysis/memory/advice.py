"""What would shrink an arena. Each change is made on a copy of the model, which is planned anew."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from inspector.analysis.memory.arena import Arena, plan_arena
from inspector.analysis.memory.ordering import lean_orders
from inspector.display.result import Record
from inspector.display.text import bytes_text, counted, listed
from inspector.formats.saving import as_requantized
from inspector.ir import Model, Node, Shape, dims_text
from inspector.targets.micro import variants
from inspector.targets.micro.arena import offline_offsets
from inspector.targets.micro.file import load_errors

_MOST_NODES = 1000
"""Past this, planning a model a dozen times takes longer than anyone waits for a hint."""


class Remedy(StrEnum):
    ORDER = "order"
    INTEGER_ENDS = "integer_ends"
    SMALLER_INPUT = "smaller_input"


@dataclass(frozen=True)
class Advice:
    """One change, made on its own. Sizes are in bytes."""

    change: Remedy
    action: str
    planned: int
    """The head of the arena after the change."""
    arena: int
    """The estimate of the whole arena after the change."""
    saves: int
    """Of the head."""
    fits: bool
    """Whether `arena` is within the budget."""
    order: tuple[int, ...] | None = None
    """The nodes' present indices, in their new order."""
    shape: Shape | None = None
    """The input's new shape."""
    model: Model | None = field(default=None, repr=False)
    """For another order, the model to save."""

    def __str__(self) -> str:
        outcome = "which fits" if self.fits else "which is still over the budget"
        return (
            f"{self.action} That saves {bytes_text(self.saves)}, for an arena of about "
            f"{bytes_text(self.arena)}, {outcome}."
        )

    def to_dict(self) -> Record:
        return {
            "change": self.change.value,
            "text": str(self),
            "planned": self.planned,
            "arena_estimate": self.arena,
            "saves": self.saves,
            "fits": self.fits,
            "order": self.order and list(self.order),
            "shape": self.shape and list(self.shape),
        }


def advice_for(model: Model, budget: int) -> list[Advice]:
    """The least disruptive change comes first. The model must have a plan without gaps."""
    if offline_offsets(model) or len(model.nodes) > _MOST_NODES:
        return []
    adviser = _Adviser(model, plan_arena(model), budget)
    found = *adviser.another_order(), *adviser.integer_ends(), *adviser.smaller_input()
    return [advice for advice in found if advice.saves > 0]


def _plan(model: Model | None) -> Arena | None:
    """None unless the plan can be trusted."""
    if model is None or load_errors(model):
        return None
    arena = plan_arena(model)
    return None if arena.head_gaps or arena.tail_gaps else arena


@dataclass
class _Adviser:
    model: Model
    arena: Arena
    budget: int

    def _figures(self, after: Arena) -> tuple[int, int, int, bool]:
        head = after.head or 0
        return head, after.total, (self.arena.head or 0) - head, after.total <= self.budget

    def another_order(self) -> Iterator[Advice]:
        if not variants.can_be_reordered(self.model):
            return
        sizes = {b.tensor: b.size for b in self.arena.buffers if b.tensor and not b.tensor.graph}
        scratch = Counter[Node]()
        for buffer in self.arena.buffers:
            if buffer.node and not buffer.tensor:
                scratch[buffer.node] += buffer.size
        action = "Run the nodes in another order, which gives the same results."
        tried = []
        for order in lean_orders(self.model, sizes, scratch):
            reordered = variants.with_nodes(self.model, (self.model.nodes[at] for at in order))
            if after := _plan(reordered):
                saved = as_requantized(self.model, reordered)
                tried.append(
                    Advice(Remedy.ORDER, action, *self._figures(after), order, model=saved)
                )
        yield from sorted(tried, key=lambda advice: advice.planned)[:1]

    def integer_ends(self) -> Iterator[Advice]:
        ends = variants.float_ends(self.model)
        if ends and (after := _plan(variants.with_integer_ends(self.model))):
            types = listed(inner.type_name for _, inner in ends.values())
            action = (
                f"Use {types} in place of float for {listed(repr(end.label) for end in ends)}, "
                "with the converter's inference_input_type and inference_output_type."
            )
            yield Advice(Remedy.INTEGER_ENDS, action, *self._figures(after))

    def smaller_input(self) -> Iterator[Advice]:
        """The largest of a dozen sizes that fits, for a model that takes one image."""
        images = [tensor for tensor in self.model.inputs if len(tensor.shape) == 4]
        if len(images) != 1:
            return
        (image,) = images
        for shape in _smaller_shapes(image.shape):
            after = _plan(variants.with_input_shape(self.model, image, shape))
            if after and after.total <= self.budget:
                pools = variants.global_pools(self.model)
                action = (
                    f"Export the model with {image.label!r} at {dims_text(shape)} in place of "
                    f"{dims_text(image.shape)}"
                    + f", with {counted(len(pools), 'global pool')} resized to match" * bool(pools)
                    + ", and check its accuracy again."
                )
                yield Advice(Remedy.SMALLER_INPUT, action, *self._figures(after), shape=shape)
                return


def _smaller_shapes(shape: Shape) -> list[Shape]:
    """From 15/16 of each side down to a quarter. Long sides stay multiples of 8."""
    sides = (2, 3) if shape[1] <= 4 < shape[3] else (1, 2)

    def scaled(side: int, sixteenths: int) -> int:
        step = 8 if side >= 64 else 1
        return max(side * sixteenths // 16 // step * step, 1)

    smaller = (
        tuple(scaled(dim, sixteenths) if axis in sides else dim for axis, dim in enumerate(shape))
        for sixteenths in range(15, 3, -1)
    )
    return list(dict.fromkeys(smaller))
