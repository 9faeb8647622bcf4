"""Makes each of the candidate's roundings alone in the reference, and looks at its outputs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.encoding import encode
from inspector.analysis.comparing.matched_models import keeping
from inspector.analysis.comparing.measures import Error
from inspector.analysis.comparing.outputs import logits_of
from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.originals import float_operands_of
from inspector.errors import RunError
from inspector.ir import Array, Node, Tensor
from inspector.runtime.batches import Edits, dequantized, map_in_threads, stacked_inputs

_RUNS_PER_SAMPLE = 4
"""For all roundings together, which keeps the time in step with a comparison's."""
_FEWEST_SAMPLES = 2
_OVERWHELMING = 1e9


class RoundingNoise(NamedTuple):
    power: float
    """At the outputs, as a share of their signal."""
    cure: frozenset[Node]
    """It goes once all of these are in float."""


class _Rounding(NamedTuple):
    cure: frozenset[Node]
    edits: Edits
    constants: dict[Tensor, Array]
    watched: list[Tensor]


def noises_of(harness: RepairHarness) -> list[RoundingNoise]:
    models = harness.models
    roundings = list(_roundings(harness))
    count = max(_RUNS_PER_SAMPLE * harness.count // max(len(roundings), 1), _FEWEST_SAMPLES)
    batches = models.batches(harness.probes[:count])
    inputs = [stacked_inputs(sample.reference for sample in batch) for batch in batches]
    exact = [models.runners[0].run(each) for each in inputs]

    def noise(rounding: _Rounding) -> RoundingNoise:
        runner = keeping(models.runners[0], rounding.watched)
        runner.settings = replace(runner.settings, replaced=rounding.constants)
        errors = [Error() for _ in rounding.watched]
        try:
            for given, before in zip(inputs, exact, strict=True):
                after = runner.run(given, rounding.edits, before)
                for error, tensor in zip(errors, rounding.watched, strict=True):
                    if after.shape(tensor) == before.shape(tensor):
                        error.add(before.real(tensor), after.real(tensor))
        except RunError:
            return RoundingNoise(_OVERWHELMING, rounding.cure)
        ratios = np.divide([each.noise for each in errors], [each.signal for each in errors])
        shares = np.nan_to_num(ratios, nan=0.0, posinf=_OVERWHELMING)
        return RoundingNoise(float(shares.sum()), rounding.cure)

    return list(map_in_threads(noise, roundings, models.gains_from_threads(exact[0].size)))


def _roundings(harness: RepairHarness) -> Iterator[_Rounding]:
    logical, models = harness.logical, harness.models
    outputs = [each.match.reference for each in models.outputs]
    # A few samples say little after a softmax, so only its own rounding is judged there.
    at_logits = [logits_of(models.reference, tensor) for tensor in outputs]
    for value, match in logical.matches.items():
        stored, producer = logical.rounded(value), logical.producer(value)
        own = stored.quantization
        # No choice of nodes takes away the rounding of an input that the user passes as integers.
        if (producer or stored is not value) and (own.per_tensor if own else stored.bits == 16):
            cure = frozenset(filter(None, (producer, *logical.readers.get(value, ()))))
            edits = {match.reference: partial(_rounded, match.reference, stored)}
            yield _Rounding(cure, edits, {}, outputs if match.reference in outputs else at_logits)
    for layer, source in float_operands_of(harness).items():
        real = {source.weights: layer.real_weights.transpose(np.argsort(source.order))}
        if source.bias:
            real[source.bias] = layer.real_bias.reshape(source.bias.shape)
        constants = {
            tensor: encode(tensor, values[None])[0, ...] for tensor, values in real.items()
        }
        yield _Rounding(frozenset([layer.node]), {}, constants, at_logits)


def _rounded(tensor: Tensor, like: Tensor, stacked: Array) -> Array:
    return encode(tensor, dequantized(like, encode(like, dequantized(tensor, stacked))))
