"""An evaluation's tables."""

from collections import Counter
from collections.abc import Callable, Mapping

from inspector.analysis.evaluating.activations import DeadChannels, ValueRange
from inspector.display.result import Record, Section
from inspector.display.text import listed, shorten
from inspector.ir import Model, Node, Tensor

_MOST_CLASSES = 20
_NAME_WIDTH = 10


def confusion(pairs: Counter[tuple[int, int]], name: Callable[[int], object]) -> Section:
    """The matrix of the classes that occur or, where it would be too wide, its largest errors."""
    classes = sorted({index for pair in pairs for index in pair})
    rows: list[Record]
    if len(classes) > _MOST_CLASSES:
        errors = [(a, b, count) for (a, b), count in pairs.most_common() if a != b]
        rows = [
            {"true": str(name(a)), "predicted": str(name(b)), "samples": n} for a, b, n in errors
        ]
        return Section("Commonest confusions", ["None."] * (not rows), rows=rows[:_MOST_CLASSES])
    headings = {index: shorten(str(name(index)), _NAME_WIDTH) for index in classes}
    if len({*headings.values(), "true", "recall"}) < len(classes) + 2:
        headings = {index: f"{index} {heading}" for index, heading in headings.items()}
    rows = [
        {"true": str(name(a))}
        | {headings[b]: pairs[a, b] for b in classes}
        | {"recall": f"{pairs[a, a] / total:.1%}"}
        for a in classes
        if (total := sum(pairs[a, b] for b in classes))
    ]
    return Section(
        "Confusion", ["Each row is a true class, and each column a prediction."], rows=rows
    )


def range_records(model: Model, ranges: Mapping[Tensor, ValueRange]) -> list[Record]:
    return [
        {"node": node and node.index, **_graph(tensor.graph), "op": node.op if node else "input"}
        | {"low": low, "high": high, "tensor": tensor.label}
        for tensor, (low, high) in ranges.items()
        for node in [model.graphs[tensor.graph].producer(tensor)]
    ]


def dead_records(layers: Mapping[Node, DeadChannels]) -> list[Record]:
    return [
        {
            "node": node.index,
            **_graph(node.graph),
            "op": node.op,
            "channels": channels,
            "dead": dead,
        }
        for node, (dead, channels) in layers.items()
    ]


def _graph(index: int) -> Record:
    return {"graph": index} if index else {}


def activations(
    model: Model, ranges: Mapping[Tensor, ValueRange], layers: Mapping[Node, DeadChannels]
) -> list[Section]:
    dead = [
        row | {"dead": len(row["dead"]), "which": listed(row["dead"])}
        for row in dead_records(layers)
        if row["dead"]
    ]
    said = "These held one value everywhere, for every sample." if dead else "None."
    return [
        Section("Dead channels", [said], rows=dead),
        Section("Ranges", rows=range_records(model, ranges)),
    ]
