"""Rewrites the float digit model as Circle, with training info that fine-tunes its last layers.

python samples/make_circle.py
"""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from circle_schema import circle

DATA = Path(__file__).parent / "data"
FIRST_TRAINABLE = 6
ADAM, CATEGORICAL_CROSSENTROPY = 1, 1


def training_info(trainable: range) -> bytes:
    """The table ModelTraining, by slot: no schema package has it."""
    builder = flatbuffers.Builder()
    builder.StartObject(4)
    for slot, value in enumerate((1e-3, 0.9, 0.999, 1e-7)):  # rate, beta 1, beta 2, epsilon
        builder.PrependFloat32Slot(slot, value, 0)
    adam = builder.EndObject()
    builder.StartObject(1)  # from_logits is left at false
    crossentropy = builder.EndObject()
    nodes = builder.CreateNumpyVector(np.array(trainable, np.int32))

    builder.StartObject(11)
    builder.PrependUint32Slot(0, 1, 0)  # version
    for slot, code, options in ((1, ADAM, adam), (4, CATEGORICAL_CROSSENTROPY, crossentropy)):
        builder.PrependInt8Slot(slot, code, 0)
        builder.PrependUint8Slot(slot + 1, code + 1, 0)
        builder.PrependUOffsetTRelativeSlot(slot + 2, options, 0)
    builder.PrependInt32Slot(7, 5, 0)  # epochs
    builder.PrependInt32Slot(8, 8, 0)  # batch size
    builder.PrependUOffsetTRelativeSlot(10, nodes, 0)
    builder.Finish(builder.EndObject(), b"CTR0")
    return bytes(builder.Output())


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
    buffer.data = np.frombuffer(training_info(range(FIRST_TRAINABLE, len(graph.operators))), "u1")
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
