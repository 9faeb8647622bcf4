"""What follows from a layer's keys and its input's dims: its weights, and some defaults."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inspector.ir import Shape, TensorFormat

Keys = Mapping[str, Any]


class WeightSpec(NamedTuple):
    name: str
    shape: Shape
    initializer: str
    layout: TensorFormat = TensorFormat.UNKNOWN


def implied_keys(op: str, keys: Keys, shape: Shape) -> dict[str, Any]:
    if op == "batch_normalization":
        return {"axis": 1 if shape[1] > 1 else 3}
    if op == "concat":
        return {"axis": 3 if shape[1] > 1 else 1}
    return {"split_number": shape[keys["axis"]]} if op == "split" else {}


def _weight(keys: Keys, name: str, *shape: int) -> WeightSpec:
    return WeightSpec(name, shape, keys.get("weight_initializer", "xavier_uniform"))


def _bias(keys: Keys, size: int, name: str = "bias") -> WeightSpec | None:
    initializer = keys.get("bias_initializer", "zeros")
    return None if keys.get("disable_bias") else WeightSpec(name, (size,), initializer)


def _dense(keys: Keys, shape: Shape) -> list[WeightSpec | None]:
    weights = [_weight(keys, "weight", shape[3], keys["unit"]), _bias(keys, keys["unit"])]
    if rank := keys.get("lora_rank"):
        weights.append(WeightSpec("loraA", (shape[3], rank), "zeros"))
        weights.append(WeightSpec("loraB", (rank, keys["unit"]), "lecun_normal"))
    return weights


def _convolution(keys: Keys, shape: Shape) -> list[WeightSpec | None]:
    size = keys["kernel_size"]
    size = size if isinstance(size, tuple) else (1, size)
    filters = _weight(keys, "filter", keys["filters"], shape[1], *size)
    return [filters._replace(layout=TensorFormat.OIHW), _bias(keys, keys["filters"])]


def _normalizing(keys: Keys, shape: Shape, **defaults: str) -> list[WeightSpec | None]:
    return [
        WeightSpec(name, shape, keys.get(f"{name}_initializer", default))
        for name, default in (defaults | {"gamma": "ones", "beta": "zeros"}).items()
    ]


def _batch_normalization(keys: Keys, shape: Shape) -> list[WeightSpec | None]:
    size = shape[keys.get("axis", 1)]
    return _normalizing(keys, (size,), moving_mean="zeros", moving_variance="ones")


def _layer_normalization(keys: Keys, shape: Shape) -> list[WeightSpec | None]:
    return _normalizing(keys, tuple(shape[at] if at in keys["axis"] else 1 for at in range(4)))


def _recurrent(gates: int) -> Callable[[Keys, Shape], list[WeightSpec | None]]:
    def weights(keys: Keys, shape: Shape) -> list[WeightSpec | None]:
        width, merged = gates * keys["unit"], keys["integrate_bias"]
        return [
            weight
            for way in ("", "reverse_")[: 1 + keys.get("bidirectional", False)]
            for weight in (
                _weight(keys, f"{way}weight_ih", shape[3], width),
                _weight(keys, f"{way}weight_hh", keys["unit"], width),
                _bias(keys, width, f"{way}bias_h" if merged else f"{way}bias_ih"),
                None if merged else _bias(keys, width, f"{way}bias_hh"),
            )
        ]

    return weights


WEIGHTS: dict[str, Callable[[Keys, Shape], list[WeightSpec | None]]] = {
    "fully_connected": _dense,
    "conv2d": _convolution,
    "conv1d": _convolution,
    "conv2dtranspose": _convolution,
    "batch_normalization": _batch_normalization,
    "layer_normalization": _layer_normalization,
    "embedding": lambda keys, _: [_weight(keys, "embedding", keys["in_dim"], keys["out_dim"])],
    "rnn": _recurrent(1),
    "lstm": _recurrent(4),
    "gru": _recurrent(3),
}
"""In the file's order, which is also that of the operands after the input. None is omitted."""
