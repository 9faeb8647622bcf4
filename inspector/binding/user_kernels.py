"""Kernels that users supply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from inspector.arguments import checked
from inspector.errors import RunError
from inspector.ir import Node
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op

UserKernel = TypeVar("UserKernel", bound=Callable[..., Any])


@dataclass
class _Registry:
    kernels: dict[str, Callable[..., Any]]
    revision: int = 0
    """Lets a model notice that the kernels it has prepared are out of date."""


registry = _Registry({})


@checked
def register_op(op: str) -> Callable[[UserKernel], UserKernel]:
    """Decorate `kernel(node, *inputs)` to run every node whose op is `op`, in place of ours.

    It gets read-only arrays as they are stored, and returns one array, or a tuple of them.

    >>> @inspector.register_op("Softplus")
    ... def softplus(node, x):
    ...     return np.logaddexp(0, x)
    >>> inspector.unregister_op("Softplus")
    """

    def register(kernel: UserKernel) -> UserKernel:
        registry.kernels[op] = kernel
        registry.revision += 1
        return kernel

    return register


@checked
def unregister_op(op: str) -> None:
    """Go back to the built-in kernel for `op`, if there is one.

    >>> inspector.unregister_op("Softplus")
    """
    registry.kernels.pop(op, None)
    registry.revision += 1


class _RegisteredOp(Op):
    kernel: Callable[..., Any]

    kind = "user kernel"
    traits = Trait.USES_CONTEXT  # It is never folded: it may keep state or draw random numbers.

    def prepare(self, context: KernelContext) -> Kernel:
        return partial(self._call, context.node)

    def _call(self, node: Node, _context: Any, *inputs: Any) -> tuple[Any, ...]:
        try:
            result = self.kernel(node, *inputs)
        except (TypeError, AttributeError) as error:  # Here they are no bug of ours.
            raise RunError(f"{type(error).__name__}: {error}") from error
        several = isinstance(result, tuple) or (isinstance(result, list) and len(node.outputs) > 1)
        # Copies, because a trace freezes its arrays and the kernel may reuse its own.
        return tuple(np.array(value) for value in (result if several else (result,)))


def registered_op(node: Node) -> Op | None:
    """For runs alone. Shapes, cost and checks go by the dialect's own op."""
    kernel = registry.kernels.get(node.op)
    return kernel and _RegisteredOp(kernel)
