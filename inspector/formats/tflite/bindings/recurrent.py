"""RNN, LSTM and SVDF: which of a node's many operands is which."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import UnsupportedError
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.context import KernelContext
from inspector.ops.base.op import Op
from inspector.ops.recurrent.basic_lstm import BasicLstm
from inspector.ops.recurrent.integer_operands import IntegerLstmOperands
from inspector.ops.recurrent.layer import Direction, Joined, Recurrent
from inspector.ops.recurrent.nonlinearities import CellActivation
from inspector.ops.recurrent.operands import CellOperands, LstmOperands, Piece, Pieces
from inspector.ops.recurrent.svdf import Svdf

_GATES = ("input", "forget", "cell", "output")


def _for_gates(pattern: str, gates: Iterable[str] = _GATES) -> list[str]:
    return [pattern.format(gate) for gate in gates]


def _two_way_roles(weights: list[str], state: list[str], auxiliary: list[str]) -> str:
    def twice(roles: list[str]) -> list[str]:
        return [f"{side}_{role}" for side in ("forward", "backward") for role in roles]

    return " ".join(["input", *twice(weights), *twice(state), "auxiliary", *twice(auxiliary)])


_RNN_WEIGHTS = ["weights", "recurrent_weights", "bias", "state"]
_LSTM_WEIGHTS = [
    *_for_gates("input_to_{}"),
    *_for_gates("recurrent_to_{}"),
    *_for_gates("cell_to_{}", ("input", "forget", "output")),
    *_for_gates("{}_bias"),
    "projection",
    "projection_bias",
]
_LSTM_STATE = ["output_state", "cell_state"]
_RNN_ROLES = " ".join(["input", *_RNN_WEIGHTS])
_LSTM_ROLES = " ".join(["input", *_LSTM_WEIGHTS, *_LSTM_STATE, *_for_gates("{}_norm")])


def _present(node: Node, start: int, count: int = 1) -> Pieces:
    """An optional operand is left out, or has no elements."""
    slots = range(start, start + count)
    return tuple(Piece(slot) for slot in slots if (tensor := node.input(slot)) and tensor.size != 0)


def _options(node: Node) -> dict[str, Any]:
    name = node.attributes["fused_activation_function"]
    if name not in CellActivation.__members__:
        raise UnsupportedError(f"there is no kernel for the fused activation {name}")
    return {
        "activation": CellActivation[name],
        "asymmetric": node.attributes["asymmetric_quantize_inputs"],
    }


def _rnn_cell(node: Node, start: int) -> CellOperands:
    weights, recurrent, bias = ((Piece(start + at),) for at in range(3))
    return CellOperands(
        input=weights, recurrent=recurrent, bias=bias, state=(start + 3,), **_options(node)
    )


def _lstm_cell(node: Node, start: int, state: int, kind: type[LstmOperands]) -> LstmOperands:
    if node.attributes["fused_activation_function"] == "NONE":
        raise UnsupportedError("without an activation, LiteRT's LSTM reads a stale buffer")
    gates = len(_present(node, start, 4))
    return kind(
        input=_present(node, start, 4),
        recurrent=_present(node, start + 4, 4),
        # Without an input gate, its peephole and bias are ignored even if they are there.
        peepholes=_present(node, start + 8, 3)[1 - gates :],
        bias=_present(node, start + 11, 4)[-gates:],
        projection=_present(node, start + 15),
        projection_bias=_present(node, start + 16),
        state=(state, state + 1),
        cell_clip=node.attributes["cell_clip"],
        projection_clip=node.attributes["proj_clip"],
        **_options(node),
    )


def _one_way(node: Node, cell: CellOperands) -> Recurrent:
    return Recurrent((Direction(cell),), node.attributes.get("time_major", True), keeps_state=True)


def _both_ways(node: Node, forward: CellOperands, backward: CellOperands, second: int) -> Recurrent:
    """A second input goes to both cells if it has weights, else it replaces the backward input.

    `second` is its slot, or 0 for the first input again.
    """
    if len({tensor.shape[-1] for tensor in (node.inputs[0], node.inputs[second]) if tensor}) > 1:
        raise UnsupportedError("LiteRT misreads a second input that is not as wide as the first")
    if forward.auxiliary and second:
        directions = Direction(forward, False, (0, second)), Direction(backward, True, (0, second))
    else:
        directions = Direction(forward), Direction(backward, True, (second,))
    joined = Joined.SIDE_BY_SIDE if node.attributes["merge_outputs"] else Joined.APART
    return Recurrent(directions, node.attributes["time_major"], joined, keeps_state=True)


def _rnn(node: Node) -> Op:
    return _one_way(node, _rnn_cell(node, 1))


def _bidirectional_rnn(node: Node) -> Op:
    forward = replace(_rnn_cell(node, 1), auxiliary=_present(node, 10))
    backward = replace(_rnn_cell(node, 5), auxiliary=_present(node, 11))
    time_major = node.attributes["time_major"]
    if time_major and KernelContext(node).input(1).dtype != np.float32:
        raise UnsupportedError(
            "LiteRT repeats a time-major hybrid RNN's passes, once for each step"
        )
    # Batch-major, LiteRT ignores a second input that has no weights.
    reads_second = _present(node, 9) and (time_major or forward.auxiliary)
    return _both_ways(node, forward, backward, 9 if reads_second else 0)


def _lstm(node: Node) -> Op:
    kind = LstmOperands if node.outputs[0].dtype == np.float32 else IntegerLstmOperands
    return _one_way(node, replace(_lstm_cell(node, 1, 18, kind), norm=_present(node, 20, 4)))


def _bidirectional_lstm(node: Node) -> Op:
    forward = replace(_lstm_cell(node, 1, 35, LstmOperands), auxiliary=_present(node, 40, 4))
    backward = replace(_lstm_cell(node, 18, 37, LstmOperands), auxiliary=_present(node, 44, 4))
    options = node.attributes
    if (
        options["merge_outputs"]
        and not options["time_major"]
        and KernelContext(node).input().shape[0] > 1
    ):
        raise UnsupportedError("LiteRT overruns the state of a batch-major batch that it merges")
    return _both_ways(node, forward, backward, 39 if _present(node, 39) else 0)


_ONE_STEP = "Takes one step of a memory whose gates choose what to forget, store and show."
_BASIC_LSTM = Operator(
    Family.RECURRENT,
    "input output_state weights bias cell_state",
    _ONE_STEP,
    lambda node: BasicLstm(all(tensor and tensor.is_variable for tensor in node.inputs[1::3])),
)

OPERATORS = {
    "RNN": Operator(
        Family.RECURRENT, _RNN_ROLES, "Mixes one input with its own last output.", _rnn
    ),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Operator(
        Family.RECURRENT,
        _RNN_ROLES,
        "Goes along a sequence, mixing each input with the output before it.",
        _rnn,
    ),
    "BIDIRECTIONAL_SEQUENCE_RNN": Operator(
        Family.RECURRENT,
        _two_way_roles(_RNN_WEIGHTS, [], ["auxiliary_weights"]),
        "Runs one RNN forward along a sequence, and another backward.",
        _bidirectional_rnn,
    ),
    "LSTM": Operator(
        Family.RECURRENT,
        _LSTM_ROLES,
        _ONE_STEP,
        _lstm,
        form=lambda node: _BASIC_LSTM if node.attributes.get("kernel_type") == "BASIC" else None,
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Operator(
        Family.RECURRENT,
        _LSTM_ROLES,
        "Goes along a sequence with a memory whose gates choose what to forget, store and show.",
        _lstm,
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": Operator(
        Family.RECURRENT,
        _two_way_roles(_LSTM_WEIGHTS, _LSTM_STATE, _for_gates("auxiliary_to_{}")),
        "Runs one LSTM forward along a sequence, and another backward.",
        _bidirectional_lstm,
    ),
    "SVDF": Operator(
        Family.RECURRENT,
        "input feature_weights time_weights bias state",
        "Filters the features, then filters each result's recent history.",
        lambda node: Svdf(node.attributes["rank"], **_options(node)),
    ),
}
