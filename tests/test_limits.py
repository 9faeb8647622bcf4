"""Huge and hostile files cost little, and nothing that we hand out can change a model."""

import io
import subprocess
import sys
import zipfile
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import inspector
from tests.support.tflite_builder import Graph, Op, T, assemble, build, const, pack, single

PEAK_MEMORY = """
import re, sys, inspector
model = inspector.load(sys.argv[1])
str(model.summary()), model.show(), model.to_svg(), str(model.cost()), str(model.memory())
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_three_gigabytes(path):
    """A sparse file: 48 dense layers of 64 MiB each, all zeros."""
    tensors = [T((1, 4096)) for _ in range(49)]
    layers = [
        Op("FULLY_CONNECTED", [x, T((4096, 4096), data=b"x"), None], [y], "FullyConnectedOptions")
        for x, y in pairwise(tensors)
    ]
    model, size = assemble(Graph(layers)), 64 << 20
    model.buffers[1:] = [
        schema.BufferT(offset=(1 << 20) + at * size, size=size) for at in range(48)
    ]
    with path.open("wb") as file:
        file.write(pack(model))
        file.truncate((1 << 20) + 48 * size)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_huge_model_is_summarized_and_drawn_in_little_memory(tmp_path):
    write_three_gigabytes(tmp_path / "huge.tflite")
    command = [sys.executable, "-c", PEAK_MEMORY, tmp_path / "huge.tflite"]
    assert int(subprocess.check_output(command).split()[-1]) * 1024 < 500e6


def test_too_many_nodes(monkeypatch):
    monkeypatch.setattr(inspector.limits, "nodes", 1)
    for name in inspector.samples():
        with pytest.raises(inspector.LimitError, match=r"limits\.nodes"):
            inspector.sample(name)


def test_the_environment_raises_a_limit(monkeypatch):
    monkeypatch.setattr(inspector.limits, "nodes", 1)
    monkeypatch.setenv("INSPECTOR_NODES", "11")
    assert len(inspector.sample().nodes) == 11


def test_an_absurd_result_is_refused_before_it_is_made():
    sides = [T((1 << 18, 1)), T((1, 1 << 18))]
    for content in (
        single("FILL", [const([1 << 20, 1 << 20], "int32"), T()], T((1, 1))),
        single("ADD", sides, T((1, 1))),
        single("BATCH_MATMUL", sides, T((1, 1))),
    ):
        model = inspector.load(content)
        with pytest.raises(inspector.LimitError, match=r"limits\.run_bytes"):
            model.run([np.zeros(tensor.shape) for tensor in model.inputs])


def test_an_attachment_that_inflates_hugely(monkeypatch):
    file = io.BytesIO(single("RELU", [T()], T()))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", bytes(1 << 20))
    monkeypatch.setattr(inspector.limits, "attachment_bytes", 1 << 16)
    with pytest.raises(inspector.LimitError, match="attachment_bytes"):
        inspector.load(file.getvalue())


def test_a_cycle_is_drawn_but_not_run(tmp_path):
    x, a, b = T((1,)), T((1,)), T((1,))
    model = inspector.load(build(Graph([Op("ADD", [x, b], [a]), Op("NEG", [a], [b])])))
    assert "NEG" in model.to_svg()
    assert model.report(tmp_path / "cycle.html").exists()
    with pytest.raises(inspector.RunError, match="used before any node has computed it"):
        model.run([1.0])


@pytest.mark.parametrize("name", inspector.samples())
def test_arrays_that_are_handed_out_change_nothing(name):
    model = inspector.sample(name)
    for mapping in (model.metadata, model.output_labels, model.normalizations):
        with pytest.raises(TypeError):
            mapping[0] = None
    example = model.example_inputs[0]
    trace = model.run(example)
    before = [np.array(output) for output in trace.outputs]
    handed = [t.data for t in model.tensors] + [
        f(t) for t in trace for f in (trace.real, trace.__getitem__)
    ]
    handed += [t.quantization.scales for t in model.tensors if t.quantization]
    for array in handed:
        with suppress(ValueError, TypeError):
            array[...] = 1
    for old, kept, new in zip(before, trace.outputs, model.run(example).outputs, strict=True):
        np.testing.assert_array_equal(kept, old)
        np.testing.assert_array_equal(new, old)
