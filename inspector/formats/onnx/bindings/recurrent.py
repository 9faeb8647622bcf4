"""RNN, GRU and LSTM."""

from collections.abc import Sequence
from typing import Any

from inspector.errors import ModelError
from inspector.formats.onnx.bindings.common import flag, option, refusal, table
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.kernels.recurrent.cells import Nonlinearity
from inspector.ops.recurrent.layer import Direction, Joined, Recurrent
from inspector.ops.recurrent.nonlinearities import CURVES, AfterClipping, CellActivation, Parametric
from inspector.ops.recurrent.operands import CellOperands, GruOperands, LstmOperands, Piece, Pieces

_REVERSALS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_GATED = {"gate_activation": "sigmoid", "activation": "tanh"}
_ACTIVATIONS = {
    "sigmoid": CellActivation.SIGMOID,
    "tanh": CellActivation.TANH,
    "relu": CellActivation.RELU,
}


def _nonlinearities(node: Node, names: list[str]) -> list[Nonlinearity]:
    """Each takes the next alpha and beta if it has a use for them."""
    given = [iter(option(node, f"activation_{name}", ())) for name in ("alpha", "beta")]
    found: list[Nonlinearity] = []
    for name in names:
        if name in _ACTIVATIONS:
            found.append(_ACTIVATIONS[name])
        elif curve := CURVES.get(name):
            parameters = map(next, given, curve.defaults)
            found.append(Parametric(curve, tuple(parameters)))
        else:
            raise refusal(f"the activation {name}")
    return found


def _layer(
    node: Node,
    operands: type[CellOperands],
    order: tuple[int, ...],
    defaults: dict[str, str],
    transposed: bool = False,
    **options: Any,
) -> Recurrent:
    """`order` tells where the file has each of the cell's gates; `defaults` names its functions."""
    reversals = _REVERSALS[option(node, "direction", "forward")]
    if (
        (weights := node.input(1))
        and weights.shape
        and weights.shape[0] not in (len(reversals), -1)
    ):
        raise ModelError(f"it has weights for {weights.shape[0]} directions, not {len(reversals)}")
    names = [name.lower() for name in option(node, "activations") or [*defaults.values()] * 2]
    functions = _nonlinearities(node, names[: len(defaults) * len(reversals)])
    gates, limit = len(order), option(node, "clip")

    def cell(way: int) -> CellOperands:
        def pieces(slot: int, count: int, places: Sequence[int], turned: bool = False) -> Pieces:
            given = places if slot < 3 or node.input(slot) else ()
            return tuple(Piece(slot, place, count, way, turned) for place in given)

        own: dict[str, Any] = {}
        for at, name in enumerate(defaults, way * len(defaults)):
            # ONNX Runtime does not clip an LSTM's memory.
            clips = limit and name != "memory_activation"
            own[name] = AfterClipping(functions[at], limit) if clips else functions[at]
        if gates == 4:
            own["peepholes"] = pieces(7, 3, (0, 2, 1))
        return operands(
            input=pieces(1, gates, order, transposed),
            recurrent=pieces(2, gates, order, transposed),
            bias=pieces(3, 2 * gates, order),
            recurrent_bias=pieces(3, 2 * gates, [gates + place for place in order]),
            state=tuple(slot if node.input(slot) else None for slot in (5, 6)[: 1 + (gates == 4)]),
            **own,
            **options,
        )

    return Recurrent(
        tuple(Direction(cell(way), reverse) for way, reverse in enumerate(reversals)),
        time_major=not flag(node, "layout"),
        joined=Joined.STACKED,
        lengths=4 if node.input(4) else None,
        state_outputs=len(node.outputs) - 1,
    )


def _rnn(node: Node) -> Recurrent:
    return _layer(node, CellOperands, (0,), {"activation": "tanh"})


def _gru(node: Node) -> Recurrent:
    return _layer(
        node, GruOperands, (0, 1, 2), _GATED, resets_after=flag(node, "linear_before_reset")
    )


def lstm(
    node: Node, operands: type[LstmOperands] = LstmOperands, transposed: bool = False
) -> Recurrent:
    defaults = _GATED | {"memory_activation": "tanh"}
    return _layer(
        node, operands, (0, 2, 3, 1), defaults, transposed, coupled=flag(node, "input_forget")
    )


OPERATORS = table(
    Family.RECURRENT,
    "input weights recurrent_weights bias lengths first_output first_memory peepholes",
    RNN=("A plain recurrent layer.", _rnn),
    GRU=("A recurrent layer with update and reset gates.", _gru),
    LSTM=("A recurrent layer with a gated memory.", lstm),
)
