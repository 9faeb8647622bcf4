"""What is compared of a node, as keys from the strictest to the loosest."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from inspector.analysis.diffing.keys import digest, frozen
from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.errors import InspectorError
from inspector.formats.conventions import called_graphs
from inspector.formats.registry import format_of
from inspector.ir import Model, Node, Storage, Tensor
from inspector.ops.base.activation import Activation
from inspector.ops.base.kinds import Kind


class Label(NamedTuple):
    """Equal numbers mean equal nodes, as far as each field goes."""

    exact: int
    """Op, version, arguments, weights, and the results' shapes and encodings."""
    weights: int
    """Op, arguments and weights."""
    form: int
    """Op, arguments, and the weights' sizes."""
    op: int


class DiffSide:
    """One model's side of a diff. `numbers` is shared with the other side."""

    def __init__(self, model: Model, other: Model, numbers: dict[Hashable, int]) -> None:
        self.model = model
        self.dialect = dialect_of(model)
        self.across_formats = model.format != other.format
        self.conventions = format_of(model).conventions()
        self.translates = self.conventions is not format_of(other).conventions()
        """Whether the two files' own words for ops and options cannot be compared."""
        self.fused: dict[Node, Activation] = {}
        """Layers whose activation is a node of its own here, and not in the other model."""
        self._weights = weights_of(model)
        self._numbers = numbers
        self._digests: dict[Storage, Hashable] = {}
        self._encodings: dict[Tensor, Hashable] = {}

    def label(self, node: Node) -> Label:
        op: Hashable = node.domain, node.op
        if self.translates:
            bound = self.dialect.try_bind(node)
            op = bound.kind if bound else node.op
        settings = op, frozen(self.arguments(node))
        stored = [self.weight(node, slot) for slot in range(len(node.inputs))]
        weights = (
            settings,
            tuple(t and (t.shape, self.encoding(t), self.content(t)) for t in stored),
        )
        results = tuple((t.shape, t.shape_signature, self.encoding(t)) for t in node.outputs)
        inner = tuple(map(self.encoding, node.intermediates))
        form = settings, tuple(tensor and tensor.size for tensor in stored)
        keys = (weights, results, inner, node.version), weights, form, op
        return Label(*(self._numbers.setdefault(key, len(self._numbers)) for key in keys))

    def reshapes(self, node: Node) -> bool:
        """Between formats, a node that only gives new dims is judged by them, if known."""
        op = self.dialect.try_bind(node) if self.across_formats else None
        if op is None or op.kind != Kind.RESHAPE:
            return False
        return (
            len(node.outputs) == 1
            and node.outputs[0].has_rank
            and -1 not in node.outputs[0].shape[1:]
        )

    def defaults(self, node: Node) -> Mapping[str, Any]:
        return self.conventions.default_attributes(node)

    def arguments(self, node: Node) -> Mapping[str, Any]:
        """The attributes that are not at their defaults or, between formats, the summary's."""
        if self.translates:
            op = self.dialect.try_bind(node)
            entries = op.arguments(node) if op else dict(node.attributes)
            if any(name.startswith("pads") and str(v)[:1].isdigit() for name, v in entries.items()):
                entries.pop("padding", None)  # The pads are what counts, not the word for them.
            return entries
        if not node.attributes:
            return node.attributes
        defaults, graphs = self.defaults(node), called_graphs(node)
        return {
            name: value
            for name, value in node.attributes.items()
            if name not in graphs and name not in self.conventions.ignored_attributes
            if name not in defaults or frozen(value) != frozen(defaults[name])
        }

    def weight(self, node: Node, slot: int) -> Tensor | None:
        """The constant in a slot. One that is decoded first belongs to the node that uses it."""
        tensor = node.input(slot)
        if tensor is None or (
            node in self._weights.decoders
            and tensor is self._weights.stored(node.outputs[0])
            and self.model.graphs[node.graph].consumers(node.outputs[0])
        ):
            return None
        return self._weights.stored(tensor)

    def encoding(self, tensor: Tensor) -> Hashable:
        quantization = tensor.quantization
        if quantization is None:
            return tensor.type_name
        if tensor not in self._encodings:
            try:
                parameters = digest(quantization.scales) + digest(quantization.zero_points)
            except InspectorError as error:
                parameters = str(error).encode()
            layout = quantization.axes, quantization.block_shape
            self._encodings[tensor] = tensor.type_name, layout, parameters
        return self._encodings[tensor]

    def content(self, tensor: Tensor) -> Hashable:
        """A digest of the values, which are read and let go; unreadable ones go by their place."""
        storage = tensor.storage
        if storage is None:
            return None
        if storage not in self._digests:
            try:
                self._digests[storage] = digest(storage.read())
            except InspectorError:
                origin = self.model.origin
                place = frozenset(origin.paths), tensor.graph, tensor.index
                self._digests[storage] = origin.sha256(), place
        return self._digests[storage]
