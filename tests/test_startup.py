"""A summary loads only what its format needs, and a first run has nothing left to load."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
import inspector
from inspector.cli import app

app(["summary", f"sample:{sys.argv[1]}", "-o", "summary.txt"], standalone_mode=False)
print(*sys.modules)
model = inspector.sample(sys.argv[1])
example, before = model.example_inputs[0], set(sys.modules)
model.run(example)
print(*set(sys.modules) - before)
"""
SLOW = (
    "pydantic rich PIL ipywidgets jinja2 pygraphviz inspector.analysis.cost inspector.view".split()
)


@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        ("digits_int8", ["circle_schema", "onnx", "ml_dtypes"]),
        ("digits_circle", ["tflite", "onnx", "ml_dtypes"]),
        ("digits_onnx", ["tflite", "circle_schema"]),
    ],
)
def test_what_is_imported(name, unwanted, tmp_path):
    command = [sys.executable, "-c", PROGRAM, name]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    for_summary, for_run = (set(line.split()) for line in printed.splitlines())
    assert for_summary & {*SLOW, *unwanted} == set()
    assert for_run == set()
