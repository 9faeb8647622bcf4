"""Ops on sequences: lists of tensors, which may differ in shape."""

from collections.abc import Sequence

import numpy as np

from inspector.errors import RunError
from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.kernels.indices import in_range
from inspector.ops.base.op import Op, Operand
from inspector.ops.shape.join import Concatenate, Split, Stack, Unstack


def sequence_of(items: Sequence[Array]) -> Array:
    """A sequence is a vector whose elements are arrays."""
    return np.fromiter(items, object, len(items))


class _OnSequences(Op):
    def shapes(self, *inputs: Operand | None) -> None:
        return None


class MakeSequence(_OnSequences):
    kind = "make sequence"

    def forward(self, *items: Array) -> Array:
        return sequence_of(items)


class SequenceLength(_OnSequences):
    kind = "sequence length"

    def forward(self, sequence: Array) -> Array:
        return np.array(len(sequence), np.int64)


class SequenceAt(_OnSequences):
    kind = "sequence at"

    def forward(self, sequence: Array, position: Array) -> Array:
        return sequence[in_range(position, len(sequence), from_end=True).item()]


class SequenceInsert(_OnSequences):
    kind = "sequence insert"

    def forward(self, sequence: Array, item: Array, position: Array | None = None) -> Array:
        at = len(sequence) if position is None else position.item()
        if abs(at) > len(sequence):
            raise RunError(f"a sequence of {len(sequence)} has no position {at}")
        return sequence_of([*sequence[:at], item, *sequence[at:]])


class SequenceErase(_OnSequences):
    kind = "sequence erase"

    def forward(self, sequence: Array, position: Array | None = None) -> Array:
        return np.delete(sequence, -1 if position is None else position.item())


class SplitToSequence(_OnSequences):
    axis: int
    keeps_dims: bool

    kind = "split to sequence"

    def forward(self, values: Array, lengths: Array | None = None) -> Array:
        total = values.shape[self.axis]
        reserve([total], object)
        if lengths is None and not self.keeps_dims:
            return sequence_of(Unstack(self.axis, total).forward(values))
        if lengths is None or not lengths.ndim:
            step = 1 if lengths is None else lengths.item()
            lengths = np.minimum(np.arange(total, 0, -step), step)
        return sequence_of(Split(lengths.size, self.axis).forward(values, lengths))


class JoinSequence(_OnSequences):
    join: Concatenate | Stack

    kind = "join sequence"

    def forward(self, sequence: Array) -> Array:
        return self.join.forward(*sequence)
