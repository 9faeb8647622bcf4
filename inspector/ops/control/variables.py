"""The variables that graphs share."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Trait
from inspector.ops.control.calls import ContextOp


def handle(key: Hashable) -> Array:
    """The value of a resource tensor: it names an entry of the context's resources."""
    value = np.empty(1, object)
    value[0] = key
    return value


class VariableHandle(ContextOp):
    name: str

    kind = "variable handle"

    def forward(self, run: RunContext) -> Array:
        return handle(self.name)


class ReadVariable(ContextOp):
    kind = "read variable"
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, variable: Array) -> Any:
        if variable.item() not in run.resources:
            raise ModelError(f"the variable {variable.item()!r} is read before it is assigned")
        return run.resources[variable.item()]


class AssignVariable(ContextOp):
    kind = "assign variable"
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, variable: Array, value: Array) -> tuple[()]:
        run.resources[variable.item()] = value
        return ()
