"""An exercise is a cell that ends in `check_answer`, with its solution in the cell after it."""

import ast
import re
from pathlib import Path

import nbformat
import pytest

LESSONS = Path(__file__).parents[2] / "notebooks/lessons"
SOLUTION = re.compile(r"<summary>Solution</summary>\s*```python\n(.*?)```", re.DOTALL)
# For each exercise in turn, a slip that a student might make in the solution, and the reply to it.
SLIPS = {
    "1_reading_a_graph": [
        ("ADD", "CONV_2D", "two arrows"),
        (" + 16", "", "The bias counts too"),
        ("argmax", "max", "position of the largest"),
    ],
    "2_convolution": [
        ("(2 - 1) + (2 - 0) + (0 - 4)", "1", "do not flip"),
        (" + 1", "", "first position too"),
        ("(size - 1) * dilation + 1", "size * dilation", "It gives 2, not 3"),
    ],
    "3_pooling_and_receptive_fields": [
        ("[[4, 2], [2, 8]]", "[[2.5, 1], [1, 6.5]]", "the means"),
        (" * 2", "", "2 pixels from the next"),
        ("jump *= stride", "jump = stride", "It gives 13, not 17"),
    ],
    "4_tensor_formats": [
        ("96, 128", "128, 96", "Height still comes"),
        ("h * width", "h", "It gives 5, not 9"),
        ("transpose(1, 2, 3, 0)", "reshape(*ohwi.shape[1:], -1)", "Wrong in"),
    ],
    "5_int8_by_hand": [
        ("round(", "int(", "It gives 8, not 9"),
        (" + bias.data[2]", "", "add the bias"),
        (" + 2**30", "", "It gives 11, not 12"),
        (" + output.quantization.zero_point", "", "still to add"),
    ],
    "7_your_own_kernel": [
        ("axis=(0, 1)", "axis=(0, 1), initial=0", "Wrong in"),
        (" + bias", "", "Wrong in"),
        ("size, stride) for", "size, 1) for", "shape (1, 14, 14, 8)"),
    ],
}


@pytest.mark.parametrize("lesson", SLIPS)
def test_each_exercise_waits_rejects_a_slip_and_accepts_its_solution(lesson):
    cells = nbformat.read(LESSONS / f"{lesson}.ipynb", 4).cells
    namespace, slips = {}, list(SLIPS[lesson])
    for at, cell in enumerate(cells):
        if cell.cell_type != "code":
            continue
        assert not cell.outputs
        *blank, last = map(ast.unparse, ast.parse(cell.source).body)
        if not last.startswith("check_answer("):
            exec(cell.source, namespace)
            continue
        solution, (right, wrong, reply) = SOLUTION.search(cells[at + 1].source)[1], slips.pop(0)
        verdicts = []
        for answer in ("\n".join(blank), solution.replace(right, wrong), solution):
            exec(answer, namespace)
            verdicts.append(eval(last, namespace))
        assert [v.state for v in verdicts] == ["unanswered", "wrong", "right"], verdicts
        assert verdicts[0].hint and reply in repr(verdicts[1])
    assert not slips
