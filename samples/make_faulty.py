"""Makes a badly quantized copy of the int8 digit model.

One layer gets the range that calibration on nearly blank images would give it: far too narrow, so
its larger results are clipped. Everything else is adjusted as a converter would, so the file is
valid. Needs `ai-edge-litert`:

    python samples/make_faulty.py
"""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

DATA = Path(__file__).parent / "data"
NODE = 2
NARROWING = 12


def rescale(model: schema.ModelT, node: int, factor: float) -> None:
    """Multiply the scale of a node's result, and requantize the biases that depend on it."""
    graph = model.subgraphs[0]
    result = graph.operators[node].outputs[0]
    quantization = graph.tensors[result].quantization
    quantization.scale = quantization.scale * np.float32(factor)
    for reader in graph.operators:
        if reader.inputs[0] == result and len(reader.inputs) == 3:
            bias = graph.tensors[reader.inputs[2]]
            bias.quantization.scale = bias.quantization.scale * np.float32(factor)
            buffer = model.buffers[bias.buffer]
            steps = np.rint(buffer.data.view("<i4") / factor).clip(-(2**31), 2**31 - 1)
            buffer.data = steps.astype("<i4").view(np.uint8)


def faulty(healthy: bytes) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(healthy, 0)
    rescale(model, NODE, 1 / NARROWING)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(io.BytesIO(healthy)) as source, zipfile.ZipFile(file, "a") as archive:
        for name in source.namelist():
            archive.writestr(zipfile.ZipInfo(name), source.read(name))
    return file.getvalue()


if __name__ == "__main__":
    content = faulty((DATA / "digits_int8.tflite").read_bytes())
    (DATA / "digits_int8_faulty.tflite").write_bytes(content)
