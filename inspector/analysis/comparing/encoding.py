"""What a tensor's type can hold. Arrays here have a first axis of samples."""

import numpy as np

from inspector.ir import Array, Tensor
from inspector.ir.quantization import integer_range

FLOAT16_MAX = float(np.finfo(np.float16).max)


def is_real(tensor: Tensor) -> bool:
    """Whether it stands for real numbers, and not for indices, truth values or text."""
    return tensor.quantization is not None or "float" in tensor.type_name


def stored_alike(ours: Tensor, theirs: Tensor) -> bool:
    left, right = ours.quantization, theirs.quantization
    if left is None or right is None:
        # Converters narrow indices from int64 to int32, which rounds nothing.
        indices = {ours.type_name, theirs.type_name} == {"int32", "int64"}
        return left is right and (ours.dtype == theirs.dtype or indices)
    return (
        ours.dtype == theirs.dtype
        and np.array_equal(left.scales, right.scales)
        and np.array_equal(left.zero_points, right.zero_points)
    )


def step_of(tensor: Tensor) -> float:
    """The real distance between stored values; 0 if the tensor is not quantized."""
    return 0.0 if tensor.quantization is None else float(tensor.quantization.scales.max())


def representable_range(tensor: Tensor) -> tuple[float, float] | None:
    """The least and the greatest real number that a quantized tensor can stand for."""
    if tensor.quantization is None:
        return None
    scales, zero_points = tensor.quantization.scales, tensor.quantization.zero_points
    low, high = ((end - zero_points) * scales for end in integer_range(tensor.dtype))
    return float(low.min()), float(high.max())


def encode(tensor: Tensor, real: Array) -> Array:
    """Real numbers as `tensor` would store them."""
    if tensor.quantization is None:
        whole = tensor.dtype.kind in "iub" and real.dtype.kind == "f"
        return (np.rint(real) if whole else real).astype(tensor.dtype, copy=False)
    scales, zero_points = tensor.quantization.spread(real.shape[1:])
    steps = np.divide(real, scales, dtype=np.float32 if tensor.bits <= 16 else np.float64)
    np.rint(steps, out=steps)
    steps += zero_points.astype(steps.dtype)
    return steps.clip(*integer_range(tensor.dtype), out=steps).astype(tensor.dtype)


def clamped(tensor: Tensor, real: Array) -> Array:
    """Real numbers held to what `tensor` can stand for, but not rounded."""
    if tensor.quantization is None:
        return real
    scales, zero_points = tensor.quantization.spread(real.shape[1:])
    ends = ((end - zero_points).astype(np.float32) * scales for end in integer_range(tensor.dtype))
    return real.clip(*ends)
