"""From layers to a model: a real file is written in memory and then read like any other."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from inspector.api.model import Model
from inspector.arguments import checked
from inspector.errors import InputError, LimitError
from inspector.formats.circle.loader import read_circle
from inspector.formats.reading.source import Source
from inspector.formats.tflite.loader.reader import read_tflite
from inspector.formats.tflite.writer import INLINE_BYTES
from inspector.ir import Array, Loss, Optimizer, Reduction
from inspector.teaching.composer import Composer
from inspector.teaching.layers import Layer, LayerWeight
from inspector.teaching.training_table import training_table

_BEFORE = "/before_activation"


@checked
def build(
    outputs: Layer | Sequence[Layer],
    *,
    name: str = "model",
    seed: int | None = 0,
    optimizer: Optimizer | str | None = None,
    loss: Loss | str | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    reduction: Reduction | str | None = None,
    frozen: Iterable[Layer | str] | Layer | str = (),
) -> Model:
    """The model that ends in `outputs`. Its inputs and nodes are in the order they were made.

    `seed` decides the weights that were not given. The other settings are training info: with any
    of them the model is a Circle file, and without, a TFLite file. `frozen` layers do not train.

    >>> inspector.build(inspector.Input((4,)).dense(2)).outputs[0].shape
    (1, 2)
    """
    ends = list(outputs) if isinstance(outputs, Sequence) else [outputs]
    if not ends or not all(isinstance(end, Layer) for end in ends):
        raise InputError("build takes a model's last layer, or a list of them.")
    names = _names(_leading_to(ends))
    _check_size(names)
    composer, random = Composer(), np.random.default_rng(seed)
    tensors: dict[Layer, int] = {}
    nodes: dict[str, int] = {}
    for layer, label in names.items():
        operands = [
            tensors[each]
            if isinstance(each, Layer)
            else _constant(composer, layer, label.removesuffix(_BEFORE), each, tensors, random)
            for each in layer.operands
        ]
        tensors[layer] = composer.activation(label, layer.shape)
        if layer.op:
            nodes[label] = composer.node(layer.op, operands, tensors[layer], **layer.options)

    fixed = _frozen_names(frozen, names)
    settings = (optimizer, loss, learning_rate, batch_size, epochs, reduction)
    training = None
    if fixed or any(setting is not None for setting in settings):
        trainable = [node for label, node in nodes.items() if label not in fixed]
        from_logits = not any(end.op == "SOFTMAX" for end in ends)
        training = training_table(*settings, trainable, from_logits)
    inputs = [tensors[layer] for layer in names if not layer.op]
    content = composer.finish(inputs, [tensors[end] for end in ends], training)
    read, suffix = (read_circle, "circle") if training else (read_tflite, "tflite")
    return Model.of(read(Source(content, f"{name}.{suffix}")))


def _leading_to(ends: list[Layer]) -> list[Layer]:
    found, waiting = set(ends), list(ends)
    while waiting:
        earlier = {each for each in waiting.pop().operands if isinstance(each, Layer)} - found
        found |= earlier
        waiting += earlier
    return sorted(found, key=lambda layer: layer.serial_number)


def _names(layers: list[Layer]) -> dict[Layer, str]:
    """A layer without a name is called after its kind: conv, conv_2 and so on."""
    taken = Counter(str(layer.name) for layer in layers if layer.name)
    if repeated := [name for name, uses in taken.items() if uses > 1]:
        raise InputError(f"More than one layer is named {repeated[0]!r}.")
    made: Counter[str] = Counter()

    def unused(kind: str) -> str:
        while True:
            made[kind] += 1
            if (name := kind if made[kind] == 1 else f"{kind}_{made[kind]}") not in taken:
                return name

    parts = {layer.part_of for layer in layers}
    names = {layer: str(layer.name or unused(layer.kind)) for layer in layers if layer not in parts}
    names |= {each.part_of: name + _BEFORE for each, name in names.items() if each.part_of}
    return {layer: names[layer] for layer in layers}


def _check_size(layers: Iterable[Layer]) -> None:
    constants = (
        each for layer in layers for each in layer.operands if isinstance(each, LayerWeight)
    )
    size = sum(4 * math.prod(constant.shape) for constant in constants)
    if size > INLINE_BYTES:
        raise LimitError(f"The weights take {size:,} bytes, and a model file holds at most 2 GB.")


def _frozen_names(frozen: Any, names: dict[Layer, str]) -> set[str]:
    known: dict[object, str] = {
        key: names[layer.part_of or layer] for layer in names for key in (layer, names[layer])
    }
    listed = [frozen] if isinstance(frozen, Layer | str) else list(frozen)
    if strays := [each for each in listed if each not in known]:
        raise InputError(f"{strays[0]!r} is frozen, but the model has no such layer.")
    return {known[each] for each in listed}


def _constant(
    composer: Composer,
    layer: Layer,
    label: str,
    constant: LayerWeight,
    tensors: dict[Layer, int],
    random: np.random.Generator,
) -> int:
    name, values = f"{label}/{constant.role}", _values(constant, random)
    if constant.role != "output_shape":
        return composer.constant(name, values)
    # This shape includes the batch size, which only a run knows: it is read from the input.
    source = next(each for each in layer.operands if isinstance(each, Layer))
    input_shape, batch, shape = (
        composer.integers(f"{label}/{part}", length)
        for part, length in (("input_shape", 4), ("batch", 1), (constant.role, 4))
    )
    begin, size, rest = (
        composer.constant(f"{label}/{part}", np.array(numbers, np.int32))
        for part, numbers in (("begin", [0]), ("size", [1]), ("sample_shape", values[1:]))
    )
    composer.node("SHAPE", [tensors[source]], input_shape, out_type="INT32")
    composer.node("SLICE", [input_shape, begin, size], batch)
    composer.node("CONCATENATION", [batch, rest], shape, axis=0)
    return shape


def _values(constant: LayerWeight, random: np.random.Generator) -> Array:
    if constant.values is not None:
        return constant.values
    if not constant.deviation:
        return np.zeros(constant.shape, np.float32)
    return random.standard_normal(constant.shape, np.float32) * np.float32(constant.deviation)
