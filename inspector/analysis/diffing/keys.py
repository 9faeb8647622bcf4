"""Attributes and ops as keys, which are equal if they mean the same."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from inspector.ir import Array, Tensor


def digest(array: Array) -> bytes:
    if array.dtype == object:
        return hashlib.sha256(repr(array.tolist()).encode()).digest()
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def frozen(value: Any) -> Hashable:
    """NaN equals itself here, and floats have the precision of float32, as most files' do."""
    match value:
        case str() | int() | bytes() | None | Enum() | type():
            return value
        case float():
            return (
                float(np.float32(value)) if 1e-37 < abs(value) < 1e38 or not value else str(value)
            )
        case np.ndarray():
            return value.shape, value.dtype.name, digest(value)
        case Tensor():
            return frozen((value.shape, value.type_name, str(value.quantization), value.data))
        case Mapping():
            return frozenset((key, frozen(item)) for key, item in value.items())
        case list() | tuple():
            return tuple(map(frozen, value))
        case partial():
            return frozen((value.func, value.args, value.keywords))
        case FunctionType():
            # An op's function holds its options, such as a slope, in its closure.
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            others = [item for item in held if item is not value]
            return value.__code__, frozen(others), frozen(value.__defaults__)
    return frozen((type(value), fields_of(value))) if is_dataclass(value) else str(value)


def fields_of(value: Any) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else {}
