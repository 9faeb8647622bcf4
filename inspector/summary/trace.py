"""A run: what was done to the inputs, and what came out."""

from dataclasses import dataclass

import numpy as np

from inspector.display.plain import json_safe
from inspector.display.result import Record, Result, Section
from inspector.ir import Array, Tensor, dims_text
from inspector.runtime.trace import Trace

_TOP_CLASSES = 3
_VALUES_SHOWN = 6


@dataclass(frozen=True, repr=False)
class TraceSummary(Result):
    trace: Trace

    def sections(self) -> list[Section]:
        trace = self.trace
        milliseconds = 1000 * sum(t for n, t in trace.times.items() if n.graph == trace.entry.graph)
        headline = f"{trace.arithmetic} arithmetic, {len(trace.values):,} tensors kept"
        lines = [f"{headline}, {milliseconds:,.1f} ms", *trace.notes]
        rows = [
            {"name": name} | self._describe(tensor) | {"values": self._glance(tensor)}
            for name, tensor in trace.entry.outputs.items()
        ]
        return [Section(f"Run of {trace.model.name}", lines), Section("Outputs", rows=rows)]

    def to_records(self) -> list[Record]:
        """A row for each kept tensor; the range is in real numbers."""
        records = []
        for tensor in self.trace:
            node = self.trace.model.graphs[tensor.graph].producer(tensor)
            place = {"graph": tensor.graph, "tensor": tensor.index, "name": tensor.name}
            made_by = {"node": node and node.index, "op": node and node.op}
            seconds = {"seconds": node and self.trace.times.get(node)}
            records.append(place | made_by | self._describe(tensor) | seconds)
        return records

    def to_dict(self) -> Record:
        trace = self.trace
        outputs = [
            {
                "name": name,
                "shape": list(trace[tensor].shape),
                "dtype": _type_name(tensor, trace[tensor]),
                "values": json_safe(trace[tensor]),
                "real": json_safe(trace.real(tensor)) if tensor.quantization else None,
                "top": [{"class": c, "score": s} for c, s in top_classes(trace, tensor)],
            }
            for name, tensor in trace.entry.outputs.items()
            if tensor in trace
        ]
        about = {"model": trace.model.name, "arithmetic": trace.arithmetic}
        return about | {"notes": list(trace.notes), "outputs": outputs}

    def _describe(self, tensor: Tensor) -> Record:
        if tensor not in self.trace:
            stated = {"dims": tensor.dims, "layout": tensor.layout.axes, "dtype": tensor.type_name}
            return stated | {"min": None, "max": None}
        real = self.trace.real(tensor)
        ordered = real.size and real.dtype.kind not in "Oc"
        axes = tensor.layout.axes
        return {
            "dims": dims_text(real.shape),
            # A batch of a pipeline's samples has one more axis than the tensor.
            "layout": axes and "N" * (real.ndim - len(axes)) + axes,
            "dtype": _type_name(tensor, self.trace[tensor]),
            "min": float(real.min()) if ordered else None,
            "max": float(real.max()) if ordered else None,
        }

    def _glance(self, tensor: Tensor) -> str:
        if tensor not in self.trace:
            return "not computed"
        if top := top_classes(self.trace, tensor):
            return "top: " + ", ".join(f"{name} ({score:.3g})" for name, score in top)
        real = self.trace.real(tensor)
        shown = real.flat[:_VALUES_SHOWN].tolist()
        texts = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in shown]
        return ", ".join(texts) + (", …" if real.size > _VALUES_SHOWN else "")


def _type_name(tensor: Tensor, value: Array) -> str:
    """The file may leave a type open, which the run has settled."""
    return tensor.type_name if value.dtype == tensor.dtype else value.dtype.name


def top_classes(trace: Trace, tensor: Tensor, count: int = _TOP_CLASSES) -> list[tuple[str, float]]:
    """The highest scores of an output that has class names or reads as probabilities."""
    real = trace.real(tensor)
    if real.dtype.kind != "f" or real.size < 2 or real.size != max(real.shape):
        return []
    scores, model = real.reshape(-1), trace.model
    labelled = (model.output_labels.get(at) for at, t in enumerate(model.outputs) if t is tensor)
    names = next(labelled, None) or ()
    if len(names) != scores.size:
        # Quantized probabilities are each off by up to half a step.
        step = float(tensor.quantization.scales.max()) if tensor.quantization else 0.0
        if not (scores.min() >= 0 and abs(scores.sum() - 1) <= 0.01 + step * scores.size / 2):
            return []
        names = ()
    best = np.argsort(-scores, kind="stable")[:count]
    return [(names[at] if names else f"class {at}", float(scores[at])) for at in best]
