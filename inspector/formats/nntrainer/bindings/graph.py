"""Makes the main graph from a description, layer by layer, with each op giving its own dims."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from inspector.errors import ModelError, UnsupportedError
from inspector.formats.nntrainer.bindings.layers import OPERATORS
from inspector.formats.nntrainer.bindings.parameters import WEIGHTS, WeightSpec, implied_keys
from inspector.formats.nntrainer.loader.layers import LayerSpec
from inspector.formats.nntrainer.loader.reader import Description
from inspector.ir import Graph, Model, Named, Node, Shape, Storage, Tensor, TensorFormat, dims_text
from inspector.ir.editing import edited
from inspector.ir.node_index import NodeIndex
from inspector.limits import limits
from inspector.ops.base.op import Op, Operand

_FLOAT = np.dtype(np.float32)
_UNKNOWN = (-1, -1, -1, -1)
_NOTES = {
    "output": "`output` is the old name of `multiout`, and is read as that.",
    "conv2dtranspose": (
        "conv2dtranspose uses every input cell here. Some nntrainer releases skip the cells past "
        "the kernel's size, and so give other numbers."
    ),
}


def complete(model: Model) -> Model:
    return _GraphBuilder(model).model() if isinstance(model, Description) else model


class _GraphBuilder:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._batch = description.training.batch_size or 1
        self._tensors: list[Tensor] = []
        self._nodes: dict[str, Node] = {}
        self._fed: dict[str, list[Tensor]] = {}
        self._shared: dict[str, list[Tensor | None]] = {}
        self._groups = _sharing_groups(description.layers)
        self._lost = _where_the_file_is_lost(description, self._groups)
        self._unplaced = ""
        """Why no more weights can be found in the file, once that is so."""
        self._wanted: dict[str, int] = {}
        for layer in description.layers:
            for name, output in layer.sources:
                self._wanted[name] = max(self._wanted.get(name, 1), output + 1)

    def model(self) -> Model:
        described = self._description
        for layer in described.layers:
            self._unplaced = self._unplaced or self._lost.get(layer, "")
            self._nodes[layer.name] = self._node(layer)
        nodes = tuple(self._nodes.values())
        inputs = [tensor for layer in described.input_layers for tensor in self._fed[layer.name]]
        outputs = self._results(described.output_layers)
        main = Graph(
            0,
            "main",
            tuple(self._tensors),
            nodes,
            _named("input", inputs),
            _named("output", outputs),
        )
        trainable = (
            n.index for n in nodes if n.op in WEIGHTS and n.attributes.get("trainable", True)
        )
        training = described.training
        if training.is_defined or described.label_layers:
            labels = tuple(self._results(described.label_layers))
            training = replace(training, trainable=tuple(map(NodeIndex, trainable)), labels=labels)
        ops = {node.op for node in nodes}
        notes = (
            *described.weights.check(complete=not self._unplaced),
            *described.notes,
            *(note for op, note in _NOTES.items() if op in ops),
        )
        kept = {f.name: getattr(described, f.name) for f in fields(Model) if f.init}
        graphs = (main, *described.graphs[1:])
        return replace(Model(**kept), graphs=graphs, training=training, notes=notes)

    def _results(self, layers: Sequence[LayerSpec]) -> list[Tensor]:
        return [tensor for layer in layers for tensor in self._nodes[layer.name].outputs]

    def _node(self, layer: LayerSpec) -> Node:
        called = self._description.backbones.get(layer)
        backbone = None if called is None else self._description.graphs[called]
        inputs = self._inputs(layer, backbone)
        shape = inputs[0].shape if inputs[0].has_rank else _UNKNOWN
        keys = dict(layer.attributes)
        if inputs[0].has_rank:
            keys = keys | implied_keys(layer.type, keys, shape) | keys
        if layer.type == "split":
            limits.enforce("nodes", keys.get("split_number", 0), f"{layer.section.place()}: parts")
        if backbone is not None:
            keys["backbone_inputs"] = tuple(tensor.shape for tensor in backbone.inputs)
            keys["backbone_outputs"] = tuple(tensor.shape for tensor in backbone.outputs)
        weights = self._weights(layer, keys, shape) if layer.type in WEIGHTS else []
        node = Node(
            0,
            len(self._nodes),
            layer.type,
            layer.name,
            (*inputs, *weights),
            (),
            MappingProxyType(keys),
            domain="" if layer.known else "custom",
            subgraphs=() if called is None else (called,),
        )
        shapes = self._shapes(layer, node)
        name = layer.result or layer.name
        name += ":output" * (name in self._fed)  # The model's input has the plain name.
        outputs = self._values(layer, name, shapes, backbone.outputs if backbone else ())
        missing = any(weight and weight.storage and not weight.storage.place for weight in weights)
        undecoded = (self._missing(),) if missing else ()
        return edited(node, outputs=tuple(outputs), undecoded=undecoded)

    def _missing(self) -> str:
        cause = self._unplaced or "the dims of its input are not known"
        return f"its weights cannot be found, because {cause}"

    def _inputs(self, layer: LayerSpec, backbone: Graph | None) -> list[Tensor]:
        section = layer.section
        stated = [(self._batch, *dims) for dims in layer.input_shapes]
        inputs = []
        for name, output in layer.sources:
            results = self._nodes[name].outputs
            if output >= len(results):
                source = name.partition("/")[0]
                raise section.error("input_layers", f"{source} has no output {output}")
            inputs.append(results[output])
        if not inputs:
            like = backbone.inputs if backbone else ()
            inputs = self._values(layer, layer.name, stated or [None], like)
            self._fed[layer.name] = inputs
        elif stated and all(t.has_rank for t in inputs) and stated != [t.shape for t in inputs]:
            raise section.error("input_shape", f"its input_layers give {_listed(inputs)}")
        if layer.known and len(inputs) > 1 and not OPERATORS[layer.type].roles.endswith("*"):
            key = "input_layers" if layer.sources else "input_shape"
            raise section.error(key, f"{layer.type} takes one input, not {len(inputs)}")
        return inputs

    def _shapes(self, layer: LayerSpec, node: Node) -> list[Shape | None]:
        """None for dims that are not known. A layer that does not fit its inputs is an error."""
        wanted = self._wanted.get(layer.name, 1)
        inputs = [tensor for tensor in node.inputs if tensor is not None]
        if not layer.known or any(tensor.size is None for tensor in inputs):
            return [None] * wanted
        try:
            bind = OPERATORS[layer.type].bind
            assert not (bind is None or isinstance(bind, Op))
            shapes = bind(node).shapes(*(t and Operand(t.shape, t.dtype) for t in node.inputs))
        except UnsupportedError:
            return [None] * wanted
        except (ModelError, ValueError) as error:
            given = _listed(inputs[: len(layer.sources) or len(layer.input_shapes)])
            raise layer.section.error(_blamed(layer), f"{error} (it is given {given})") from error
        assert shapes is not None
        if min(shapes[0]) < 1:
            problem = f"nothing is left of its input, which is {_listed(inputs[:1])}"
            raise layer.section.error(_blamed(layer), problem)
        return [*shapes] * (wanted if layer.type in ("multiout", "output") else 1)

    def _values(
        self, layer: LayerSpec, name: str, shapes: Sequence[Shape | None], like: Sequence[Tensor]
    ) -> list[Tensor]:
        """`like` are a backbone's own tensors for these, whose order of axes is kept."""
        values = []
        for at, shape in enumerate(shapes):
            own = f"{name}({at})" if len(shapes) > 1 else name
            if shape is None:
                values.append(self._tensor(layer, own, (), has_rank=False))
                continue
            image = at < len(like) and like[at].layout is not TensorFormat.UNKNOWN
            layout = like[at].layout if image else TensorFormat.NCHW
            signature = ("N", *shape[1:])
            values.append(self._tensor(layer, own, shape, layout=layout, shape_signature=signature))
        return values

    def _weights(self, layer: LayerSpec, keys: dict[str, Any], shape: Shape) -> list[Tensor | None]:
        wanted = WEIGHTS[layer.type](keys, shape)
        while wanted[-1] is None:
            wanted.pop()
        group = self._groups[layer]
        if group not in self._shared:
            self._shared[group] = [
                weight and self._weight(layer, group, weight) for weight in wanted
            ]
        weights = self._shared[group]
        if [w and w.shape for w in weights] != [w and w.shape for w in wanted]:
            raise layer.section.error("shared_from", f"its weights' dims are not those of {group}")
        return weights

    def _weight(self, layer: LayerSpec, owner: str, weight: WeightSpec) -> Tensor:
        file = self._description.weights
        if -1 in weight.shape and file.source is not None:
            self._unplaced = self._unplaced or f"the dims of {layer.name}'s weights are not known"
        if -1 in weight.shape or self._unplaced:
            storage = Storage(partial(_refuse, self._missing()), 0)
        else:
            storage = file.take(weight.shape, weight.initializer)
        limits.enforce("run_bytes", file.used, f"{layer.section.place()}: bytes of weights")
        name = f"{owner}:{weight.name}"
        return self._tensor(layer, name, weight.shape, layout=weight.layout, storage=storage)

    def _tensor(self, layer: LayerSpec, name: str, shape: Shape, **details: Any) -> Tensor:
        size = math.prod(shape) * _FLOAT.itemsize
        if size > limits.in_force("run_bytes"):
            dims = dims_text(shape)
            limits.enforce("run_bytes", size, f"{layer.section.place()}: bytes for dims of {dims}")
        self._tensors.append(
            Tensor(0, len(self._tensors), name, shape, _FLOAT, "float32", **details)
        )
        return self._tensors[-1]


def _refuse(reason: str) -> NoReturn:
    raise UnsupportedError(reason)


def _sharing_groups(layers: Sequence[LayerSpec]) -> dict[LayerSpec, str]:
    """For each layer with weights, the layer that they are named after."""
    weighted = [layer for layer in layers if layer.type in WEIGHTS]
    groups = {layer: layer.attributes.get("shared_from", layer.name) for layer in weighted}
    owners = {layer.name for layer in weighted if groups[layer] == layer.name}
    for layer, owner in groups.items():
        if owner not in owners:
            raise layer.section.error("shared_from", f"{owner} has no weights of its own")
    return groups


def _where_the_file_is_lost(
    described: Description, groups: dict[LayerSpec, str]
) -> dict[LayerSpec, str]:
    """The layers from which on nothing tells where in the file the weights lie, and why."""
    if described.weights.source is None:
        return {}
    lost = {
        layer: f"{layer.name}, of the unknown type {layer.type}, may have some earlier in the file"
        for layer in described.layers
        if not layer.known
    }
    first: dict[str, LayerSpec] = {}
    previous = None
    for layer, group in groups.items():
        if first.setdefault(group, layer) is not layer and group != previous:
            lost[first[group]] = (
                f"nntrainer may save {group}'s shared weights at their first use or at their last"
            )
        previous = group
    return lost


def _blamed(layer: LayerSpec) -> str:
    """The key that most decides whether the layer fits its inputs."""
    keys = "distribute kernel_size pool_size pooling target_shape direction split_number"
    keys += " start_dimension backbone axis input_layers input_shape"
    return next((key for key in keys.split() if key in layer.section.values), "")


def _listed(tensors: Sequence[Tensor]) -> str:
    return ", ".join(":".join(map(str, tensor.shape[1:])) for tensor in tensors[:10])


def _named(kind: str, tensors: Sequence[Tensor]) -> Named[Tensor]:
    return Named(kind, ((tensor.name, tensor) for tensor in tensors))
