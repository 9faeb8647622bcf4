"""The ranges that calibration found for tensors whose file holds only an inherited one."""

from collections.abc import Collection, Iterator

import numpy as np

from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.requantizing import requantized
from inspector.analysis.repairing.ties import Tie, range_of, ties_of
from inspector.ir import Array, Model, Node, Quantization

_LEAST_SHARE = 0.1


def recalibrated(harness: RepairHarness, in_float: Collection[Node]) -> Model:
    """The candidate, with a range of its own for each tensor that a node in float no longer ties.

    The file does not hold those ranges. They are taken to lie among the samples' extremes where
    the model's other ranges do: at the largest for one quantizer, near the mean for another.
    """
    candidate = harness.candidate
    if not any(map(harness.quantizer.shares_scale, in_float)):
        return candidate
    ties = ties_of(candidate, harness.graph)
    whole = {tensor: tie for tie in ties for tensor in tie.tensors}
    position = float(np.median([place for tie in ties for place in _places(harness, tie)] or [1]))

    def end(extremes: Array) -> float:
        mean = extremes.mean()
        return float(max(mean + position * (extremes.max() - mean), _LEAST_SHARE * mean))

    ranges: dict[Tie, Quantization] = {}
    for tie in ties_of(candidate, harness.graph, without=in_float):
        own, first = harness.extremes(tie.tensors), tie.tensors[0]
        shared = harness.extremes(whole[first].tensors) if first in whole else None
        if own and shared and not tie.fixed and np.any(own) and not np.array_equal(own, shared):
            ranges[tie] = tie.quantization_for(-end(-own[0]), end(own[1]))
    return requantized(candidate, harness.graph, ranges, {}, {}) if ranges else candidate


def _places(harness: RepairHarness, tie: Tie) -> Iterator[float]:
    """Where the range's ends lie: 0 at the mean of the samples' extremes, and 1 at the largest."""
    if tie.fixed or (extremes := harness.extremes(tie.tensors)) is None:
        return
    least, most = range_of(tie.tensors[0])
    ends = [(-least, -extremes[0]), (most, extremes[1])]
    if tie.symmetric:
        ends = [max(ends, key=lambda each: each[1].mean())]
    for end, seen in ends:
        if (spread := seen.max() - seen.mean()) > 0:
            yield float((end - seen.mean()) / spread)
