"""Ops that reshape, join, cut, pick, resize or create tensors."""

from functools import partial
from typing import Any

import numpy as np

from inspector.formats.onnx.bindings.common import (
    Binder,
    dtype_option,
    flag,
    option,
    refusal,
)
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.indexing import diagonals, gather, scatter, search, select
from inspector.ops.resize.grid_sample import GridSample
from inspector.ops.resize.grids import ScaleGrid
from inspector.ops.resize.resize import Resize
from inspector.ops.shape import blocks, creation, identity, join, pad, reshape, slicing
from inspector.ops.shape.identity import Identity

_COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_OLD_MODES = {"bilinear": "linear", "bicubic": "cubic"}


def _axis(node: Node) -> int:
    return option(node, "axis", 0)


def _unique(node: Node) -> Op:
    results = ("values", "firsts", "places", "counts")[: len(node.outputs)]
    return search.Unique(option(node, "axis"), flag(node, "sorted", True), results)


def _pad(node: Node) -> Op:
    mode = option(node, "mode", "constant")
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise refusal(f"the mode {mode}")
    return pad.Pad(mode, True, option(node, "pads"), option(node, "value", 0))


def _dropout(node: Node) -> Op:
    training = node.input(2)
    if training is None or (training.is_constant and not np.asarray(training.data).any()):
        return identity.InactiveDropout(len(node.outputs))
    return identity.SwitchedDropout(len(node.outputs), option(node, "seed", 0))


def _scatter(node: Node, along_axis: bool = True) -> Op:
    axis, reduction = _axis(node) if along_axis else None, option(node, "reduction", "none")
    if reduction == "none":
        return scatter.Scatter(axis)
    if reduction == "mean":
        return scatter.ScatterMean(axis)
    if reduction not in _COMBINE:
        raise refusal(f"the reduction {reduction}")
    return scatter.ScatterCombining(axis, _COMBINE[reduction])


def _shuffle(node: Node, kind: Any) -> Op:
    depth_first = option(node, "mode") == "CRD"
    return kind(node.attributes["blocksize"], channels_first=True, depth_first=depth_first)


def _mode(node: Node, default: str) -> str:
    mode = option(node, "mode", default)
    if _OLD_MODES.get(mode, mode) not in ("nearest", "linear", "cubic"):
        raise refusal(f"the mode {mode}")
    return _OLD_MODES.get(mode, mode)


def _resize(node: Node) -> Op:
    mode, old = _mode(node, "nearest"), node.op == "Upsample" or node.version < 11
    grid = ScaleGrid(
        option(node, "coordinate_transformation_mode", "asymmetric" if old else "half_pixel"),
        option(node, "nearest_mode", "toward_the_inside" if old else "round_prefer_floor"),
        option(node, "cubic_coeff_a", -0.75) if mode == "cubic" else None,
        flag(node, "antialias"),
        flag(node, "exclude_outside"),
    )
    return Resize(
        option(node, "axes"),
        grid,
        nearest=mode == "nearest",
        operands=("scales",) if len(node.inputs) <= 2 else ("region", "scales", "sizes"),
        scales=option(node, "scales", ()),
        aspect=option(node, "keep_aspect_ratio_policy", "stretch"),
        outside=option(node, "extrapolation_value", 0.0),
    )


def _grid_sample(node: Node) -> Op:
    border = option(node, "padding_mode", "zeros")
    return GridSample(_mode(node, "linear"), border, flag(node, "align_corners"))


def _moves(roles: str, about: str, bind: Binder, decodes: bool = False) -> Operator:
    return Operator(Family.SHAPE, roles, about, bind, decodes)


_SCATTER = _moves("input indices updates", "Replaces single elements along an axis.", _scatter)

OPERATORS = {
    "Constant": _moves(
        "", "A value that the file holds.", lambda node: creation.Constant(node.outputs[0]), True
    ),
    "Identity": _moves("input", "Passes its input on.", Identity(), True),
    "Dropout": _moves(
        "input ratio training",
        "Zeroes values at random in training, and otherwise passes them on.",
        _dropout,
    ),
    "Reshape": _moves(
        "input shape",
        "The same values in a new shape.",
        lambda node: reshape.Reshape(zero_copies=not flag(node, "allowzero")),
    ),
    "Flatten": _moves(
        "input",
        "A matrix: the axes before one become rows, and the rest columns.",
        lambda node: reshape.Flatten(option(node, "axis", 1)),
    ),
    "Squeeze": _moves(
        "input axes",
        "Drops axes of size 1.",
        lambda node: reshape.Squeeze(option(node, "axes") or None),
    ),
    "Unsqueeze": _moves(
        "input axes",
        "Adds axes of size 1.",
        lambda node: reshape.ExpandDims(option(node, "axes")),
    ),
    "Transpose": _moves(
        "input", "Reorders the axes.", lambda n: reshape.Transpose(option(n, "perm"), reverses=True)
    ),
    "Concat": _moves(
        "inputs*", "Joins tensors along an axis.", lambda n: join.Concatenate(n.attributes["axis"])
    ),
    "Split": _moves(
        "input lengths",
        "Cuts a tensor into parts along an axis.",
        lambda node: join.Split(
            len(node.outputs), _axis(node), option(node, "split"), last_may_be_short=True
        ),
    ),
    "Slice": _moves(
        "input starts ends axes steps",
        "Cuts a box out of a tensor.",
        lambda node: slicing.SliceAxes(tuple(map(node.attributes.get, ("starts", "ends", "axes")))),
    ),
    "Tile": _moves("input repeats", "Repeats a tensor along each axis.", join.Tile()),
    "Expand": _moves(
        "input shape", "Broadcasts a tensor to a shape.", join.BroadcastTo(both_ways=True)
    ),
    "Pad": _moves("input pads value axes", "Adds elements around a tensor, or crops it.", _pad),
    "Gather": _moves(
        "input indices",
        "Picks slices along an axis by their indices.",
        lambda node: gather.Gather(_axis(node), from_end=True),
    ),
    "GatherElements": _moves(
        "input indices",
        "Picks single elements along an axis.",
        lambda node: gather.GatherElements(_axis(node)),
    ),
    "GatherND": _moves(
        "input indices",
        "Picks slices by their coordinates.",
        lambda node: gather.GatherNd(True, option(node, "batch_dims", 0)),
    ),
    "Scatter": _SCATTER,
    "ScatterElements": _SCATTER,
    "ScatterND": _moves(
        "input indices updates",
        "Replaces slices, given their coordinates.",
        partial(_scatter, along_axis=False),
    ),
    "Where": _moves(
        "condition if_true if_false", "Takes each element from one of two.", select.Select()
    ),
    "Compress": _moves(
        "input condition",
        "Keeps the slices for which a condition is true.",
        lambda node: gather.Compress(option(node, "axis")),
    ),
    "Trilu": _moves(
        "input diagonal",
        "Zeroes each matrix on one side of a diagonal.",
        lambda node: diagonals.Triangle(flag(node, "upper", True)),
    ),
    "OneHot": _moves(
        "indices depth values",
        "Turns each index into a row with one element on.",
        lambda node: select.OneHot(option(node, "axis", -1), from_end=True),
    ),
    "ReverseSequence": _moves(
        "input lengths",
        "Reverses each sequence, up to its length.",
        lambda n: reshape.ReverseSequence(option(n, "time_axis", 0), option(n, "batch_axis", 1)),
    ),
    "DepthToSpace": _moves(
        "input",
        "Turns channels into blocks of pixels.",
        partial(_shuffle, kind=blocks.DepthToSpace),
    ),
    "SpaceToDepth": _moves(
        "input",
        "Turns blocks of pixels into channels.",
        partial(_shuffle, kind=blocks.SpaceToDepth),
    ),
    "Resize": _moves("input region scales sizes", "Resamples a tensor at a new size.", _resize),
    "Upsample": _moves("input scales", "Resamples a tensor at a larger size.", _resize),
    "GridSample": _moves("input grid", "Samples an image at given points.", _grid_sample),
    "Shape": _moves(
        "input",
        "The dims of a tensor.",
        lambda node: creation.ShapeOf(option(node, "start", 0), option(node, "end")),
    ),
    "Size": _moves("input", "How many elements a tensor has.", creation.SizeOf()),
    "ConstantOfShape": _moves(
        "shape",
        "A tensor filled with one value.",
        lambda node: creation.Fill(option(node, "value", np.zeros((), np.float32))),
    ),
    "Range": _moves(
        "start limit step", "Evenly spaced values.", creation.Range(may_lead_away=True)
    ),
    "EyeLike": _moves(
        "input",
        "An identity matrix of the input's shape.",
        lambda node: diagonals.IdentityMatrix(option(node, "k", 0), dtype_option(node, "dtype")),
    ),
    "NonZero": _moves(
        "input", "The coordinates of the elements that are not 0.", search.NonZero(in_columns=True)
    ),
    "Unique": Operator(Family.OTHER, "input", "The distinct values or slices.", _unique),
    "TopK": Operator(
        Family.REDUCTION,
        "input k",
        "The k largest or smallest values, and where they are.",
        lambda n: search.TopK(option(n, "axis", -1), flag(n, "largest", True), option(n, "k")),
    ),
}

ML_OPERATORS = {
    "ArrayFeatureExtractor": _moves(
        "input indices", "Picks elements along the last axis.", gather.GatherColumns()
    ),
}
