"""Sections to layers, with the layers of backbones spliced in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from inspector.errors import ModelError
from inspector.formats.nntrainer.loader.keys import COMMON_KEYS, LAYER_KEYS
from inspector.formats.nntrainer.loader.syntax import IniSection, read_sections, word
from inspector.formats.nntrainer.loader.values import (
    Connection,
    Key,
    boolean,
    did_you_mean,
    read_key,
    read_keys,
)
from inspector.formats.reading.source import Source, neighbour
from inspector.ir import Shape
from inspector.limits import limits

DATA_SECTIONS = ("dataset", "train_set", "valid_set", "test_set")
_NOT_LAYERS = ("model", "optimizer", "learningratescheduler", *DATA_SECTIONS)
_MOST_NOTES = 10


@dataclass(eq=False)
class LayerSpec:
    section: IniSection
    """Where it is written, or where the key is that it was made for."""
    name: str
    type: str
    attributes: dict[str, Any]
    sources: tuple[Connection, ...] = ()
    input_shapes: tuple[Shape, ...] = ()
    """Each C, H, W."""
    result: str = ""
    """The name of its output, if not its own."""

    @property
    def known(self) -> bool:
        return self.type in LAYER_KEYS


def read_layers(root: Source, sections: Mapping[str, IniSection]) -> list[LayerSpec]:
    """In the file's order."""
    layers: dict[str, LayerSpec] = {}
    for layer in _spliced(root, sections, (root.path and root.path.resolve(),)):
        if layer.name in layers:
            other = layers[layer.name].section.file
            raise layer.section.error("", f"{other} has already given a layer this name")
        layers[layer.name] = layer
        limits.enforce("nodes", len(layers), f"Layers in {root.name}")
    if not layers:
        raise ModelError(f"{root.name} has no layers: no section has a type or a backbone key.")
    return list(layers.values())


def unknown_type_notes(layers: Sequence[LayerSpec]) -> Iterator[str]:
    """An unknown type may be a plug-in, or a slip of the hand."""
    unknown = {layer.type: layer.section for layer in layers if not layer.known}
    for kind, section in islice(unknown.items(), _MOST_NOTES):
        problem = f"{kind!r} is not a known layer type, so the dims after it are unknown."
        yield f"{section.place('type')}: {problem} {did_you_mean(kind, LAYER_KEYS)}".rstrip()


def named_file(root: Source, section: IniSection, key: str) -> Source:
    """nntrainer resolves every path from the folder of the file that was opened."""
    try:
        return neighbour(root, section.values[key])
    except ModelError as error:
        raise section.error(key, error) from error


def _spliced(
    root: Source, sections: Mapping[str, IniSection], including: tuple[Path | None, ...]
) -> Iterator[LayerSpec]:
    for section in sections.values():
        if section.name in _NOT_LAYERS:
            continue
        backbone = section.values.get("backbone")
        if backbone is None:
            yield _layer(section)
        elif backbone.lower().endswith(".ini"):
            yield from _backbone(root, section, including)
        elif backbone.lower().endswith(".tflite"):
            values = section.values | {"type": "backbone_tflite", "model_path": backbone}
            del values["backbone"]
            yield replace(_layer(replace(section, values=values)), section=section)
        else:
            raise section.error("backbone", f"expected a .ini or .tflite file, not {backbone!r}")


def _backbone(
    root: Source, section: IniSection, including: tuple[Path | None, ...]
) -> Iterator[LayerSpec]:
    """Of the section's other keys only `trainable` counts, and it overrides the layers' own."""
    source = named_file(root, section, "backbone")
    path = source.path and source.path.resolve()
    if path in including:
        raise section.error("backbone", f"{source.name} would include itself")
    limits.enforce("nesting", len(including), f"{section.place('backbone')}: depth of backbones")
    trainable = read_key(section, "trainable", boolean, section.values.get("trainable", "true"))
    empty = True
    for layer in _spliced(root, read_sections(source), (*including, path)):
        layer.attributes.pop("trainable", None)
        if not trainable:
            layer.attributes["trainable"] = False
        empty = False
        yield layer
    if empty:
        raise section.error("backbone", f"{source.name} has no layers")


def _layer(section: IniSection) -> LayerSpec:
    if "type" not in section.values:
        raise section.error("type", "the key is missing, and every nntrainer layer needs it")
    if not section.name:
        raise section.error("", "a layer needs a name between the brackets")
    if word(section.values["type"]) == "tflite":
        section = replace(section, values=section.values | {"type": "backbone_tflite"})
    # A layer of an unknown type keeps its own keys as text.
    own = LAYER_KEYS.get(word(section.values["type"]))
    keys = (
        dict.fromkeys(section.values, Key(str)) | COMMON_KEYS if own is None else COMMON_KEYS | own
    )
    values = read_keys(section, keys)
    values.pop("name", None)  # The section's name overrides it.
    kind, sources = values.pop("type"), values.pop("input_layers", ())
    shapes = values.pop("input_shape", ())
    return LayerSpec(section, section.name, kind, values, sources, shapes)
