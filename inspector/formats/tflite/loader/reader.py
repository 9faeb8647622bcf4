"""The model, its subgraphs, operators and signatures. Numbers are slots of the schema's tables."""

import struct
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from inspector.errors import ModelError
from inspector.formats.reading.flatbuffer import FlatBuffer, Table
from inspector.formats.reading.layouts import with_layouts
from inspector.formats.reading.source import Source
from inspector.formats.tflite.loader import layouts
from inspector.formats.tflite.loader.buffers import Buffers, Span, pick
from inspector.formats.tflite.loader.compression import read_lookups
from inspector.formats.tflite.loader.metadata import read_metadata
from inspector.formats.tflite.loader.options import OptionReader, Options, custom_options
from inspector.formats.tflite.loader.schema import Schema
from inspector.formats.tflite.loader.tensors import read_tensors
from inspector.ir import Graph, Model, Named, Node, Placement, Signature, Tensor, TensorFormat
from inspector.ir.editing import edited, with_replaced
from inspector.limits import limits

_DATA_FORMATS = {0: TensorFormat.NHWC, 1: TensorFormat.NCHW}


class _OpCode(NamedTuple):
    op: str
    domain: str
    version: int
    undecoded: tuple[str, ...] = ()


def read_tflite(source: Source, weights: Source | None = None, first_graph: int = 0) -> Model:
    # Circle files share this reader, and need not wait for this schema's many modules.
    from inspector.formats.tflite.loader.litert_schema import TFLITE

    return read_flatbuffer(TFLITE, source, weights, first_graph)


def read_flatbuffer(
    schema: Schema, source: Source, weights: Source | None, first_graph: int
) -> Model:
    """Graphs are numbered from `first_graph`, so that the models of a package can be joined."""
    with source.content() as content:
        try:
            return _Reader(schema, FlatBuffer(content).root, source, weights, first_graph).model()
        except ModelError as error:
            cause = str(error).rstrip(".")
        except (struct.error, ValueError, IndexError):
            cause = "it is cut short or damaged"
    # Raised out here, so that no traceback keeps a view of the mapped file.
    raise ModelError(f"{source.name} is not a valid {schema.title} model: {cause}.")


class _Reader:
    def __init__(
        self, schema: Schema, root: Table, source: Source, weights: Source | None, first_graph: int
    ) -> None:
        self._schema = schema
        self._root = root
        self._source = source
        self._first_graph = first_graph
        self._buffers = Buffers(
            root, source, weights, f"{first_graph}:{source.name}" if first_graph else ""
        )
        self._lookups = read_lookups(root, self._buffers)
        self._outside: dict[tuple[int, int], Span] = {}
        self._large_options: set[tuple[int, int]] = set()
        self._options = OptionReader(schema)
        self._notes: list[str] = []
        self._codes = [self._op_code(table) for table in root.tables(1)]

    def model(self) -> Model:
        subgraphs = list(self._root.tables(2))
        if not subgraphs:
            raise ModelError("it has no graph")
        limits.enforce("nodes", sum(table.span(3)[1] for table in subgraphs), "Nodes in the model")
        graphs = tuple(
            self._graph(index, table) for index, table in enumerate(subgraphs, self._first_graph)
        )
        signatures = [_signature(table, graphs) for table in self._root.tables(7)]
        metadata = read_metadata(self._root, self._buffers)
        entries = dict(metadata.entries)
        if self._schema.data_format_slot:
            formats = tuple(map(self._data_format, subgraphs))
            entries["data_format"] = formats if len(set(formats)) > 1 else formats[0]
        return Model(
            self._schema.title.lower(),
            self._source,
            graphs,
            Named("signature", ((signature.name, signature) for signature in signatures)),
            metadata=MappingProxyType(entries),
            output_labels=MappingProxyType(metadata.output_labels),
            value_labels=MappingProxyType(metadata.value_labels),
            score_calibrations=MappingProxyType(metadata.score_calibrations),
            detections=metadata.detections,
            normalizations=MappingProxyType(metadata.normalizations),
            notes=(*self._notes, *metadata.notes),
            placement=self._placement(),
        )

    def _placement(self) -> Placement:
        external = frozenset(key for key, span in self._outside.items() if span.external)
        lookups = enumerate(self._lookups or (), self._first_graph)
        return Placement(
            after_flatbuffer=frozenset(self._outside) - external,
            external=external,
            options_after_flatbuffer=frozenset(self._large_options),
            compressed=frozenset((graph, index) for graph, own in lookups for index in own),
            has_compression_metadata=self._lookups is not None,
            schema_version=self._root.scalar(0, "I"),
        )

    def _op_code(self, table: Table) -> _OpCode:
        code = self._schema.op_code(table.scalar(0, "b"), table.scalar(3, "i"))
        op, version = self._schema.name_of("BuiltinOperator", code), table.scalar(2, "i", 1)
        if op is None:
            return _OpCode(f"BUILTIN_{code}", "", version, (f"op code {code} is not known",))
        if op == "CUSTOM":
            return _OpCode(table.text(1) or op, "custom", version)
        return _OpCode(op, "", version)

    def _graph(self, index: int, table: Table) -> Graph:
        tensors, nodes = self._parts(index, table, {})
        if mistyped := _mistyped_results(nodes):
            codes = [tensor.scalar(1, "b") for tensor in table.tables(0)]
            retyped = {result.index: codes[operand.index] for result, operand in mistyped.items()}
            tensors, nodes = self._parts(index, table, retyped)
            self._notes += [
                f"The file calls {result.label!r} float32, but LiteRT gives it the type of the "
                f"operands that it is computed from, {operand.type_name}. So do we."
                for result, operand in mistyped.items()
            ]
        inputs = Named("input", ((t.name, t) for t in _listed(table, 1, tensors)))
        outputs = Named("output", ((t.name, t) for t in _listed(table, 2, tensors)))
        data_format = self._data_format(table)
        if data_format is not TensorFormat.NHWC:
            nodes = tuple(_in_format(node, data_format) for node in nodes)
        # CHANNELS_LAST is also what a file gets that says nothing, so it tells nothing of inputs.
        stated = frozenset(inputs if data_format is TensorFormat.NCHW else ())
        anchors = partial(layouts.anchors, data=data_format, stated=stated)
        graph = Graph(index, table.text(4), tensors, nodes, inputs, outputs)
        return with_replaced(graph, with_layouts(nodes, anchors, layouts.permutation))

    def _parts(
        self, index: int, table: Table, retyped: dict[int, int]
    ) -> tuple[tuple[Tensor, ...], tuple[Node, ...]]:
        lookups = dict(enumerate(self._lookups or (), self._first_graph)).get(index, {})
        tensors = read_tensors(
            self._schema, self._buffers, index, table, retyped, lookups, self._outside
        )
        operators = enumerate(table.tables(3))
        return tensors, tuple(self._node(index, at, entry, tensors) for at, entry in operators)

    def _data_format(self, subgraph: Table) -> TensorFormat:
        slot = self._schema.data_format_slot
        return _DATA_FORMATS.get(subgraph.scalar(slot, "b") if slot else 0, TensorFormat.UNKNOWN)

    def _node(self, graph: int, index: int, table: Table, tensors: tuple[Tensor, ...]) -> Node:
        code = pick(self._codes, table.scalar(0, "I"), "op code")
        options = self._options_of(table, code)
        if code.domain and table.scalar(9, "Q") > 1:
            self._large_options.add((graph, index))
        inputs = [None if at == -1 else pick(tensors, at, "tensor") for at in table.numbers(1, "i")]
        outputs = _listed(table, 2, tensors)
        for called in options.subgraphs:
            pick(range(self._root.span(2)[1]), called, "subgraph")
        return Node(
            graph,
            index,
            code.op,
            outputs[0].name if outputs else "",
            tuple(inputs),
            outputs,
            options.attributes,
            domain=code.domain,
            version=code.version,
            subgraphs=options.subgraphs
            and tuple(self._first_graph + at for at in options.subgraphs),
            intermediates=_listed(table, 8, tensors),
            undecoded=code.undecoded + options.undecoded,
        )

    def _options_of(self, operator: Table, code: _OpCode) -> Options:
        if code.domain:
            span = self._buffers.span(operator, 5, 9)
            operator.buffer.spend(span.size if span else 0)
            return custom_options(code.op, bytes(span.read()) if span else b"")
        for union, slot in (("BuiltinOptions", 3), ("BuiltinOptions2", 11)):
            if (tag := operator.scalar(slot, "B")) and (table := operator.table(slot + 1)):
                return self._options.builtin(union, tag, table)
        return Options()


def _in_format(node: Node, data_format: TensorFormat) -> Node:
    if node.op not in layouts.FORMAT_DEPENDENT:
        return node
    return edited(
        node, attributes=MappingProxyType({**node.attributes, "data_format": data_format.name})
    )


def _mistyped_results(nodes: tuple[Node, ...]) -> dict[Tensor, Tensor]:
    """Results of quantized arithmetic whose type was left at the default, with the operand."""
    return {
        node.outputs[0]: operand
        for node in nodes
        if node.op in ("ADD", "SUB", "MUL", "DIV") and node.outputs
        if (operand := node.input(1)) and operand.quantization is not None
        if node.outputs[0].type_name == "float32"
    }


def _listed(table: Table, slot: int, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple([pick(tensors, at, "tensor") for at in table.numbers(slot, "i") if at != -1])


def _signature(table: Table, graphs: tuple[Graph, ...]) -> Signature:
    graph = pick(graphs, table.scalar(4, "I"), "subgraph")

    def ends(kind: str, slot: int) -> Named[Tensor]:
        entries = table.tables(slot)
        return Named(
            kind, ((e.text(0), pick(graph.tensors, e.scalar(1, "I"), "tensor")) for e in entries)
        )

    return Signature(table.text(2), graph.index, ends("input", 0), ends("output", 1))
