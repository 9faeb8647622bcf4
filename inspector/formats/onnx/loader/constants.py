"""Initializers and the values of Constant nodes, read when first asked for."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, SparseTensorProto, TensorProto

from inspector.errors import ModelError
from inspector.formats.onnx.loader.types import ValueType, as_text, element_type
from inspector.formats.onnx.loader.wire import OWN_FILE
from inspector.formats.reading.source import Source, neighbour_on_demand
from inspector.ir import Array, Storage
from inspector.ir.tensor import packed_bits
from inspector.limits import limits

Constant = tuple[ValueType, Storage]
_LITERAL_TYPES = {"float": np.float32, "int": np.int64, "string": object}


class Constants:
    def __init__(self, source: Source, weights: Source | None) -> None:
        self._source = source
        self._weights = weights
        self._openers: dict[str, Callable[[], Source]] = {OWN_FILE: lambda: source}
        self.locations: set[str] = set()
        """The other files that the model names."""

    def dense(self, proto: TensorProto) -> Constant:
        dtype, name = element_type(proto.data_type)
        shape = tuple(proto.dims[:])
        if min(shape, default=0) < 0:
            raise ModelError(f"The constant {proto.name!r} has the dims {shape}.")
        size = (math.prod(shape) * packed_bits(name, dtype) + 7) // 8
        if proto.data_location != TensorProto.EXTERNAL:
            size = sum(map(len, proto.string_data)) if name == "string" else size
            return ValueType(dtype, name, shape), Storage(partial(_decode, proto), size)
        entries = {entry.key: as_text(entry.value) for entry in proto.external_data}
        location, offset = entries.get("location", ""), int(entries.get("offset") or 0)
        size = int(entries.get("length") or size)
        if location != OWN_FILE:
            self.locations.add(location)
        open_file = self._opener(location)

        def read() -> Array:
            return _decode(proto, open_file().read(offset, size))

        place = "" if location == OWN_FILE else location, offset
        return ValueType(dtype, name, shape), Storage(read, size, place)

    def sparse(self, proto: SparseTensorProto) -> Constant:
        (kind, values), (_, indices) = self.dense(proto.values), self.dense(proto.indices)
        shape = tuple(proto.dims)

        def read() -> Array:
            limits.enforce("run_bytes", math.prod(shape) * kind.dtype.itemsize, "Dense bytes")
            dense, at = np.zeros(shape, kind.dtype), indices.array
            try:
                dense.flat[at if at.ndim == 1 else np.ravel_multi_index(at.T, shape)] = values.array
            except (IndexError, ValueError) as error:
                raise ModelError(f"{proto.values.name!r} has bad indices: {error}.") from error
            return dense

        size = values.nbytes + indices.nbytes
        return kind._replace(dims=shape), Storage(read, size, sparse=True)

    def of_attribute(self, attribute: AttributeProto) -> Constant:
        if attribute.type == AttributeProto.TENSOR:
            return self.dense(attribute.t)
        if attribute.type == AttributeProto.SPARSE_TENSOR:
            return self.sparse(attribute.sparse_tensor)
        dtype: Any = _LITERAL_TYPES[attribute.name.removeprefix("value_").removesuffix("s")]
        literal = np.array(onnx.helper.get_attribute_value(attribute), dtype)
        return self.dense(onnx.numpy_helper.from_array(literal))

    def _opener(self, location: str) -> Callable[[], Source]:
        if location not in self._openers:
            own, given = neighbour_on_demand(self._source, location), self._weights
            self._openers[location] = lambda: given or own()
        return self._openers[location]


def _decode(proto: TensorProto, raw: bytes | memoryview | None = None) -> Array:
    dtype, name = element_type(proto.data_type)
    try:
        if name == "string":
            return np.array(list(proto.string_data), object).reshape(proto.dims)
        raw = (proto.raw_data or None) if raw is None else raw
        if raw is None:
            return onnx.numpy_helper.to_array(proto)
        if dtype.isbuiltin == 1:
            # A field can start at any byte of the file, and BLAS needs aligned values.
            values = np.frombuffer(raw, dtype).reshape(proto.dims[:])
            return values if values.flags.aligned else values.copy()
        packed = TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=bytes(raw))
        return onnx.numpy_helper.to_array(packed)
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"The values of {proto.name!r} cannot be read: {error}.") from error
