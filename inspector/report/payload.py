"""Chooses the replies that a report holds, the most useful first, within a size budget."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from inspector.binding.weights import weights_of
from inspector.errors import InspectorError
from inspector.ir import Model, Node, Tensor
from inspector.view.answers import attended_tensors
from inspector.view.explanations import channel_queries, suggestions
from inspector.view.extras import made_of_weights
from inspector.view.layers import layers_of, outlines_of
from inspector.view.numbering import numbering_of
from inspector.view.outline import outline_of
from inspector.view.packs import Entries, entries_for, entries_of, pack, query_key
from inspector.view.replies import Query, scene_query, statistics
from inspector.view.saliency import salient_inputs
from inspector.view.tabs import tab_specs
from inspector.view.view import GRADIENT, Source, View

EXPLAINED = "tensors with explanations"
_PACK_BYTES = 400_000
"""Before compression. The page inflates a whole pack to get one reply."""
_HEAVY = 8_000_000
"""Values in large tensors. With fewer, threads would only take turns."""
_CHUNK_VALUES = 1 << 16
"""Tensors get their statistics in chunks of about this size, which stay in the cache."""
_LEAST_SHARE = 256
"""What even a scalar counts for in a chunk, since each tensor has a histogram."""
_THREADS = 2
_FEW_NODES = 20
_MANY_NODES = 2000
_ROOM_FOR_EACH = 8_000
"""Ample for what a tensor takes ahead of any values, such as its explanations."""
_PACK_OVERHEAD = 80
_KEY_OVERHEAD = 8
"""What a key costs in the directory, once compressed."""


@dataclass
class Holding:
    what: str
    held: int
    wanted: int


def can_switch(model: Model, raw: bool) -> bool:
    """Whether a report holds both the layers and the file as it is.

    For a large model, laying out every node adds a quarter to the time to write the report, so
    that waits to be asked for.
    """
    has_all_nodes = raw or len(numbering_of(model).nodes) <= _MANY_NODES
    return has_all_nodes and len(outlines_of(model)) > 1


def _scenes(model: Model, raw: bool) -> list[tuple[int, bool]]:
    """Each group's number, and whether it is asked for as raw. The first picture comes first."""
    return [
        (group.index, is_raw and group.parent is None)
        for is_raw in ((raw, not raw) if can_switch(model, raw) else (raw,))
        for group in (outline_of if is_raw else layers_of)(model).groups
    ]


class Payload:
    def __init__(self, view: View, room: int) -> None:
        self.packs: dict[str, bytes] = {}
        self.holdings: list[Holding] = []
        self.problems: list[str] = []
        self._view, self._room = view, room
        self._directory = {query_key([kind]): "catalog" for kind in ("catalog", "extras")}

    def fill(self, constants: bool, raw: bool, weight_values: bool, explain: bool) -> None:
        view, model = self._view, self._view.model
        first, *scenes = _scenes(view.drawn, raw)
        stored = (weights_of(model).stored(t) for t in numbering_of(model).tensors)
        weights = [tensor for tensor in dict.fromkeys(stored) if tensor and tensor.storage]
        traced = [tensor for tensor in view.traced if not tensor.is_constant]
        # A transposed weight is in the trace, but it would still give the weight away.
        withheld = made_of_weights(model) if traced and not weight_values else ()

        self.add("tabs of analyses", [[["tab", title]] for title in tab_specs(view)])
        self.add("graph views", [[scene_query(at, constants, own)] for at, own in scenes])
        self._add_statistics("traced tensors", traced)
        self._add_thumbnails([t for t in traced if t not in withheld])
        self._add_statistics("weights", weights)
        attended = attended_tensors(view.trace) if view.trace else []
        self.add("attention maps", [[["attention", number]] for number in attended])
        number_of = numbering_of(model).tensor
        derived = list(view.gradients or ())
        self.add("saliency maps", [[["saliency", number_of(t)]] for t in salient_inputs(view)])
        self._add_statistics("gradients", derived, GRADIENT)
        if explain:
            self._add_explanations([t for t in traced if t not in withheld])
        if self.has_fields:
            nodes = range(len(numbering_of(model).nodes))
            self.add("receptive fields", [[["field", node]] for node in nodes])
        switched: list[list[Query]] = [
            [scene_query(at, not constants, own)] for at, own in (first, *scenes)
        ]
        self.add("views for the constants switch", switched)
        self._add_values("traced tensors", [t for t in traced if t not in withheld])
        self._add_values("gradients", [t for t in derived if t not in withheld], GRADIENT)
        if weight_values:
            self._add_values("weights", weights)
        self.packs["directory"] = pack(self._directory)

    @property
    def has_fields(self) -> bool:
        """They take a pass over every tensor, which would double the time to write a report."""
        return (
            self._view.trace is not None or len(numbering_of(self._view.model).nodes) <= _FEW_NODES
        )

    def _add_thumbnails(self, traced: list[Tensor]) -> None:
        """They are of use only if the values may not all fit."""
        view, number_of = self._view, numbering_of(self._view.model).tensor
        # A page of quantized values holds the real ones too, which compress to as little.
        stored = sum(view.value(t).nbytes * (2 if t.quantization else 1) for t in traced)
        if 2 * stored + _ROOM_FOR_EACH * len(traced) > self._room:
            drawable = [n for n in map(number_of, traced) if view.pages(n).picture != "none"]
            self.add("small pictures of traced tensors", [[["thumbnail", n]] for n in drawable])

    def _add_explanations(self, traced: list[Tensor]) -> None:
        """The chosen elements, then one for each node."""
        view, number_of = self._view, numbering_of(self._view.model).tensor
        by_node: dict[Node | None, Tensor] = {}
        for tensor in traced:
            if view.value(tensor).size:
                by_node.setdefault(view.model.graphs[tensor.graph].producer(tensor), tensor)
        by_node.pop(None, None)
        tensors = dict.fromkeys(
            [*(element.tensor for element in view.explained), *by_node.values()]
        )
        items: list[list[Query]] = [
            [
                ["suggestions", number],
                *(["explain", number, *at] for at in suggestions(view, number)),
            ]
            for number in map(number_of, tensors)
        ]
        self.add(EXPLAINED, items)
        # Each is worked out anew, which would slow the report of a large model.
        is_small = len(numbering_of(view.model).nodes) <= _FEW_NODES
        numbers = map(number_of, tensors if is_small else (e.tensor for e in view.explained))
        sums = [query for n in dict.fromkeys(numbers) for query in channel_queries(view, n)]
        self.add("sums of channels in explanations", [[query] for query in sums])

    def _add_statistics(self, what: str, tensors: list[Tensor], prefix: str = "") -> None:
        chunks: list[list[Source]] = []
        filled = _CHUNK_VALUES
        for tensor in tensors:
            if filled >= _CHUNK_VALUES:
                chunks.append([])
                filled = 0
            chunks[-1].append(self._source(tensor, prefix))
            filled += max(_CHUNK_VALUES if tensor.size is None else tensor.size, _LEAST_SHARE)
        # NumPy lets go of the interpreter while it goes through large arrays.
        sizes = (tensor.size or 0 for tensor in tensors)
        heavy = sum(size for size in sizes if size > _CHUNK_VALUES) > _HEAVY
        with ThreadPoolExecutor(_THREADS) as pool:
            answers = (pool.map if heavy else map)(self._statistics, chunks)
            self._hold(f"statistics of {what}", chain.from_iterable(answers), len(tensors))

    def _statistics(self, sources: list[Source]) -> list[Entries]:
        queries = [["statistics", source] for source in sources]
        try:
            answers = statistics(self._view, sources)
        except InspectorError:  # One by one, only the tensor that cannot be read is lost.
            return [self._entries([query]) for query in queries]
        return [entries_of([answered]) for answered in zip(queries, answers, strict=True)]

    def _source(self, tensor: Tensor, prefix: str) -> Source:
        number = numbering_of(self._view.model).tensor(tensor)
        return f"{prefix}{number}" if prefix else number

    def _add_values(self, what: str, tensors: Iterable[Tensor], prefix: str = "") -> None:
        """Every tensor's first page comes before any tensor's second, and small before large."""
        first: list[list[Query]] = []
        later: list[list[Query]] = []
        for tensor in sorted(tensors, key=lambda tensor: tensor.size or 0):
            number = self._source(tensor, prefix)
            try:
                pages: list[Query] = [
                    ["page", number, *at] for at in self._view.pages(number).all()
                ]
            except InspectorError:
                continue  # Its statistics have reported why.
            first.append([["planes", number], *pages[:1]])
            later += [[page] for page in pages[1:]]
        self.add(f"values of {what}", first)
        self.add(f"further pages of large {what}", later)

    def add(self, what: str, items: list[list[Query]]) -> None:
        """Each item is a few queries that are of use only together."""
        self._hold(what, map(self._entries, items), len(items))

    def _hold(self, what: str, answers: Iterable[Entries], wanted: int) -> None:
        held = 0
        for batch in self._batches(answers):
            taken = self._take(batch)
            held += taken
            if taken < len(batch):
                break
        if wanted:
            self.holdings.append(Holding(what, held, wanted))

    def _entries(self, queries: list[Query]) -> Entries:
        try:
            return entries_for(self._view, queries)
        except InspectorError as error:
            self.problems.append(str(error))
            return {}

    def _batches(self, answers: Iterable[Entries]) -> Iterator[list[Entries]]:
        batch: list[Entries] = []
        size = 0
        for entries in filter(None, answers):
            batch.append(entries)
            size += sum(map(len, entries.values()))
            if size >= _PACK_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _take(self, batch: list[Entries]) -> int:
        """Pack as many of the first items as fit, and say how many."""
        entries = {key: entry for item in batch for key, entry in item.items()}
        packed = pack(entries)
        cost = 4 * len(packed) // 3 + _PACK_OVERHEAD + _KEY_OVERHEAD * len(entries)
        if cost > self._room:
            half = len(batch) // 2
            taken = half and self._take(batch[:half])
            return taken + self._take(batch[half:]) if half and taken == half else taken
        self._room -= cost
        name = str(len(self.packs))
        self.packs[name] = packed
        self._directory.update(dict.fromkeys(entries, name))
        return len(batch)
