"""What each node gives when everything before it is right.

A quantized node cannot be given the reference's inputs without rounding and clipping them, and
that loss belongs to the node that made them. So its effect is taken out again: the node is also
run in float on the exact and on the rounded inputs, and the difference is added to its result.
"""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np

from inspector.analysis.comparing.stepping import KERNEL_FAILURES, Stepper, encode
from inspector.ir import Array, Node, Tensor

_MOST_INCLUDED = 8


def own_results(
    stepper: Stepper, expected: dict[Tensor, Array], inputs: dict[Tensor, Array]
) -> Iterator[tuple[Tensor, Array]]:
    """For each tensor in `expected`, the real values that its node gives from expected operands.

    An operand with no expected value is computed from the nearest ones that have.
    """
    stored: dict[Tensor, Array] = {}
    exact: dict[Tensor, Array] = {}
    rounded: dict[Tensor, Array] = {}
    lost: set[Tensor] = set()

    def start_from(tensor: Tensor, value: Array) -> None:
        stored[tensor], exact[tensor] = encode(tensor, value), value
        real = tensor.real(stored[tensor])
        rounded[tensor] = value if real is value or np.array_equal(real, value) else real

    stepper.restart()
    for tensor, value in inputs.items():
        start_from(tensor, expected[tensor] if tensor in expected else tensor.real(value))
    for step in stepper.steps:
        try:
            results = stepper.run(step, stored) if lost.isdisjoint(step.node.inputs) else {}
        except KERNEL_FAILURES:
            results = {}
        from_exact = from_rounded = None
        if results and any(exact[t] is not rounded[t] for t in step.node.inputs if t in exact):
            from_exact = stepper.run_in_float(step, exact)
            from_rounded = stepper.run_in_float(step, rounded)
        for tensor, result in results.items():
            stored[tensor] = result
            exact[tensor] = rounded[tensor] = real = tensor.real(result)
            if from_exact and from_rounded and real.dtype.kind == "f":
                exact[tensor], rounded[tensor] = from_exact[tensor], from_rounded[tensor]
                if exact[tensor].shape == rounded[tensor].shape == real.shape:
                    shift = exact[tensor].astype(np.float64) - rounded[tensor]
                    finite = np.isfinite(shift)
                    # In this order, a node that adds no error gives exactly the expected value.
                    real = np.where(finite, (real - rounded[tensor]) + exact[tensor], real)
            if tensor in expected and real.shape == expected[tensor].shape:
                yield tensor, real
        for tensor in step.node.outputs:
            if tensor in expected:
                start_from(tensor, expected[tensor])
            elif tensor not in results:
                lost.add(tensor)
        for tensor in stepper.plan.last_uses.get(step, ()):
            for values in (stored, exact, rounded):
                values.pop(tensor, None)


def included_nodes(stepper: Stepper, matched: Collection[Tensor]) -> dict[Node, tuple[Node, ...]]:
    """For each node, the unmatched nodes just before it, whose error shows up as its own."""
    included: dict[Node, tuple[Node, ...]] = {}
    for step in stepper.steps:
        makers = [
            stepper.maker[t].node
            for t in step.node.inputs
            if t in stepper.maker and t not in matched
        ]
        before = chain.from_iterable((*included.get(node, ()), node) for node in makers)
        included[step.node] = tuple(dict.fromkeys(before))[-_MOST_INCLUDED:]
    return included
