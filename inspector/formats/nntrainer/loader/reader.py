"""A `.ini` file to a description of its layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from inspector.formats.nntrainer.loader.backbones import read_backbones
from inspector.formats.nntrainer.loader.ends import as_listed, attach_losses, leaves
from inspector.formats.nntrainer.loader.layers import (
    DATA_SECTIONS,
    LayerSpec,
    read_layers,
    unknown_type_notes,
)
from inspector.formats.nntrainer.loader.network import connect, in_order
from inspector.formats.nntrainer.loader.syntax import IniSection, read_sections
from inspector.formats.nntrainer.loader.training import model_settings, read_training
from inspector.formats.nntrainer.loader.weights import WeightFile
from inspector.formats.reading.source import Source
from inspector.ir import Graph, Loss, Model, Named, Reduction, TrainingInfo


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Description(Model):
    """A model whose main graph is still empty.

    The file gives the dims of the inputs only. All other dims, and with them the weights, follow
    from what the layers compute, so the dialect's `complete` makes the graph.
    """

    layers: Sequence[LayerSpec]
    """In nntrainer's order."""
    input_layers: Sequence[LayerSpec]
    label_layers: Sequence[LayerSpec]
    output_layers: Sequence[LayerSpec]
    """The labelled ones first."""
    backbones: Mapping[LayerSpec, int]
    """The graph that each TFLite layer calls."""
    weights: WeightFile


def read(source: Source, weights: Source | None) -> Description:
    sections = read_sections(source)
    model = sections.get("model", IniSection(source.name, "model"))
    settings = model_settings(sections)
    notes: list[str] = []
    training = read_training(sections, settings, notes)

    layers = connect(read_layers(source, sections))
    in_order(layers)  # A cycle is reported before it can hide the last layer.
    targets = attach_losses(layers, settings.get("loss"), model)
    layers = in_order(layers)
    roots = {layer: [layer.name] for layer in layers if not layer.sources}
    labelled = {
        layer: [targets[layer].alias, layer.section.name] for layer in layers if layer in targets
    }
    labels = as_listed(labelled, settings.get("label_layers", ()), model, "label_layers")
    graphs, backbones = read_backbones(source, layers)
    main = Graph(0, "main", (), (), Named("input", ()), Named("output", ()))
    return Description(
        "nntrainer",
        source,
        (main, *graphs),
        metadata=MappingProxyType(
            {
                name: MappingProxyType(sections[name].values)
                for name in DATA_SECTIONS
                if name in sections
            }
        ),
        training=_with_losses(training, [targets[layer].loss for layer in labels]),
        notes=(*notes, *unknown_type_notes(layers)),
        layers=layers,
        input_layers=as_listed(roots, settings.get("input_layers", ()), model, "input_layers"),
        label_layers=labels,
        output_layers=list(dict.fromkeys([*labels, *leaves(layers)])),
        backbones=backbones,
        weights=WeightFile(source, model, weights),
    )


def _with_losses(training: TrainingInfo, losses: list[Loss]) -> TrainingInfo:
    """Where the labels' losses differ, no one of them is the model's."""
    if set(losses) <= {Loss.UNDEFINED}:
        return training
    alike = len(set(losses)) == 1
    return replace(
        training,
        loss=losses[0] if alike else Loss.UNDEFINED,
        loss_options=MappingProxyType({} if alike else {"per_label": tuple(losses)}),
        reduction=Reduction.SUM_OVER_BATCH_SIZE,
        defaults=training.defaults | {"reduction"},
    )
