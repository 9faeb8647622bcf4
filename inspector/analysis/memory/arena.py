"""The arena that TFLite Micro would lay out: an exact head, and an estimate of the tail."""

from dataclasses import dataclass
from typing import NamedTuple

from inspector.analysis.memory.lifetimes import Timeline, timeline_of
from inspector.analysis.memory.planner import Request, plan_offsets
from inspector.analysis.sizes import sizes_of
from inspector.dialects import dialect_of
from inspector.dialects.tflite import micro_arena, micro_ops
from inspector.dialects.tflite.micro_arena import aligned
from inspector.display.text import counted, listed
from inspector.ir import Model, Node, Tensor


class Buffer(NamedTuple):
    """A stretch of the head, for some steps of the run."""

    tensor: Tensor | None
    """None for a kernel's scratch space."""
    node: Node | None
    """The node that writes it; None for an input."""
    size: int
    """Rounded up to the arena's alignment."""
    first: int
    last: int
    offset: int

    @property
    def label(self) -> str:
        return "scratch" if self.tensor is None else self.tensor.label


@dataclass(frozen=True)
class Arena:
    timeline: Timeline
    buffers: tuple[Buffer, ...]
    head: int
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
        return max(self.head, self.startup) + self.tail


def plan_arena(model: Model) -> Arena:
    timeline, sizes = timeline_of(model), sizes_of(model)
    native = model.format == micro_ops.FORMAT
    fixed = micro_arena.offline_offsets(model)
    owners: list[tuple[Tensor | None, Node | None]] = []
    requests: list[Request] = []
    unsized: list[Tensor] = []
    state = 0
    for graph in model.graphs:
        for tensor in graph.tensors:
            if tensor.is_constant or micro_arena.holds_its_output(graph.producer(tensor)):
                continue
            needed = micro_arena.HANDLE_BYTES.get(tensor.type_name) or sizes.nbytes(tensor)
            # Micro infers nothing: it takes the stored shape and type, even where they are wrong.
            size = tensor.nbytes if native and tensor.nbytes is not None else needed or 0
            if native and tensor.declared_bits:
                size = size * tensor.declared_bits // tensor.bits
            if needed is None or needed > size:
                unsized.append(tensor)
            if tensor.is_variable and tensor not in fixed:
                state += aligned(size)
            elif size and (native or tensor in timeline.first):
                owners.append((tensor, graph.producer(tensor)))
                requests.append(Request(aligned(size), *timeline.span(tensor), fixed.get(tensor)))
    tensor_count = len(requests)
    nodes = [node for graph in model.graphs for node in graph.nodes] if native else []
    scratch = {node: micro_arena.scratch_buffers(node) for node in nodes}
    for node, asked in scratch.items():
        for size in asked or ():
            owners.append((None, node))
            requests.append(Request(aligned(size), *timeline.span(node)))
    buffers = tuple(
        Buffer(*owner, request.size, request.first, request.last, offset)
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
    if not native:
        tail_gaps.append(
            f"TFLite Micro does not read {dialect_of(model).title} files, so the plan holds the "
            "tensors as they are here, and no scratch space."
        )
    return Arena(
        timeline,
        buffers,
        max((buffer.offset + buffer.size for buffer in buffers), default=0),
        state,
        aligned(tail + state) if native else state,
        micro_arena.startup_bytes(model, len(requests), scratch_count) if native else 0,
        tuple(unsized),
        tuple(head_gaps),
        tuple(tail_gaps),
    )
