"""Sums of products in Einstein's notation."""

import math
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.base.shapes import broadcast_shapes


class Einsum(Op):
    """Letters name axes, and those that the result lacks are summed: `ik,kj->ij` is A @ B."""

    equation: str

    kind = "einsum"
    traits = Trait.HAS_MACS

    def forward(self, *operands: Array) -> Array:
        dtype = operands[0].dtype
        reserve(self._measure([operand.shape for operand in operands])[0], dtype)
        if dtype.kind not in "iu":
            working = np.promote_types(dtype, np.float32)
            operands = tuple(operand.astype(working, copy=False) for operand in operands)
        return np.asarray(np.einsum(self.equation, *operands, optimize=True), dtype)

    def backward(self, step: BackwardContext) -> InputGradients:
        """An operand's gradient is another such product: of the result's and the other operands."""
        given, result = self._terms()
        unused = [letter for letter in ascii_letters if letter not in self.equation]
        arrays, gradients = [*step.inputs, step.dy], {}
        terms = [
            term.replace(".", "".join(unused[: array.ndim - len(term) + 1][::-1]))
            for term, array in zip([*given, result], arrays, strict=True)
        ]
        for slot in step.wanted:
            if len(set(terms[slot])) == len(terms[slot]):  # A diagonal has no such form.
                # Ones in the operand's place keep the axes that only it has.
                factors = [np.ones_like(x) if at == slot else x for at, x in enumerate(arrays)]
                gradients[slot] = np.einsum(
                    f"{','.join(terms)}->{terms[slot]}", *factors, optimize=True
                )
        return gradients

    def _terms(self) -> tuple[list[str], str]:
        """Those of the operands and of the result, with one dot for an ellipsis."""
        given, arrow, result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        single = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
        return given.split(","), result if arrow else "." + "".join(single)

    def _measure(self, shapes: Sequence[Shape]) -> tuple[Shape, int]:
        """The result's shape, and how many products are summed for each of its elements."""
        given, result = self._terms()
        sizes: dict[str, int] = {}
        batch: Shape = ()
        for term, shape in zip(given, shapes, strict=True):
            head, dots, tail = term.partition(".")
            rest = len(shape) - len(tail)
            if rest < len(head) or (rest > len(head) and not dots):
                raise ModelError(f"the term {term} does not fit the shape {shape}")
            batch = broadcast_shapes(batch, shape[len(head) : rest])
            for letter, dim in zip(head + tail, shape[: len(head)] + shape[rest:], strict=True):
                (sizes[letter],) = broadcast_shapes((sizes.get(letter, 1),), (dim,))
        dims = sum((batch if letter == "." else (sizes[letter],) for letter in result), ())
        summed = math.prod(dim for letter, dim in sizes.items() if letter not in result)
        return dims, summed * (1 if "." in result else math.prod(batch))

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self._measure([operand.shape for operand in inputs])[0]]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        """One product for each further operand, taken from left to right."""
        (left, *others), result = self._terms()
        shape, products = inputs[0], []
        for at, right in enumerate(others, 1):
            later = "".join(others[at:]) + result
            kept = "".join(letter for letter in dict.fromkeys(left + right) if letter in later)
            pair = Einsum(f"{left},{right}->{kept}")
            left, (shape, depth) = kept, pair._measure([shape, inputs[at]])
            products.append({"outputs": math.prod(shape), "depth": depth})
        return products
