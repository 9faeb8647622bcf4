"""An explanation as text, as records and as a picture."""

from itertools import zip_longest
from typing import Any

from inspector.analysis.explaining.element import ExplainedElement, element_name, shown
from inspector.analysis.explaining.picture import picture
from inspector.display.plain import json_safe
from inspector.display.result import Record, Result, Section
from inspector.ir import Shape, Tensor
from inspector.ops.base.worksheet import Block, Cell, Grid, Step, number


class Explanation(ExplainedElement, Result):
    """How one traced number was made."""

    def sections(self) -> list[Section]:
        title = f"{element_name(self.tensor, self.index)} = {shown(self.value)}"
        title += "" if self.real is None else f" (real {number(self.real)})"
        lines = [f"{self.node.label}: {self.about}" if self.node else self.about, *self.notes]
        fields = {role: f"{t.label}: {t.dims} {t.type_name}" for role, t in self.inputs.items()}
        if self.receptive_field:
            fields["receptive field"] = str(self.receptive_field)
        sections = [Section(title, lines, fields)]
        sections += [Section(block.title, _block_lines(block)) for block in self.blocks]
        if self.steps:
            sections.append(Section("Steps", [*self._step_lines(), *filter(None, [self.verdict])]))
        return sections

    def _step_lines(self) -> list[str]:
        reals = ["" if s.real is None else f"real {number(s.real)}" for s in self.steps]
        columns = [
            _aligned([step.label for step in self.steps], str.ljust),
            _aligned([shown(step.value) for step in self.steps], str.rjust),
            *[_aligned(reals, str.ljust)] * any(reals),
            [element_name(*step.source) if step.source else step.formula for step in self.steps],
        ]
        return ["  ".join(row) for row in zip(*columns, strict=True)]

    def to_records(self) -> list[Record]:
        """A row for each step."""
        return [_record(step) for step in self.steps]

    def to_dict(self) -> Record:
        box = self.receptive_field
        return {
            **_place(self.tensor, self.index),
            "name": self.tensor.name,
            "value": json_safe(self.value),
            "real": json_safe(self.real),
            "node": self.node and self.node.index,
            "op": self.node and self.node.op,
            "about": self.about,
            "blocks": [_block_record(block) for block in self.blocks],
            "steps": self.to_records(),
            "agrees": self.agrees,
            "inputs": {role: tensor.index for role, tensor in self.inputs.items()},
            "notes": list(self.notes),
            "receptive_field": box
            and {
                "tensor": box.input.index,
                "sample": box.sample,
                "rows": [box.rows.start, box.rows.stop],
                "columns": [box.columns.start, box.columns.stop],
                "exact": box.exact,
            },
        }

    def to_html(self, *, styles: bool = True, image: bool = True) -> str:
        """The picture. A page that embeds many can include `picture.STYLES` once.

        >>> "<style>" in trace.explain(model.nodes[0]).to_html(styles=False)
        False
        """
        return picture(self, styles, image)

    def _repr_html_(self) -> str:
        return self.to_html()


def _aligned(texts: list[str], justify: Any) -> list[str]:
    width = max(map(len, texts))
    return [justify(text, width) for text in texts]


def _cell_text(cell: Cell) -> str:
    text = shown(cell.value, 4)
    return f"({text or '·'})" if cell.padding else f"[{text}]" if cell.marked else text


def _grid_lines(grid: Grid) -> list[str]:
    texts = [[_cell_text(cell) for cell in row] for row in grid.rows]
    width = max(len(text) for row in texts for text in row)
    lines = [grid.label, *(" ".join(text.rjust(width) for text in row) for row in texts)]
    signs = [grid.sign if at == (len(texts) + 1) // 2 else "" for at in range(len(lines))]
    pairs = zip(signs, _aligned(lines, str.rjust), strict=True)
    return [f"{sign:1}  {line}" for sign, line in pairs]


def _block_lines(block: Block) -> list[str]:
    columns = [_grid_lines(grid) for grid in block.grids]
    if block.row_labels:
        columns.insert(0, _aligned(["", *block.row_labels], str.rjust))
    lines = ["  ".join(parts) for parts in zip_longest(*columns, fillvalue="")]
    padded = any(cell.padding for row in block.grids[0].rows for cell in row)
    return [line for line in lines if line.strip()] + ["( ) is padding"] * padded


def _place(tensor: Tensor, index: Shape) -> Record:
    return {"graph": tensor.graph, "tensor": tensor.index, "index": list(index)}


def _record(part: Step | Cell) -> Record:
    return part._asdict() | {
        "value": json_safe(part.value),
        "real": json_safe(part.real),
        "source": part.source and _place(*part.source),
    }


def _block_record(block: Block) -> Record:
    grids = [
        grid._asdict() | {"rows": [list(map(_record, row)) for row in grid.rows]}
        for grid in block.grids
    ]
    return {"title": block.title, "row_labels": list(block.row_labels), "grids": grids}
