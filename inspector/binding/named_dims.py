"""Shape inference with the dynamic dims left as names, so that each dim comes out as a formula."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from inspector.binding.propagation import FoundShapes, Propagation, is_open, stored_operand
from inspector.binding.shape_values import (
    is_fixed,
    is_small,
    on_formulas,
    partial_value,
    with_stand_ins,
)
from inspector.errors import MALFORMED, InspectorError
from inspector.ir import Dim, Model, Node, Shape, Tensor
from inspector.ir.formula import UNKNOWN_PREFIX, Formula, named, names_in
from inspector.ir.model import once_per_model
from inspector.ops.base.op import Op, Operand, Operands
from inspector.ops.base.operands import shapes_of

_LONGEST_STATED, _LONGEST_KEPT = 100, 400
"""In characters. Nobody reads a long formula, and they can double in length at each node."""


class NamedDims(Propagation):
    """Every dynamic dim has a name: the file's, or `x[0]` for the first dim of an input `x`.

    A dim that only a run can tell is named `?1`, `?2` and so on, so that it can still cancel out.
    """

    def __init__(self, model: Model, varying: frozenset[int] = frozenset()) -> None:
        super().__init__(model)
        self.unnamed: dict[str, int] = {}
        """The names made up for the inputs' dims, with the size that the file stores, or -1."""
        self.is_overruled = False
        """Whether a number in the file took the place of a formula."""
        self._fixed: Mapping[str, int] = {}
        self._varying_before = varying
        self._too_long: dict[Formula, Formula] = {}

    @classmethod
    def of(
        cls, model: Model, given: Mapping[Tensor, Shape], sizes: Mapping[str, int] | None = None
    ) -> Self:
        """`sizes` fixes dims by their names.

        A graph that turns out to take varying shapes is walked again, without its operands.
        """
        varying = frozenset[int]()
        while True:
            found = cls(model, varying)
            found._fixed = sizes or {}
            found.start(model.graphs[0], given)
            for signature in model.signatures:
                if signature.graph not in found.walked:
                    found.start(model.graphs[signature.graph], {})
            if found.varying <= varying:
                return found
            varying |= found.varying

    def stated_form(self, dim: Any) -> Dim:
        """A dim as `shape_signature` holds it: -1 unless the file has names for all its parts."""
        if not isinstance(dim, Formula):
            return dim
        is_named = not dim.is_unknown and dim.names.isdisjoint(self.unnamed)
        return str(dim) if is_named and len(str(dim)) <= _LONGEST_STATED else -1

    def enter(self, index: int, own: Operands, captured: Operands = ()) -> Operands:
        if index in self._varying_before:
            own = ()
        elif index in self.walked and any(x and x.value and x.dtype.kind in "iub" for x in own):
            self.varying.add(index)  # These values may decide its shapes.
        return super().enter(index, own, captured)

    def _size_named(self, name: str) -> Any:
        return self._names.get(name, self._fixed.get(name, named(name)))

    def _unknown(self) -> Any:
        self._unknown_count += 1
        return named(f"{UNKNOWN_PREFIX}{self._unknown_count}")

    def _looks_blank(self, op: Op | None, tensor: Tensor, node: Node, operands: Operands) -> bool:
        omits_dims = not self._dialect.leaves_dims_open
        return omits_dims and super()._looks_blank(op, tensor, node, operands)

    def _stated(self, tensor: Tensor, follows_batch: bool) -> Operand | None:
        if not is_open(tensor):
            return stored_operand(tensor)
        if not tensor.has_rank:
            return None
        is_input = not self._depth

        def formula(axis: int, dim: Dim) -> Any:
            if isinstance(dim, str):
                return self._size_named(dim)
            if dim < 0 and is_input:
                self.unnamed[name := dim_name(tensor, axis)] = tensor.shape[axis]
                return self._size_named(name)
            return self._unknown() if dim < 0 else dim

        dims = enumerate(tensor.shape_signature or tensor.shape)
        return Operand(tuple([formula(*each) for each in dims]), tensor.dtype)

    def _record(self, tensor: Tensor, operand: Operand | None) -> None:
        if operand and not is_fixed(operand.shape):
            stated = tensor.shape_signature or tensor.shape
            if len(stated) != len(operand.shape):
                stated = (-1,) * len(operand.shape)
            shape = tuple(map(self._best, operand.shape, stated))
            operand = Operand(shape, operand.dtype, operand.value)
        super()._record(tensor, operand)

    def _best(self, computed: Any, stated: Dim) -> Any:
        if type(computed) is not Formula:
            return computed
        if isinstance(stated, int) and stated > 0:
            self.is_overruled |= not computed.is_unknown
            return stated
        if isinstance(stated, str) and computed.is_unknown:
            return self._size_named(stated)
        if len(str(computed)) > _LONGEST_KEPT:
            return self._too_long.setdefault(computed, self._unknown())
        return computed

    def _has_value(self, op: Op, operands: Operands) -> bool:
        """An integer result may be known in part, such as a shape that is joined from pieces."""
        integers = all(x.dtype.kind in "iub" and is_small(x.shape) for x in operands if x)
        return integers or super()._has_value(op, operands)

    def _shapes(self, op: Op, operands: Operands) -> list[Shape] | None:
        """A shape operand whose elements are not known still tells the rank, and other dims."""
        if op.kind == "non-zero" and (x := operands[0]) and x.shape and not x.value:
            none_found = op.forward(np.zeros((0,) * len(x.shape))).shape
            return [tuple(dim or self._unknown() for dim in none_found)]
        operands, guessed, fixed = list(operands), set[str](), True
        for slot, operand in enumerate(operands):
            value = partial_value(operand) if operand and slot in op.shape_inputs else None
            if operand and value is not None and value.dtype == object:
                value, fixed = with_stand_ins(value, self._unknown), False
                guessed |= set() if operand.value else names_in(value.flat)
                operands[slot] = operand._replace(value=value.view)
        if fixed and all(is_fixed(operand.shape) for operand in operands if operand):
            return super()._shapes(op, operands)
        try:
            shapes = on_formulas(super()._shapes, op, operands)
        except (InspectorError, *MALFORMED):
            return None  # It may suit the op at some sizes.
        if guessed and all(guessed.isdisjoint(names_in(shape)) for shape in shapes or ()):
            return None  # They were no sizes, but axes, say.
        return shapes


class ComputedDims(NamedDims):
    """A formula stands even where the file states a number, as one that was made dynamic does."""

    def _best(self, computed: Any, stated: Dim) -> Any:
        is_told = isinstance(computed, Formula) and not computed.is_unknown
        return super()._best(computed, -1 if is_told else stated)

    @np.errstate(all="ignore")
    def confirms(self, node: Node, tensor: Tensor) -> bool:
        """Whether a result's fixed dims follow from the dims stated for the node's operands."""
        op, slot = self._dialect.try_bind(node), node.outputs.index(tensor)
        operands = [each and self._stated(each, False) for each in node.inputs]
        if op is None or operands.count(None) > node.inputs.count(None):
            return False
        results = self._computed(node, op, operands)[slot : slot + 1]
        return shapes_of(results) == [tensor.shape]


def dim_name(tensor: Tensor, axis: int) -> str:
    """The name of an input's dynamic dim."""
    dim = (tensor.shape_signature or tensor.shape)[axis]
    return dim if isinstance(dim, str) else f"{tensor.label}[{axis}]"


def dynamic_dims(tensor: Tensor) -> dict[int, str]:
    """By axis, the names of an input's dynamic dims."""
    dims = enumerate(tensor.shape_signature or tensor.shape)
    return {axis: dim_name(tensor, axis) for axis, dim in dims if isinstance(dim, str) or dim < 0}


@once_per_model
def formulas_of(model: Model) -> FoundShapes:
    """Each tensor's shape, in which a dim is an int or a `Formula`."""
    return ComputedDims.of(model, {}).found
