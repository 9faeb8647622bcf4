"""Running sums and products."""

from dataclasses import replace

import numpy as np

from inspector.ir import Array
from inspector.kernels.fixed_point import StagedKernel
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.integer_stages import result_of
from inspector.ops.base.shapes import SameShape
from inspector.ops.base.worked_sums import line_through
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.elementwise.integer_binary import running_total


class Cumulative(SameShape):
    """y[i] = x[0] + … + x[i] along an axis, or their product. `exclusive` leaves x[i] out."""

    combine: np.ufunc
    """np.add or np.multiply."""
    exclusive: bool = False
    reverse: bool = False

    @property
    def kind(self) -> str:
        return "cumulative sum" if self.combine is np.add else "cumulative product"

    def _in_order(self, x: Array, axis: Array) -> Array:
        return np.moveaxis(x, axis.item(), 0)[:: -1 if self.reverse else 1]

    def forward(self, x: Array, axis: Array) -> Array:
        result = np.full_like(x, self.combine.identity)
        terms, into = self._in_order(x, axis), self._in_order(result, axis)
        if self.exclusive:
            terms, into = terms[:-1], into[1:]
        self.combine.accumulate(terms, 0, x.dtype, out=into)
        return result

    def backward(self, step: BackwardContext) -> InputGradients:
        """For a product it does not divide, since a factor may be zero."""
        x, axis = step.inputs
        if self.combine is np.add:
            return {0: replace(self, reverse=not self.reverse).forward(step.dy, axis)}
        gradient = replace(self, exclusive=True).forward(x, axis)
        factors, dy, into = (self._in_order(each, axis) for each in (x, step.dy, gradient))
        later = np.zeros(dy.shape[1:])
        for at in reversed(range(len(factors))):
            into[at] *= later if self.exclusive else later + dy[at]
            later = later * factors[at] + dy[at] * (1 if self.exclusive else factors[at])
        return {0: gradient}

    def explain(self, sheet: Worksheet) -> None:
        if sheet.context.quantized or self.combine is not np.add:
            return
        line, place = line_through(sheet, sheet.inputs[1].item())
        terms = (
            line[place + self.exclusive :] if self.reverse else line[: place + 1 - self.exclusive]
        )
        sheet.step("sum", f"of {terms.size:,} values", sheet.total(terms))

    def stages(self, context: KernelContext) -> StagedKernel:
        return running_total(context, self.forward)

    def quantized(self, context: KernelContext) -> Kernel:
        return result_of(self.stages(context))
