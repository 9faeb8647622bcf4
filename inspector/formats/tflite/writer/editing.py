"""Puts the IR's tensors into the records of the file that the model came from."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from inspector.errors import UnsupportedError
from inspector.formats.tflite.loader.compression import Lookup, compress
from inspector.formats.tflite.loader.schema import Schema
from inspector.formats.tflite.loader.tensors import StoredValues
from inspector.formats.tflite.loader.values import pack_values
from inspector.formats.tflite.writer.records import Bytes, Record, content_of
from inspector.ir import Array, Graph, Model, Quantization, Storage, Tensor
from inspector.ir.editing import edited


class Editor:
    """Its errors give only the cause, as the end of a sentence."""

    def __init__(
        self, schema: Schema, root: Record, lookups: Sequence[Mapping[int, Lookup]]
    ) -> None:
        self.changed = False
        self._schema = schema
        self._root = root
        self._buffers: list[Record] = root.setdefault("buffers", [])
        self._lookup_users = Counter(own.buffer for graph in lookups for own in graph.values())
        self._contents: list[tuple[Record, Bytes]] = []
        self._kept = {0, *self._lookup_users, *root.get("metadata_buffer", ())}
        self._kept |= {entry.get("buffer", 0) for entry in root.get("metadata", ())}

    def apply(self, model: Model, loaded: Model) -> None:
        """`loaded` is the model as the file has it."""
        for at, (old, subgraph) in enumerate(
            zip(loaded.graphs, self._root["subgraphs"], strict=True)
        ):
            if at >= len(model.graphs) or not self._arrange(subgraph, model.graphs[at], old):
                raise UnsupportedError(f"the nodes of graph {at} are not those of its file")
            records, tensors = subgraph.get("tensors", ()), list(model.graphs[at].tensors)
            for record, before in zip(records, old.tensors, strict=True):
                self._describe(record, tensors, before)
            for record, tensor, before in zip(records, tensors, old.tensors, strict=True):
                self._fill(record, tensor, before)
        for graph in model.graphs[len(loaded.graphs) :]:
            if edited := [t for t in graph.tensors if t.storage and t.size and not _stored(t)]:
                raise UnsupportedError(f"{edited[0].label!r} is in another file of its package")
        self._place_contents()
        self._drop_external_buffers()

    def _set(self, record: Record, **fields: Any) -> None:
        record.update(fields)
        self.changed = True

    def _arrange(self, subgraph: Record, graph: Graph, old: Graph) -> bool:
        """Puts the operators in the graph's order. False if it differs in more than that."""
        (frame, nodes), (old_frame, old_nodes) = _structure(graph), _structure(old)
        if frame != old_frame or Counter(nodes) != Counter(old_nodes):
            return False
        if nodes != old_nodes:
            records: dict[Hashable, list[Record]] = {}
            for node, record in zip(old_nodes, subgraph["operators"], strict=True):
                records.setdefault(node, []).append(record)
            self._set(subgraph, operators=[records[node].pop(0) for node in nodes])
        return True

    def _describe(self, record: Record, tensors: list[Tensor], old: Tensor) -> None:
        tensor = tensors[old.index]
        if tensor.name != old.name:
            self._set(record, name=tensor.name)
        if tensor.is_variable != old.is_variable:
            self._set(record, is_variable=tensor.is_variable)
        if tensor.type_name != old.type_name:
            code = self._schema.code_of("TensorType", tensor.type_name.upper())
            if code is None:
                raise UnsupportedError(f"{self._schema.title} has no type {tensor.type_name}")
            self._set(record, type=code)
        # The other tensors' shapes may be those of one run, as load(shapes=) makes them.
        if tensor.storage and tensor.shape != old.shape:
            record.pop("shape_signature", None)
            self._set(record, shape=tensor.shape)
        new, details = tensor.quantization, record.get("quantization", {}).get("details")
        in_tensors = details is not None and details.kind.startswith(("Blockwise", "MultiAxis"))
        if new and old.quantization and in_tensors and _form(new) == _form(old.quantization):
            _update_parameter_tensors(details, tensor.label, new, tensors)
        elif new is None and old.quantization:
            del record["quantization"]
            self.changed = True
        elif new and (in_tensors or not _same(new, old.quantization)):
            if new.block_shape or len(new.axes) > 1:
                raise UnsupportedError(f"{tensor.label!r} is quantized in other blocks than before")
            parameters = record.setdefault("quantization", Record("QuantizationParameters"))
            if in_tensors:
                del parameters["details"], parameters["details_type"]
            self._set(parameters, scale=new.scales, zero_point=new.zero_points.copy())
            parameters["quantized_dimension"] = new.axis or 0

    def _fill(self, record: Record, tensor: Tensor, old: Tensor) -> None:
        stored, before = _stored(tensor), _stored(old)
        index, external = record.get("buffer", 0), self._take_external(record)
        own = b"" if external or not index else self._buffers[index].get("data", b"")
        content: Bytes
        if tensor.storage is None or not (before or tensor.size):
            content = b"" if before else own
        elif before and not stored and _is_copy(tensor.storage, before):
            content = before.span
        elif stored and before and _same_encoding(stored, before, tensor, old):
            content = stored.span
        else:
            content = self._encoded(tensor, before)
        if external or not _same_bytes(content, own):
            self._contents.append((record, content))
        else:
            self._kept.add(index)

    def _encoded(self, tensor: Tensor, old: StoredValues | None) -> bytes:
        values, label = tensor.data, repr(tensor.label)
        assert values is not None
        if values.shape != tensor.shape or values.dtype != tensor.dtype:
            raise UnsupportedError(
                f"the values of {label} are not {tensor.dims} {tensor.type_name}"
            )
        if old and old.opaque:
            raise UnsupportedError(f"{label} is compressed in a way that cannot be encoded")
        if old and old.lookup:
            return self._compressed(tensor, values, old.lookup)
        if old and old.sparsity:
            if values.shape != old.shape:
                raise UnsupportedError(f"{label} is sparse in the file, with another shape")
            listed = values[old.sparsity.positions(old.shape)]
            if np.count_nonzero(listed) != np.count_nonzero(values):
                raise UnsupportedError(
                    f"{label} is sparse in the file, and now has values where the file has none. "
                    "Train with its node in frozen="
                )
            values = listed
        return pack_values(values, tensor.bits)

    def _compressed(self, tensor: Tensor, values: Array, lookup: Lookup) -> bytes:
        try:
            indices, tables = compress(values, lookup.bits, _axis(tensor))
        except ValueError as error:
            raise UnsupportedError(f"{tensor.label!r} {error}") from error
        if self._lookup_users[lookup.buffer] > 1:
            raise UnsupportedError(f"{tensor.label!r} shares its table of compressed values")
        self._set(self._buffers[lookup.buffer], data=tables)
        return indices

    def _take_external(self, record: Record) -> bool:
        external = self._root.get("external_buffers") and record.pop("external_buffer", 0)
        return bool(external)

    def _place_contents(self) -> None:
        """A buffer is written over only if nothing else needs what it holds."""
        placed: dict[tuple[int, Bytes], int] = {}
        self._buffers += [] if self._buffers else [Record("Buffer")]
        for record, content in self._contents:
            key = (index := record.get("buffer", 0)), content
            if key not in placed:
                if index in self._kept:
                    index = len(self._buffers)
                    self._buffers.append(Record("Buffer"))
                self._buffers[index] = Record("Buffer", **({"data": content} if content else {}))
                self._kept.add(index)
                placed[key] = index
            self._set(record, buffer=placed[key])

    def _drop_external_buffers(self) -> None:
        self._root.pop("external_buffer_groups", None)
        for buffer in self._root.pop("external_buffers", ()):
            packing = buffer.get("packing", b"").decode(errors="replace")
            if packing not in ("", "unpacked"):
                raise UnsupportedError(f"an inline buffer cannot have the packing {packing!r}")


def _structure(graph: Graph) -> tuple[object, list[Hashable]]:
    def indices(tensors: Any) -> tuple[int | None, ...]:
        return tuple([tensor and tensor.index for tensor in tensors])

    nodes: list[Hashable] = [
        (node.op, node.version, indices(node.inputs), indices(node.outputs), repr(node.attributes))
        for node in graph.nodes
    ]
    return (len(graph.tensors), indices(graph.inputs), indices(graph.outputs)), nodes


def _stored(tensor: Tensor) -> StoredValues | None:
    """How a file holds the tensor's values, unless they were made since."""
    read = tensor.storage and tensor.storage.read
    return read if isinstance(read, StoredValues) else None


def _is_copy(storage: Storage, old: StoredValues) -> bool:
    """Values that cannot be decoded cannot have been edited, though pickling hides their source."""
    undecoded = old.opaque or (old.kind.dtype.hasobject and old.kind.name != "string")
    return undecoded and storage.place == old.span.place


def _axis(tensor: Tensor) -> int | None:
    return tensor.quantization.axis if tensor.quantization else None


def _same_bytes(one: Bytes, other: Bytes) -> bool:
    return one == other or content_of(one) == content_of(other)


def _same_encoding(new: StoredValues, old: StoredValues, tensor: Tensor, before: Tensor) -> bool:
    """Whether the bytes behind `new` mean the same in the place of those behind `old`."""
    if (tensor.shape, tensor.type_name) != (new.shape, new.kind.name) or new.opaque != old.opaque:
        return False
    if not (new.lookup or old.lookup or new.sparsity or old.sparsity):
        return True
    layout = new.shape, new.kind, new.lookup, new.sparsity is None, _axis(tensor)
    return (
        new.span.place == old.span.place
        and (new.span.external or new.span == old.span)
        and (layout == (old.shape, old.kind, old.lookup, old.sparsity is None, _axis(before)))
    )


def _form(quantization: Quantization) -> object:
    return quantization.axes, quantization.block_shape


def _same(new: Quantization, old: Quantization | None) -> bool:
    if old is None or _form(new) != _form(old):
        return False
    # As they were read: a file may have scales and zero points that do not pair up.
    return all(a.tobytes() == b.tobytes() for a, b in zip(new.read(), old.read(), strict=True))


def _update_parameter_tensors(
    details: Record, label: str, quantization: Quantization, tensors: list[Tensor]
) -> None:
    """Blockwise and multi-axis quantization keep their parameters in tensors of their own."""
    for name, wanted in ("scales", quantization.scales), ("zero_points", quantization.zero_points):
        index = details.get(name, 0)
        held = tensors[index].data if index >= 0 else np.zeros(1)
        assert held is not None
        if held.size in (1, wanted.size) and np.all(held.ravel().astype(wanted.dtype) == wanted):
            continue
        values = wanted.astype(held.dtype)
        fits = values.size == held.size and np.all(values.astype(wanted.dtype) == wanted)
        if index < 0 or not fits or not _stored(tensors[index]):
            raise UnsupportedError(f"the {name} of {label!r} do not fit the tensor that holds them")
        storage = Storage(values.reshape(held.shape).view, values.nbytes)
        tensors[index] = edited(tensors[index], storage=storage)
