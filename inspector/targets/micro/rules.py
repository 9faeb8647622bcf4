"""The terms in which the tables say what a kernel takes.

A kernel lists its operands, and the types that may go together:

    Kernel("input paddings", signatures("T int32 -> T", T="float32 int8"), constant("paddings"))

An operand with `?` may be left out, and one with `...` repeats. In a signature, `a|b` is either
type, `*` is any, and the last type on each side of the arrow serves all tensors after it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from inspector.ir import Node, Tensor

QUANTIZED = "int8 int16"
Types = tuple[str, ...]


@dataclass(frozen=True)
class TypeSignature:
    inputs: list[Types]
    outputs: list[Types]

    def at(self, slot: int, output: bool) -> Types:
        side = self.outputs if output else self.inputs
        return side[min(slot, len(side) - 1)]


def signatures(*patterns: str, T: str = "*") -> list[TypeSignature]:
    """Each pattern, once for each type that `T` stands for."""

    def side(text: str, kind: str) -> list[Types]:
        return [tuple(word.replace("T", kind).split("|")) for word in text.split()]

    return [
        TypeSignature(*(side(text, kind) for text in pattern.split("->")))
        for pattern in patterns
        for kind in T.split()
    ]


@dataclass(frozen=True)
class KernelCall:
    """A node whose operands have the right number and types, by the kernel's names for them."""

    node: Node
    roles: dict[str, list[Tensor]]

    def __getitem__(self, role: str) -> Tensor:
        return self.roles[role][0]

    def each(self, roles: str) -> Iterator[tuple[str, Tensor]]:
        return ((role, tensor) for role in roles.split() for tensor in self.roles.get(role, ()))

    def option(self, name: str, default: Any = 0) -> Any:
        return self.node.attributes.get(name, default)

    def values(self, role: str) -> list[int]:
        """Of a constant; none of a tensor that a run computes."""
        data = self[role].data
        return [] if data is None else data.ravel().tolist()


Rule = Callable[[KernelCall], str | None]
"""Gives what is wrong, in words that follow "has no CONV_2D"."""


class Kernel:
    def __init__(
        self, operands: str, types: list[TypeSignature], *rules: Rule, outputs: int | None = 1
    ) -> None:
        self.operands, self.types, self.rules = operands.split(), types, rules
        self.outputs = outputs
        self._roles = [operand.rstrip("?.") for operand in self.operands]
        self._judged: dict[object, str | None] = {}
        """By the types of a node's tensors, which few nodes of a model differ in."""

    def objection(self, node: Node) -> str | None:
        """The first thing about a node that the kernel does not take."""
        types = len(node.inputs), *(t and t.type_name for t in (*node.inputs, *node.outputs))
        if types not in self._judged:
            self._judged[types] = self._miscounted(node) or self._mistyped(node)
        if found := self._judged[types]:
            return found
        roles: dict[str, list[Tensor]] = {}
        for role, _, tensor in self._named(node):
            roles.setdefault(role, []).append(tensor)
        call = KernelCall(node, roles)
        for rule in self.rules:
            if found := rule(call):
                return found
        return None

    def _named(self, node: Node) -> Iterator[tuple[str, int, Tensor]]:
        for slot, tensor in enumerate(node.inputs):
            if tensor is not None:
                yield self._roles[min(slot, len(self._roles) - 1)], slot, tensor
        for slot, tensor in enumerate(node.outputs):
            yield "output", slot, tensor

    def _mistyped(self, node: Node) -> str | None:
        fitting = self.types
        met: dict[str, str] = {}
        for role, slot, tensor in self._named(node):
            offered = [signature.at(slot, role == "output") for signature in fitting]
            fitting = [
                signature
                for signature, types in zip(fitting, offered, strict=True)
                if tensor.type_name in types or "*" in types
            ]
            if not fitting:
                return _wrong_type(role, tensor, offered, met)
            met.setdefault(role, tensor.type_name)
        return None

    def _miscounted(self, node: Node) -> str | None:
        for slot, operand in enumerate(self.operands):
            if "?" not in operand and node.input(slot) is None:
                return f"without its {_words(self._roles[slot])}"
        repeats = any(operand.endswith("...") for operand in self.operands)
        if len(node.inputs) > len(self.operands) and not repeats:
            return f"with {len(node.inputs)} operands; it takes {len(self.operands)}"
        if self.outputs not in (None, len(node.outputs)):
            return f"with {len(node.outputs)} outputs; it gives {self.outputs}"
        return None


def _wrong_type(role: str, tensor: Tensor, offered: list[Types], met: dict[str, str]) -> str:
    taken = either(list(dict.fromkeys(kind for types in offered for kind in types)))
    earlier = [f"{kind} {_words(name)}" for name, kind in met.items()][:2]
    given = f"with {' and '.join(earlier)}, " if earlier else ""
    verb = "gives" if role == "output" else "takes"
    return f"for {tensor.type_name} {_words(role)}; {given}it {verb} {taken}"


def _words(role: str) -> str:
    return role.replace("_", " ")


def either(choices: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))


def when(condition: Callable[[KernelCall], bool], *rules: Rule) -> Rule:
    def rule(call: KernelCall) -> str | None:
        if not condition(call):
            return None
        return next(filter(None, (each(call) for each in rules)), None)

    return rule


def for_types(types: str, *rules: Rule, of: str = "input") -> Rule:
    """Rules that hold only where the operand `of` has one of the types."""
    kinds = types.split()
    return when(lambda call: call[of].type_name in kinds, *rules)


def never(condition: Callable[[KernelCall], object], objection: str) -> Rule:
    return lambda call: objection if condition(call) else None


def _for_each(roles: str, objection: Callable[[str, Tensor], str | None]) -> Rule:
    names = [(role, _words(role)) for role in roles.split()]

    def rule(call: KernelCall) -> str | None:
        for role, words in names:
            for tensor in call.roles.get(role, ()):
                if found := objection(words, tensor):
                    return found
        return None

    return rule


def rank(roles: str, least: int, most: int | None = None) -> Rule:
    span = f"{least} or more" if most is None else f"{least} to {most}" if least < most else most

    def objection(role: str, tensor: Tensor) -> str | None:
        found = len(tensor.shape)
        if found < least or (most is not None and found > most):
            return f"for {role} of rank {found}; it takes rank {span}"
        return None

    return _for_each(roles, objection)


def count(role: str, least: int, most: int | None = None) -> Rule:
    def rule(call: KernelCall) -> str | None:
        found = len(call.roles[role])
        if found < least:
            return f"with {found} {role}; it takes at least {least}"
        if most is not None and found > most:
            return f"with {found} {role}s; it takes at most {most}"
        return None

    return rule


def option(name: str, *taken: object) -> Rule:
    """The first value is the one that an absent option has."""

    def rule(call: KernelCall) -> str | None:
        value = call.option(name, taken[0])
        if value in taken:
            return None
        return f"with {name} {value}; it takes {either([str(each) for each in taken])}"

    return rule


NO_ACTIVATION = option("fused_activation_function", "NONE")


def constant(roles: str) -> Rule:
    text = "with {} computed in the run; it takes a constant"
    return _for_each(roles, lambda role, t: None if t.is_constant else text.format(role))


def variable(roles: str) -> Rule:
    text = "whose {} is not marked as a variable"
    return _for_each(roles, lambda role, t: None if t.is_variable else text.format(role))


def absent(roles: str) -> Rule:
    return _for_each(roles, lambda role, _: f"with {role}")


def scaled(roles: str) -> Rule:
    text = "for {} {} without a scale; it takes quantized values"
    return _for_each(
        roles, lambda role, t: None if t.quantization else text.format(t.type_name, role)
    )


def one_scale(roles: str) -> Rule:
    def objection(role: str, tensor: Tensor) -> str | None:
        if tensor.quantization and not tensor.quantization.per_tensor:
            return f"for per-channel {role}; it takes one scale"
        return None

    return _for_each(roles, objection)


def affine(tensor: Tensor) -> tuple[float, int]:
    """The scale and zero point that a kernel sees: the first, and zeros where there is none."""
    if (quantization := tensor.quantization) is None:
        return 0.0, 0
    return float(quantization.scales[0]), int(quantization.zero_points[0])


def zero_point(roles: str, taken: int = 0) -> Rule:
    def objection(role: str, tensor: Tensor) -> str | None:
        if (found := affine(tensor)[1]) == taken:
            return None
        return f"for {tensor.type_name} {role} with zero point {found}; it takes {taken}"

    return _for_each(roles, objection)


def output_scale(steps: int, tolerance: float = 0.0) -> Rule:
    def rule(call: KernelCall) -> str | None:
        scale = affine(call["output"])[0]
        if abs(scale * steps - 1) <= tolerance:
            return None
        return f"for an output with scale {scale:.6g}; it gives 1/{steps}"

    return rule


def like_output(roles: str, tolerance: float = 0.0) -> Rule:
    """For a kernel that does not rescale."""

    def rule(call: KernelCall) -> str | None:
        scale, zero = affine(call["output"])
        for role, tensor in call.each(roles):
            own_scale, own_zero = affine(tensor)
            if own_zero != zero or abs(own_scale - scale) > tolerance:
                return f"that rescales; {_words(role)} and output must share scale and zero point"
        return None

    return rule


def table(kernels: dict[str, Kernel]) -> dict[str, Kernel]:
    """By op, from keys that name several."""
    return {op: kernel for ops, kernel in kernels.items() for op in ops.split()}
