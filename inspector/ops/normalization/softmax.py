"""Softmax and its logarithm, along one axis."""

import math
from dataclasses import replace

import numpy as np

from inspector.ir import Array
from inspector.kernels.arrays import Affine, widened
from inspector.kernels.fixed_point import StagedKernel, Stages
from inspector.kernels.probabilities import log_softmax
from inspector.kernels.softmax import (
    LOGIT_BITS,
    SUM_BITS,
    log_softmax_8_bit,
    softmax_8_bit,
    softmax_16_bit,
)
from inspector.ops.base.backward import BackwardContext, InputGradients, passed_back
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.integer_stages import (
    BYTES,
    OutputStage,
    require_output,
    result_of,
    uniform_affines,
)
from inspector.ops.base.kinds import Kind, ProbabilityTransform
from inspector.ops.base.op import Op
from inspector.ops.base.shapes import AlongAxis, SameShape
from inspector.ops.base.worked_sums import line_through, show_line
from inspector.ops.base.worksheet import Worksheet, added, number


class Softmax(AlongAxis):
    """y = exp(beta × x) / the sum of those along `axis`."""

    axis: int = -1
    beta: float = 1.0
    rounds_each_step: bool = False
    """For 16-bit floats, as ONNX defines it. LiteRT rounds only the exps and the result."""

    kind = Kind.SOFTMAX

    def forward(self, logits: Array) -> Array:
        largest = logits.max(self.axis, keepdims=True, initial=-np.inf)
        if self.rounds_each_step and logits.dtype.itemsize == 2:
            exps = widened(np.exp(logits - largest))
            total = exps.sum(self.axis, keepdims=True)
            rounded = widened(total.astype(logits.dtype))
            return (exps / np.where(np.isinf(rounded), total, rounded)).astype(logits.dtype)
        shifted = np.subtract(logits, largest, dtype=np.promote_types(logits.dtype, np.float32))
        if self.beta != 1:
            shifted *= self.beta
        exps = np.exp(shifted, out=shifted)
        total = exps.sum(self.axis, keepdims=True)
        exps = exps.astype(logits.dtype, copy=False)
        exps /= total
        return exps

    def backward(self, step: BackwardContext) -> InputGradients:
        mean = (step.dy * step.y).sum(self.axis, keepdims=True)
        return {0: (step.dy - mean) * step.y * self.beta}

    def probability_transform(self) -> ProbabilityTransform:
        return ProbabilityTransform(self.axis, self.beta)

    def quantized(self, context: KernelContext) -> Kernel:
        return result_of(self.stages(context))

    def stages(self, context: KernelContext) -> StagedKernel:
        source, target = affine(context.input()), affine(context.output())
        if self.beta < 0:
            raise context.unsupported("a negative beta on quantized logits")
        if source.dtype.name in BYTES and target.dtype in (source.dtype, np.int16):
            if target.dtype == np.int8:  # The runtimes take the other types' scales on trust.
                require_output(context, 1 / 256, -128)
            return softmax_8_bit(source, target, self.axis, self.beta)
        if source.dtype == target.dtype == np.int16:
            require_output(context, 2**-15, 0)
            precision = np.dtype(np.float32 if context.micro else np.float64)
            return softmax_16_bit(source, precision, self.axis, self.beta)
        raise context.unsupported()

    def explain(self, sheet: Worksheet) -> None:
        if not sheet.context.quantized:
            shifted, exp, total = _narrate_exps(sheet, self.axis, self.beta)
            share = sheet.step("share", f"{number(exp)} ÷ {number(total)}", exp / total)
            sheet.magnitude = share * (abs(shifted) + sheet.shape[self.axis] ** 0.5)
            return
        at = _narrate_gaps(sheet, self.axis, replace(self, axis=-1).stages(sheet.context))
        dtype, in_bytes = sheet.output.dtype, sheet.inputs[0].dtype.itemsize == 1
        exp_bits, sum_bits = (31, 31 - SUM_BITS) if in_bytes else (15, 15)
        sheet.step("exp", f"of minus that, with {exp_bits} fraction bits", at["exp"], 2**-exp_bits)
        sheet.step("sum", f"of the exps, with {sum_bits} fraction bits", at["sum"], 2**-sum_bits)
        unit = 2.0 ** (sum_bits + 1 - exp_bits - at["sum"].bit_length())
        sheet.step("reciprocal", "1 ÷ sum, in fixed point", at["reciprocal"], unit)
        least, most = int(np.iinfo(dtype).min) * in_bytes, int(np.iinfo(dtype).max)
        target = Affine(1 / (most - least + 1), least, dtype)
        sheet.step("share", "exp × reciprocal, shifted and rounded", at["rescaled"], target.scale)
        sheet.store(at["rescaled"], target, (least, most), at["stored"])


class LogSoftmax(AlongAxis):
    """y = x - log(the sum of exp(x) along `axis`)."""

    axis: int = -1

    kind = Kind.LOG_SOFTMAX

    def forward(self, logits: Array) -> Array:
        return log_softmax(logits, self.axis)

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: step.dy - np.exp(step.y) * step.dy.sum(self.axis, keepdims=True)}

    def quantized(self, context: KernelContext) -> Kernel:
        return result_of(self.stages(context))

    def stages(self, context: KernelContext) -> StagedKernel:
        source, target = uniform_affines(context, BYTES)
        require_output(context, 1 / 16, OutputStage.of(target).high)
        return log_softmax_8_bit(source, self.axis)

    def explain(self, sheet: Worksheet) -> None:
        if not sheet.context.quantized:
            shifted, _, total = _narrate_exps(sheet, self.axis, 1.0)
            log = sheet.step("log of the sum", f"of {number(total)}", np.log(total))
            sheet.step("difference", added(shifted, -log), shifted - log)
            sheet.magnitude = sheet.shape[self.axis] ** 0.5
            return
        at = _narrate_gaps(sheet, self.axis, replace(self, axis=-1).stages(sheet.context))
        sheet.step("sum", "of the exps, in fixed point", at["sum"], 2 ** (SUM_BITS - 31))
        sheet.step("log of the sum", "", at["log of the sum"], 2 ** (LOGIT_BITS - 31))
        store = OutputStage.of(affine(sheet.output))
        sheet.step(
            "difference", "minus the gap, minus that log", at["rescaled"], store.target.scale
        )
        store.narrate(sheet, at["rescaled"], at["stored"])


class OverTrailingAxes(SameShape):
    """An op along the last axis, for which all the axes from `axis` on count as one."""

    op: Op
    axis: int

    @property
    def kind(self) -> str:
        return self.op.kind

    def _rows(self, x: Array) -> Array:
        return x.reshape(math.prod(x.shape[: self.axis]), math.prod(x.shape[self.axis :]))

    def forward(self, x: Array) -> Array:
        return self.op.forward(self._rows(x)).reshape(x.shape)

    def backward(self, step: BackwardContext) -> InputGradients:
        gradients = passed_back(self.op, step, step.dy, self._rows(step.x))
        return {at: s if s is None else s.reshape(step.x.shape) for at, s in gradients.items()}


def _narrate_exps(sheet: Worksheet, axis: int, beta: float) -> tuple[float, float, float]:
    """In floats. Gives the element's shifted logit, its exp, and the sum of the exps."""
    line, place = line_through(sheet, axis)
    x, top = sheet.operand("x", 0, sheet.index), line.max()
    shifted = (line.astype(np.float64) - top) * beta
    exps = np.exp(shifted)
    show_line(sheet, axis, line, {"− largest": shifted, "exp": exps})
    formula = added(x, -top) if beta == 1 else f"({added(x, -top)}) × {number(beta)}"
    sheet.step("minus the largest", formula, shifted[place])
    sheet.step("exp", f"of {number(shifted[place])}", exps[place])
    total = sheet.step("sum", f"of all {len(line):,} exps", exps.sum())
    return shifted[place], exps[place], total


def _narrate_gaps(sheet: Worksheet, axis: int, kernel: StagedKernel) -> Stages:
    """Runs an integer kernel on the element's line. Gives the element's value at each stage."""
    line, place = line_through(sheet, axis)
    stages, x = kernel(line), sheet.operand("x", 0, sheet.index)
    shown: Stages = {name: stages[name] for name in ("below the largest", "exp") if name in stages}
    show_line(sheet, axis, line, shown)
    at = {name: np.broadcast_to(each, line.shape)[place].item() for name, each in stages.items()}
    formula = f"{added(line.max(), -x.item())}; the zero point cancels"
    sheet.step(
        "below the largest", formula, at["below the largest"], affine(sheet.context.input()).scale
    )
    return at
