"""What the layers around attention share: splitting into heads, caches, and merging the heads."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Node, Shape
from inspector.ir.formula import Formula
from inspector.ops.attention.dot_product import Attention, Heads
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Operand, Product
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.recipes.composite import Composite, Steps


class Stage(Enum):
    """How far the scores have come."""

    PRODUCTS = auto()
    CAPPED = auto()
    MASKED = auto()
    PROBABILITIES = auto()
    FINITE = auto()
    """Masked, with the lowest number in place of minus infinity."""


class _Scores(Op):
    attention: Attention
    stage: Stage

    kind = "attention scores"

    def forward(self, *inputs: Any) -> Array:
        heads, attention = Heads(*inputs), self.attention
        scores: dict[Stage, Callable[[Heads], Array]] = {
            Stage.PRODUCTS: attention.products,
            Stage.CAPPED: attention.capped,
            Stage.MASKED: attention.masked,
            Stage.FINITE: lambda _: attention.masked(heads).clip(np.finfo(heads.query.dtype).min),
            Stage.PROBABILITIES: lambda _: attention.attention_probabilities(*heads),
        }
        return scores[self.stage](heads).astype(heads.query.dtype, copy=False)


class HeadShapes(NamedTuple):
    """Each is (batch, heads, tokens, size). The keys and values include the cached ones."""

    query: Shape
    key: Shape
    value: Shape


class AttentionLayer(Composite):
    """Its results are the mixed values, the caches, and the scores: as many as `outputs`.

    The first is (batch, tokens, heads × size) if the first operand has three axes.
    """

    attention: Attention
    heads: int
    key_heads: int
    outputs: int = 1
    stage: Stage = Stage.PRODUCTS

    kind = Kind.ATTENTION
    traits = Trait.HAS_MACS

    def arranged(self, steps: Steps, *inputs: Any) -> Heads:
        """The operands as attention takes them."""
        raise NotImplementedError

    def head_shapes(self, *inputs: Any) -> HeadShapes:
        """The shapes of those, from the operands' shapes."""
        raise NotImplementedError

    def caches(self, steps: Steps, heads: Heads) -> tuple[Array, ...]:
        return heads.key, heads.value

    def cache_shapes(self, heads: HeadShapes) -> list[Shape]:
        return [heads.key, heads.value]

    def compose(self, steps: Steps, *inputs: Any) -> tuple[Array, ...]:
        heads = self.arranged(steps, *inputs)
        mixed = steps(self.attention, *heads)
        results = [steps.move(_merged, mixed) if inputs[0].ndim == 3 else mixed]
        if self.outputs > 1:
            results += self.caches(steps, heads)
        if self.outputs > len(results):
            results.append(steps(_Scores(self.attention, self.stage), *heads))
        return tuple(results[: self.outputs])

    def attention_probabilities(self, *inputs: Any) -> Array:
        return self.attention.attention_probabilities(*self.arranged(Steps(), *inputs))

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        given: list[Any] = [operand and operand.shape for operand in inputs]
        return self.result_shapes(self.head_shapes(*given), len(given[0]) == 3)

    def result_shapes(self, heads: HeadShapes, flat: bool) -> list[Shape]:
        (batch, count, queries, _), size = heads.query, heads.value[3]
        mixed = (batch, queries, count * size) if flat else (batch, count, queries, size)
        scores = batch, count, queries, heads.key[2]
        return [mixed, *self.cache_shapes(heads), scores][: self.outputs]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        return self.attention.macs(self.head_shapes(*inputs), outputs)

    def arguments(self, node: Node) -> dict[str, str]:
        heads, key_heads, size = self.heads or None, self.key_heads or None, None
        if all(tensor is None or tensor.has_rank for tensor in node.inputs):
            given = [tensor and tensor.shape for tensor in node.inputs]
            try:
                query, key, _ = self.head_shapes(*given)
                heads, key_heads, size = (
                    n if n > 0 else None for n in (query[1], key[1], query[3])
                )
            except (ModelError, ValueError, IndexError):
                pass  # The file's dims are open or do not fit. A run will say which.
        return self.attention.described(heads, key_heads, size)

    def explain(self, sheet: Worksheet) -> None:
        if sheet.output_slot:
            return
        heads, index = self.arranged(Steps(), *sheet.inputs), sheet.index
        if len(index) == 3:
            head, feature = divmod(index[2], heads.value.shape[3])
            sheet.step("head", f"each gives {heads.value.shape[3]} features", head)
            index = index[0], head, index[1], feature
        self.attention.narrate(sheet, heads, index)


def split_shape(shape: Shape, heads: int) -> Shape:
    """(batch, tokens, heads × size) as (batch, heads, tokens, size), if it is not so already."""
    if len(shape) == 4:
        return shape
    batch, tokens, width = shape
    if heads < 1 or (not isinstance(width, Formula) and width % heads):
        raise ModelError(f"{width} features do not divide into {heads} heads")
    return batch, heads, tokens, width // heads


def split(steps: Steps, x: Array, heads: int) -> Array:
    if x.ndim == 4:
        return x
    batch, _, tokens, size = split_shape(x.shape, heads)
    return steps.move(lambda y: y.reshape(batch, tokens, heads, size).swapaxes(1, 2), x)


def cut(steps: Steps, x: Array, widths: Sequence[int]) -> list[Array]:
    """The parts that lie side by side along the last axis."""
    if sum(widths) != x.shape[-1]:
        raise ModelError(f"{x.shape[-1]} features are not the sum of {list(widths)}")
    ends = np.cumsum(widths)
    parts = map(slice, ends - widths, ends)
    return [steps.move(lambda y, part=part: y[..., part], x) for part in parts]


def after_past(steps: Steps, past: Array | None, new: Array) -> Array:
    return new if past is None else steps.move(lambda *both: np.concatenate(both, 2), past, new)


def shape_after_past(past: Shape | None, new: Shape) -> Shape:
    return new if past is None else with_dim(new, 2, past[-2] + new[2])


def _merged(x: Array) -> Array:
    batch, heads, tokens, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, tokens, heads * size)
