"""Which axes a product of two computed tensors sums over, be it a MatMul or an Einsum."""

from string import ascii_uppercase, digits
from typing import NamedTuple

import numpy as np

from inspector.analysis.patterns.dataflow import Dataflow
from inspector.ir import Node
from inspector.ops.base.kinds import Kind

PRODUCTS = Kind.MATRIX_PRODUCT, "einsum"
_SAMPLE_SIZES = {"i": 2, "k": 3, "j": 5}


class Contraction(NamedTuple):
    """In Einstein's notation: `k` is summed over, and `i` and `j` are the operands' own axes.

    The others are in both, and are `…CBA` in the result.
    """

    terms: tuple[str, str]
    result: str
    factor: float = 1.0

    def roles(self, left: str, right: str) -> list[str]:
        return [{"i": left, "j": right}.get(letter, "batch") for letter in self.result]


def contraction_of(flow: Dataflow, node: Node) -> Contraction | None:
    operands, (op, inputs) = flow.varying(node), flow.form(node)
    if len(set(operands)) != 2 or [*filter(None, inputs)][2:] or flow.is_clamped(node):
        return None
    ranks = [len(t.shape) for t in (*operands, node.outputs[0])]
    if not 2 <= min(ranks) <= max(ranks) <= len(ascii_uppercase):
        return None
    if flow.kinds[node] != Kind.MATRIX_PRODUCT:
        return _einsum(getattr(op, "equation", ""), ranks)
    left, right, result = (ascii_uppercase[: rank - 2][::-1] for rank in ranks)
    for terms in ("ik", "kj"), ("ik", "jk"), ("ki", "kj"), ("ki", "jk"):
        samples = (np.ones([_SAMPLE_SIZES[letter] for letter in term]) for term in terms)
        if found := flow.attempt(node, dict(zip(operands, samples, strict=True))):
            factor = float(found[0].flat[0]) / _SAMPLE_SIZES["k"]
            return Contraction((left + terms[0], right + terms[1]), result + "ij", factor)
    return None


def _einsum(equation: str, ranks: list[int]) -> Contraction | None:
    """Given if the equation is one of a batch of matrix products."""
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    if len(terms) != 3:
        return None
    left, right, result = terms = [
        term.replace("...", digits[: max(0, rank - len(term) + 3)][::-1])
        for term, rank in zip(terms, ranks, strict=True)
    ]
    if [len(set(term)) for term in terms] != ranks or list(map(len, terms)) != ranks:
        return None
    batch = [letter for letter in result[::-1] if letter in left and letter in right]
    own = {*left} & {*result}, {*right} & {*result}, {*left} & {*right}
    i, j, k = (letters - {*batch} for letters in own)
    if not len(i) == len(j) == len(k) == 1 or set(ranks) != {len(batch) + 2}:
        return None
    names = str.maketrans("".join([*i, *j, *k, *batch]), "ijk" + ascii_uppercase[: len(batch)])
    return Contraction((left.translate(names), right.translate(names)), result.translate(names))
