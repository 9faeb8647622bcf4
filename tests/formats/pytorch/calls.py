"""The calls that `test_ops.py` runs beside PyTorch."""

import inspect

import torch

F, aten = torch.nn.functional, torch.ops.aten


def operands(call, seed=0):
    """The names of a call's arguments say what it takes."""
    torch.manual_seed(seed)
    makers = {
        "x": lambda: torch.randn(2, 3, 4),
        "y": lambda: torch.randn(2, 3, 4),
        "positive": lambda: torch.rand(2, 3, 4) * 0.9 + 0.05,
        "row": lambda: torch.randn(4),
        "matrix": lambda: torch.randn(4, 4),
        "image": lambda: torch.randn(2, 4, 7, 6),
        "volume": lambda: torch.randn(1, 2, 4, 5, 6),
        "double": lambda: torch.randn(3, 4, dtype=torch.float64),
        "whole": lambda: torch.randint(-9, 10, (2, 3, 4)),
        "small": lambda: torch.randint(1, 5, (3, 4), dtype=torch.int32),
        "index": lambda: torch.randint(0, 3, (2, 2, 3)),
        "ids": lambda: torch.tensor([2, 0, 1, 2]),
        "mask": lambda: torch.rand(2, 3, 4) > 0.5,
    }
    return [makers[name]() for name in inspect.signature(call).parameters]


def each(names, *inputs):
    return [(getattr(torch, name, None) or getattr(F, name))(*inputs) for name in names.split()]


CALLS = {
    "functions": lambda positive: each(
        "abs neg exp exp2 expm1 log log2 log10 log1p sqrt rsqrt square reciprocal sin cos tan asin "
        "acos atan sinh cosh asinh atanh erf frac",
        positive,
    ),
    "rounding": lambda x: [*each("floor ceil trunc round sign", x * 3), x.round(decimals=1)],
    "functions of integers": lambda small: each("sqrt sigmoid tanh floor round acosh abs", small),
    "activations": lambda x: each(
        "relu relu6 elu selu celu gelu silu mish sigmoid tanh hardsigmoid hardswish softplus glu "
        "logsigmoid hardtanh leaky_relu softshrink hardshrink softsign tanhshrink rrelu",
        x * 3,
    ),
    "activation options": lambda x: (
        F.gelu(x, approximate="tanh"),
        F.softplus(x, 2, 1),
        F.elu(x, 0.5),
        aten.elu(x, 0.5, 2, 3),
        F.celu(x, 2),
        F.threshold(x, 0.1, 5),
        F.hardtanh(x, -0.2, 0.7),
        F.glu(x, 0),
    ),
    "prelu": lambda image, row: (
        F.prelu(image, row),
        F.prelu(image, row[:1]),
        F.prelu(row, row[:1]),
    ),
    "softmax": lambda x: (x.softmax(1), x.log_softmax(-1), x.softmax(0, torch.float64)),
    "arithmetic": lambda x, row: each(
        "add sub mul div maximum minimum atan2 fmod remainder", x, row
    ),
    "scalars": lambda x: (
        2 - x,
        3 / x,
        x**2,
        x**3,
        2**x,
        x.add(x, alpha=3),
        x.sub(1, alpha=2),
        x.detach() // 0.3,
    ),
    "promotion": lambda x, double, whole, small, mask: (
        x + double,
        x * double[0, 0],
        whole / small,
        whole * 0.5,
        small + whole[0, 0, 0],
        small + 1,
        mask * x,
        mask + 1,
        mask + mask,
        whole > 0.5,
        small == x,
        torch.where(mask, whole, x),
        torch.where(mask, 1.0, 0),
        torch.cat([x, whole]),
    ),
    "integer division": lambda whole, small: (
        *each("floor_divide remainder fmod pow", whole, small),
        whole.div(small, rounding_mode="trunc"),
        whole.div(2.5, rounding_mode="trunc"),
        whole.div(small, rounding_mode="floor"),
    ),
    "comparisons": lambda whole, small: each("eq ne lt le gt ge", whole, small),
    "logic": lambda whole, small, mask: (
        *each(
            "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", whole, small
        ),
        *(~mask, mask & (whole > 0), mask | ~mask, ~whole, whole << 2, whole >> 1, whole ^ 5),
        whole.logical_not(),
    ),
    "ties": lambda x: (x.round().detach() + x - x.detach()).clamp(-1, 1) + torch.maximum(x, x),
    "clamps": lambda x, y, whole: (
        x.clamp(max=0.5),
        x.clamp(y),
        x.clamp_min(0),
        x.clamp_max(0),
        whole.clamp(0.5, 3),
    ),
    "masks": lambda x, y, mask: (
        x.masked_fill(mask, -2),
        x.masked_scatter(mask, y),
        x.lerp(y, 0.3),
        x.addcmul(x, y, value=2),
        x.addcdiv(y, x),
    ),
    "not finite": lambda whole: [
        *each("isnan isinf isfinite", whole / 0),
        (whole / 0).nan_to_num(1, 2, 3),
    ],
    "reductions": lambda x: [
        *each("sum mean prod amax amin max min var std norm argmax", x),
        x.logsumexp((0, 2)),
    ],
    "along an axis": lambda x: each(
        "sum mean prod amax max min var std argmin cumsum sort argsort var_mean std_mean", x, 1
    ),
    "kept axes": lambda x: (
        x.sum((0, -1), True),
        x.max(-1, True),
        x.var((1, 2), correction=0, keepdim=True),
        x.argmax(keepdim=True),
        x.var(1, False),
        x.cumprod(1),
        x[:, :2, :2].det(),
    ),
    "reduced integers": lambda small, mask: (
        small.sum(),
        mask.sum(1),
        mask.cumsum(-1),
        mask.any(1),
        mask.all(),
        small.any(),
        small.sort(descending=True, stable=True),
        mask.int().argmax(-1),
    ),
    "norms": lambda x, y: (
        *(torch.linalg.vector_norm(x, p, -1) for p in (0, 1, 2, 3, torch.inf)),
        F.normalize(x),
        F.cosine_similarity(x, y[:1], -1),
    ),
    "distances": lambda x, y, matrix: (torch.cdist(x, y), torch.cdist(x, y, 1), F.pdist(matrix)),
    "top": lambda x: (
        x.topk(2),
        x.topk(1, 1, largest=False),
        x.diff(2),
        x.diff(dim=1, prepend=x[:, :1]),
    ),
    "reshapes": lambda x, y: (
        x.view(6, -1),
        x.flatten(1),
        x.unflatten(2, (2, -1)),
        x[:1, :1].squeeze(),
        x[:1].squeeze((0, 1)),
        x.unsqueeze(-1),
        x.flatten().view_as(y),
        x.ravel(),
    ),
    "transposes": lambda x, matrix: (
        x.permute(2, 0, -2),
        x.transpose(0, -1),
        x.mT,
        matrix.t(),
        matrix.T,
        x.movedim(0, -1),
        x.swapaxes(0, 1),
        x.flip(0, 2),
    ),
    "conversions": lambda x, double: (
        x.double(),
        (x * 5).long(),
        x.bool(),
        x.type_as(double),
        x.contiguous(),
        x.detach().view(torch.int32),
        x.detach().view(torch.int16),
        x.detach() * x,
    ),
    "joins": lambda x, y, row: (
        torch.cat([x, y], -1),
        torch.stack([x, y], -1),
        torch.cat([torch.zeros(0), x], -2),
        torch.hstack([row, row]),
        torch.vstack([row, row]),
    ),
    "splits": lambda image: (
        image.split(3, 2),
        image.split([1, 5], -1),
        image.chunk(3, 2),
        image.chunk(3, 1),
        image.unbind(1),
        image.tensor_split(3, 2),
        image.tensor_split([1, 4], 3),
    ),
    "repeats": lambda x, row: (
        row.expand(2, 3, -1),
        row.expand_as(x),
        x.repeat(2, 1, 2, 1),
        x.tile(2),
        x.repeat_interleave(2, 1),
        x.repeat_interleave(2),
        torch.meshgrid(row, row[:2], indexing="xy"),
        torch.broadcast_tensors(x, row),
    ),
    "rolls": lambda x: (x.roll(5), x.roll((1, -3), (1, 2)), x.tril(), x.triu(1)),
    "pads": lambda image: [
        F.pad(image, (1, -2, 0, 3), value=2),
        *(F.pad(image, (1, 2, 3, 0), mode) for mode in ("reflect", "replicate", "circular")),
    ],
    "slices": lambda x: (
        x[1],
        x[:, -1],
        x[..., 1::2],
        x[:, -2:, None],
        x[:, 5:],
        x.narrow(2, -2, 2),
        x[0, 1, 2],
    ),
    "diagonals": lambda x, row, matrix: (
        x.diagonal(1, 2, 1),
        matrix.diag(-1),
        row.diag(1),
        x.diag_embed(-1, 0, 2),
    ),
    "windows": lambda image: (
        image.unfold(2, 3, 2),
        F.unfold(image, (2, 3), 2, 1, 2),
        F.fold(F.unfold(image, 3, padding=1, stride=2), (7, 6), 3, padding=1, stride=2),
    ),
    "shuffles": lambda image: (
        F.pixel_shuffle(image, 2),
        F.pixel_unshuffle(image[0, :, :6], 2),
        F.channel_shuffle(image, 2),
    ),
    "scatter forms": lambda x, y: (
        x.slice_scatter(y[..., :2], 2, 1, None, 2),
        x.select_scatter(y[:, 0], 1, -1),
        x.diagonal_scatter(y[..., 0], 0, 1, 2),
    ),
    "indexing": lambda x, ids, index: (
        x[:, ids],
        x[:, ids, ids],
        x[ids % 2, :, -ids],
        x[index % 2, index],
        x.index_select(1, ids),
        x.gather(1, index),
        x.take(index),
        x.take_along_dim(index[:, :1], 2),
    ),
    "writing": lambda x, y, ids, mask: (
        x.index_put((ids % 2, ids), y[0, 0], True),
        x.index_put((mask,), y[0, 0, 0]),
        x.index_add(2, ids, y, alpha=2),
        x.index_copy(1, ids[:2], y[:, :2]),
        x.index_fill(1, ids[:1], 7),
    ),
    "scatters": lambda x, y, index: (
        x.scatter(1, index[:, :1], y[:, :1, :3]),
        x.scatter(1, index[:, :1], y.detach()),
        x.scatter(1, index, 2.0),
        x.scatter_add(2, index, y[:, :2, :3]),
        *(
            x.scatter_reduce(1, index, y[:, :2, :3], how, include_self=own)
            for how in ("sum", "mean", "amax", "amin")
            for own in (True, False)
        ),
    ),
    "searches": lambda x, row, whole, ids: (
        torch.bucketize(x, row.sort()[0]),
        torch.searchsorted(x.sort()[0], x, right=True),
        torch.isin(whole, ids),
        torch.isin(whole, 3, invert=True),
        F.one_hot(ids, 4),
    ),
    "creation": lambda x: (
        torch.arange(5),
        torch.arange(1, 0, -0.1),
        torch.arange(2, 9, 3, dtype=torch.float32),
        torch.linspace(-1, 1, 7),
        torch.eye(2, 3),
        torch.full((2,), 7),
        x.new_ones(2, 1),
        torch.full_like(x, 2),
        torch.zeros_like(x, dtype=torch.bool),
        torch.hann_window(6),
        torch.hamming_window(5, False),
    ),
    "products": lambda x, row, matrix: (
        x @ matrix,
        x @ row,
        row @ matrix,
        row @ row,
        x @ x.mT,
        matrix.mm(matrix),
        matrix.mv(row),
        row.outer(row),
        row.dot(row),
        torch.einsum("bij, jk -> bki", x, matrix),
        torch.tensordot(x, x, ([0, 2], [0, 2])),
    ),
    "products and sums": lambda x, row, matrix: (
        F.linear(x, matrix, row),
        F.linear(row, matrix),
        F.linear(x, row),
        torch.addmm(row, matrix, matrix),
        torch.addmm(matrix, matrix, matrix, beta=2, alpha=3),
        torch.baddbmm(row[:3], x, x.mT, beta=0),
        F.bilinear(matrix[:, :3], matrix, x, row[:2]),
    ),
    "embeddings": lambda ids, matrix: (
        F.embedding(ids, matrix),
        F.embedding(ids, matrix, 2),
        *(F.embedding_bag(ids, matrix, ids[1:3], mode=mode) for mode in ("sum", "mean", "max")),
    ),
    "attention": lambda x, y, image: (
        F.scaled_dot_product_attention(x, y, y, is_causal=True),
        F.scaled_dot_product_attention(x, y, x, y[..., :3], scale=0.3),
        F.scaled_dot_product_attention(image, image[:, :2], image[:, 2:], enable_gqa=True),
    ),
    "normalizations": lambda image, row: (
        F.batch_norm(image, row.detach(), row.detach().exp()),
        F.batch_norm(image, None, None, row, row, True),
        F.instance_norm(image, weight=row),
        F.group_norm(image, 2),
        F.group_norm(image, 2, row, row),
        F.layer_norm(image, (7, 6)),
        F.rms_norm(image.movedim(1, -1), (4,), row),
        F.local_response_norm(image, 2),
        torch._weight_norm(image, row.view(1, 4, 1, 1), 1),
    ),
    "adaptive pools": lambda image, volume: (
        *(F.adaptive_avg_pool2d(image, size) for size in (1, (7, 2), (3, 4), 9)),
        F.adaptive_avg_pool1d(image[0], 4),
        F.adaptive_avg_pool3d(volume, 2),
        F.adaptive_max_pool2d(image, (3, 4), True),
        F.adaptive_max_pool1d(image[0], 1),
        F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2),
    ),
    "grids": lambda image, x: [
        F.grid_sample(image, x.view(2, 3, 2, 2), mode, border, corners)
        for mode in ("bilinear", "nearest", "bicubic")
        for border in ("zeros", "border", "reflection")
        for corners in (True, False)
    ],
    "histogram": lambda x: x.detach().histc(5, -1, 1),
    "losses": lambda x, y, matrix, ids, row: (
        F.mse_loss(x, y),
        F.l1_loss(x, y, reduction="none"),
        F.cross_entropy(matrix, ids, ignore_index=1),
        F.nll_loss(matrix, ids, row.detach(), reduction="sum"),
    ),
}


WITHOUT_GRADIENTS = {
    "core forms": lambda image, row: (
        aten.native_layer_norm(image, [6], None, None, 1e-5),
        aten.native_group_norm(image, row, None, 2, 4, 42, 2, 1e-5),
        aten._native_batch_norm_legit_no_training(image, row, row, row, row.exp(), 0.1, 1e-5),
        aten._native_batch_norm_legit.no_stats(image, row, row, True, 0.1, 1e-5),
        aten.native_dropout(image, 0.5, False),
        aten._softmax(image, 1, False),
        aten.scalar_tensor(3),
    ),
    "by values": lambda x, mask, ids: (
        x.repeat_interleave(ids, 2),
        ids.repeat_interleave(2),
        torch.repeat_interleave(ids),
        x[mask],
        x.masked_select(mask[0]),
        mask.nonzero(),
        torch.where(mask),
    ),
    "scattered products": lambda x, y, index: x.scatter_reduce(
        1, index, y, "prod", include_self=False
    ),
    "fourier": lambda image: (
        torch.fft.rfft(image),
        torch.fft.fft(image, 5, 1, "ortho"),
        torch.fft.irfft2(torch.fft.rfft2(image)),
        torch.fft.ifftn(image, dim=(1, 2), norm="forward"),
        aten._fft_c2r(aten._fft_r2c(image, [2, 3], 1, True), [2, 3], 2, 6),
        torch.stft(image.view(2, -1), 16, 5, 12, torch.hann_window(12), return_complex=True).abs(),
    ),
    "complex": lambda x, y: (
        torch.view_as_real(torch.polar(x.abs(), y) * torch.complex(x, y)),
        torch.view_as_complex(x.view(-1, 2)).imag,
    ),
    "strides": lambda x: (
        x.as_strided((3, 2), (2, 5), 1),
        x.transpose(0, 2).as_strided((4, 2), (3, 1)),
    ),
}
