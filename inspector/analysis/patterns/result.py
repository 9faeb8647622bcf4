"""A layer that a file spells out as several nodes, and the list of a model's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, overload

from inspector.display.result import Record, Result, Section, cell_text
from inspector.ir import Node, Tensor
from inspector.ir.named import Named


class PatternKind(StrEnum):
    LINEAR = auto()
    LAYER_NORM = auto()
    RMS_NORM = auto()
    GROUP_NORM = auto()
    GELU = auto()
    SILU = auto()
    HARD_SWISH = auto()
    ROTARY_EMBEDDING = auto()
    SQUEEZE_EXCITE = auto()
    ATTENTION = auto()

    @property
    def label(self) -> str:
        """The layer's name as a paper would print it."""
        return _LABELS.get(self) or self.replace("_", " ").capitalize()


_LABELS = {
    PatternKind.RMS_NORM: "RMS norm",
    PatternKind.GELU: "GELU",
    PatternKind.SILU: "SiLU",
    PatternKind.SQUEEZE_EXCITE: "Squeeze-and-excite",
}


@dataclass(frozen=True, eq=False, repr=False)
class Pattern(Result):
    """Nodes that together compute one well-known layer."""

    kind: PatternKind
    nodes: tuple[Node, ...]
    """In the file's order. Those that only hold or decode a constant are left out."""
    arguments: Mapping[str, Any]
    inputs: Named[Tensor]
    """By role: `input`, or `query`, `key`, `value` and `mask`, and so on."""
    weights: Named[Tensor]
    """By role: `weights` and `bias`, or `gain` and `shift`, and so on."""
    outputs: Named[Tensor]

    def sections(self) -> list[Section]:
        tensors = (*self.inputs.items(), *self.weights.items(), *self.outputs.items())
        fields = {**self.arguments, **{role: f"{t.dims}  {t.label}" for role, t in tensors}}
        return [Section(self.kind.label, fields=fields), Section("Nodes", rows=self.to_records())]

    def to_records(self) -> list[Record]:
        return [{"node": node.index, "op": node.op, "name": node.name} for node in self.nodes]

    def to_dict(self) -> Record:
        tensors = {"inputs": self.inputs, "weights": self.weights, "outputs": self.outputs}
        return {
            "kind": self.kind.value,
            "graph": self.nodes[0].graph,
            "nodes": [node.index for node in self.nodes],
            "arguments": dict(self.arguments),
        } | {side: {role: t.index for role, t in named.items()} for side, named in tensors.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Patterns(Result, Sequence[Pattern]):
    """A model's patterns, in running order. No node is in two of them."""

    found: tuple[Pattern, ...]

    def __len__(self) -> int:
        return len(self.found)

    @overload
    def __getitem__(self, at: int) -> Pattern: ...
    @overload
    def __getitem__(self, at: slice) -> "Patterns": ...
    def __getitem__(self, at: int | slice) -> "Pattern | Patterns":
        return Patterns(self.found[at]) if isinstance(at, slice) else self.found[at]

    def sections(self) -> list[Section]:
        counts = Counter(pattern.kind for pattern in self)
        line = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        rows = [
            {
                "kind": pattern.kind.value,
                "graph": pattern.nodes[0].graph or None,
                "last node": pattern.nodes[-1].index,
                "nodes": len(pattern.nodes),
                "output": pattern.outputs[0].dims,
                "arguments": ", ".join(f"{k}={cell_text(v)}" for k, v in pattern.arguments.items()),
            }
            for pattern in self
        ]
        return [Section("Patterns", [line or "No layer is spelled out."], rows=rows)]

    def to_records(self) -> list[Record]:
        return [pattern.to_dict() for pattern in self]

    def to_dict(self) -> Record:
        return {"patterns": self.to_records()}
