"""What many binders share: reading arguments, and PyTorch's rules for types."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from inspector.errors import UnsupportedError
from inspector.formats.table import Family, Operator
from inspector.ir import Node, Tensor
from inspector.kernels.arrays import is_float
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.ops.recipes.composed import Adapted, Composed, Recipe
from inspector.ops.recipes.recorder import Proxy, Recorder

Binder = Op | Callable[[Node], Op] | None


def entries(
    family: Family, roles: str, rows: Mapping[str, tuple[str, Binder]]
) -> dict[str, Operator]:
    """Ops that take the same operands. A key lists the names that share a sentence and a binder."""
    return {
        name: Operator(family, roles, about, bind)
        for names, (about, bind) in rows.items()
        for name in names.split()
    }


def argument(node: Node, name: str, default: Any = None) -> Any:
    return node.attributes.get(name, default)


def listed(node: Node, name: str, count: int = 1, default: Any = None) -> tuple[Any, ...]:
    """An argument with an entry for each of `count` axes, where one entry stands for all."""
    given = node.attributes.get(name, ())
    given = given if isinstance(given, tuple) else (given,)
    if not given and default is not None:
        given = default if isinstance(default, tuple) else (default,)
    return given * count if len(given) == 1 else given


def operand(node: Node, slot: int = 0) -> Tensor:
    tensor = node.input(slot)
    if tensor is None:
        raise UnsupportedError(f"its input {slot} is missing")
    return tensor


def rank(node: Node, slot: int = 0) -> int:
    return len(operand(node, slot).shape)


def axis(node: Node, name: str = "dim", default: int = 0) -> int:
    """Counted from the front. A tensor with no dims takes 0 and -1, as if it had one."""
    return range(max(rank(node), 1))[argument(node, name, default)]


def result_type(node: Node) -> np.dtype[Any]:
    return node.outputs[0].dtype


def unsupported(node: Node, what: str) -> UnsupportedError:
    return UnsupportedError(f"there is no kernel for {node.op} with {what}")


def common_type(node: Node) -> np.dtype[Any]:
    """Complex beats float, which beats integer; among equals, tensors with dims beat the others."""

    def standing(tensor: Tensor) -> tuple[int, bool]:
        level = 2 if is_float(tensor.dtype) else {"b": 0, "c": 3}.get(tensor.dtype.kind, 1)
        return level, bool(tensor.shape)

    tensors = [tensor for tensor in node.inputs if tensor]
    best = max(map(standing, tensors))
    dtypes = {tensor.dtype for tensor in tensors if standing(tensor) == best}
    if len(dtypes) > 1 and all(is_float(each) and each.itemsize == 2 for each in dtypes):
        return np.dtype(np.float32)
    return np.result_type(*dtypes)


def promoted(node: Node, op: Op, dtype: Any = None, slots: Iterable[int] | None = None) -> Op:
    """The op, on operands that are first converted to `dtype`: by default, the result's type."""
    dtype = result_type(node) if dtype is None else dtype
    slots = range(len(node.inputs)) if slots is None else slots
    differing = {at for at in slots if (tensor := node.input(at)) and tensor.dtype != dtype}
    if not differing:
        return op

    def recipe(do: Recorder, *inputs: Any) -> Any:
        return do(op, *(x.astype(dtype) if at in differing else x for at, x in enumerate(inputs)))

    return Adapted.of(op, recipe)


def with_operands(op: Op, *constants: Any) -> Op:
    """For an op that takes as operands what ATen has as arguments."""
    return Composed(lambda do, *inputs: do(op, *inputs, *constants), op.kind, op.traits)


def moving(kind: str, recipe: Recipe) -> Op:
    """A recipe that only moves elements about."""
    return Composed(recipe, kind, Trait.MOVES_DATA | Trait.KEEPS_RANGE)


def with_batch(node: Node, op: Op, batched_rank: int) -> Op:
    """Most layers also take one sample without its batch axis."""
    if rank(node) == batched_rank:
        return op

    def recipe(do: Recorder, x: Proxy, *rest: Proxy | None) -> Any:
        results = do(op, x.reshape(1, *x.shape), *rest)
        several = results if isinstance(results, tuple) else (results,)
        return tuple(each.reshape(*each.shape[1:]) for each in several)

    return Composed(recipe, op.kind, op.traits)
