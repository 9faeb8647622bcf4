"""Tensors, and the weights behind them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, final

import numpy as np

from inspector.ir.arrays import Array, Dim, Shape, read_only
from inspector.ir.formats import TensorFormat
from inspector.ir.immutable import GraphElement, Immutable, already_read

if TYPE_CHECKING:
    from inspector.ir.quantization import Quantization

_OPERATOR = re.compile(r" [-+*/]+ ")
_SMALL_BYTES = 1024
_NARROW_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4}


def packed_bits(type_name: str, dtype: np.dtype[Any]) -> int:
    """Bits that an element takes in a file; NumPy gives int4 a whole byte."""
    return _NARROW_BITS.get(type_name, 8 * dtype.itemsize)


@dataclass(frozen=True, eq=False)
class Storage(Immutable):
    """A constant's place in the file. Nothing is read until `array` is asked for."""

    read: Callable[[], Array]
    nbytes: int
    """Bytes in the file, a sparse tensor's indices included."""
    place: tuple[str, int] | None = None
    """The file (empty for the model's own) and offset. Tensors in one place share their bytes."""
    sparse: bool = False

    @cached_property
    def array(self) -> Array:
        return read_only(self.read())

    def peek(self) -> Array:
        """As `array`, but a pass over a large model does not leave all its weights in memory."""
        small = self.nbytes <= _SMALL_BYTES and not self.sparse
        return self.array if small or "array" in vars(self) else self.read()

    def _pickled_fields(self) -> dict[str, Any]:
        return super()._pickled_fields() | {"read": already_read(self.peek)}


@final
class Tensor(GraphElement, frozen=True):
    """One value of a graph. Its identity is (graph, index): names may be missing or repeated."""

    graph: int
    index: int
    name: str
    shape: Shape
    """The dims as stored or inferred, with -1 where there is no number."""
    dtype: np.dtype[Any]
    """Strings and handles are `object`; narrow types such as int4 come from ml_dtypes."""
    type_name: str
    """The dtype's name, or what an `object` tensor holds: `string`, `resource`, `variant`."""
    layout: TensorFormat = TensorFormat.UNKNOWN
    quantization: Quantization | None = None
    storage: Storage | None = None
    shape_signature: tuple[Dim, ...] | None = None
    """The dims with the dynamic ones marked; None if all are fixed."""
    has_rank: bool = True
    is_variable: bool = False
    """State that ops update, such as an LSTM's cell. Not a weight."""
    declared_bits: int | None = None
    """Of an element, if the file gives a type other than the one that a run has."""
    is_parameter: bool | None = None
    """Whether a constant is a learned one, and not a buffer or a setting, if the file says."""
    is_frozen: bool = False
    """The file says that training leaves it as it is."""

    @property
    def key(self) -> tuple[int, int]:
        return self.graph, self.index

    @property
    def is_constant(self) -> bool:
        return self.storage is not None and not self.is_variable

    @property
    def data(self) -> Array | None:
        """The values in the file (dense, read-only), or None if a run computes them."""
        return None if self.storage is None else self.storage.array

    @property
    def size(self) -> int | None:
        """The number of elements, if every dim has a number."""
        return _size(self.shape) if self.has_rank else None

    @property
    def bits(self) -> int:
        return packed_bits(self.type_name, self.dtype)

    @property
    def nbytes(self) -> int | None:
        """The dense, packed size, if the dims and the type tell it."""
        return self.bytes_for(self.size)

    def bytes_for(self, size: int | None) -> int | None:
        """What `size` elements of its type take, packed."""
        return None if size is None or self.dtype.hasobject else (size * self.bits + 7) // 8

    @property
    def label(self) -> str:
        return self.name or f"tensor {self.index}"

    @property
    def dims(self) -> str:
        """The dims as people read them: `1×28×28×1`, with `?` or a name for a dynamic one."""
        if not self.has_rank:
            return "any shape"
        return dims_text(self.shape_signature or self.shape)

    def real(self, stored: Array) -> Array:
        """The real numbers that `stored`, a value of this tensor, stands for."""
        return stored if self.quantization is None else self.quantization.dequantize(stored)

    def __repr__(self) -> str:
        return f"<Tensor {self.index} {self.name!r} {self.dims} {self.type_name}>"


# A graph has few distinct shapes, and everything asks about them.
@lru_cache(maxsize=1024)
def _size(shape: Shape) -> int | None:
    return math.prod(map(int, shape)) if min(shape, default=0) >= 0 else None


@lru_cache(maxsize=1024)
def dims_text(dims: tuple[Dim, ...]) -> str:
    texts = ("?" if dim == -1 else str(dim) for dim in dims)
    return "×".join(f"({text})" if _OPERATOR.search(text) else text for text in texts) or "scalar"
