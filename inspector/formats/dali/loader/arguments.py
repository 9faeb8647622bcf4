"""An operator's arguments, and the types that they name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

DType = np.dtype[Any]

_TYPE_NAMES = "UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FLOAT16 FLOAT FLOAT64 BOOL".split()
_FILTERS = [f"INTERP_{name}" for name in "NN LINEAR CUBIC LANCZOS3 TRIANGULAR GAUSSIAN".split()]
_COLOUR_SPACES = "RGB BGR GRAY YCbCr ANY_DATA".split()
# Enums are stored as bare numbers, so the argument's name has to tell the enum.
_ENUM_OF_ARGUMENT = (
    dict.fromkeys(("dtype", "output_dtype"), _TYPE_NAMES)
    | dict.fromkeys(("interp_type", "min_filter", "mag_filter"), _FILTERS)
    | dict.fromkeys(("image_type", "output_type"), _COLOUR_SPACES)
)
_NUMBER = (int, float)
# For the arguments that shapes follow from: a single value's types, and those of a list's items.
_TYPES_OF_ARGUMENT: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("axis", "ndim"), (int, ())),
    **dict.fromkeys(("resize_x", "resize_y", "crop_h", "crop_w"), (_NUMBER, ())),
    **dict.fromkeys(("axis_name", "axis_names", "new_axis_names"), (str, ())),
    **dict.fromkeys(("layout", "output_layout", "expression_desc"), (str, ())),
    **dict.fromkeys(("axes", "perm"), (int, int)),
    **dict.fromkeys(("shape", "size"), (_NUMBER, _NUMBER)),
    **dict.fromkeys(("crop", "real_constants", "integer_constants"), ((), _NUMBER)),
    "argument_inputs": ((), str),
}


def read_arguments(op: Any) -> dict[str, Any]:
    """Without DALI's bookkeeping, which includes the paths and lines of the author's source."""
    named = ((text(argument.name), argument) for argument in op.args)
    return {
        name: enum_name(name, _value(argument))
        for name, argument in named
        if not name.startswith("_") and name != "preserve_name"
    }


def are_well_typed(arguments: Mapping[str, Any]) -> bool:
    """A damaged file may have text for a number, or a list for a single value."""
    for name in arguments.keys() & _TYPES_OF_ARGUMENT.keys():
        value, (single, item) = arguments[name], _TYPES_OF_ARGUMENT[name]
        is_list = item and isinstance(value, tuple) and all(isinstance(x, item) for x in value)
        if not (is_list or isinstance(value, single)):
            return False
    return True


def _value(argument: Any) -> Any:
    if argument.is_vector:
        return tuple(map(_value, argument.elements))
    values = (*argument.floats, *argument.ints, *map(text, argument.strings), *argument.bools)
    return values[0] if len(values) == 1 else values


def enum_name(argument: str, value: Any) -> Any:
    names = _ENUM_OF_ARGUMENT.get(argument, ())
    return names[value] if type(value) is int and 0 <= value < len(names) else value


def numpy_type(name: Any) -> DType | None:
    if name not in _TYPE_NAMES:
        return None
    return np.dtype("float32" if name == "FLOAT" else name.lower())


def text(stored: bytes) -> str:
    return stored.decode(errors="replace")
