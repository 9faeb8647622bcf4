"""The one number whose gradient is taken: a loss, or an element of a tensor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inspector.errors import InputError, UnsupportedError
from inspector.ir import Array, Loss, Model, Reduction, Signature, Tensor
from inspector.kernels.arrays import is_float, widened
from inspector.ops.base.kinds import ProbabilityTransform, Trait
from inspector.runtime.learning.choices import choice
from inspector.runtime.learning.losses import score, score_logits
from inspector.runtime.learning.samples import labels_by_output
from inspector.runtime.learning.tape import Found, Tape, add

_ROUNDING = 1e-5


@dataclass
class Start:
    """Where the walk back starts."""

    value: float = 0.0
    seeds: list[tuple[Array, Array]] = field(default_factory=list)
    skipped: list[tuple[Array, Array]] = field(default_factory=list)
    """The gradients of probabilities that the walk starts behind, at their logits."""

    def walk_back(self, tape: Tape, straight_through: bool) -> Found:
        found = tape.backward(self.seeds, straight_through)
        for value, gradient in self.skipped:
            add(found, value, gradient)
        return found


def labelled_outputs(model: Model, entry: Signature) -> Sequence[Tensor]:
    return (model.training.labels if entry.graph == 0 else ()) or entry.outputs


def stated_losses(model: Model) -> Any:
    """The model's loss, or one for each label; None if it has none."""
    info = model.training
    losses = info.loss_options.get("per_label", (info.loss,))
    return None if Loss.UNDEFINED in losses else losses if len(losses) > 1 else losses[0]


@dataclass(frozen=True)
class Scoring:
    """The sum of each labelled output's loss."""

    labels: Mapping[Tensor, Array]
    losses: Mapping[Tensor, Loss]
    reduction: Reduction
    from_logits: bool | None
    as_torch: bool = False
    """Classes lie along axis 1, and a mean or a sum is over all terms, not over the samples."""

    @classmethod
    def of(
        cls,
        model: Model,
        entry: Signature,
        expected: Any,
        loss: Any,
        reduction: Any,
        from_logits: bool | None,
    ) -> "Scoring":
        outputs = labelled_outputs(model, entry)
        labels = labels_by_output(entry, outputs, expected)
        if not isinstance(loss, list | tuple):
            losses = dict.fromkeys(labels, choice("loss", loss, Loss))
        elif len(loss) == len(outputs) and labels.keys() <= set(outputs):
            listed = dict(zip(outputs, loss, strict=True))
            losses = {tensor: choice("loss", listed[tensor], Loss) for tensor in labels}
        else:
            raise InputError(f"loss= is one loss, or a list of {len(outputs)}: one for each label.")
        if reduction is None:
            stated = model.training.reduction
            reduction = Reduction.SUM_OVER_BATCH_SIZE if stated is Reduction.UNDEFINED else stated
        options, is_stated = (
            model.training.loss_options,
            {*losses.values()} == {model.training.loss},
        )
        as_torch = is_stated and bool(options.get("as_torch"))
        if as_torch and from_logits is None:
            from_logits = options.get("from_logits")
        return cls(labels, losses, choice("reduction", reduction, Reduction), from_logits, as_torch)

    def __str__(self) -> str:
        terms = (f"{loss} of {tensor.label}" for tensor, loss in self.losses.items())
        return f"{' + '.join(terms)}, {self.reduction}"

    def start(self, tape: Tape, at: Any, samples: int, batch: int) -> Start:
        """For a pass over the labels `at`, which are `samples` of a batch of `batch`."""
        total = Start()
        for tensor, labels in self.labels.items():
            with np.errstate(all="ignore"):
                own = self._start(tape, tensor, np.asarray(labels[at]), samples)
            share = self._share(tensor, tape.frames[0].values[tensor], samples, batch)
            total.value += own.value * share
            total.seeds += [(value, gradient * share) for value, gradient in own.seeds]
            total.skipped += [(value, gradient * share) for value, gradient in own.skipped]
        return total

    def _share(self, tensor: Tensor, output: Array, samples: int, batch: int) -> float:
        """What the sum of the samples' losses is multiplied by."""
        sums = self.reduction is Reduction.SUM
        if not self.as_torch:
            return 1 if sums else 1 / batch
        elements = output.size // samples
        if self.losses[tensor] is not Loss.CATEGORICAL_CROSSENTROPY:
            return elements if sums else 1 / batch
        return 1 if sums else output.shape[_torch_class_axis(output)] / elements / batch

    def _start(self, tape: Tape, tensor: Tensor, labels: Array, samples: int) -> Start:
        output, loss = tape.frames[0].values[tensor], self.losses[tensor]
        predictions = real_value(tape, tensor, output)
        if not output.size or output.size % samples:
            raise InputError(f"{tensor.label!r} of shape {output.shape} is not {samples} samples.")
        if loss is Loss.SPARSE_CATEGORICAL_CROSSENTROPY:
            loss = Loss.CATEGORICAL_CROSSENTROPY
        probability_transform, logits, real_logits, behind = _behind(tape, output)
        categorical = loss is Loss.CATEGORICAL_CROSSENTROPY
        own_link = (
            probability_transform is not None
            and (probability_transform.axis is not None) == categorical
        )
        axis = (
            probability_transform.axis
            if probability_transform and own_link and logits.shape == output.shape
            else -1
        )
        if self.as_torch:
            axis = _torch_class_axis(output)
        labels = _like(tensor, labels, predictions, axis if categorical else None)
        if loss is not Loss.MEAN_SQUARED_ERROR:
            _require_probabilities(tensor, labels, self.losses[tensor])

        on_logits = self.from_logits
        if on_logits is None and loss is not Loss.MEAN_SQUARED_ERROR:
            on_logits = not own_link
            if on_logits and (
                probability_transform or (categorical and _are_probabilities(predictions))
            ):
                raise InputError(
                    f"{tensor.label!r} may hold probabilities already. Pass from_logits=False if "
                    f"{loss} is to take them as they are, or True if it is to take them as logits."
                )
        if on_logits and loss is not Loss.MEAN_SQUARED_ERROR:
            probability_transform = ProbabilityTransform(
                (axis if self.as_torch else -1) if categorical else None
            )
            value, gradient = score_logits(probability_transform, predictions, labels, samples)
            return Start(value, [(output, gradient)])
        value, gradient = score(loss, predictions, labels, samples)
        if probability_transform is None or not own_link or loss is Loss.MEAN_SQUARED_ERROR:
            return Start(value, [(output, gradient)])
        skipped = [(each, gradient.reshape(each.shape)) for each in behind]
        value, gradient = score_logits(
            probability_transform, real_logits, labels.reshape(logits.shape), samples
        )
        return Start(value, [(logits, gradient)], skipped)


def _torch_class_axis(output: Array) -> int:
    return min(1, output.ndim - 1)


def real_value(tape: Tape, tensor: Tensor, value: Array) -> Array:
    if is_float(value.dtype):
        return widened(value)
    if tensor.quantization is None or not tape.arithmetic.is_tflite:
        raise UnsupportedError(f"{tensor.label!r} is {value.dtype}, which has no gradient.")
    return tensor.real(value)


def _behind(tape: Tape, output: Array) -> tuple[ProbabilityTransform | None, Any, Any, list[Array]]:
    """If probabilities were made from logits: how, the logits as stored and as real numbers, and
    each array that has held the probabilities since.
    """
    behind = [output]
    while (use := tape.maker(behind[-1])) is not None:
        if use.op is not None and use.step is not None:
            if probability_transform := use.op.probability_transform():
                tensor = tape.context(use.step.node).input()
                return (
                    probability_transform,
                    use.inputs[0],
                    real_value(tape, tensor, use.inputs[0]),
                    behind,
                )
            if Trait.KEEPS_ORDER not in use.op.traits or use.results[0] is not behind[-1]:
                break
        behind.append(use.inputs[0])
    return None, None, None, []


def _are_probabilities(values: Array) -> bool:
    values = np.atleast_1d(values)
    several = values.shape[-1] > 1
    return several and values.min() >= 0 and bool((abs(values.sum(-1) - 1) < 1e-3).all())


def _require_probabilities(tensor: Tensor, labels: Array, loss: Loss) -> None:
    """With other labels a cross-entropy has no least value, or weighs samples by their class."""
    low, high = float(labels.min()), float(labels.max())
    if low < -_ROUNDING or high > 1 + _ROUNDING:
        hint = (
            "For class numbers, use categorical_crossentropy; scale a mask of 0 and 255 to 0 and 1."
            if loss is Loss.BINARY_CROSSENTROPY
            else "Give a class number or a row of probabilities for each sample."
        )
        raise InputError(
            f"{loss} takes expected values from 0 to 1, but those of {tensor.label!r} "
            f"go from {low:g} to {high:g}. {hint}"
        )


def _like(tensor: Tensor, labels: Array, predictions: Array, class_axis: int | None) -> Array:
    """Labels in the predictions' shape; axes of size 1 may differ. Class numbers become one-hot."""

    def fits(shape: Sequence[int]) -> bool:
        return labels.squeeze().shape == tuple(dim for dim in shape if dim != 1)

    if fits(predictions.shape):
        return labels.astype(predictions.dtype).reshape(predictions.shape)
    if class_axis is not None and predictions.ndim:
        *outer, classes = np.moveaxis(predictions, class_axis, -1).shape
        if fits(outer):
            hot = labels.reshape(*outer, 1) == np.arange(classes)
            if not hot.any(-1).all():
                raise InputError(f"The classes of {tensor.label!r} are 0 to {classes - 1}.")
            return np.moveaxis(hot, -1, class_axis).astype(predictions.dtype)
    raise InputError(
        f"{tensor.label!r} has the shape {predictions.shape}, "
        f"but its expected values have the shape {labels.shape}."
    )


@dataclass(frozen=True)
class ChosenElement:
    """One element of each sample, by its position among them; or one index of the whole tensor."""

    tensor: Tensor
    which: Any
    """None takes each sample's largest."""
    chosen: list[tuple[int, ...]] = field(default_factory=list)
    """The indices that were taken."""

    def __str__(self) -> str:
        if len(self.chosen) == 1:
            return f"{self.tensor.label}[{', '.join(map(str, self.chosen[0]))}]"
        which = "the largest element" if self.which is None else f"element {self.which}"
        return f"{which} of each sample of {self.tensor.label}"

    def start(self, tape: Tape, at: Any, samples: int, batch: int) -> Start:
        value = tape.frames[0].values.get(self.tensor)
        if value is None or not value.size:
            raise InputError(f"The run gives no value for {self.tensor.label!r}.")
        real = real_value(tape, self.tensor, value)
        places = np.arange(real.size).reshape(samples if real.size % samples == 0 else 1, -1)
        try:
            if self.which is None:
                flat = places[:, 0] + real.reshape(places.shape).argmax(1)
            elif np.size(self.which) and np.asarray(self.which).dtype.kind not in "iu":
                raise IndexError("an index is made of integers")
            elif not np.ndim(self.which):
                flat = places[:, range(places.shape[1])[self.which]]
            elif samples == batch:
                flat = np.array([places.reshape(real.shape).item(tuple(map(int, self.which)))])
            else:
                raise IndexError("an index is one of the whole batch")
        except (IndexError, ValueError, OverflowError) as error:
            raise InputError(
                f"{self.tensor.label!r} of shape {real.shape} has no element {self.which!r}."
            ) from error
        self.chosen.extend(tuple(map(int, np.unravel_index(each, real.shape))) for each in flat)
        seed = np.zeros(real.shape, real.dtype)
        seed.flat[flat] = 1
        return Start(float(real.flat[flat].sum()), [(value, seed)])
