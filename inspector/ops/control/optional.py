"""Values that may be absent."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op


class IsPresent(Op):
    """Whether its operand is given."""

    kind = "is present"
    traits = Trait.READS_ONLY_SHAPES

    def forward(self, value: Any = None) -> Array:
        return np.array(value is not None)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [()]
