"""Judges a function or a module by PyTorch: its results, shapes, gradients and worked steps."""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import inspector
from inspector.binding.propagation import Propagation
from inspector.ir.formula import substitute
from tests.support.formulas import formula_shapes


class Probed(torch.nn.Module):
    """Gives the results, and last a weighted sum of them whose gradient tests them all."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *inputs):
        results = [each for each in tree_leaves(self.inner(*inputs)) if torch.is_tensor(each)]
        total = torch.zeros(1, 1)
        for each in results:
            if each.is_floating_point():
                weights = torch.cos(torch.ones_like(each).flatten().cumsum(0).float())
                total = total + (each.flatten() * weights).sum()
        return *(each.clone() for each in results), total


def loaded(inner, inputs, **options):
    model = inspector.load(torch.export.export(Probed(inner).eval(), tuple(inputs), **options))
    assert "decompositions" not in " ".join(model.notes), model.notes
    return model


def assert_close(ours, theirs, tolerance=1e-4):
    theirs = theirs.detach()
    assert ours.shape == tuple(theirs.shape)
    assert ours.dtype.name == str(theirs.dtype).removeprefix("torch.")
    np.testing.assert_allclose(ours, theirs.numpy(), rtol=tolerance, atol=tolerance)


def assert_agrees(inner, *inputs, gradients=True, model=None):
    model = model or loaded(inner, inputs)
    arrays = [x.numpy().copy() for x in inputs]
    leaves = [x.clone().requires_grad_(gradients and x.is_floating_point()) for x in inputs]
    probed = Probed(inner).eval()
    *expected, total = probed(*(x.clone() for x in leaves))
    trace = model.run(arrays)
    graph = model.graphs[0]
    for tensor, theirs in zip(graph.outputs, expected, strict=False):
        assert_close(trace[tensor], theirs)
    assert_shapes_follow(model, trace)
    if gradients and total.requires_grad:
        ours = model.gradients(arrays, of=graph.outputs[-1], element=(0, 0))
        weights = {t.name: t for t in graph.tensors if t.is_parameter}
        pairs = [*zip(graph.inputs, leaves, strict=True)]
        pairs += [(weights[name], p) for name, p in probed.named_parameters() if name in weights]
        pairs = [(tensor, leaf) for tensor, leaf in pairs if leaf.requires_grad]
        found = torch.autograd.grad(total, [leaf for _, leaf in pairs], allow_unused=True)
        for (tensor, _), theirs in zip(pairs, found, strict=True):
            if theirs is not None and theirs.any():
                scale = max(float(theirs.abs().max()), 1)
                np.testing.assert_allclose(
                    ours[tensor], theirs.numpy(), atol=2e-4 * scale, err_msg=tensor.name
                )
    return model, trace


def assert_shapes_follow(model, trace):
    """The ops' own shape rules give what the run gave."""
    walk, graph = Propagation(model), model.graphs[0]
    walk.start(graph, {tensor: trace[tensor].shape for tensor in graph.inputs})
    assert not walk.rejected
    for node in graph.nodes:
        for tensor in node.outputs:
            if known := walk.known.get(tensor):
                assert known.shape == trace[tensor].shape, node.op


def assert_formulas_follow(model, trace):
    """Every dim is a number or a formula of the inputs' named dims, and has the run's size."""
    formulas, graph = formula_shapes(model), model.graphs[0]
    sizes = {
        str(dim): size
        for tensor in graph.inputs
        for dim, size in zip(formulas[tensor], trace[tensor].shape, strict=True)
    }
    for node in graph.nodes:
        for tensor in node.outputs:
            dims = tuple(substitute(dim, sizes) for dim in formulas[tensor])
            assert dims == trace[tensor].shape, node.op


def assert_explains(model, trace, seed=0):
    """Wherever there are worked steps, they come to the traced value. Gives the ops with none."""
    random, unworked = np.random.default_rng(seed), set()
    for node in model.graphs[0].nodes:
        values = trace[node.outputs[0]]
        if values.size:
            found = trace.explain(node.outputs[0], int(random.integers(values.size)))
            if not found.steps:
                assert "cannot be worked" not in " ".join(found.notes), (node.op, found.notes)
                unworked.add(node.op)
            else:
                assert found.agrees, (node.op, found.notes)
                assert str(found)
    return unworked
