"""A ModelProto to the IR."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto

from inspector.errors import ModelError
from inspector.formats.onnx.loader.annotations import annotated
from inspector.formats.onnx.loader.constants import Constant, Constants
from inspector.formats.onnx.loader.functions import RUN_BY_DEFINITION, definition, instance
from inspector.formats.onnx.loader.inference import inferred
from inspector.formats.onnx.loader.metadata import described
from inspector.formats.onnx.loader.ordering import sort_nodes
from inspector.formats.onnx.loader.scopes import node_scope
from inspector.formats.onnx.loader.types import ValueType, as_text, read_type, type_of
from inspector.formats.onnx.loader.wire import without_weights
from inspector.formats.reading.source import Source
from inspector.ir import Graph, Model, Named, Node, Tensor
from inspector.ir.editing import edited
from inspector.limits import limits

Opsets = Mapping[str, int]
_NO_ATTRIBUTES: Mapping[str, Any] = MappingProxyType({})
_UNTYPED = ValueType()


def read_model(source: Source, weights: Source | None) -> Model:
    try:
        with source.content() as content:
            proto = ModelProto.FromString(without_weights(content))
        if not proto.HasField("graph") or not proto.opset_import:
            raise ValueError("it has no graph, or no opset")
        sort_nodes(proto)
        reader = _Reader(proto, Constants(source, weights))
        reader.graph(proto.graph, inferred(proto), _opsets(proto.opset_import))
    except (ValueError, LookupError, DecodeError) as error:
        raise ModelError(f"{source.name} is a damaged or cut-short ONNX model: {error}.") from error
    locations = sorted(reader.constants.locations)
    if weights is not None and len(locations) != 1:
        raise ModelError(f"weights= names one file, but {source.name} uses {len(locations)}.")
    graphs = tuple(graph for _, graph in sorted(reader.graphs.items()))
    return Model("onnx", source, graphs, **described(proto, graphs[0], locations))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else as_text(name)


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> Opsets:
    return {_domain(entry.domain): entry.version for entry in imports}


class _Scope:
    """The values of one graph, by name."""

    def __init__(self, index: int, types: dict[str, ValueType], outer: _Scope | None) -> None:
        self.index = index
        self.tensors: list[Tensor] = []
        self.captured: dict[Tensor, Tensor] = {}
        """For each outer value that the graph uses, the input that stands for it."""
        self._types = types
        self._outer = outer
        self._named: dict[str, Tensor] = {}

    def define(self, name: str, constant: Constant | None = None) -> Tensor:
        kind, storage = constant or (self._types.get(name, _UNTYPED), None)
        tensor = kind.tensor(self.index, len(self.tensors), as_text(name), storage)
        self.tensors.append(tensor)
        self._named[name] = tensor
        return tensor

    def has(self, name: str) -> bool:
        return name in self._named or (self._outer is not None and self._outer.has(name))

    def use(self, name: str) -> Tensor:
        """A name that nothing defines still gets a tensor; a run then reports it."""
        if name in self._named:
            return self._named[name]
        if self._outer is None or not self._outer.has(name):
            return self.define(name)
        outer = self._outer.use(name)
        self._types[name] = type_of(outer)
        return self.captured.setdefault(outer, self.define(name))


class _Reader:
    def __init__(self, model: ModelProto, constants: Constants) -> None:
        self.constants = constants
        self.graphs: dict[int, Graph] = {}
        self._model = model
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._types: dict[bytes, ValueType] = {}
        self._started = self._nodes = 0

    def graph(
        self, proto: GraphProto, typed: GraphProto, opsets: Opsets, outer: _Scope | None = None
    ) -> _Scope:
        """`typed` is the same graph after inference."""
        limits.enforce("nesting", self._started - len(self.graphs), "Depth of graphs and functions")
        self._nodes += len(proto.node)
        limits.enforce("nodes", self._nodes, "Nodes in the model, with its functions expanded")
        values = (*typed.output, *typed.value_info, *typed.input)
        scope = _Scope(self._started, {v.name: self._type(v.type) for v in values}, outer)
        self._started += 1
        # Older files list their initializers among the inputs as well.
        stored = {each.name: self.constants.dense(each) for each in proto.initializer}
        stored |= {s.values.name: self.constants.sparse(s) for s in proto.sparse_initializer}
        inputs = [scope.define(each.name) for each in proto.input if each.name not in stored]
        for name, constant in stored.items():
            scope.define(name, constant)
        nodes = tuple(
            self._node(at, node, typed, scope, opsets) for at, node in enumerate(proto.node)
        )
        outputs = [scope.use(each.name) for each in proto.output]
        graph = Graph(
            scope.index,
            as_text(proto.name),
            tuple(scope.tensors),
            nodes,
            Named("input", ((t.name, t) for t in (*inputs, *scope.captured.values()))),
            Named("output", ((t.name, t) for t in outputs)),
        )
        self.graphs[scope.index] = annotated(graph)
        return scope

    def _type(self, proto: onnx.TypeProto) -> ValueType:
        key = proto.SerializeToString()  # Few differ, and this is quicker than reading one.
        if key not in self._types:
            self._types[key] = read_type(proto)
        return self._types[key]

    def _node(
        self, index: int, proto: NodeProto, typed: GraphProto, scope: _Scope, opsets: Opsets
    ) -> Node:
        op, label, domain = as_text(proto.op_type), as_text(proto.name), _domain(proto.domain)
        version, results = opsets.get(domain, 1), proto.output[:]
        stated = proto.attribute[:]  # A slice is read in one call, and a loop takes one for each.
        if op == "Constant" and not domain and len(stated) == len(results) == 1:
            value = scope.define(results[0], self.constants.of_attribute(stated[0]))
            return Node(scope.index, index, op, label, (), (value,), _NO_ATTRIBUTES, "", version)
        inputs = [scope.use(name) if name else None for name in proto.input[:]]
        attributes: dict[str, Any] = {}
        bodies, undecoded = [], []
        for at, attribute in enumerate(stated):
            if attribute.type == AttributeProto.GRAPH:
                body = self.graph(attribute.g, typed.node[index].attribute[at].g, opsets, scope)
                attributes[as_text(attribute.name)] = body.index
                bodies.append(body)
            elif (decoded := self._attribute(attribute)) is not None:
                attributes[as_text(attribute.name)] = decoded
            else:
                undecoded.append(f"the attribute {attribute.name} is of a kind that is not read")
        called = self._called(proto, op, domain, inputs, opsets)
        while results and not results[-1]:
            results.pop()
        node = Node(
            scope.index,
            index,
            op,
            label,
            tuple(inputs),
            tuple(map(scope.define, results)),
            MappingProxyType(attributes),
            domain,
            version,
            called,
            undecoded=tuple(undecoded),
            scope=node_scope(proto),
        )
        return _with_bodies(node, bodies) if bodies else node

    def _attribute(self, attribute: AttributeProto) -> Any:
        match attribute.type:
            case AttributeProto.INT:
                return attribute.i
            case AttributeProto.INTS:
                return tuple(attribute.ints[:])
            case AttributeProto.FLOAT:
                return attribute.f
            case AttributeProto.FLOATS:
                return tuple(attribute.floats)
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return tuple(text.decode(errors="replace") for text in attribute.strings)
            case AttributeProto.TENSOR | AttributeProto.SPARSE_TENSOR:
                return self.constants.of_attribute(attribute)[1].array
            case AttributeProto.TYPE_PROTO:
                return read_type(attribute.tp).name
        return None

    def _called(
        self, call: NodeProto, op: str, domain: str, inputs: Sequence[Tensor | None], opsets: Opsets
    ) -> tuple[int, ...]:
        """The graph of the function that a node stands for, if there is one."""
        own = self._functions
        function = own.get((call.domain, call.op_type, call.overload)) if own else None
        if function is None and not domain and op in RUN_BY_DEFINITION:
            function = definition(call, opsets.get("", 1), inputs)
        if function is None:
            return ()
        opsets = {**opsets, **_opsets(function.opset_import)}
        body = ModelProto(ir_version=self._model.ir_version, graph=instance(function, call, inputs))
        body.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in opsets.items())
        if any((n.domain, n.op_type, n.overload) in self._functions for n in function.node):
            body.functions.extend(self._model.functions)
        return (self.graph(body.graph, inferred(body), opsets).index,)


def _with_bodies(node: Node, bodies: Sequence[_Scope]) -> Node:
    """The outer values that the bodies use follow the node's own operands."""
    captured = dict.fromkeys(tensor for body in bodies for tensor in body.captured)
    slots = {tensor: slot for slot, tensor in enumerate(captured, len(node.inputs))}
    return edited(
        node,
        inputs=(*node.inputs, *captured),
        subgraphs=(*(body.index for body in bodies), *node.subgraphs),
        captures=tuple(tuple(map(slots.__getitem__, body.captured)) for body in bodies),
    )
