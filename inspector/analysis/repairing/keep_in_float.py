"""Finds few nodes that, left in float, bring the outputs up to an SQNR.

The noise at the outputs is about the sum of what each rounding adds, which gives an order for the
nodes. Runs of the mixed model then decide how far down that order to go.
"""

import math
from bisect import bisect_left
from dataclasses import replace

from inspector.analysis.repairing.harness import RepairHarness, Trials
from inspector.analysis.repairing.mixing import MixedPrecision, with_followers
from inspector.analysis.repairing.noise import RoundingNoise, noises_of
from inspector.analysis.repairing.what_if import WhatIf, described
from inspector.errors import InputError
from inspector.ir import Model, Node

_TRIAL_SAMPLES = 32
_MOST_TRIED_WITHOUT = 3
_NO_GAIN_DB = 0.5

Nodes = frozenset[Node]


def keep_in_float(harness: RepairHarness, min_sqnr_db: float) -> WhatIf:
    if math.isnan(min_sqnr_db):
        raise InputError("min_sqnr_db is a number of dB, not nan.")

    def model(chosen: Nodes) -> Model:
        return MixedPrecision(harness, chosen).model if chosen else harness.candidate

    trials = Trials(harness, model, _TRIAL_SAMPLES, logits=False)
    chosen: Nodes = frozenset()
    before = trials.measure(chosen, whole=True).quality
    if before.sqnr_db is not None and before.sqnr_db < min_sqnr_db:
        chosen = _search(harness, trials, min_sqnr_db)
    after = trials.measure(chosen, whole=True).quality
    found = described(harness, MixedPrecision(harness, chosen), before, after)
    return replace(found, min_sqnr_db=min_sqnr_db)


def _search(harness: RepairHarness, trials: Trials[Nodes], target: float) -> Nodes:
    moves = _ordered_moves(harness, noises_of(harness))

    def sqnr_db(chosen: Nodes, whole: bool = False) -> float:
        found = trials.measure(chosen, whole).quality.sqnr_db
        return math.inf if found is None else found

    def first(count: int) -> Nodes:
        return with_followers(harness, frozenset().union(*moves[:count]))

    def fewest(level: float) -> int:
        return bisect_left(range(len(moves)), True, 1, key=lambda at: sqnr_db(first(at)) >= level)

    count, stride = fewest(target), 1
    while count < len(moves) and sqnr_db(first(count), whole=True) < target:
        count, stride = min(count + stride, len(moves)), stride * 2
    if sqnr_db(first(count), whole=True) < target:
        return first(fewest(sqnr_db(first(count)) - _NO_GAIN_DB))
    # The last move may have made an earlier one needless.
    kept = moves[:count]
    margin = sqnr_db(first(count)) - sqnr_db(first(count), whole=True)
    for move in kept[-2::-1][:_MOST_TRIED_WITHOUT]:
        rest = [each for each in kept if each is not move]
        if sqnr_db(with_followers(harness, frozenset().union(*rest))) >= target + margin:
            kept = rest
    fewer = with_followers(harness, frozenset().union(*kept))
    return fewer if sqnr_db(fewer, whole=True) >= target else first(count)


def _ordered_moves(harness: RepairHarness, noises: list[RoundingNoise]) -> list[Nodes]:
    """Sets of nodes, each taking the most noise away for its size. Together they are all nodes."""
    moves: list[Nodes] = []
    chosen: Nodes = frozenset()
    touching: dict[Node, list[RoundingNoise]] = {}
    for noise in noises:
        for node in noise.cure:
            touching.setdefault(node, []).append(noise)

    def worth(move: Nodes) -> float:
        near = {noise for node in move for noise in touching.get(node, ())}
        return sum(each.power for each in near if each.cure - chosen <= move) / len(move)

    cures = list(dict.fromkeys(with_followers(harness, noise.cure) for noise in noises))
    while options := [cure - chosen for cure in cures if not cure <= chosen]:
        moves.append(max(options, key=worth))
        chosen |= moves[-1]
    # What is left adds noise in a way that was not measured, so the largest layers go first.
    rest = [node for node in harness.logical.compute_nodes if node not in chosen]
    rest.sort(key=lambda node: -sum(t.size or 0 for t in node.inputs if t and t.is_constant))
    return moves + [frozenset([node]) for node in rest]
