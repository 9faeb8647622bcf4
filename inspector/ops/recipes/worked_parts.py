"""Working out one element through the parts of a recipe."""

from collections.abc import Sequence
from typing import Any

from inspector.ir import Shape, Tensor
from inspector.ir.editing import edited
from inspector.ops.base.context import KernelContext
from inspector.ops.base.worksheet import Block, Cell, Step, Worksheet, plain
from inspector.ops.recipes.recorder import Part, Proxy

_COPY = "copied from"


class WorkedParts:
    """Each part explains itself. An element that it reads from an earlier part is worked first."""

    def __init__(
        self, sheet: Worksheet, parts: Sequence[Part], operands: Sequence[Proxy | None]
    ) -> None:
        self._sheet = sheet
        self._makers = {result: part for part in parts for result in part.results}
        self._tensors: dict[Any, Any] = dict(zip(operands, sheet.context.node.inputs, strict=True))
        self._inner: dict[Tensor, Proxy] = {}
        """Stand-ins for the values that are no tensors of the model."""
        self._worked: set[tuple[Proxy, Shape]] = set()

    def work_out(self, result: Proxy) -> None:
        sheet = self._sheet
        if result in self._makers:
            self._work(result, sheet.index)
        elif result in self._tensors:
            sheet.operand(_COPY, list(self._tensors).index(result), sheet.index)

    def _tensor(self, value: Proxy | None) -> Tensor | None:
        if value is not None and value not in self._tensors:
            like = self._sheet.output
            tensor = Tensor(like.graph, -1, "", value.shape, value.dtype, value.dtype.name)
            self._tensors[value], self._inner[tensor] = tensor, value
        return None if value is None else self._tensors[value]

    def _work(self, value: Proxy, index: Shape) -> bool:
        """Whether it added steps, of which the last gives the element."""
        part, outer = self._makers.get(value), self._sheet
        if part is None or (value, index) in self._worked:
            return False
        self._worked.add((value, index))
        sheet = self._sheet_for(part, value, index)
        part.op.explain(sheet)
        for step in sheet.steps:
            self._add(step)
        outer.blocks.extend(map(self._without_stand_ins, sheet.blocks))
        # Each part rounds its result, which the worked steps do not.
        outer.magnitude += sheet.magnitude + float(abs(complex(value.data[index])))
        return bool(sheet.steps)

    def _sheet_for(self, part: Part, value: Proxy, index: Shape) -> Worksheet:
        context = self._sheet.context
        inputs, outputs = (tuple(map(self._tensor, each)) for each in (part.operands, part.results))
        node = edited(context.node, inputs=inputs, outputs=outputs)
        inner = KernelContext(node, context.arithmetic, context.notes)
        return Worksheet(inner, part.inputs, part.results.index(value), value.shape, index)

    def _add(self, step: Step) -> None:
        steps = self._sheet.steps
        if step.source is None or step.source.tensor not in self._inner:
            steps.append(step)
            return
        value = self._inner[step.source.tensor]
        if not self._work(value, step.source.at):
            maker = self._makers.get(value)
            label = maker.op.kind if maker else "constant" if step.label == _COPY else step.label
            steps.append(Step(label, "", plain(step.value)))

    def _without_stand_ins(self, block: Block) -> Block:
        def cleaned(cell: Cell) -> Cell:
            inner = cell.source is not None and cell.source.tensor in self._inner
            return cell._replace(source=None) if inner else cell

        grids = (
            grid._replace(rows=tuple(tuple(map(cleaned, row)) for row in grid.rows))
            for grid in block.grids
        )
        return block._replace(grids=tuple(grids))
