"""Rewrites the float digit model as Circle, with training info that fine-tunes its last layers.

python samples/make_circle.py
"""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from circle_schema import circle

from inspector.teaching.training_table import training_table

DATA = Path(__file__).parent / "data"
FIRST_TRAINABLE = 6


def main() -> None:
    source = DATA / "digits_float.tflite"
    # The two schemas agree on every table that this model uses.
    model = circle.Model.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    model.version, model.description = 0, "The digit model, set up for fine-tuning."
    graph = model.subgraphs[0]
    graph.tensors[graph.inputs[0]].name = "image"
    graph.tensors[graph.outputs[0]].name = "probabilities"
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode
        if code == circle.BuiltinOperator.BuiltinOperator.RESHAPE:
            # Training runs on batches, so the flattened shape must not fix the batch at 1.
            shape = model.buffers[graph.tensors[operator.inputs[1]].buffer]
            shape.data = np.int32([-1, shape.data.view(np.int32)[1]]).view(np.uint8)

    buffer, entry = circle.Buffer.BufferT(), circle.Metadata.MetadataT()
    training = training_table(
        "adam",
        "categorical_crossentropy",
        learning_rate=1e-3,
        batch_size=8,
        epochs=5,
        reduction=None,
        trainable=list(range(FIRST_TRAINABLE, len(graph.operators))),
        from_logits=False,
    )
    buffer.data = np.frombuffer(training, "u1")
    entry.name, entry.buffer = "CIRCLE_TRAINING", len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(old for old in model.metadata if old.name == b"TFLITE_METADATA"), entry]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0")

    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(file, "a") as new:
        new.writestr(zipfile.ZipInfo("labels.txt"), old.read("labels.txt"))
    (DATA / "digits.circle").write_bytes(file.getvalue())


if __name__ == "__main__":
    main()
