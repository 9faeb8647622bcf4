"""Resizing images and sampling them at given points."""

import numpy as np

from inspector.formats.pytorch.bindings.common import argument, entries, listed, rank, unsupported
from inspector.formats.table import Family
from inspector.ir import Node, Shape
from inspector.ir.formula import Undecided, names_in
from inspector.ops.base.op import Op
from inspector.ops.indexing.gather import Gather
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.resize.grid_sample import GridSample
from inspector.ops.resize.grids import ScaleGrid, StepGrid
from inspector.ops.resize.resize import Resize


def _target(node: Node, dims: Shape) -> tuple[Shape, tuple[float, ...]]:
    """The new dims; and the scales, where they place the samples otherwise than the dims do."""
    names = ("scales", "scales_d", "scales_h", "scales_w")
    scales = listed(node, "scale_factors", len(dims))
    scales = scales or tuple(node.attributes[name] for name in names if name in node.attributes)
    new = listed(node, "output_size", len(dims))
    if not new:
        if names_in(dims) and any(scale % 1 for scale in scales):
            raise Undecided("a named dim times a fraction")
        pairs = zip(dims, scales, strict=True)
        new = tuple(int(dim * scale) if scale % 1 else dim * int(scale) for dim, scale in pairs)
    if not scales or names_in((*dims, *new)) or argument(node, "align_corners"):
        return new, ()
    exact = all(old * scale == dim for old, scale, dim in zip(dims, scales, new, strict=True))
    return new, () if exact else scales


def _nearest(node: Node) -> Op:
    axes, centered = tuple(range(2, rank(node))), "exact" in node.op
    op = Resize(axes, StepGrid(half_pixel=centered), nearest=True)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        new, scales = _target(node, x.shape[2:])
        if not scales:
            return do(op, x, new)
        for at, dim, scale in zip(axes, new, scales, strict=True):
            places = (np.arange(dim, dtype=np.float32) + centered / 2) * np.float32(1 / scale)
            x = do(Gather(at), x, np.minimum(places.astype(np.int64), x.shape[at] - 1))
        return x

    return Composed(recipe, op.kind, op.traits)


def _interpolate(node: Node) -> Op:
    axes, corners = tuple(range(2, rank(node))), argument(node, "align_corners")
    smooths = node.op.endswith("_aa")
    if smooths and corners:
        raise unsupported(node, "align_corners")
    if node.outputs[0].dtype.kind in "iu":
        raise unsupported(node, "integer images")
    grid = ScaleGrid(
        "align_corners" if corners else "half_pixel",
        cubic_coefficient=(-0.5 if smooths else -0.75) if "cubic" in node.op else None,
        antialias=smooths,
        excludes_outside=smooths,
    )

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        new, scales = _target(node, x.shape[2:])
        if not scales:
            return do(Resize(axes, grid), x, new)
        same = any(
            old == dim and s != 1 for old, dim, s in zip(x.shape[2:], new, scales, strict=True)
        )
        result = do(Resize(axes, grid, operands=(), scales=scales), x)
        if same or result.shape[2:] != new:
            raise unsupported(node, f"the scales {scales} from {x.shape[2:]} to {new}")
        return result

    return Composed(recipe, Resize.kind)


def _grid_sample(node: Node) -> Op:
    return GridSample(
        ("linear", "nearest", "cubic")[node.attributes["interpolation_mode"]],
        ("zeros", "border", "reflection")[node.attributes["padding_mode"]],
        bool(node.attributes["align_corners"]),
    )


OPERATORS = {
    **entries(
        Family.SHAPE,
        "input",
        {
            "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
            "_upsample_nearest_exact2d _upsample_nearest_exact3d": (
                "Resizes by copying the nearest sample.",
                _nearest,
            ),
            "upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
            "_upsample_bilinear2d_aa _upsample_bicubic2d_aa": (
                "Resizes by mixing neighbouring samples.",
                _interpolate,
            ),
        },
    ),
    **entries(
        Family.SHAPE,
        "input grid",
        {
            "grid_sampler grid_sampler_2d grid_sampler_3d": (
                "Reads an image at given points.",
                _grid_sample,
            )
        },
    ),
}
