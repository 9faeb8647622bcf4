"""Two models side by side: their values, and their structure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inspector import ir
from inspector.api.loading import load
from inspector.arguments import checked
from inspector.data.images import Scaling
from inspector.errors import InputError
from inspector.formats.reading.source import Readable
from inspector.runtime.trace import Trace

if TYPE_CHECKING:
    from inspector.analysis.comparing.dumps import Dump
    from inspector.analysis.comparing.result import Comparison
    from inspector.analysis.diffing.result import Diff


@checked
def compare(
    reference: ir.Model | Readable | Trace,
    candidate: ir.Model | Readable | Trace | Dump,
    inputs: Any = None,
    labels: Any = None,
    *,
    arithmetic: str | tuple[str, str] = "litert",
    signature: str | None = None,
    scaling: Scaling | None = None,
    resize: str = "stretch",
    bgr: bool = False,
    sample_rate: int | None = None,
    hop: int | None = None,
    tolerance: float = 1e-4,
    scores: str | int | None = None,
    progress: bool = True,
) -> Comparison:
    """How far the candidate's tensors are from the reference's, and which node is to blame.

    Give two models and `inputs`; or a trace, and either another trace or a device's dump (an
    `.npz` file, a folder or a dict).

    inputs: an array of samples, any iterable of them, a folder, or an `.npy` or `.npz` file.
    labels: classes as numbers, names or one-hot rows; a dict of them by file name; or a file.
    arithmetic: one for both models, or the reference's and the candidate's.
    signature, scaling, resize, bgr, sample_rate: as for `Model.run`.
    hop: stream the inputs, as `Model.stream` does. Each frame is then a sample.
    tolerance: floats mismatch when further apart than this share of the tensor's largest value.
    scores: the name or the position of the output that holds class scores.

    >>> comparison = inspector.compare(float_model, model, model.example_inputs[:2])
    >>> comparison.worst.node in model.nodes
    True
    """
    from inspector.analysis.comparing import compare as comparing
    from inspector.analysis.comparing.feeding import ModelPair

    if not tolerance >= 0:
        raise InputError(f"tolerance is a number from 0 up, not {tolerance}.")
    other: Any = candidate
    if isinstance(reference, Trace):
        if inputs is not None:
            raise InputError("A trace has its inputs already. Pass two models to run on others.")
        given = any(setting is not None for setting in (signature, scaling, sample_rate, hop))
        if given or bgr or (arithmetic, resize) != ("litert", "stretch"):
            raise InputError(
                "A trace has been run already. "
                "Give arithmetic, signature, scaling and resize to `run`."
            )
        if isinstance(other, Trace):
            return comparing.compare_traces(reference, other, labels, tolerance, scores)
        return comparing.compare_dump(reference, other, labels, tolerance, scores)
    if inputs is None or isinstance(other, Trace):
        raise InputError("Compare two models on inputs, or a trace with another or with a dump.")
    both = (arithmetic, arithmetic) if isinstance(arithmetic, str) else tuple(arithmetic)
    if len(both) != 2:
        raise InputError("arithmetic is one name, or the reference's and the candidate's.")
    models = _model(reference), _model(other)
    pair = ModelPair(*models, both, signature, scaling, resize, progress, bgr, sample_rate, hop)
    return comparing.compare_models(pair, inputs, labels, tolerance, scores)


@checked
def diff(a: ir.Model | Readable, b: ir.Model | Readable) -> Diff:
    """What changed from `a` to `b`: nodes, arguments, quantization, weights and cost.

    >>> len(inspector.diff(model, model).changes)
    0
    """
    from inspector.analysis.diffing.diff import diff_models

    return diff_models(_model(a), _model(b))


def _model(source: ir.Model | Readable) -> ir.Model:
    return source if isinstance(source, ir.Model) else load(source)
