"""Gradients and training."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from inspector import ir
from inspector.api.trace import Trace
from inspector.ir.model import TensorRef
from inspector.runtime.images import Scaling

if TYPE_CHECKING:
    from inspector.runtime.learning.gradients import Gradients

LossChoice = ir.Loss | str | Sequence[ir.Loss | str] | None


class Learning(ir.Model):
    def gradients(
        self,
        inputs: Any,
        expected: Any = None,
        *,
        loss: LossChoice = None,
        reduction: ir.Reduction | str | None = None,
        from_logits: bool | None = None,
        of: TensorRef | None = None,
        element: int | tuple[int, ...] | None = None,
        wrt: Iterable[TensorRef] | TensorRef | None = None,
        straight_through: bool = False,
        signature: str | None = None,
        scaling: Scaling | None = None,
    ) -> Gradients:
        """Run forward and then backward, for the gradient of every weight, activation and input.

        inputs: as for `run`, or any number of samples.
        expected: an array, or class numbers; a list of those in label order; or a dict by output.
            Without it, the gradients are those of one element, and not of a loss.
        loss, reduction: in place of the model's own. With several labels, `loss` may be a list.
        from_logits: whether a cross-entropy applies softmax or sigmoid first. By default it does
            unless the model ends in that.
        of, element: the tensor (by default the first output), and a position within each sample
            (by default that of the largest value) or a whole index.
        wrt: the only tensors whose gradients are needed. The walk back stops at them.
        straight_through: pass integer ops as if they did not round, rather than refusing them.
        """
        from inspector.runtime.learning.gradients import gradients

        return gradients(
            self,
            inputs,
            expected,
            loss=loss,
            reduction=reduction,
            from_logits=from_logits,
            of=of,
            element=element,
            wrt=wrt,
            straight_through=straight_through,
            signature=signature,
            scaling=scaling,
            trace_type=Trace,
        )
