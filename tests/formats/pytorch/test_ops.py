"""ATen's ops, one call at a time, against PyTorch."""

import random
import re

import pytest

import inspector
from inspector.errors import UnsupportedError

torch = pytest.importorskip("torch")
from inspector.formats.pytorch.bindings import DIALECT  # noqa: E402
from tests.formats.pytorch.calls import CALLS, WITHOUT_GRADIENTS, operands  # noqa: E402
from tests.support.aten import Probed, assert_agrees, assert_explains  # noqa: E402

F, aten = torch.nn.functional, torch.ops.aten


@pytest.mark.parametrize("name", CALLS | WITHOUT_GRADIENTS)
def test_a_call_agrees_with_pytorch(name):
    call = (CALLS | WITHOUT_GRADIENTS)[name]
    assert_explains(*assert_agrees(call, *operands(call), gradients=name in CALLS))


@pytest.mark.parametrize("seed", range(12))
def test_convolutions_with_mixed_options(seed):
    torch.manual_seed(seed)
    pick, axes = random.Random(seed).choice, 1 + seed % 3
    size, stride, gap, pad = (
        [pick(c) for _ in range(axes)] for c in ((1, 2, 3), (1, 2), (1, 2), (0, 1))
    )
    options = {"dilation": gap, "groups": pick((1, 2, 4)), "bias": pick((True, False))}
    if seed % 2:
        extra = [pick(range(each)) for each in stride]
        layer = getattr(torch.nn, f"ConvTranspose{axes}d")(
            4, 8, size, stride, pad, extra, **options
        )
    else:
        stride, pad = pick(((stride, pad), (1, "same")))
        mode = pick(("zeros", "zeros", "reflect"))
        layer = getattr(torch.nn, f"Conv{axes}d")(
            4, 8, size, stride, pad, padding_mode=mode, **options
        )
    assert_explains(*assert_agrees(layer, torch.randn(*pick(((), (2,), (2,))), 4, *[6] * axes)))


@pytest.mark.parametrize("seed", range(12))
def test_pools_with_mixed_options(seed):
    torch.manual_seed(seed)
    pick, axes = random.Random(seed).choice, 1 + seed % 3
    window = pick((2, 3)), pick((None, 1, 2, 3)), pick((0, 1))
    ceil, gap, counts = pick((True, False)), pick((1, 2)), pick((True, False))
    divisor = [5] if axes > 1 and not ceil else []
    largest, mean = (getattr(F, f"{kind}_pool{axes}d") for kind in ("max", "avg"))

    def call(x):
        pools = [largest(x, *window, gap, ceil_mode=ceil, return_indices=i) for i in (True, False)]
        return pools, mean(x, *window, ceil, counts), mean(x, *window, ceil, counts, *divisor)

    assert_explains(*assert_agrees(call, torch.randn(*pick(((), (2,))), 2, *[pick((6, 7))] * axes)))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_resizing_to_sizes_and_by_scales(mode):
    targets = [{"size": size} for size in ((13, 4), (1, 6), (21, 9))]
    targets += [{"scale_factor": scale} for scale in (2, 0.5, 1.7, (1.5, 0.75))]
    extras = [{}] if "nearest" in mode else [{}, {"align_corners": True}, {"antialias": True}]

    def call(image):
        return [F.interpolate(image, mode=mode, **a, **b) for a in targets for b in extras]

    assert_explains(*assert_agrees(call, *operands(call)))


@pytest.mark.parametrize("seed", range(9))
def test_recurrent_layers_with_mixed_options(seed):
    torch.manual_seed(seed)
    pick, kind = random.Random(seed).choice, ("LSTM", "GRU", "RNN")[seed % 3]
    options = {name: pick((True, False)) for name in ("bias", "batch_first", "bidirectional")}
    layer = getattr(torch.nn, kind)(4, 5, pick((1, 2)), **options)
    model, _ = assert_agrees(layer, torch.randn(2, 3, 4))
    matrices = sum(each.numel() for each in layer.parameters() if each.ndim == 2)
    assert model.cost().macs == 2 * 3 * matrices


@pytest.mark.parametrize("kind", ["LSTMCell", "GRUCell", "RNNCell"])
def test_recurrent_cells(kind):
    assert_agrees(getattr(torch.nn, kind)(4, 5), torch.randn(3, 4))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (
            lambda image: F.interpolate(image, 3, None, "bilinear", True, None, True),
            "align_corners",
        ),
        (lambda matrix, ids: F.embedding(ids, matrix, scale_grad_by_freq=True), "grad_by_freq"),
        (lambda image: F.avg_pool2d(image, 2, ceil_mode=True, divisor_override=3), "ceil_mode"),
        (lambda x: x[:, :, :2].as_strided((2, 2), (1, 2)), "memory"),
        (lambda matrix, ids: F.cross_entropy(matrix, ids, label_smoothing=0.1), "label_smoothing"),
    ],
)
def test_an_option_without_a_kernel_is_refused_by_name(call, named, tmp_path):
    inputs = operands(call)
    torch.export.save(torch.export.export(Probed(call), tuple(inputs)), tmp_path / "call.pt2")
    with pytest.raises(UnsupportedError, match=named):
        inspector.load(tmp_path / "call.pt2").run([x.numpy() for x in inputs])


def test_the_core_set_runs_but_for_backward_steps_and_raw_memory():
    names = {
        name[6:].split(".")[0]
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    }
    core = {
        name.removesuffix("_")
        for name in names
        if any(
            torch.Tag.core in getattr(getattr(aten, name), o).tags
            for o in getattr(aten, name).overloads()
        )
    }
    assert len(core) > 150
    described = {name for name in core if DIALECT.operators["", name].bind is None}
    assert {name for name in described if not name.endswith("_backward")} == {
        "randperm", "resize", "sym_is_contiguous", "sym_storage_offset", "sym_stride",
    }  # fmt: skip


def test_every_tensor_argument_has_a_role():
    """One without would come after all the roles, where few binders look for it."""
    unnamed = set()
    for (_, name), entry in DIALECT.operators.items():
        packet, roles = getattr(aten, name, None), set(re.findall(r"\w+", entry.roles))
        for overload in packet.overloads() if packet and entry.bind else ():
            arguments = getattr(packet, overload)._schema.arguments
            if torch._C._dispatch_has_kernel(getattr(packet, overload).name()):
                tensors = {a.name for a in arguments if "Tensor" in str(a.type) and not a.is_write}
                unnamed |= {(name, each) for each in tensors - roles - {"self"}}
    packed = {"gru", "lstm", "rnn_relu", "rnn_tanh"}
    looked_for = {"repeat_interleave", "tensor_split", "narrow", "linspace"}
    assert {name for name, _ in unnamed} == packed | looked_for
