"""From the totals and the subset's own errors to the rows and the faults."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from inspector.analysis.comparing.causes import Diagnosis, Symptom, has_fixed_range
from inspector.analysis.comparing.encoding import representable_range
from inspector.analysis.comparing.histograms import histograms
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import MatchedModels
from inspector.analysis.comparing.matching import TensorMatch
from inspector.analysis.comparing.measures import Error, ratio_db
from inspector.analysis.comparing.own_error import OwnError, Probe
from inspector.analysis.comparing.parting import blamable, find_parting, scope_of_layer
from inspector.analysis.comparing.ranking import Ranking
from inspector.analysis.comparing.result import Comparison, Unmatched
from inspector.analysis.comparing.rows import HistogramPair, Row
from inspector.analysis.comparing.totals import TensorTotals, Totals
from inspector.ir import Tensor

_POOR_DB = 10.0
_DOUBTFUL_DB = 20.0
_POOR_AGREEMENT = 0.9
_FEW_SAMPLES = 4


def judge(
    models: MatchedModels, totals: Totals, probes: list[Probe], tolerance: float
) -> Comparison:
    own: dict[MatchedLayer, OwnError] = {}
    for probe in probes:
        for layer, sums in probe.sums.items():
            if own.setdefault(layer, sums) is not sums:
                own[layer].merge(sums)
    tallies = {x: totals.tallies[x.tensor, models.matches[x.tensor]] for x in models.layers}
    ranges = {layer: tally.range for layer, tally in tallies.items()}
    judged_db = _lowest_db(totals, totals.judged)
    if judged_db is not None and totals.samples < _FEW_SAMPLES:
        # A sample's logits may happen to be small, so the outputs have to be poor as well.
        outputs_db = _lowest_db(totals, [(pair.tensor, pair.match) for pair in models.outputs])
        judged_db = max(judged_db, outputs_db or judged_db)
    agreement = totals.top1[1].agreement
    poor = judged_db is not None and _is_poor(judged_db, agreement, totals.samples)
    symptoms = Diagnosis(models, own, ranges, tolerance, poor, totals.samples).symptoms()
    costs = Ranking(models, probes, own).costs(symptoms)
    faults: dict[MatchedLayer, Symptom] = {}
    suspects = blamable(models, {symptom.layer for symptom in symptoms})
    for fault in (each for each in costs.faults if each.layer in suspects):
        faults.setdefault(fault.layer, fault)

    rows = {}
    for layer, tally in tallies.items():
        row = _row(layer, layer.tensor, models.matches[layer.tensor], tally, own.get(layer))
        shown, scope = _histograms(models, layer, tally, probes), scope_of_layer(models, layer)
        row = replace(row, cost_db=costs.by_layer.get(layer), histograms=shown, scope=scope)
        if layer in faults:
            fault = faults[layer]
            row = replace(
                row, cause=fault.cause, explanation=fault.explanation, channels=fault.channels
            )
        rows[layer] = row

    places = {layer: place for place, layer in enumerate(faults)}

    def rank(layer: MatchedLayer) -> tuple[int, bool, float, float | None]:
        row = rows[layer]
        # Mere rounding, where no better scale was to be had: a fixed one, or no signal at all.
        excused = has_fixed_range(layer) or row.own_sqnr_db in (math.inf, -math.inf)
        return places.get(layer, len(places)), excused, -(row.cost_db or 0), row.own_sqnr_db

    reference, candidate = models.first
    names = [trace.model.name for trace in (candidate, reference)]
    if reference.arithmetic != candidate.arithmetic or candidate.arithmetic != "litert":
        names = [f"{t.model.name} ({t.arithmetic})" for t in (candidate, reference)]
    measured = [x for x in rows if x.node and rows[x].own_sqnr_db is not None]
    outputs = tuple(_output_rows(models, totals, rows))
    return Comparison(
        " against ".join(names),
        reference.model,
        candidate.model,
        totals.samples,
        rows=tuple(row for row in rows.values() if row.node),
        inputs=tuple(row for row in rows.values() if not row.node),
        outputs=outputs,
        parting=find_parting(models, [*rows.values(), *outputs]),
        unmatched=tuple(_unmatched(models)),
        ranked=tuple(rows[layer] for layer in sorted(measured, key=rank)),
        faults=tuple(rows[layer] for layer in faults),
        output_problems=tuple(models.output_problems),
        could_be_equal=models.expects_equality,
        degraded=poor,
        scores=totals.scored.name if totals.scored else None,
        logits_sqnr_db=totals.logits_sqnr_db,
        top1_agreement=agreement,
        reference_accuracy=totals.top1[0].accuracy,
        candidate_accuracy=totals.top1[1].accuracy,
        flipped=tuple(totals.flips),
        notes=tuple(_notes(models, totals)),
        arithmetic=(candidate.arithmetic, reference.arithmetic),
    )


def _lowest_db(totals: Totals, keys: Iterable[tuple[Tensor, TensorMatch]]) -> float | None:
    ratios = (totals.tallies[key].error.sqnr_db for key in keys)
    return min((ratio for ratio in ratios if ratio is not None), default=None)


def _is_poor(sqnr_db: float, agreement: float | None, samples: int) -> bool:
    # Among few samples, one or two flips may be chance.
    margin = max(2 * math.sqrt(_POOR_AGREEMENT * (1 - _POOR_AGREEMENT) / samples), 2 / samples)
    disagrees = agreement is not None and agreement < _POOR_AGREEMENT - margin
    return sqnr_db < (_DOUBTFUL_DB if disagrees else _POOR_DB)


def _row(
    layer: MatchedLayer,
    tensor: Tensor,
    match: TensorMatch,
    tally: TensorTotals,
    own: OwnError | None,
) -> Row:
    total, use = tally.error, tally.range
    alone = total if layer.step is None else own.total if own else Error()
    by_channel = map(ratio_db, own.signal.tolist(), own.noise.tolist()) if own else ()
    return Row(
        layer.node,
        tensor,
        match.reference,
        layer.includes,
        *(total.sqnr_db, total.max_error, total.cosine),
        *(alone.sqnr_db, alone.max_error, alone.cosine),
        saturation=use.saturation,
        clipped=use.clipped,
        levels_used=use.levels_used,
        levels=use.levels,
        mismatch=tally.mismatch,
        reference_range=(use.low, use.high) if use.low <= use.high else None,
        channel_sqnr_db=tuple(by_channel),
    )


def _histograms(
    models: MatchedModels, layer: MatchedLayer, tally: TensorTotals, probes: list[Probe]
) -> HistogramPair | None:
    tensor = layer.tensor
    parts = [
        (expected, probe.run.candidate.real(tensor), probe.weight)
        for probe in probes
        if (expected := models.expected(tensor, probe.run)) is not None
    ]
    return histograms(*representable_range(tensor) or (tally.range.low, tally.range.high), parts)


def _output_rows(
    models: MatchedModels, totals: Totals, rows: dict[MatchedLayer, Row]
) -> Iterator[Row]:
    """The row of the layer that makes each output, with the errors of what the user gets."""
    graph, by_tensor = models.candidate.plan.graph, {layer.tensor: layer for layer in rows}
    for pair in models.outputs:
        tensor: Tensor | None = pair.tensor
        while tensor in models.matches and tensor not in by_tensor:
            producer = graph.producer(tensor)
            tensor = producer and producer.input(0)
        tally = totals.tallies[pair.tensor, pair.match]
        if tensor and (layer := by_tensor.get(tensor)):
            made = rows[layer]
        else:
            made = _row(MatchedLayer(None, pair.tensor), pair.tensor, pair.match, tally, None)
            made = replace(made, node=graph.producer(pair.tensor))
        errors = {name: getattr(tally.error, name) for name in ("sqnr_db", "max_error", "cosine")}
        reference, mismatch = pair.match.reference, tally.mismatch
        yield replace(made, tensor=pair.tensor, reference=reference, mismatch=mismatch, **errors)


def _unmatched(models: MatchedModels) -> Iterator[Unmatched]:
    ours, theirs = models.reference, models.candidate
    # A copy in another type or order is covered by the match of what it copies.
    first = {tensor: tensor for tensor in ours.first} if models.on_device else ours.first
    covered = {first.get(match.reference) for match in models.matches.values()}
    for tensor in first:
        producer = ours.plan.graph.producer(tensor)
        if first[tensor] not in covered and producer and tensor not in ours.internal:
            yield Unmatched("reference", tensor, producer)
    for tensor in () if models.on_device else theirs.first:
        producer = theirs.plan.graph.producer(tensor)
        inside = not theirs.internal.isdisjoint((tensor, producer and producer.input(0)))
        if tensor not in models.matches and not inside:
            yield Unmatched("candidate", tensor, producer)


def _notes(models: MatchedModels, totals: Totals) -> Iterator[str]:
    yield from totals.labels.notes
    notes = dict.fromkeys((*totals.notes, *(n for trace in models.first for n in trace.notes)))
    # The rows say better what became of the inputs' values.
    yield from (note for note in notes if "quantized to" not in note and "batch" not in note)
    if any(node.subgraphs for node in models.candidate.plan.graph.nodes):
        yield "A node that calls other graphs is compared as a whole."
    for tensor in sorted(totals.resized, key=lambda tensor: tensor.index):
        yield f"{tensor.label!r} was left out for samples where the two sides' sizes differ."
