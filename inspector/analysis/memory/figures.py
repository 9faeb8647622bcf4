"""Three figures kept apart: the live peak, TFLite Micro's plan, and the weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from inspector.analysis.formulas import (
    CountFormula,
    formula_of,
    formula_sizes_of,
    largest,
    peak_formula,
)
from inspector.analysis.memory.arena import Arena, Buffer
from inspector.analysis.memory.lifetimes import Liveness, live_bytes
from inspector.analysis.sizes import Sizes, sizes_of, storage_key, stored_bytes
from inspector.display.text import counted
from inspector.errors import NotFoundError
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import NodeRef, TensorRef, once_per_model
from inspector.targets.micro.file import load_errors


@dataclass(frozen=True, repr=False)
class MemoryFigures:
    """All sizes are in bytes."""

    model: Model
    layout: Arena
    liveness: Liveness
    sizes: Sizes
    budget: int | None = None

    @property
    def live(self) -> Mapping[Node, int]:
        """The activations that exist while each node runs."""
        return self.liveness.at_nodes

    def live_at_least(self, node: NodeRef) -> bool:
        """Whether `live[node]` is only a lower bound.

        >>> model.memory().live_at_least(0)
        False
        """
        return self.model.node(node) in self.liveness.inexact

    @property
    def batch(self) -> int | None:
        """How many samples the figures are for, if that is known to be more than one."""
        return self.sizes.batch

    @property
    def live_peak(self) -> int:
        """The most that the main graph's activations take at once."""
        return self.liveness.peaks[0]

    @property
    def live_peak_at_least(self) -> bool:
        return 0 in self.liveness.inexact

    @cached_property
    def live_peak_formula(self) -> CountFormula | None:
        """`live_peak` at any size of the dynamic dims; None unless one besides the batch counts."""
        if not self.sizes.has_formulas:
            return None
        general = _live_in_formulas(self.model)
        counts = [general.at_nodes[node] for node in self.model.nodes]
        return peak_formula(counts, 0 in general.inexact)

    def live_formula(self, node: Node) -> CountFormula | None:
        """The same for `live[node]`.

        >>> model.memory().live_formula(model.nodes[0]) is None  # No dim has a name.
        True
        """
        if not self.sizes.has_formulas:
            return None
        general = _live_in_formulas(self.model)
        return formula_of(general.at_nodes[node], node in general.inexact)

    def size_formula(self, buffer: Buffer) -> CountFormula | None:
        """The same for a tensor's bytes, before any alignment.

        >>> memory = model.memory()
        >>> memory.size_formula(memory.rows[0]) is None  # No dim has a name.
        True
        """
        if not (self.sizes.has_formulas and buffer.tensor):
            return None
        sizes = formula_sizes_of(self.model)
        return formula_of(sizes.nbytes(buffer.tensor)) if sizes.is_exact(buffer.tensor) else None

    @property
    def peak_node(self) -> Node | None:
        return max(self.model.nodes, key=self.live.__getitem__, default=None)

    @property
    def planned(self) -> int | None:
        """The head of TFLite Micro's arena; None for a model that Micro cannot load."""
        return self.layout.head

    @cached_property
    def weights(self) -> int:
        """All constants as they are stored, with shared ones counted once."""
        constants = (t for graph in self.model.graphs for t in graph.tensors if t.is_constant)
        return sum({storage_key(tensor): stored_bytes(tensor) for tensor in constants}.values())

    @property
    def state(self) -> int:
        return self.layout.state

    @property
    def tail(self) -> int | None:
        """An estimate, from above, of the rest of the arena. It includes `state`."""
        return None if self.doubts else self.layout.tail

    @property
    def arena(self) -> int | None:
        """An estimate, from above, of the arena to give TFLite Micro's reference kernels."""
        return None if self.doubts else self.layout.total

    @property
    def at_least(self) -> bool:
        """Whether `planned`, or without a plan `live_peak`, is only a lower bound."""
        gaps = self.layout.head_gaps or sizes_of(self.model).unsettled
        return self.live_peak_at_least if self.planned is None else bool(gaps)

    @property
    def rows(self) -> tuple[Buffer, ...]:
        """The planned tensors in the file's order, then the scratch buffers."""
        return self.layout.buffers

    def __getitem__(self, tensor: TensorRef) -> Buffer:
        found = self.model.tensor(tensor)
        if found not in self._by_tensor:
            raise NotFoundError(
                f"{found.label!r} is a weight, state or empty, so it is not planned."
            )
        return self._by_tensor[found]

    @cached_property
    def _by_tensor(self) -> dict[Tensor | None, Buffer]:
        return {buffer.tensor: buffer for buffer in self.rows}

    @cached_property
    def doubts(self) -> list[str]:
        """Why there is no estimate of the tail or the arena. With any, nothing is said to fit."""
        doubts = [*load_errors(self.model), *self.layout.head_gaps, *self.layout.tail_gaps]
        if unsettled := self.sizes.unsettled:
            doubts.append(f"The size of {counted(len(unsettled), 'input')} is not fixed.")
        elif self.planned is not None and (
            sizes_of(self.model).unsettled
            or any(self.sizes.shape(t) != sizes_of(self.model).shape(t) for t in self.model.inputs)
        ):
            doubts.append("TFLite Micro plans for the shapes in the file, not those of the run.")
        return doubts


@once_per_model
def _live_in_formulas(model: Model) -> Liveness:
    return live_bytes(model, formula_sizes_of(model), largest, main_peak=False)
