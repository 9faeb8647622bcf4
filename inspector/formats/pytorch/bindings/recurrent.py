"""Recurrent layers, and their cells. One node holds all the layers of an `nn.LSTM`."""

from functools import partial
from typing import Any

from inspector.formats.pytorch.bindings.common import argument, entries, unsupported
from inspector.formats.pytorch.bindings.steps import permuted, sliced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.recurrent.layer import Direction, Recurrent
from inspector.ops.recurrent.nonlinearities import CellActivation
from inspector.ops.recurrent.operands import CellOperands, GruOperands, LstmOperands, Piece
from inspector.ops.shape.join import Concatenate

_CELLS: dict[str, Any] = {
    "lstm": LstmOperands,
    "gru": GruOperands,
    "rnn_tanh": CellOperands,
    "rnn_relu": partial(CellOperands, activation=CellActivation.RELU),
}
_WEIGHTS = ("input", "recurrent", "bias", "recurrent_bias")


def _layer(node: Node, parts: int, ways: int, each: int) -> Recurrent:
    """It takes the input, the `parts` of the state, and the first `each` of `_WEIGHTS` each way."""
    name = node.op.removesuffix("_cell")
    order = (1, 0, 2) if name == "gru" else (0,)  # PyTorch has the reset gate first.

    def cell(way: int) -> CellOperands:
        slots = enumerate(_WEIGHTS[:each], 1 + parts + way * each)
        weights = {part: tuple(Piece(at, gate, len(order)) for gate in order) for at, part in slots}
        return _CELLS[name](**weights, state=(1, 2)[:parts])

    directions = tuple(Direction(cell(way), reverse=way == 1) for way in range(ways))
    return Recurrent(directions, state_outputs=parts)


def _sequence(node: Node) -> Op:
    if argument(node, "overload") == "data":
        raise unsupported(node, "a packed sequence")
    layers, parts = node.attributes["num_layers"], len(node.outputs) - 1
    if argument(node, "train") and argument(node, "dropout") and layers > 1:
        raise unsupported(node, "dropout in training mode. Export it after eval()")
    ways, each = 1 + bool(argument(node, "bidirectional")), 4 if argument(node, "has_biases") else 2
    if len(node.inputs) != 1 + parts + layers * ways * each:
        raise unsupported(node, "proj_size")
    order = (1, 0, 2) if argument(node, "batch_first") else (0, 1, 2)
    layer = _layer(node, parts, ways, each)

    def recipe(do: Recorder, x: Proxy, *rest: Proxy) -> tuple[Proxy, ...]:
        x, ends = permuted(x, *order), []
        for at in range(0, layers * ways, ways):
            starts = [sliced(state, 0, at, at + ways) for state in rest[:parts]]
            x, *end = do(layer, x, *starts, *rest[parts + at * each :][: ways * each])
            ends.append(end)
        return permuted(x, *order), *(do(Concatenate(0), *e) for e in zip(*ends, strict=True))

    return Composed(recipe, layer.kind, layer.traits)


def _cell(node: Node) -> Op:
    parts = len(node.outputs)
    if (node.input(parts + 3) is None) != (node.input(parts + 4) is None):
        raise unsupported(node, "just one of its two biases")
    layer = _layer(node, parts, 1, 4 if node.input(parts + 3) else 2)

    def recipe(do: Recorder, *inputs: Any) -> tuple[Proxy, ...]:
        x, *states = (each.reshape(1, *each.shape) for each in inputs[: 1 + parts])
        _, *ends = do(layer, x, *states, *inputs[1 + parts :])
        return tuple(end.reshape(*end.shape[1:]) for end in ends)

    return Composed(recipe, layer.kind, layer.traits)


_recurrent = partial(entries, Family.RECURRENT)

OPERATORS = {
    **_recurrent(
        "input hx[0] hx[1] params*", {"lstm": ("Recurrent layers with a gated memory.", _sequence)}
    ),
    **_recurrent(
        "input hx params*",
        {
            "gru": ("Recurrent layers with update and reset gates.", _sequence),
            "rnn_tanh rnn_relu": ("Plain recurrent layers.", _sequence),
        },
    ),
    **_recurrent(
        "input hx[0] hx[1] w_ih w_hh b_ih b_hh", {"lstm_cell": ("One step of an LSTM.", _cell)}
    ),
    **_recurrent(
        "input hx w_ih w_hh b_ih b_hh",
        {
            "gru_cell": ("One step of a GRU.", _cell),
            "rnn_tanh_cell rnn_relu_cell": ("One step of a plain recurrent layer.", _cell),
        },
    ),
}
