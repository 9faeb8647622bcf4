"""Which layers take the model's inputs, and which give the predictions that labels are for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspector.formats.nntrainer.loader.layers import LayerSpec
from inspector.formats.nntrainer.loader.network import follow
from inspector.formats.nntrainer.loader.syntax import IniSection
from inspector.formats.nntrainer.loader.values import Connection
from inspector.ir import Loss

_LOSSES = {
    "mse": Loss.MEAN_SQUARED_ERROR,
    "cross_softmax": Loss.CATEGORICAL_CROSSENTROPY,
    "cross_sigmoid": Loss.BINARY_CROSSENTROPY,
}


class Target(NamedTuple):
    """What a labelled layer's output is scored by."""

    loss: Loss
    alias: str
    """nntrainer's name for the loss layer, by which `label_layers` may list it."""


def leaves(layers: Sequence[LayerSpec]) -> list[LayerSpec]:
    used = {source.layer for layer in layers for source in layer.sources}
    return [layer for layer in layers if layer.name not in used]


def attach_losses(
    layers: list[LayerSpec], loss: str | None, model: IniSection
) -> dict[LayerSpec, Target]:
    """The labelled layers. A loss that changes the prediction is added to `layers`."""
    targets = {
        layer: Target(_LOSSES[layer.type], layer.name) for layer in layers if layer.type in _LOSSES
    }
    if loss is None:
        return targets
    for at, leaf in enumerate([leaf for leaf in leaves(layers) if leaf not in targets]):
        kind = _cross_entropy(leaf, model) if loss == "cross" else loss
        chain = [leaf]
        if loss.startswith("cross_"):
            follow(chain, kind, f"{kind}{at}")
            layers.append(chain[-1])
        targets[chain[-1]] = Target(_LOSSES.get(kind, Loss.UNDEFINED), f"{kind}{at}")
    return targets


def _cross_entropy(leaf: LayerSpec, model: IniSection) -> str:
    function = leaf.attributes.get("activation")
    if function in ("softmax", "sigmoid"):
        return f"cross_{function}"
    if leaf.known:
        raise model.error(
            "loss", f"cross needs [{leaf.section.name}] to end in a softmax or sigmoid activation"
        )
    return "cross"


def as_listed(
    names: Mapping[LayerSpec, Sequence[str]],
    listed: Sequence[Connection],
    model: IniSection,
    key: str,
) -> list[LayerSpec]:
    """The layers of `names` in the order that the key lists them, or else in their own."""
    by_name = {name: layer for layer, aliases in names.items() for name in aliases}
    found = [by_name[entry.layer] for entry in listed if entry.layer in by_name]
    if listed and not len(listed) == len(set(found)) == len(names):
        expected = ", ".join(layer.section.name for layer in names) or "none"
        raise model.error(key, f"it must list each of these layers once: {expected}")
    return found or list(names)
