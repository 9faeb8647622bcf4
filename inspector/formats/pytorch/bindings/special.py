"""Fourier transforms, losses, and the core ops that are only described."""

import math
from functools import partial

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    entries,
    listed,
    operand,
    rank,
    result_type,
    unsupported,
)
from inspector.formats.pytorch.bindings.elementwise import applied, formula
from inspector.formats.pytorch.bindings.steps import broadcast_together, full, moved, reduced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.elementwise import unary
from inspector.ops.elementwise.arithmetic import NOT_EQUAL, Binary
from inspector.ops.elementwise.cast import Bitcast
from inspector.ops.indexing.gather import Gather, GatherElements
from inspector.ops.indexing.select import Select
from inspector.ops.normalization.softmax import LogSoftmax
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction.reductions import MEAN, SUM
from inspector.ops.shape.join import Stack
from inspector.ops.shape.pad import Pad
from inspector.ops.signal.fourier import Fourier, ShortTimeFourier


def _as_parts(x: Proxy) -> Proxy:
    """With a last axis for the real part, and for the imaginary one if there is one."""
    if x.dtype.kind == "c":
        return x.do(Bitcast(np.finfo(x.dtype).dtype), x)
    return (x.astype(np.float32) if x.dtype.kind in "biu" else x).reshape(*x.shape, 1)


def _fourier(inverse: bool, real: bool, node: Node) -> Op:
    """A `real` one holds half the spectrum of a real signal, along the last of its axes."""
    lengths = listed(node, "n") or listed(node, "s")
    count = 2 if node.op.endswith("2") else rank(node) if node.op.endswith("n") else 1
    axes = [at % rank(node) for at in listed(node, "dim") or range(-(len(lengths) or count), 0)]
    if "last_dim_size" in node.attributes:
        lengths = (*[-1] * (len(axes) - 1), node.attributes["last_dim_size"])
    real = real and argument(node, "onesided", True)
    forward_power = {"ortho": 0.5, "forward": 1}.get(argument(node, "norm"), 0)
    # The power of the length that the result is divided by. Our inverse divides by it once.
    power = 1 - forward_power if inverse else forward_power
    power = argument(node, "normalization", 2 * power) / 2 - inverse

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        parts, total = _as_parts(x), 1
        steps = list(zip(axes, lengths or [-1] * len(axes), strict=True))
        for at, length in steps if inverse else steps[::-1]:
            halved = real and at == axes[-1]
            if length == -1:
                length = 2 * (x.shape[at] - 1) if halved and inverse else x.shape[at]
            parts, total = do(Fourier(at, inverse, halved), parts, [length]), total * length
        if power and not do.only_shapes:
            parts = parts / total**power
        if result_type(node).kind == "c":
            return do(Bitcast(result_type(node)), parts)
        return parts.reshape(*parts.shape[:-1])

    return Composed(recipe, Fourier.kind)


def _short_time_fourier(node: Node) -> Op:
    if argument(node, "align_to_window") or operand(node).dtype.kind == "c":
        raise unsupported(node, "align_to_window or a complex signal")
    if argument(node, "center", argument(node, "overload") == "center"):
        raise unsupported(node, "center=True")
    size = node.attributes["n_fft"]
    length, op = (
        argument(node, "win_length", size),
        ShortTimeFourier(argument(node, "onesided", True)),
    )
    margins = Pad(by_side=True, pads=((size - length) // 2, (size - length + 1) // 2))

    def recipe(do: Recorder, x: Proxy, window: Proxy | None = None) -> Proxy:
        window = do(margins, window or full(do, [length], 1, x.dtype))
        signals = x.reshape(math.prod(x.shape[:-1]), x.shape[-1], 1)
        frames = do(op, signals, [argument(node, "hop_length", size // 4)], window, [size])
        parts = moved(frames, 1, 2)
        parts = parts.reshape(*x.shape[:-1], *parts.shape[1:])
        if argument(node, "normalized"):
            parts = parts / math.sqrt(size)
        return do(Bitcast(result_type(node)), parts) if result_type(node).kind == "c" else parts

    return Composed(recipe, op.kind)


def _complex(node: Node) -> Op:
    def recipe(do: Recorder, *inputs: Proxy) -> Proxy:
        first, second = broadcast_together(do, *inputs)
        if node.op == "polar":
            first, second = (first * applied(wave, second) for wave in (unary.COS, unary.SIN))
        return do(Bitcast(result_type(node)), do(Stack(-1), first, second))

    return Composed(recipe, "complex number")


def _summarized(node: Node, losses: Proxy) -> Proxy:
    how = (None, MEAN, SUM)[argument(node, "reduction", 1)]
    return reduced(losses, range(losses.ndim), how, keep=False) if how else losses


def _class_loss(node: Node) -> Op:
    if argument(node, "label_smoothing") or operand(node, 1).dtype.kind not in "iu":
        raise unsupported(node, "label_smoothing, or probabilities as targets")
    along, reduction = min(rank(node) - 1, 1), argument(node, "reduction", 1)

    def recipe(do: Recorder, x: Proxy, target: Proxy, weight: Proxy | None = None) -> Proxy:
        logs = do(LogSoftmax(along), x) if node.op == "cross_entropy_loss" else x
        counted = do(Binary(NOT_EQUAL), target, argument(node, "ignore_index", -100))
        ids = do(Select(), counted, target, 0)
        shares = counted.astype(x.dtype)
        if weight:
            shares = shares * do(Gather(), weight, ids)
        places = ids.reshape(*ids.shape[:along], 1, *ids.shape[along:])
        picked = do(GatherElements(along), logs, places).reshape(*ids.shape)
        losses = do(Select(), counted, picked * shares * -1, 0)
        if not reduction:
            return losses
        total, count = (reduced(v, range(v.ndim), SUM, keep=False) for v in (losses, shares))
        return total / count if reduction == 1 else total

    return Composed(recipe, "negative log likelihood")


def _transforms(pattern: str) -> str:
    return " ".join(pattern + ending for ending in ("", "2", "n"))


_other = partial(entries, Family.OTHER)

OPERATORS = {
    **_other(
        "input",
        {
            _transforms("fft_fft"): ("The Fourier transform.", partial(_fourier, False, False)),
            _transforms("fft_ifft"): (
                "The inverse Fourier transform.",
                partial(_fourier, True, False),
            ),
            _transforms("fft_rfft") + " _fft_r2c": (
                "The Fourier transform of a real signal.",
                partial(_fourier, False, True),
            ),
            _transforms("fft_irfft") + " _fft_c2r": (
                "A real signal from half of its spectrum.",
                partial(_fourier, True, True),
            ),
        },
    ),
    **_other("input window", {"stft": ("The spectrum of each frame.", _short_time_fourier)}),
    **_other("real imag", {"complex": ("Complex numbers from their parts.", _complex)}),
    **_other("abs angle", {"polar": ("Complex numbers from lengths and angles.", _complex)}),
    **_other(
        "input target weight",
        {
            "cross_entropy_loss": ("The cross-entropy of logits against class ids.", _class_loss),
            "nll_loss nll_loss_nd": ("The negative log-probability of each class id.", _class_loss),
            "mse_loss": (
                "The squared error.",
                formula(
                    "squared error", lambda n, x, y: _summarized(n, applied(unary.SQUARE, x - y))
                ),
            ),
            "l1_loss": (
                "The absolute error.",
                formula("error", lambda n, x, y: _summarized(n, applied(unary.ABSOLUTE, x - y))),
            ),
        },
    ),
    **_other(
        "",
        {
            "_adaptive_avg_pool2d_backward avg_pool2d_backward convolution_backward "
            "embedding_dense_backward max_pool2d_with_indices_backward native_group_norm_backward "
            "native_layer_norm_backward": ("A step of PyTorch's own backward pass.", None),
            "sym_is_contiguous sym_storage_offset sym_stride": (
                "Asks how a tensor lies in PyTorch's memory.",
                None,
            ),
            "resize": ("Reads a tensor's memory in another size.", None),
            "randperm": ("The whole numbers below a bound, in random order.", None),
        },
    ),
}
