"""The arena that TFLite Micro would lay out: an exact head, and an estimate of the tail."""

from dataclasses import dataclass
from typing import NamedTuple

from inspector.analysis.memory.lifetimes import Timeline, timeline_of
from inspector.analysis.sizes import Sizes, sizes_of
from inspector.binding.weights import weights_of
from inspector.display.text import counted, listed
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import once_per_model
from inspector.targets import micro
from inspector.targets.micro import arena as micro_arena
from inspector.targets.micro.arena import aligned
from inspector.targets.micro.planner import BufferRequest, plan_offsets


class Buffer(NamedTuple):
    """A range of the head's bytes, for some steps of the run."""

    tensor: Tensor | None
    """None for a kernel's scratch space."""
    node: Node | None
    """The node that writes it; None for an input."""
    size: int
    """In a plan, rounded up to the arena's alignment."""
    first: int
    last: int
    offset: int | None
    """None where there is no plan."""
    at_least: bool = False
    """Whether `size` is only a lower bound."""

    @property
    def label(self) -> str:
        return "scratch" if self.tensor is None else self.tensor.label


@dataclass(frozen=True)
class Arena:
    timeline: Timeline
    buffers: tuple[Buffer, ...]
    head: int | None
    """None for a model that Micro cannot load."""
    state: int
    """Bytes of variable tensors, which the tail holds."""
    tail: int
    startup: int
    """What Micro needs in the head's place while it sets up."""
    unsized: tuple[Tensor, ...]
    head_gaps: tuple[str, ...]
    """What the head leaves out, in words."""
    tail_gaps: tuple[str, ...]

    @property
    def total(self) -> int:
        return max(self.head or 0, self.startup) + self.tail


def unplanned(model: Model, sizes: Sizes) -> Arena:
    """The activations and their lifetimes, for a model that Micro would never place."""
    timeline, weights = timeline_of(model), weights_of(model)
    tensors = [t for graph in model.graphs for t in graph.tensors if not weights.stored(t)]
    buffers = tuple(
        Buffer(
            tensor,
            model.graphs[tensor.graph].producer(tensor),
            sizes.nbytes(tensor) or 0,
            *timeline.span(tensor),
            None,
            not sizes.is_exact(tensor),
        )
        for tensor in tensors
        if tensor in timeline.first and not tensor.is_variable and sizes.nbytes(tensor) != 0
    )
    state = sum(sizes.nbytes(tensor) or 0 for tensor in tensors if tensor.is_variable)
    unsized = _allocations(model)[1] if model.format == micro.FORMAT else []
    return Arena(timeline, buffers, None, state, state, 0, tuple(unsized), (), ())


def _allocations(model: Model) -> tuple[dict[Tensor, int], list[Tensor]]:
    """The bytes that Micro gives each tensor, and the tensors for which that may be too few."""
    sizes, allocated, unsized = sizes_of(model), {}, []
    for graph in model.graphs:
        for tensor in graph.tensors:
            if tensor.is_constant or micro_arena.holds_its_output(graph.producer(tensor)):
                continue
            needed = micro_arena.HANDLE_BYTES.get(tensor.type_name) or sizes.nbytes(tensor)
            allocated[tensor] = size = micro_arena.allocated_bytes(tensor, needed or 0)
            if needed is None or needed > size:
                unsized.append(tensor)
    return allocated, unsized


@once_per_model
def plan_arena(model: Model) -> Arena:
    timeline, sizes = timeline_of(model), sizes_of(model)
    fixed = micro_arena.offline_offsets(model)
    owners: list[tuple[Tensor | None, Node | None]] = []
    requests: list[BufferRequest] = []
    (allocated, unsized), state = _allocations(model), 0
    for tensor, stated in allocated.items():
        size = aligned(stated)
        if tensor.is_variable and tensor not in fixed:
            state += size
        elif size:
            owners.append((tensor, model.graphs[tensor.graph].producer(tensor)))
            requests.append(BufferRequest(size, *timeline.span(tensor), fixed.get(tensor)))
    tensor_count = len(requests)
    nodes = [node for graph in model.graphs for node in graph.nodes]
    scratch = {node: micro_arena.scratch_buffers(node) for node in nodes}
    for node, asked in scratch.items():
        for size in asked or ():
            owners.append((None, node))
            requests.append(BufferRequest(aligned(size), *timeline.span(node)))
    inexact = {*unsized, *(t for t, _ in owners if t and sizes.may_be_larger(t))}
    buffers = tuple(
        Buffer(*owner, request.size, request.first, request.last, offset, owner[0] in inexact)
        for owner, request, offset in zip(owners, requests, plan_offsets(requests), strict=True)
    )
    scratch_count = len(requests) - tensor_count
    kept = {node: micro_arena.kept_bytes(node) for node in nodes}
    tail = micro_arena.bookkeeping_bytes(model, scratch_count) + sum(filter(None, kept.values()))

    head_gaps, tail_gaps = [], []
    if unsized:
        names = listed(repr(tensor.label) for tensor in unsized)
        head_gaps.append(f"The file does not size {counted(len(unsized), 'tensor')}: {names}.")
    if ops := [node.op for node, asked in scratch.items() if asked is None]:
        head_gaps.append(f"Scratch space is not modelled for {listed(ops)}.")
    if ops := [node.op for node in nodes if kept[node] is None and scratch[node] is not None]:
        tail_gaps.append(f"The tail is not modelled for {listed(ops)}.")
    oversized = (t for t, _ in owners if t and sizes.is_stale(t) and t not in inexact)
    if stale := [
        repr(tensor.label) for tensor in oversized if sizes.nbytes(tensor) != tensor.nbytes
    ]:
        tail_gaps.append(f"TFLite Micro would go by the file's stale dims for {listed(stale)}.")
    return Arena(
        timeline,
        buffers,
        max(((buffer.offset or 0) + buffer.size for buffer in buffers), default=0),
        state,
        aligned(tail + state),
        micro_arena.startup_bytes(model, len(requests), scratch_count),
        tuple(unsized),
        tuple(head_gaps),
        tuple(tail_gaps),
    )
