"""ONNX's types, as the fields of a tensor."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnx

from inspector.ir import Dim, Shape, Storage, Tensor
from inspector.ir.formats import UNKNOWN_TYPE

_OBJECT = np.dtype(object)
_STALE = "stated with {} bits"
_STALE_BITS = {_STALE.format(bits): bits for bits in (8, 16, 32, 64, 128)}


class ValueType(NamedTuple):
    dtype: np.dtype[Any] = _OBJECT
    name: str = UNKNOWN_TYPE
    dims: tuple[Dim, ...] | None = None
    """None is an unknown rank."""
    declared_bits: int | None = None

    def tensor(self, graph: int, index: int, name: str, storage: Storage | None = None) -> Tensor:
        dtype, type_name, dims, bits = self
        shape = _sizes(dims)
        return Tensor(
            graph,
            index,
            name,
            shape,
            dtype,
            type_name,
            storage=storage,
            shape_signature=dims if -1 in shape else None,
            has_rank=dims is not None,
            declared_bits=bits,
        )


@lru_cache(maxsize=256)
def _sizes(dims: tuple[Dim, ...] | None) -> Shape:
    return tuple(dim if isinstance(dim, int) else -1 for dim in dims or ())


def dims_of(tensor: Tensor) -> tuple[Dim, ...] | None:
    return (tensor.shape_signature or tensor.shape) if tensor.has_rank else None


def type_of(tensor: Tensor) -> ValueType:
    return ValueType(tensor.dtype, tensor.type_name, dims_of(tensor))


@cache
def element_type(code: int) -> tuple[np.dtype[Any], str]:
    """The dtype and its name, for one of ONNX's type codes."""
    if code == onnx.TensorProto.STRING:
        return _OBJECT, "string"
    if code not in onnx.helper.get_all_tensor_dtypes():
        return _OBJECT, UNKNOWN_TYPE
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    return dtype, dtype.name


def read_type(proto: onnx.TypeProto) -> ValueType:
    kind = proto.WhichOneof("value")
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return ValueType(name=kind.removesuffix("_type") if kind else UNKNOWN_TYPE)
    described = getattr(proto, kind)
    dims = tuple(map(_dim, described.shape.dim)) if described.HasField("shape") else None
    return ValueType(*element_type(described.elem_type), dims, _STALE_BITS.get(proto.denotation))


def mark_stale(proto: onnx.TypeProto, stated: int) -> None:
    """Note on an inferred type that the file states another, for `read_type` to find."""
    proto.denotation = _STALE.format(8 * element_type(stated)[0].itemsize)


def as_text(field: str | bytes) -> str:
    """The library gives bytes for a name that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return max(dim.dim_value, -1)
    # The library names each dim that it cannot work out.
    name = as_text(dim.dim_param)
    return -1 if name in ("", "?") or name.startswith("unk__") else name


def write_type(tensor: Tensor | None) -> onnx.TypeProto:
    if tensor is None or (tensor.dtype == object and tensor.type_name != "string"):
        return onnx.TypeProto()
    dims = dims_of(tensor)
    return onnx.helper.make_tensor_type_proto(
        onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype),
        None if dims is None else [None if dim == -1 else dim for dim in dims],
    )
