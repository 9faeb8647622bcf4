"""Ops that make a tensor from its arguments."""

import math
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    entries,
    listed,
    result_type,
    unsupported,
)
from inspector.formats.pytorch.bindings.steps import count_up, full
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ir.formula import Formula
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.ops.elementwise.arithmetic import EQUAL, Binary
from inspector.ops.elementwise.unary import COS, Unary
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.creation import Fill, Range
from inspector.ops.special.random import SeededNoise


def _fill(default: Any, node: Node) -> Op:
    value = argument(node, "fill_value", argument(node, "s", default))
    takes_shape = node.op.endswith("_like") or node.op == "zero"

    def recipe(do: Recorder, like: Any = None) -> Proxy:
        shape = like.shape if takes_shape else listed(node, "size")
        return full(do, shape, 0 if do.only_shapes else value, result_type(node))

    return Composed(recipe, Fill.kind, Trait.READS_ONLY_SHAPES)


def _spaced(do: Recorder, count: int, start: float, step: float) -> Proxy:
    return count_up(do, count).astype(np.float64) * step + start


def _arange(node: Node) -> Op:
    start, stop, step = (
        argument(node, "start", 0),
        node.attributes["end"],
        argument(node, "step", 1),
    )

    def recipe(do: Recorder) -> Proxy:
        if all(isinstance(each, int | Formula) for each in (start, stop, step)):
            return count_up(do, stop, start, step).astype(result_type(node))
        return _spaced(do, math.ceil((stop - start) / step), start, step).astype(result_type(node))

    return Composed(recipe, Range.kind)


def _linspace(node: Node) -> Op:
    if node.inputs or result_type(node).kind in "iu":
        raise unsupported(node, "its ends in tensors" if node.inputs else "integer results")
    start, stop, count = (node.attributes[name] for name in ("start", "end", "steps"))

    def recipe(do: Recorder) -> Proxy:
        step = 0 if do.only_shapes else (stop - start) / max(count - 1, 1)
        return _spaced(do, count, start, step).astype(result_type(node))

    return Composed(recipe, Range.kind)


def _eye(node: Node) -> Op:
    rows = node.attributes["n"]

    def recipe(do: Recorder) -> Proxy:
        lines = count_up(do, rows).reshape(rows, 1), count_up(do, argument(node, "m", rows))
        return do(Binary(EQUAL), *lines).astype(result_type(node))

    return Composed(recipe, "identity matrix")


def _cosine_window(alpha: float, node: Node) -> Op:
    count, alpha = node.attributes["window_length"], argument(node, "alpha", alpha)
    period = count - (not argument(node, "periodic", True))

    def recipe(do: Recorder) -> Proxy:
        if count == 1:
            return full(do, [1], 1, result_type(node))
        waves = do(Unary(COS), _spaced(do, count, 0, 2 * math.pi / max(period, 1)))
        return (waves * -argument(node, "beta", round(1 - alpha, 2)) + alpha).astype(
            result_type(node)
        )

    return Composed(recipe, "window")


def _noise(distribution: str, node: Node) -> Op:
    shape = None if node.op.endswith("_like") else listed(node, "size")
    seed = node.graph, node.index
    return SeededNoise(f"noise {seed}", seed, distribution, (0, 1), shape, result_type(node))


_OWN_GENERATOR = " They come from our generator, so they are not PyTorch's."

OPERATORS = entries(
    Family.OTHER,
    "input",
    {
        "zeros zeros_like new_zeros zero": ("A tensor of zeros.", partial(_fill, 0)),
        "ones ones_like new_ones": ("A tensor of ones.", partial(_fill, 1)),
        "full full_like new_full scalar_tensor": ("One value throughout.", partial(_fill, None)),
        "empty empty_like new_empty empty_strided new_empty_strided empty_permuted": (
            "A tensor that is yet to be written. Here it starts as zeros.",
            partial(_fill, 0),
        ),
        "arange": ("Counts from a start, in equal steps.", _arange),
        "linspace": ("Evenly spaced values between two ends.", _linspace),
        "eye": ("An identity matrix.", _eye),
        "hann_window": ("A Hann window.", partial(_cosine_window, 0.5)),
        "hamming_window": ("A Hamming window.", partial(_cosine_window, 0.54)),
        "rand rand_like": (
            "Random numbers from 0 to 1." + _OWN_GENERATOR,
            partial(_noise, "uniform"),
        ),
        "randn randn_like": ("Normal random numbers." + _OWN_GENERATOR, partial(_noise, "normal")),
    },
)
