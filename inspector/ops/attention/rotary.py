"""Rotary position embeddings: pairs of features are turned by angles that grow with position."""

from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array
from inspector.kernels.indices import in_range
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Kind
from inspector.ops.base.shape_rules import padded_operands
from inspector.ops.base.shapes import SameShape
from inspector.ops.base.worksheet import Worksheet, added, number
from inspector.ops.recipes.composite import Composite, Steps


class Rotation(SameShape):
    """(a, b) becomes (a × cos − b × sin, a × sin + b × cos), along the last axis.

    There is a pair for each angle. Any features after the pairs stay as they are.
    """

    interleaved: bool = False
    """Whether a pair is two neighbours, and not one feature from each half."""

    kind = Kind.ROTARY_EMBEDDING

    def pairs(self, angles: int) -> tuple[slice, slice]:
        if self.interleaved:
            return slice(0, 2 * angles, 2), slice(1, 2 * angles, 2)
        return slice(angles), slice(angles, 2 * angles)

    def _sides(self, x: Array, cos: Array) -> list[Array]:
        return [x[..., side] for side in self.pairs(cos.shape[-1])]

    def forward(self, x: Array, cos: Array, sin: Array) -> Array:
        if 2 * cos.shape[-1] > x.shape[-1]:
            raise ModelError(f"{cos.shape[-1]} angles are too many for {x.shape[-1]} features")
        turned, (a, b) = x.copy(), self._sides(x, cos)
        first, second = self._sides(turned, cos)
        first[...], second[...] = a * cos - b * sin, a * sin + b * cos
        return turned

    def backward(self, step: BackwardContext) -> InputGradients:
        x, cos, sin = step.inputs
        (a, b), (da, db) = self._sides(x, cos), self._sides(step.dy, cos)
        return {0: self.forward(step.dy, cos, -sin), 1: da * a + db * b, 2: db * a - da * b}


def at_positions(steps: Steps, table: Array, positions: Array) -> Array:
    return steps.move(lambda rows: rows[in_range(positions, len(rows))], table)


class RotaryEmbedding(SameShape, Composite):
    """Turns each head of (batch, heads, tokens, size), or of (batch, tokens, heads × size).

    The cosines and sines are tables with a row for each position. Without positions, they are
    (batch, tokens, angles). A lone position of one axis is that of the first token.
    """

    rotation: Rotation
    heads: int = 0
    """For a flat input. With 0, the pairs fill a head."""
    features: int = 0
    """How many of each head's features are turned; 0 for as many as there are angles for."""
    positions_first: bool = False
    """Whether the positions come before the cosines and sines, and not after them."""

    kind = Kind.ROTARY_EMBEDDING
    frozen_inputs = (1, 2, 3)

    def _operands(self, steps: Steps, x: Array, *rest: Any) -> tuple[Array, Array, Array]:
        """The input with an axis for the heads, and the cosines and sines that broadcast to it."""
        cos, sin, positions = padded_operands(
            (*rest[1:], rest[0]) if self.positions_first else rest, 3
        )
        angles, head_axis = self.features // 2 or cos.shape[-1], 1 if x.ndim == 4 else 2
        if positions is not None:
            if positions.ndim < 2:
                positions = positions.reshape(1, 1) + np.arange(x.shape[-2])
            cos, sin = (at_positions(steps, table, positions) for table in (cos, sin))
        cos, sin = (
            steps.move(lambda rows: np.expand_dims(rows[..., :angles], head_axis), table)
            for table in (cos, sin)
        )
        if x.ndim == 3:
            heads = self.heads or x.shape[2] // (2 * angles)
            x = steps.move(lambda y: y.reshape(*y.shape[:2], heads, y.shape[2] // heads), x)
        return x, cos, sin

    def compose(self, steps: Steps, *inputs: Any) -> tuple[Array, ...]:
        turned = steps(self.rotation, *self._operands(steps, *inputs))
        return (steps.move(lambda y: y.reshape(inputs[0].shape), turned),)

    def explain(self, sheet: Worksheet) -> None:
        x, cos, sin = self._operands(Steps(), *sheet.inputs)
        position = int(np.ravel_multi_index(sheet.index, sheet.shape))
        *head, feature = map(int, np.unravel_index(position, x.shape))
        sides = [range(x.shape[-1])[side] for side in self.rotation.pairs(cos.shape[-1])]
        own = sheet.operand("x", 0, sheet.index).item()
        if feature >= 2 * cos.shape[-1]:
            return
        is_second = feature in sides[1]
        pair = sides[is_second].index(feature)
        distance = int(sides[not is_second][pair] - feature)
        other = sheet.operand("its partner", 0, sheet.flat_index(0, position + distance)).item()
        c, s = (
            sheet.step(name, f"of pair {pair}'s angle at this position", float(each[*head, pair]))
            for name, table in (("cos", cos), ("sin", sin))
            for each in [np.broadcast_to(table, x.shape[:-1] + table.shape[-1:])]
        )
        terms = own * c, other * s * (1 if is_second else -1)
        sheet.magnitude = sum(map(abs, terms))
        formula = f"{number(own)} × cos {'+' if is_second else '−'} {number(other)} × sin"
        sheet.step("turned", f"{formula} = {added(*terms)}", sum(terms))
