"""Shapes in which a dim may be a formula."""

from inspector.binding.named_dims import formulas_of


def formula_shapes(model):
    """By tensor, for each one whose rank is known."""
    fixed = {t: t.shape for graph in model.graphs for t in graph.tensors if t.storage}
    return fixed | {t: operand.shape for t, operand in formulas_of(model).known.items() if operand}
