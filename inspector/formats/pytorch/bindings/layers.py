"""Convolutions, matrix products, embeddings and attention."""

from functools import partial
from itertools import pairwise
from string import ascii_letters
from typing import Any

from inspector.formats.pytorch.bindings.common import (
    argument,
    entries,
    listed,
    operand,
    promoted,
    rank,
    unsupported,
    with_batch,
)
from inspector.formats.pytorch.bindings.steps import full, sliced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.attention.dot_product import Attention
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.ops.elementwise.arithmetic import EQUAL, Binary
from inspector.ops.indexing.gather import Gather
from inspector.ops.indexing.select import Select
from inspector.ops.linear.convolution import Convolution
from inspector.ops.linear.dense import FullyConnected
from inspector.ops.linear.einsum import Einsum
from inspector.ops.linear.filters import FilterOrder
from inspector.ops.linear.matmul import MatrixProduct, ScaledProduct
from inspector.ops.linear.transposed_convolution import TransposedConvolution
from inspector.ops.linear.window import Window
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.identity import StopGradient
from inspector.ops.shape.join import Concatenate

_LEARNED_PRODUCT = Trait.LEARNS_SCALARS | Trait.HAS_MACS


def window(node: Node, axes: int, strides: Any = 1) -> Window:
    padding: Any = argument(node, "padding")
    if isinstance(padding, str):
        padding = padding.upper()
    else:
        pads = listed(node, "padding", axes, 0)
        padding = tuple((cells, cells) for cells in pads) if any(pads) else "VALID"
    return Window(
        listed(node, "stride", axes, strides),
        listed(node, "dilation", axes, 1),
        padding,
        bool(argument(node, "ceil_mode")),
    )


def _convolution(node: Node) -> Op:
    axes = rank(node, 1) - 2
    layer: Op = Convolution(window(node, axes), FilterOrder.OIHW, channels_first=True)
    if argument(node, "transposed", "transpose" in node.op):
        layer = TransposedConvolution(
            window(node, axes),
            FilterOrder.IOHW,
            channels_first=True,
            groups=argument(node, "groups", 1),
            output_padding=listed(node, "output_padding", axes, 0),
        )
    return with_batch(node, promoted(node, layer), axes + 2)


def _is_bias(node: Node, units: int) -> bool:
    return node.input(2) is None or (units >= 0 and operand(node, 2).shape == (units,))


def _linear(node: Node) -> Op:
    weights = operand(node, 1).shape
    if len(weights) == 2 and rank(node) and _is_bias(node, weights[0]):
        return promoted(node, FullyConnected(keeps_dims=True))
    return promoted(node, ScaledProduct(transposes_right=len(weights) == 2))


def _product(node: Node) -> Op:
    alpha, beta = argument(node, "alpha", 1), argument(node, "beta", 1)
    matrices = min(rank(node), rank(node, 1)) > 1
    if matrices and alpha == beta == 1 and _is_bias(node, operand(node, 1).shape[-1]):
        return promoted(node, MatrixProduct())
    if not matrices or node.input(2) is None:
        return promoted(node, ScaledProduct(alpha=alpha, beta=beta))

    def recipe(do: Recorder, left: Proxy, right: Proxy, addend: Proxy) -> Proxy:
        product = do(MatrixProduct(), left, right)
        product = product if alpha == 1 else product * alpha
        return product + (addend if beta == 1 else addend * beta) if beta else product

    return promoted(node, Adapted.of(MatrixProduct(), recipe))


def _grouped_product(node: Node) -> Op:
    """The experts of a mixture: each run of rows meets its own matrix."""
    if (rank(node), rank(node, 1)) != (2, 3) or node.input(2) is None or node.input(3):
        raise unsupported(node, "anything but rows, a stack of matrices and their offsets")

    def recipe(do: Recorder, rows: Proxy, matrices: Proxy, ends: Proxy) -> Proxy:
        def times(part: Proxy, group: int) -> Proxy:
            matrix = sliced(matrices, 0, group, group + 1).reshape(*matrices.shape[1:])
            return do(MatrixProduct(), part, matrix)

        if do.only_shapes:
            return times(rows, 0)  # It costs the same however the rows are shared out.
        spans = enumerate(pairwise([0, *ends.data.tolist()]))
        parts = [times(sliced(rows, 0, *span), group) for group, span in spans]
        unused = rows.shape[0] - sum(part.shape[0] for part in parts)
        return do(Concatenate(0), *parts, full(do, (unused, matrices.shape[2]), 0, rows.dtype))

    return Composed(recipe, MatrixProduct.kind, _LEARNED_PRODUCT)


def _tensordot(node: Node) -> Op:
    left, right = list(ascii_letters[: rank(node)]), list(ascii_letters[26:][: rank(node, 1)])
    for mine, theirs in zip(listed(node, "dims_self"), listed(node, "dims_other"), strict=True):
        right[theirs] = left[mine]
    kept = (letter for letter in left + right if (letter in left) != (letter in right))
    return Einsum(f"{''.join(left)},{''.join(right)}->{''.join(kept)}")


def _bilinear(do: Recorder, x: Proxy, y: Proxy, weight: Proxy, bias: Proxy | None = None) -> Proxy:
    halfway = do(Einsum("...i,oij->...oj"), x, weight)
    result = do(Einsum("...oj,...j->...o"), halfway, y)
    return result + bias if bias else result


def _embedding(node: Node) -> Op:
    padding, lookup = argument(node, "padding_idx", -1), Gather(axis=0)
    if argument(node, "scale_grad_by_freq"):
        raise unsupported(node, "scale_grad_by_freq")
    if padding < 0:
        return lookup

    def recipe(do: Recorder, table: Proxy, ids: Proxy) -> Proxy:
        """The row for padding gets no gradient."""
        rows = do(lookup, table, ids)
        is_padding = do(Binary(EQUAL), ids.reshape(*ids.shape, 1), padding)
        return do(Select(), is_padding, do(StopGradient(), rows), rows)

    return Adapted.of(lookup, recipe)


def _attention(node: Node) -> Op:
    if argument(node, "dropout_p"):
        raise unsupported(node, "dropout, which draws random numbers. Export it after eval()")
    return Attention(causal=bool(argument(node, "is_causal")), scale=argument(node, "scale"))


_dense = partial(entries, Family.DENSE)
_PLUS = "A matrix product, plus another tensor.", _product
_GROUPED = "Multiplies each run of rows by its own matrix.", _grouped_product

OPERATORS = {
    **entries(
        Family.CONVOLUTION,
        "input weight bias",
        {
            "conv1d conv2d conv3d convolution _convolution": (
                "Slides filters over the input, summing the products.",
                _convolution,
            ),
            "conv_transpose1d conv_transpose2d conv_transpose3d": (
                "Each input cell adds a scaled copy of the filter to a larger output.",
                _convolution,
            ),
        },
    ),
    **_dense("input weight bias", {"linear": ("Weighted sums of the last axis.", _linear)}),
    **_dense("input other", {"matmul": ("Multiplies matrices, or stacks of them.", _product)}),
    **_dense("input mat2", {"mm bmm": ("Multiplies matrices, or stacks of them.", _product)}),
    **_dense("input mat2 offs bias", {"_grouped_mm": _GROUPED}),
    **_dense("input vec", {"mv": ("Multiplies a matrix by a vector.", _product)}),
    **_dense("input tensor", {"dot": ("The dot product of two vectors.", _product)}),
    **_dense("mat1 mat2 input", {"addmm": _PLUS}),
    **_dense("batch1 batch2 input", {"baddbmm": _PLUS}),
    **_dense("mat vec input", {"addmv": _PLUS}),
    **_dense(
        "input vec2",
        {
            "outer": (
                "Multiplies every pair from two vectors.",
                partial(promoted, op=Einsum("i,j->ij")),
            )
        },
    ),
    **_dense("input other", {"tensordot": ("Sums products over chosen axes.", _tensordot)}),
    **_dense(
        "tensors*",
        {
            "einsum": (
                "Sums of products, written in Einstein's notation.",
                lambda node: promoted(node, Einsum(node.attributes["equation"].replace(" ", ""))),
            )
        },
    ),
    **_dense(
        "input1 input2 weight bias",
        {
            "bilinear": (
                "Weighted sums of the products of two inputs.",
                Composed(_bilinear, "bilinear", _LEARNED_PRODUCT),
            )
        },
    ),
    **_dense(
        "query key value attn_mask",
        {
            "scaled_dot_product_attention": (
                "Mixes the values by how well each query matches their keys.",
                _attention,
            )
        },
    ),
    **entries(
        Family.SHAPE, "weight indices", {"embedding": ("Looks up a row for each id.", _embedding)}
    ),
}
TRANSFORMERS_OPERATORS = _dense("input weight offs", {"grouped_mm_fallback": _GROUPED})
"""That library registers these with PyTorch itself."""
