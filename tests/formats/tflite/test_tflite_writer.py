"""Saved files, as LiteRT's generated classes, LiteRT and TFLite Micro read them."""

import io
import pickle
import zipfile
from dataclasses import replace

import flatbuffers
import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from circle_schema.v0_10 import circle

import inspector
from inspector import UnsupportedError
from inspector.formats.saving import save
from inspector.formats.tflite import writer
from inspector.formats.tflite.loader.definitions import fields_of
from inspector.formats.tflite.loader.litert_schema import TFLITE
from inspector.ir import Quantization, Storage, editing
from inspector.ir.editing import with_tensors
from tests.support import tflite_builder as tflite
from tests.support.judge import assert_matches
from tests.support.oracles import reference
from tests.support.tflite_builder import Graph, Op, T, const

WEIGHTS = np.random.default_rng(0).integers(-2, 2, (40, 32)).astype("b")


@pytest.fixture
def rewriting(monkeypatch):
    """A file that needs no change is otherwise copied."""
    monkeypatch.setattr(writer, "_is_aligned", lambda _: False)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list):
        return list(map(plain, value))
    if hasattr(value, "Pack"):
        return type(value).__name__, {name: plain(own) for name, own in vars(value).items()}
    return repr(value)


def fields(content):
    """Every field, wherever the buffers are."""
    kind = circle.Model.ModelT if content[4:8] == b"CIR0" else schema.ModelT
    model = kind.InitFromPackedBuf(content, 0)
    for buffer in model.buffers or ():
        if buffer.offset > 1 and buffer.size:
            buffer.data = np.frombuffer(content, "B", buffer.size, buffer.offset)
        buffer.offset = buffer.size = 0
    return plain(model)


def dense(dtype="int8", scale=0.5, values=WEIGHTS):
    operands = [T((1, 32), "int8", scale=0.1), const(values, dtype, scale=scale, name="w"), None]
    op = Op("FULLY_CONNECTED", operands, [T((1, 40), "int8", scale=2)], "FullyConnectedOptions")
    return tflite.assemble(Graph([op]))


def edited(model, name, values=None, **changes):
    if values is not None:
        changes["storage"] = Storage(values.view, values.nbytes)
    return with_tensors(model, lambda t: editing.edited(t, **changes) if t.name == name else t)


def test_public_models_lose_nothing(models, tmp_path, rewriting):
    paths = [*models.glob("tflite/*/*.tflite"), *models.glob("circle/*.circle")]
    assert paths
    for path in paths:
        model = inspector.load(path)
        saved = model.save(tmp_path / "saved")
        assert fields(saved.read_bytes()) == fields(path.read_bytes()), path.name
        again = inspector.load(saved)
        assert repr(again.metadata) == repr(model.metadata), path.name
        places = [t.storage.place for g in again.graphs for t in g.tensors if t.storage]
        assert not any(place[1] % 16 for place in places if place), path.name
        assert not again.placement.after_flatbuffer


def test_every_option_table_with_every_field_set(tmp_path, rewriting):
    model = dense()
    for union, field in (
        ("BuiltinOptions", "builtinOptions"),
        ("BuiltinOptions2", "builtinOptions2"),
    ):
        for kind, tag in vars(getattr(schema, union)).items():
            if kind.startswith("_") or not tag:
                continue
            options = getattr(schema, f"{kind}T")()
            own = fields_of(TFLITE, kind).items()
            types = {name.replace("_", ""): f.type for name, f in own}
            for name, default in vars(options).items():
                stated = types[name.lower()]
                pointer = "text" if stated == "text" else [0, 0, 0]
                number = 0 if "ubgraph" in name else not default if stated == "B" else 2
                setattr(options, name, pointer if default is None else number)
            operator = schema.OperatorT(inputs=[0], outputs=[2], debugMetadataIndex=3)
            vars(operator).update({field: options, f"{field}Type": tag})
            model.subgraphs[0].operators.append(operator)
    content = tflite.pack(model)
    assert fields(inspector.load(content).save(tmp_path / "m").read_bytes()) == fields(content)


def test_bytes_after_the_flatbuffer_come_inline_and_attachments_follow(tmp_path):
    model = dense()
    graph = model.subgraphs[0]
    model.buffers[graph.tensors[1].buffer] = schema.BufferT(offset=2048, size=WEIGHTS.size)
    model.operatorCodes.append(schema.OperatorCodeT(32, "own", builtinCode=32))
    graph.operators.append(
        schema.OperatorT(1, [2], [], largeCustomOptionsOffset=2000, largeCustomOptionsSize=3)
    )
    start = tflite.pack(model).ljust(2000, b"\0") + b"abc".ljust(48, b"\0")
    file = io.BytesIO(start + WEIGHTS.tobytes() + b"signed")
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "cat\ndog")
    loaded = inspector.load(file.getvalue())
    assert (
        loaded.placement.after_flatbuffer == loaded.placement.options_after_flatbuffer == {(0, 1)}
    )
    path = loaded.save(tmp_path / "m")
    content = path.read_bytes()
    saved = tflite.unpack(content)
    assert bytes(saved.buffers[1].data) == WEIGHTS.tobytes() and not saved.buffers[1].offset
    assert bytes(saved.subgraphs[0].operators[1].customOptions) == b"abc"
    assert zipfile.ZipFile(path).read("labels.txt") == b"cat\ndog"
    assert content[int.from_bytes(content[-6:-2], "little") :].startswith(b"PK\1\2")
    assert b"signedPK" in content


@pytest.mark.parametrize("given", [False, True])
def test_external_weights_come_inline(tmp_path, given):
    model = dense()
    weights = model.subgraphs[0].tensors[1]
    weights.buffer, weights.externalBuffer, model.buffers[1:] = 0, 7, []
    model.externalBufferGroups = [schema.ExternalBufferGroupT("w.bin")]
    model.externalBuffers = [schema.ExternalBufferT(7, 0, 3, WEIGHTS.size)]
    (tmp_path / "m.tflite").write_bytes(tflite.pack(model))
    (file := tmp_path / ("other.bin" if given else "w.bin")).write_bytes(b"123" + WEIGHTS.tobytes())
    loaded = inspector.load(tmp_path / "m.tflite", weights=file if given else None)
    assert loaded.placement.external == {(0, 1)}
    content = loaded.save(tmp_path / "saved").read_bytes()
    assert fields(content) == fields(tflite.pack(dense()))
    assert_matches(content)


def test_weights_too_large_for_a_flatbuffer_follow_it(tmp_path, monkeypatch, rewriting):
    monkeypatch.setattr(writer, "INLINE_BYTES", 1000)
    content = inspector.load(tflite.pack(dense())).save(tmp_path / "m").read_bytes()
    assert inspector.load(content).placement.after_flatbuffer == {(0, 1)}
    assert fields(content) == fields(tflite.pack(dense()))
    assert_matches(content, arithmetics=["litert"])


def test_what_the_quantizer_writes_runs_in_micro_once_saved(tmp_path):
    pytest.importorskip("ai_edge_quantizer")
    from ai_edge_quantizer import quantizer, recipe

    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1, 600)).astype("f"), rng.normal(size=(500, 600)).astype("f")
    operands = [T((1, 600)), const(weights), const(np.zeros(500, "f"))]
    op = Op("FULLY_CONNECTED", operands, [T((1, 500))], "FullyConnectedOptions")
    ends = ("run", 0, {"x": operands[0]}, {"y": op.outputs[0]})
    (path := tmp_path / "float.tflite").write_bytes(tflite.build(Graph([op]), signatures=[ends]))
    tool = quantizer.Quantizer(str(path), recipe.static_wi8_ai8())
    written = bytes(tool.quantize(tool.calibrate({"run": [{"x": x}]})).quantized_model)
    model = inspector.load(written)
    assert model.placement.after_flatbuffer
    content = model.save(tmp_path / "saved.tflite").read_bytes()
    assert fields(content) == fields(written)
    assert_matches(content)


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4, ml_dtypes.int2])
def test_edited_weights_and_scales(tmp_path, dtype):
    name, scales = np.dtype(dtype).name, np.linspace(0.1, 1, 40)
    model = inspector.load(tflite.pack(dense(name)))
    values = WEIGHTS[::-1].astype(dtype)
    model = edited(model, "w", values, quantization=Quantization.of(scales, 0, 0))
    expected = tflite.pack(dense(name, scales, WEIGHTS[::-1]))
    assert fields(save(model, tmp_path / "m").read_bytes()) == fields(expected)


def test_edited_blockwise_scales(models, tmp_path):
    model = inspector.load(models / "tflite/small/qwen_fc_blockwise_quantized.tflite")
    tensor = next(t for t in model.tensors if t.quantization and t.quantization.block_shape)
    pair = tensor.quantization.scales * 2, tensor.quantization.zero_points
    model = edited(model, tensor.name, quantization=replace(tensor.quantization, read=lambda: pair))
    saved = inspector.load(save(model, tmp_path / "m")).tensor(tensor.index)
    np.testing.assert_array_equal(saved.real(saved.data), 2 * tensor.real(tensor.data))


def test_edited_sparse_weights(models, tmp_path):
    model = inspector.load(models / "tflite/small/sparse_tensor.tflite")
    tensor = next(t for t in model.tensors if t.storage and t.storage.sparse)
    saved = inspector.load(save(edited(model, tensor.name, tensor.data * 2), tmp_path / "m"))
    np.testing.assert_array_equal(saved.tensor(tensor.index).data, tensor.data * 2)


def test_a_newer_field_is_copied_or_refused_by_name(tmp_path):
    class Newer:
        def Pack(self, builder):
            builder.StartObject(10)
            builder.PrependInt32Slot(9, 1, 0)
            return builder.EndObject()

    records = dense()
    records.subgraphs[0].operators[0].builtinOptions = Newer()
    model = inspector.load(content := tflite.pack(records))
    assert model.save(tmp_path / "m").read_bytes() == content
    with pytest.raises(UnsupportedError, match="field 9 of FullyConnectedOptions"):
        save(edited(model, "w", -WEIGHTS), tmp_path / "m")


def compressed(per_channel):
    """Two bits a weight. Each channel's table is rotated by its number."""
    model = dense(scale=np.linspace(0.1, 1, 40) if per_channel else 0.5)
    turns = np.arange(40 if per_channel else 1)[:, None]
    tables = ((np.arange(4) + turns) % 4 - 2).astype("b")
    indices = (WEIGHTS + 2 - turns) % 4
    model.buffers[1].data = (indices.reshape(-1, 4) @ [64, 16, 4, 1]).astype("B")
    builder = flatbuffers.Builder()
    builder.StartObject(3)
    builder.PrependInt32Slot(0, 1, 0)
    builder.PrependUint32Slot(1, 2, 0)
    builder.PrependUint8Slot(2, 2, 0)
    table = builder.EndObject()
    for slot in 0, 1:
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(table)
        listed = builder.EndVector()
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(slot, listed, 0)
        table = builder.EndObject()
    builder.Finish(table)
    for data in tables.tobytes(), builder.Output():
        model.buffers.append(schema.BufferT(np.frombuffer(data, "B")))
    model.metadata = [schema.MetadataT("COMPRESSION_METADATA", 3)]
    return tflite.pack(model), tflite.pack(
        dense(scale=model.subgraphs[0].tensors[1].quantization.scale)
    )


@pytest.mark.parametrize("per_channel", [False, True])
def test_compressed_weights_are_decoded_and_stay_compressed(tmp_path, per_channel, rewriting):
    content, uncompressed = compressed(per_channel)
    model, x = inspector.load(content), np.arange(32, dtype="b")[None]
    assert model.placement.compressed == {(0, 1)}
    (expected,) = reference("litert", uncompressed, [x])
    np.testing.assert_array_equal(model.run(x).outputs[0], expected[2])
    assert fields(model.save(tmp_path / "m").read_bytes()) == fields(content)
    saved = inspector.load(save(edited(model, "w", WEIGHTS[::-1] * 3), tmp_path / "m"))
    np.testing.assert_array_equal(saved.tensor("w").data, WEIGHTS[::-1] * 3)
    with pytest.raises(UnsupportedError, match="different values, but is compressed to 4"):
        save(edited(model, "w", WEIGHTS + x), tmp_path / "m")


@pytest.mark.parametrize(("dtype", "most"), [("int8", 127), ("int4", 7)])
def test_training_keeps_symmetric_weights_symmetric(dtype, most):
    model = inspector.load(tflite.pack(dense(dtype)))
    settings = {"loss": "mse", "optimizer": "adam", "learning_rate": 1000, "steps": 1}
    x, y = np.ones((1, 32), "f"), np.tile(np.float32([-200, 200]), (1, 20))
    values = model.train(x, y, straight_through=True, **settings).model.tensor("w").data.astype(int)
    assert (values.min(), values.max()) == (-most, most)


def test_a_trained_model_is_saved_the_same_after_pickling(tmp_path):
    model = inspector.sample("digits_circle")
    trained = model.train(model.example_inputs[:2], [1, 2], steps=1).model
    copied = pickle.loads(pickle.dumps(trained))
    assert copied.save(tmp_path / "a").read_bytes() == trained.save(tmp_path / "b").read_bytes()


def test_weights_that_become_equal_stay_apart(tmp_path):
    ops = [Op("ADD", [T((2,)), const(np.float32([at, 1]), name="w")], [T((2,))]) for at in (2, 3)]
    model = edited(inspector.load(tflite.build(Graph(ops))), "w", np.zeros(2, "f"))
    saved = inspector.load(save(model, tmp_path / "m"))
    assert len({t.storage.place for t in saved.tensors if t.storage}) == 2


def test_weights_behind_micros_decode_op_are_kept_and_not_guessed(tmp_path, rewriting):
    pytest.importorskip("tflite_micro")
    from tflite_micro.tensorflow.lite.micro.compression import compress, spec

    method = spec.LookUpTableCompression(index_bitwidth=2, mode=spec.PerTensor())
    content = bytes(compress(tflite.pack(dense()), [spec.Tensor(0, 1, [method])]))
    model = inspector.load(content)
    with pytest.raises(UnsupportedError, match="TFLM_DECODE"):
        model.run(np.ones((1, 32), "b"))
    assert fields(model.save(tmp_path / "m").read_bytes()) == fields(content)
