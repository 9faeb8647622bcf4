"""Writes Circle files for tests, with the classes of any version of its schema."""

from importlib import import_module

import flatbuffers
import numpy as np

from tests.support.tflite_builder import Graph, Op, build


def schema(version="0_10"):
    return import_module(f"circle_schema.v{version}.circle")


def unpack(tflite_content, version="0_10"):
    """A TFLite model as Circle's ModelT, to change before `pack`."""
    return schema(version).Model.ModelT.InitFromPackedBuf(tflite_content, 0)


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0")
    return bytes(builder.Output())


def own_op(code, inputs, output, options=None, version="0_10", **fields):
    """A model of one of Circle's own ops, as a ModelT. `fields` are in the schema's camel case."""
    circle = schema(version)
    model = unpack(build(Graph([Op("ADD", inputs, [output])])), version)
    model.operatorCodes[0].deprecatedBuiltinCode = getattr(
        circle.BuiltinOperator.BuiltinOperator, code
    )
    if options:
        operator = model.subgraphs[0].operators[0]
        operator.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, options)
        operator.builtinOptions = getattr(getattr(circle, options), options + "T")()
        vars(operator.builtinOptions).update(fields)
    return model


def training_info(scalars=(), tables=(), trainable=None):
    """CIRCLE_TRAINING. `scalars` is {slot: integer}; `tables` is {slot: its fields in order}."""
    builder = flatbuffers.Builder()
    pointers = {} if trainable is None else {10: builder.CreateNumpyVector(np.int32(trainable))}
    for slot, values in dict(tables).items():
        builder.StartObject(len(values))
        for at, value in enumerate(values):
            add = builder.PrependBoolSlot if isinstance(value, bool) else builder.PrependFloat32Slot
            add(at, value, 0)
        pointers[slot] = builder.EndObject()
    builder.StartObject(11)
    for slot, value in dict(scalars).items():
        (builder.PrependInt32Slot if slot in (7, 8) else builder.PrependInt8Slot)(slot, value, None)
    for slot, pointer in pointers.items():
        builder.PrependUOffsetTRelativeSlot(slot, pointer, 0)
    builder.Finish(builder.EndObject(), b"CTR0")
    return bytes(builder.Output())
