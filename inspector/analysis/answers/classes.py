"""The likeliest classes of a run."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from inspector.analysis.answers.tokens import next_token_scores
from inspector.data.labels import class_scores
from inspector.data.text import token_text
from inspector.display.plain import json_safe
from inspector.display.result import Record, Result, Section
from inspector.display.text import counted, listed
from inspector.errors import InputError, InspectorError
from inspector.formats.registry import format_of
from inspector.ir import Array, Model, Tensor
from inspector.ir.model import TensorRef, once_per_model
from inspector.ir.scores import Detections
from inspector.runtime.plan import plan_for
from inspector.runtime.trace import Trace


@dataclass(frozen=True)
class Prediction:
    index: int
    name: str
    score: float
    """The output's own real value, be it a probability or a logit."""
    probability: float | None = None
    """Of a next token."""

    def __str__(self) -> str:
        if self.probability is None:
            return f"{self.name} ({self.score:.3g})"
        return f"{self.name!r} ({self.probability:.1%})"


@dataclass(frozen=True, repr=False)
class TopClasses(Result, Sequence[Prediction]):
    """A sequence of predictions, the likeliest first."""

    output: str
    predictions: tuple[Prediction, ...]
    samples: int = 1

    @property
    def are_tokens(self) -> bool:
        return any(each.probability is not None for each in self)

    def __getitem__(self, at: Any) -> Any:
        return self.predictions[at]

    def __len__(self) -> int:
        return len(self.predictions)

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self.predictions)

    def sections(self) -> list[Section]:
        if not self.are_tokens:
            return [Section(f"Top classes of {self.output}", rows=self.to_records())]
        rows = [row | {"name": repr(row["name"])} for row in self.to_records()]
        return [Section("Likeliest next tokens", rows=rows)]

    def to_records(self) -> list[Record]:
        return [{k: v for k, v in asdict(each).items() if v is not None} for each in self]

    def to_dict(self) -> Record:
        return {"output": self.output, "top": json_safe(self.to_records())}


def top(trace: Trace, count: int, output: TensorRef | None, sample: int) -> TopClasses:
    """See `inspector.Trace.top`."""
    if count < 1:
        raise InputError(f"k is at least 1, not {count}.")
    if misfit := names_misfit(trace):
        raise InputError(misfit)
    if output is not None:
        is_position = isinstance(output, int)
        tensor = trace.entry.outputs[output] if is_position else trace.tensor(output)  # type: ignore[index]
        if (found := _top_of(trace, tensor, count, True, sample)) is None:
            raise InputError(f"{tensor.label!r} ({tensor.dims}) is not a row of class scores.")
        return found
    for found in top_by_output(trace, count, sample).values():
        return found
    outputs = [tensor for tensor in trace.entry.outputs if tensor in trace]
    if len(trace.entry.outputs) == len(outputs) == 1:
        return top(trace, count, outputs[0], sample)
    names = listed(f"{name!r} ({tensor.dims})" for name, tensor in trace.entry.outputs.items())
    raise InputError(f"No output of this run looks like class scores. Choose output= from {names}.")


def names_misfit(trace: Trace) -> str:
    """Where the file leaves the number of classes open, only a run shows that names do not fit."""
    for at, tensor in enumerate(trace.model.outputs):
        names = trace.model.output_labels.get(at)
        rows = _rows(trace.real(tensor)) if names and tensor in trace else None
        if names and rows is not None and rows.shape[1] not in (len(names), *tensor.shape):
            count = counted(len(names), "class name")
            return f"Got {count}, but {tensor.label!r} has {rows.shape[1]} classes."
    return ""


def top_by_output(trace: Trace, count: int, sample: int = 0) -> dict[Tensor, TopClasses]:
    """For each output that holds scores. The one that `compare` would choose is first."""
    chosen = _scores_output(trace)
    outputs = sorted((t for t in trace.entry.outputs if t in trace), key=lambda t: t is not chosen)
    found = {t: _top_of(trace, t, count, t is chosen, sample) for t in outputs}
    return {tensor: classes for tensor, classes in found.items() if classes is not None}


def _scores_output(trace: Trace) -> Tensor | None:
    outputs = [tensor for tensor in trace.entry.outputs if tensor in trace]
    if format_of(trace.model).per_sample or all(_rows(trace.real(t)) is None for t in outputs):
        return None
    # The choice takes a walk over the graph, and is the same for each frame of a stream.
    shapes = tuple((t, trace[t].shape) for t in (*trace.entry.inputs, *outputs) if t in trace)
    plan = plan_for(trace.model, trace.entry.graph, trace.settings.arithmetic)
    known, key = _chosen_outputs(trace.model), (plan, trace.entry.name, trace.settings.keep, shapes)
    if key not in known:
        known[key] = _likeliest_output(trace)
    return known[key]


@once_per_model
def _chosen_outputs(model: Model) -> dict[Hashable, Tensor | None]:
    return {}


def _likeliest_output(trace: Trace) -> Tensor | None:
    from inspector.analysis.comparing.layers import FusedGraph
    from inspector.analysis.comparing.outputs import own_scores

    try:
        return own_scores(FusedGraph(trace), labelled=False)
    except InspectorError:  # A run that stopped may have a node that cannot be bound.
        return None


def _rows(real: Array) -> Array | None:
    return class_scores(real.astype(np.float32) if "bfloat" in real.dtype.name else real)


def _top_of(
    trace: Trace, tensor: Tensor, count: int, are_scores: bool, sample: int
) -> TopClasses | None:
    model, position = trace.model, output_position(trace, tensor)
    next_tokens = next_token_scores(trace, tensor)
    rows = _rows(trace.real(tensor)) if next_tokens is None else next_tokens
    detections = (
        model.detections if model.detections and model.detections.scores == position else None
    )
    if detections:
        rows = trace.real(tensor).reshape(1, -1)
    if rows is None:
        return None
    if not 0 <= sample < len(rows):
        raise InputError(f"sample={sample}, but the run has {counted(len(rows), 'sample')}.")
    scores, probabilities = rows[sample], None
    classes, names = np.arange(scores.size), model.output_labels.get(position, ())
    names = names if len(names) == scores.size else ()
    if next_tokens is not None:
        probabilities = scores if _are_probabilities(tensor, scores) else _softmax(scores)
    elif detections:
        classes, names = _detected(trace, detections, scores.size)
        scores = scores[: len(classes)]
    elif not (are_scores or names or position in model.score_calibrations):
        is_one_row = len(rows) == 1 and position not in model.value_labels
        if not (is_one_row and _are_probabilities(tensor, scores)):
            return None
    if calibration := model.score_calibrations.get(position):
        if classes.max(initial=0) >= len(calibration.sigmoids):
            return None
        scores = calibration.apply(scores, classes)

    def prediction(at: int) -> Prediction:
        number, score = int(classes[at]), float(scores[at])
        if probabilities is None:
            return Prediction(number, class_name(names, number), score)
        return Prediction(
            number, token_text(model.tokenizer, number), score, float(probabilities[at])
        )

    best = np.argsort(-scores, kind="stable")[:count]
    label = next((name for name, own in trace.entry.outputs.items() if own is tensor), tensor.label)
    return TopClasses(label, tuple(map(prediction, best)), len(rows))


def _are_probabilities(tensor: Tensor, scores: Array) -> bool:
    # Quantized probabilities are each off by up to half a step.
    step = float(tensor.quantization.scales.max()) if tensor.quantization else 0.0
    return bool(
        scores.min() >= 0 and abs(scores.sum(dtype=float) - 1) <= 0.01 + step * scores.size / 2
    )


def _softmax(logits: Array) -> Array:
    with np.errstate(all="ignore"):
        powers = np.exp(logits.astype(np.float64) - logits.max())
        return np.asarray(powers / powers.sum())


def _detected(trace: Trace, detections: Detections, size: int) -> tuple[Array, tuple[str, ...]]:
    """The class of each object that was found."""

    def numbers(position: int | None) -> Array:
        own = (t for at, t in enumerate(trace.model.outputs) if at == position and t in trace)
        return next((class_numbers(trace.real(tensor)) for tensor in own), np.arange(0))

    classes, found = numbers(detections.classes), numbers(detections.found)
    used = 0 if classes.size != size else found.item() if found.size == 1 else size
    return classes[:used], trace.model.value_labels.get(detections.classes, ())


def class_numbers(values: Array) -> Array:
    """Empty unless each value is one."""
    whole = values.dtype.kind in "iuf" and np.all(
        (values >= 0) & (values < 2**31) & (values == np.rint(values))
    )
    return values.astype(int).ravel() if whole else np.arange(0)


def class_name(names: tuple[str, ...], number: int) -> str:
    return names[number] if 0 <= number < len(names) else f"class {number}"


def output_position(trace: Trace, tensor: Tensor) -> int:
    """Among the model's outputs, or else past them."""
    outputs = trace.model.outputs
    return next((at for at, own in enumerate(outputs) if own is tensor), len(outputs))
