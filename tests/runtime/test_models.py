"""Whole models against the official runtimes."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

import inspector
from tests.support.judge import assert_matches, assert_matches_op_by_op
from tests.support.oracles import OracleRefused
from tests.support.tflite_builder import pack, unpack

# A float that is rounded to an integer can land on the other side of a tie, and one model
# amplifies float rounding on noise. See docs/arithmetic.md.
OP_BY_OP = {"kws_ref_model_float32", "pose_landmark_full"}


def running_models():
    folder = os.environ.get("INSPECTOR_MODELS")
    if not folder:
        return ["none"]
    with Path(folder, "origin.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [row["file"] for row in rows if row["litert_reference_runs_it"] == "yes"]


@pytest.mark.parametrize("name", ["digits_int8", "digits_float"])
def test_samples(name):
    model = inspector.sample(name)
    assert_matches(model.origin.path.read_bytes(), runs=3)
    answers = [model.run(x).outputs[0].argmax() for x in model.example_inputs]
    assert np.mean(answers == model.example_labels) >= 0.9


@pytest.mark.parametrize("file", running_models())
def test_public_model(models, file):
    content = (models / file).read_bytes()
    if Path(file).stem in OP_BY_OP:
        assert_matches_op_by_op(content)
        return
    model = inspector.load(content)
    runs = 3 if any(tensor.is_variable for tensor in model.tensors) else 1
    if "gather_nd" in file and model.inputs[0].dtype.kind == "i":
        indices = np.random.default_rng(0).integers(
            0, 2, model.inputs[0].shape, model.inputs[0].dtype
        )
        assert_matches(content, [indices], ["litert"])
        return
    for signature in model.signatures.names or [None]:
        assert_matches(content, arithmetics=["litert"], signature=signature, runs=runs)


@pytest.mark.parametrize("file", running_models())
def test_public_model_on_micro(models, file):
    if Path(file).stem == "add_quantized_int8":
        pytest.skip("TFLite Micro takes this file's int8 bytes for floats, and reads past them")
    try:
        assert_matches((models / file).read_bytes(), arithmetics=["tflite-micro"], runs=2)
    except OracleRefused:
        pytest.skip("TFLite Micro does not run it")


def test_person_detect(models):
    content = (models / "tflite/real/person_detect.tflite").read_bytes()
    assert_matches(content, arithmetics=["tflite-micro"], runs=2)
    # LiteRT refuses the axis of its biases' quantization, so it gets a corrected copy.
    corrected = unpack(content)
    for tensor in corrected.subgraphs[0].tensors:
        if len(tensor.shape) == 1 and tensor.quantization:
            tensor.quantization.quantizedDimension = 0
    assert_matches(pack(corrected), arithmetics=["litert"], runs=2)
