"""What text models start with: vocabulary tables, n-grams and hashed features."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.farmhash import fingerprints
from inspector.ops.base.context import Kernel, KernelContext, RunContext
from inspector.ops.base.op import Op
from inspector.ops.control.calls import ContextOp


class ImportTable(ContextOp):
    """Only the first import counts, and only the first of equal keys."""

    kind = "import table"

    def forward(self, run: RunContext, table: Array, keys: Array, values: Array) -> tuple[()]:
        if table.item() not in run.resources:
            pairs = zip(keys.ravel()[::-1].tolist(), values.ravel()[::-1].tolist(), strict=True)
            run.resources[table.item()] = MappingProxyType(dict(pairs))
        return ()


class FindInTable(ContextOp):
    kind = "find in table"

    def forward(self, run: RunContext, table: Array, keys: Array, default: Array) -> Array:
        if table.item() not in run.resources:
            raise ModelError(f"{table.item()} is searched before it is filled")
        entries: Mapping[Any, Any] = run.resources[table.item()]
        missing = default.item(0)
        found = [entries.get(key, missing) for key in keys.ravel().tolist()]
        return np.array(found, default.dtype).reshape(keys.shape)


class TableSize(ContextOp):
    kind = "table size"

    def forward(self, run: RunContext, table: Array) -> Array:
        return np.array([len(run.resources.get(table.item(), ()))], np.int64)


class SkipGram(Op):
    size: int
    max_skip: int
    include_shorter: bool

    kind = "skip-gram"

    def forward(self, sentence: Array) -> Array:
        # The runtime does not split at a leading space, and drops the word that follows it.
        *pieces, last = re.split(rb"(?s)(?<=.)\s", sentence.item(0))
        words = [piece for piece in pieces if piece[:1].strip()] + [last] * bool(last)
        if not 0 < self.size <= len(words):
            return np.empty(0, object)
        longest: list[tuple[int, ...]] = [(start,) for start in range(len(words))]
        grams = longest
        for length in range(2, self.size + 1):
            furthest = min(self.max_skip + 1, len(words))
            reserve((len(grams) + len(longest) * furthest, 16 + length), object)
            longest = [
                (*gram, following)
                for gram in longest
                for following in range(gram[-1] + 1, min(gram[-1] + 1 + furthest, len(words)))
            ]
            grams = grams + longest if self.include_shorter else longest
        # Each n-gram comes after the longer ones that begin with it.
        grams.sort(key=lambda gram: (*gram, len(words)))
        return np.array([b" ".join(words[at] for at in gram) for gram in grams], object)

    def shapes(self, *inputs: Any) -> None:
        return None


class LshProjection(Op):
    """A bit for each seed: the sign of the weighted sum of the items' hashes."""

    sparse: bool
    """Pack each row of bits into one number, in a range of its own."""

    kind = "LSH projection"

    def prepare(self, context: KernelContext) -> Kernel:
        if context.input(0).dtype != np.float32 or context.input(1).dtype == object:
            raise context.unsupported()
        return self.forward

    def forward(self, seeds: Array, items: Array, weights: Array | None = None) -> Array:
        seed_bytes = np.ascontiguousarray(seeds).reshape(-1, 1).view(np.uint8)
        item_bytes = np.ascontiguousarray(items).reshape(len(items), -1).view(np.uint8)
        reserve((seeds.size, len(items), 16 + item_bytes.shape[1]), np.uint8)
        keys = np.hstack([seed_bytes.repeat(len(items), 0), np.tile(item_bytes, (seeds.size, 1))])
        hashes = fingerprints(keys).view(np.int64).astype(np.float64).reshape(*seeds.shape, -1)
        bits = ((hashes if weights is None else hashes * weights).sum(axis=-1) > 0).astype(np.int32)
        if not self.sparse:
            return bits.reshape(-1)
        rows, width = seeds.shape
        return (bits @ (1 << np.arange(width)[::-1]) + (np.arange(rows) << width)).astype(np.int32)

    def shapes(self, *inputs: Any) -> list[Shape]:
        rows, width = inputs[0].shape
        return [(rows if self.sparse else rows * width,)]
