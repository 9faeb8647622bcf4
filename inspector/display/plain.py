"""Values in the types that JSON has."""

import math
from typing import Any

import numpy as np


def json_safe(value: Any) -> Any:
    """JSON has no tuples, bytes, infinities, NaN or complex numbers: they become lists and text."""
    match value:
        case dict():
            return {key: json_safe(item) for key, item in value.items()}
        case np.ndarray() | np.generic():
            fits = value.dtype.kind in "biuf" and np.isfinite(value).all()
            return value.tolist() if fits else json_safe(value.tolist())
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | tuple():
            return [json_safe(item) for item in value]
        case float() if not math.isfinite(value):
            return str(value)
        case complex():
            return str(value)
    return value
