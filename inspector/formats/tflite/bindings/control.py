"""Control flow, composites and resource variables."""

from typing import Any

from inspector.errors import ModelError
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.control import branches, calls, loops, variables


def _graphs(node: Node, count: int) -> Any:
    if len(node.subgraphs) != count:
        raise ModelError(f"it needs {count} graphs, but names {len(node.subgraphs)}")
    return node.subgraphs


def _if(node: Node) -> Op:
    then_graph, else_graph = _graphs(node, 2)
    values = tuple(range(1, len(node.inputs)))
    return branches.If(then_graph, else_graph, (values, values))


def _variable(node: Node) -> variables.VariableHandle:
    parts = node.attributes["container"], node.attributes["shared_name"]
    return variables.VariableHandle("/".join(parts) if parts[0] else parts[1])


_WHILE = Operator(
    Family.CONTROL,
    "values*",
    "Passes the values through a body graph for as long as a condition graph gives true.",
    lambda node: loops.While(*_graphs(node, 2)),
)

OPERATORS = {
    "IF": Operator(
        Family.CONTROL,
        "condition values*",
        "Runs one of two graphs on the values, as the condition is true or false.",
        _if,
    ),
    "WHILE": _WHILE,
    "STABLEHLO_WHILE": _WHILE,
    "STABLEHLO_CASE": Operator(
        Family.CONTROL,
        "index values*",
        "Runs the graph that the index picks.",
        lambda node: branches.Case(node.subgraphs),
    ),
    "CALL": Operator(Family.CONTROL, "values*", "Runs another graph on the values."),
    "CALL_ONCE": Operator(
        Family.CONTROL,
        "",
        "Runs a graph that sets up variables or tables, on the first run only.",
        lambda node: calls.CallOnce(*_graphs(node, 1)),
    ),
    "STABLEHLO_COMPOSITE": Operator(
        Family.CONTROL,
        "values*",
        "A named operation, defined by a graph of simpler ones.",
        lambda node: calls.CallGraph(_graphs(node, 1)[0], (True,) * len(node.outputs)),
    ),
    "VAR_HANDLE": Operator(Family.CONTROL, "", "Names a variable that graphs share.", _variable),
    "READ_VARIABLE": Operator(
        Family.CONTROL, "variable", "Gives a variable's current value.", variables.ReadVariable()
    ),
    "ASSIGN_VARIABLE": Operator(
        Family.CONTROL,
        "variable value",
        "Stores a value in a variable.",
        variables.AssignVariable(),
    ),
    "DELEGATE": Operator(Family.OTHER, "values*", "Stands for nodes handed to an accelerator."),
}
