"""Layers as PyTorch's exporters and ONNX Runtime's quantizer write them in rarer ways."""

import io
from collections import Counter

import numpy as np
import onnx
import pytest

import inspector
from inspector.view.groups import Role
from inspector.view.layers import layers_of
from tests.support.layer_formulas import pattern_error
from tests.support.quantizers import QOPERATOR, quantize_static

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = np.random.default_rng(0).normal(size=(4, 4, 12)).astype("f")
HEADS = {"heads": 3, "head_size": 4, "scale": 0.5}


class Net(nn.Module):
    def __init__(self, compute):
        super().__init__()
        torch.manual_seed(0)
        self.compute, self.norm = compute, nn.LayerNorm(12)
        self.q, self.k, self.v, self.out = (nn.Linear(12, 12) for _ in range(4))
        self.table = nn.Parameter(torch.randn(7, 4))
        for parameter in self.norm.parameters():
            nn.init.normal_(parameter)

    def forward(self, x):
        return self.compute(self, x)


def exported(compute, way="onnx"):
    net, example, file = Net(compute).eval(), (torch.tensor(SAMPLES[:1]),), io.BytesIO()
    if way == "onnx":
        torch.onnx.export(net, example, file, dynamo=False, opset_version=14)
    else:
        torch.export.save(torch.export.export(net, example), file)
    return file.getvalue()


def checked(content, bound=1e-5):
    model = inspector.load(content)
    trace = model.run(SAMPLES[:1])
    for pattern in model.patterns:
        assert pattern_error(trace, pattern) < bound, pattern
    return [(pattern.kind, pattern.arguments) for pattern in model.patterns]


def by_einsum(scores, mix, order=(0, 2, 1, 3), axis=-1):
    """The positions are as many as a head's features, so that wrong equations still run."""

    def compute(net, x):
        q, k, v = (f(x).view(1, 4, 3, 4).permute(order) for f in (net.q, net.k, net.v))
        y = torch.einsum(mix, (torch.einsum(scores, q, k) * 0.5).softmax(axis), v)
        return y.permute(*np.argsort(order).tolist()).reshape(1, 4, 12)

    return compute


@pytest.mark.parametrize("way", ["onnx", "module"])
@pytest.mark.parametrize(
    "form",
    [
        ("bhid,bhjd->bhij", "bhij,bhjd->bhid"),
        ("b h i d, b h j d -> b h j i", "bhji,bhjd->bhid", (0, 2, 1, 3), -2),
        ("...qhd,...khd->...hqk", "...hqk,...khd->...qhd", (0, 1, 2, 3)),
        ("bhct,bhcs->bhts", "bhts,bhcs->bhct", (0, 2, 3, 1)),
    ],
)
def test_attention_by_einsum(form, way):
    assert ("attention", HEADS) in checked(exported(by_einsum(*form), way))


@pytest.mark.parametrize(
    "form",
    [
        ("bhid,bhjd->bhij", "bhij,bhjd->bhid", (0, 2, 1, 3), -2),
        ("bhid,bhjd->bhij", "bhji,bhjd->bhid"),
        ("bhid,bhjd->bhij", "bhij,bhkd->bhid"),
        ("bhid,bhjd->bhij", "bhij,bgjd->bhid"),
        ("bhid,bhje->bhij", "bhij,bhjd->bhid"),
        ("bhid,bgjd->bhij", "bhij,bhjd->bhid"),
        ("bhii,bhjd->bhij", "bhij,bhjd->bhid"),
        ("bhij,bhij->bhij", "bhij,bhjd->bhid"),
    ],
)
def test_other_sums_are_no_attention(form):
    assert "attention" not in dict(checked(exported(by_einsum(*form))))


def with_relative_positions(net, x):
    """Shaw's terms on the keys and on the values, which are skewed by padding and reshaping."""
    q, k, v = (f(x).view(1, 4, 3, 4).transpose(1, 2) for f in (net.q, net.k, net.v))
    q = q / 2
    by_distance = functional.pad(q @ net.table.T, (0, 1)).view(1, 3, 32)
    positions = functional.pad(by_distance, (0, 3)).view(1, 3, 5, 7)[:, :, :4, 3:]
    weights = (q @ k.transpose(2, 3) + positions).softmax(-1)
    skewed = functional.pad(functional.pad(weights, (0, 3)).view(1, 3, 28), (4, 0))
    y = weights @ v + skewed.view(1, 3, 4, 8)[..., 1:] @ net.table
    return net.out(y.transpose(1, 2).reshape(1, 4, 12)) + x


@pytest.mark.parametrize("way", ["onnx", "module"])
def test_attention_with_relative_positions_is_one_card(way):
    content = exported(with_relative_positions, way)
    assert ("attention", HEADS | {"scale": 1}) in checked(content)
    model = inspector.load(content)
    [found] = [pattern for pattern in model.patterns if pattern.kind == "attention"]
    assert "mask" in found.inputs.names and "probabilities" in found.outputs.names
    card, residual = layers_of(model).groups[0].members
    assert (card.role, card.label, residual.op.lower()) == (Role.LAYER, "Self-attention", "add")
    assert card.pattern.arguments == {"heads": 3, "head_size": 4}


def test_heads_that_lie_in_the_batch_are_not_counted_as_one():
    def compute(net, x):
        q, k, v = (f(x).view(4, 3, 4).transpose(0, 1) for f in (net.q, net.k, net.v))
        return (q @ k.transpose(1, 2)).softmax(-1) @ v + q

    found = {each.kind: each.arguments for each in inspector.load(exported(compute)).patterns}
    assert found["attention"] == {"head_size": 4, "scale": 1}


def block(net, x):
    x = net.norm(x)
    q, k, v = (f(x).view(1, 4, 3, 4).transpose(1, 2) for f in (net.q, net.k, net.v))
    y = ((q @ k.transpose(2, 3) * 0.5).softmax(-1) @ v).transpose(1, 2).reshape(1, 4, 12)
    return functional.silu(net.out(functional.gelu(y)))


def as_qlinear(compute, folder):
    return quantize_static(exported(compute), SAMPLES, folder, **QOPERATOR)


def kinds(content):
    return Counter(kind for kind, _ in checked(content, 0.05))


def test_layers_of_qlinear_ops(tmp_path):
    content = as_qlinear(block, tmp_path)
    assert {"QLinearSoftmax", "QLinearSigmoid"} < {n.op for n in inspector.load(content).nodes}
    assert kinds(content) == Counter(layer_norm=1, linear=4, attention=1, gelu=1, silu=1)


@pytest.mark.parametrize(
    "compute",
    [
        lambda net, x: net.q(x).relu(),
        lambda net, x: (x @ net.q.weight).relu() + net.q.bias,
        lambda net, x: functional.silu(x).relu(),
        lambda net, x: functional.gelu(x).relu(),
    ],
)
def test_a_relu_that_the_quantizer_dropped_is_in_no_layer(compute, tmp_path):
    content = as_qlinear(compute, tmp_path)
    assert "Relu" not in {node.op for node in inspector.load(content).nodes}
    assert not kinds(content)


@pytest.mark.parametrize("op", ["QLinearSigmoid", "QLinearMul"])
def test_integers_that_are_read_with_another_scale_are_no_layer(op, tmp_path):
    content = as_qlinear(lambda net, x: functional.silu(x), tmp_path)
    assert kinds(content) == Counter(silu=1)
    proto = onnx.load_from_string(content)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0.5), "other"))
    next(node for node in proto.graph.node if node.op_type == op).input[1] = "other"
    assert not kinds(proto.SerializeToString())
