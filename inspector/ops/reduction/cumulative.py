"""Running totals."""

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


class CumulativeSum(SameShape):
    """y[i] = x[0] + … + x[i] along an axis. If `exclusive`, x[i] itself is left out."""

    exclusive: bool = False
    reverse: bool = False

    kind = "cumulative sum"

    def forward(self, x: Array, axis: Array) -> Array:
        totals = np.zeros_like(x)
        order = slice(None, None, -1 if self.reverse else 1)
        terms, into = (np.moveaxis(array, axis.item(), 0)[order] for array in (x, totals))
        if self.exclusive:
            terms, into = terms[:-1], into[1:]
        np.cumsum(terms, 0, x.dtype, out=into)
        return totals

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: CumulativeSum(self.exclusive, not self.reverse).forward(step.dy, step.inputs[1])}

    def explain(self, sheet: Worksheet) -> None:
        if sheet.context.quantized:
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


class CumulativeProduct(SameShape):
    """y[i] = x[0] × … × x[i] along an axis. If `exclusive`, x[i] itself is left out."""

    exclusive: bool = False
    reverse: bool = False

    kind = "cumulative product"

    def _in_order(self, x: Array, axis: Array) -> Array:
        return np.moveaxis(x, axis.item(), 0)[:: -1 if self.reverse else 1]

    def forward(self, x: Array, axis: Array) -> Array:
        products = np.ones_like(x)
        factors, into = self._in_order(x, axis), self._in_order(products, axis)
        if self.exclusive:
            factors, into = factors[:-1], into[1:]
        np.cumprod(factors, 0, x.dtype, out=into)
        return products

    def backward(self, step: BackwardContext) -> InputGradients:
        """With no division, since a factor may be zero."""
        x, axis = step.inputs
        gradient = CumulativeProduct(True, self.reverse).forward(x, axis)
        factors, dy, into = (self._in_order(each, axis) for each in (x, step.dy, gradient))
        later = np.zeros(dy.shape[1:])
        for at in reversed(range(len(factors))):
            into[at] *= later if self.exclusive else later + dy[at]
            later = later * factors[at] + dy[at] * (1 if self.exclusive else factors[at])
        return {0: gradient}
