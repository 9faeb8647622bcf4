"""The candidate again, with some of its nodes in float."""

import copy
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from inspector.analysis.memory import memory_of
from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.mixing import MixedPrecision, with_followers
from inspector.analysis.repairing.quality import BeforeAndAfter, Quality
from inspector.display.plain import json_safe
from inspector.display.result import Record, Section
from inspector.display.text import bytes_text, listed
from inspector.errors import InputError
from inspector.ir import Model, Node
from inspector.targets import int8_spec


@dataclass(frozen=True, repr=False)
class WhatIf(BeforeAndAfter):
    """A prediction for a model that can be built, and the settings that build it."""

    nodes: tuple[Node, ...]
    """The candidate's nodes that are in float, with those that have to follow them."""
    extra_bytes: int
    """How much larger the weights become."""
    extra_arena: int | None
    """The growth of TFLite Micro's planned arena or, where it has none, of the live peak.

    None for a QDQ model: its nodes are written in float, and the runtime chooses which to fuse.
    """
    has_arena: bool
    """Whether TFLite Micro has a plan both before and after."""
    stands_for: str
    """Which model this is, in a sentence."""
    settings: Any
    """The recipe, or the error that says why there is none."""
    min_sqnr_db: float | None = None

    @property
    def sqnr_db(self) -> float | None:
        """As predicted for the output where it is lowest."""
        return self.after.sqnr_db

    @property
    def reached(self) -> bool:
        """Whether the prediction meets `min_sqnr_db`, if that was asked for."""
        return self.min_sqnr_db is None or (self.sqnr_db or 0) >= self.min_sqnr_db

    @property
    def recipe(self) -> Any:
        """ai-edge-quantizer's list of rules, or keyword arguments for `quantize_static`."""
        if isinstance(self.settings, InputError):
            raise InputError(*self.settings.args)
        return copy.deepcopy(self.settings)

    def sections(self) -> list[Section]:
        lines = self._gain_lines()
        if not self.reached:
            lines.insert(
                0, f"No choice of nodes reaches {self.min_sqnr_db:g} dB. This is the best."
            )
        if self.nodes:
            lines += [f"Weights: {_signed(self.extra_bytes)}. {self._memory()}", self.stands_for]
        if isinstance(self.settings, InputError):
            lines.append(str(self.settings))
        rows = self._quality_rows("in float")
        nodes = listed([node.label for node in self.nodes]) or "no node"
        return [Section(f"With {nodes} in float", lines, rows=rows)]

    def _memory(self) -> str:
        if self.extra_arena is None:
            return "The activations' memory depends on which QDQ nodes the runtime fuses."
        return f"{'Arena' if self.has_arena else 'Live peak'}: {_signed(self.extra_arena)}."

    def to_records(self) -> list[Record]:
        return [{"when": when} | asdict(getattr(self, when)) for when in ("before", "after")]

    def to_dict(self) -> Record:
        about = {
            "nodes": [node.index for node in self.nodes],
            "extra_bytes": self.extra_bytes,
            "extra_arena": self.extra_arena,
            "has_arena": self.has_arena,
            "stands_for": self.stands_for,
            "recipe": None if isinstance(self.settings, InputError) else self.settings,
            "min_sqnr_db": self.min_sqnr_db,
            "reached": self.reached,
        }
        return json_safe(about | super().to_dict())


def what_if(harness: RepairHarness, nodes: Iterable[Node]) -> WhatIf:
    mixed = MixedPrecision(harness, with_followers(harness, nodes))
    before = harness.measure(harness.candidate).quality
    return described(harness, mixed, before, harness.measure(mixed.model).quality)


def described(
    harness: RepairHarness, mixed: MixedPrecision, before: Quality, after: Quality
) -> WhatIf:
    reference, candidate = harness.reference, harness.candidate
    quantizer = harness.quantizer
    stands_for = f"This is the model that {quantizer.tool} builds from .recipe"
    settings: Any
    try:
        if not {reference.format, candidate.format} <= {*int8_spec.FORMATS}:
            _require_one_format(reference, candidate)
        settings = quantizer.recipe(mixed.floats)
    except InputError as error:
        settings = InputError(*error.args)
        stands_for = "This is the candidate with the reference's nodes in their place"
    stands_for += f", {quantizer.proviso}."
    old, new = memory_of(candidate), memory_of(mixed.model)
    arena: int | None
    if old.planned is not None and new.planned is not None:
        arena, has_arena = new.planned - old.planned, True
    else:
        arena, has_arena = None if _is_qdq(harness) else new.live_peak - old.live_peak, False
    nodes = tuple(sorted(mixed.floats.nodes, key=lambda node: node.index))
    weights = new.weights - old.weights
    return WhatIf(before, after, nodes, weights, arena, has_arena, stands_for, settings)


def _is_qdq(harness: RepairHarness) -> bool:
    """Whether results are quantized, but only ever by nodes that do nothing else."""
    logical = harness.logical
    results = [value for value in logical.readers if logical.producer(value)]
    return not any(value.quantization for value in results) and any(
        logical.rounded(value).quantization for value in logical.readers
    )


def _require_one_format(reference: Model, candidate: Model) -> None:
    if reference.format != candidate.format:
        raise InputError(
            f"A recipe names the nodes of the float {candidate.format} model that was quantized, "
            f"and {reference.name} is {reference.format}. Compare with that model."
        )


def _signed(size: int) -> str:
    return f"{bytes_text(abs(size))} {'less' if size < 0 else 'more'}" if size else "the same"
