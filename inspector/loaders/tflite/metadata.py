"""Metadata entries, and the files that are zipped onto the end of a model."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from inspector.errors import ModelError
from inspector.ir import Normalization
from inspector.limits import limits
from inspector.loaders.flatbuffer import FlatBuffer, Table
from inspector.loaders.source import Content
from inspector.loaders.tflite.buffers import Buffers
from inspector.loaders.tflite.metadata_schema import decode_table

_DECODED = {"TFLITE_METADATA": "ModelMetadata", "CONVERSION_METADATA": "ConversionMetadata"}
_ZIP_END = b"PK\x05\x06"
_ZIP_END_REACH = 22 + 0xFFFF


@dataclass
class Metadata:
    entries: Mapping[str, Any]
    output_labels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    normalizations: dict[int, Normalization] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def read_metadata(root: Table, buffers: Buffers) -> Metadata:
    entries: dict[str, Any] = {"description": root.text(3)} if root.text(3) else {}
    result = Metadata(MappingProxyType(entries))
    listed = [(table.text(0), table.scalar(1, "I")) for table in root.tables(6)]
    named = {index for _, index in listed}
    listed += [(f"metadata_buffer {at}", at) for at in root.numbers(5, "i") if at not in named]
    for position, (name, index) in enumerate(listed):
        span = buffers.at(index)
        root.buffer.spend(span.size if span else 0)
        data = bytes(span.read()) if span else b""
        key = f"{name} ({position})" if name in entries else name
        entries[key] = _text_or_bytes(data)
        if name in _DECODED:
            try:
                entries[key] = decode_table(_DECODED[name], FlatBuffer(data).root)
            except (ModelError, struct.error):
                result.notes += (f"The metadata entry {name} is damaged, and is shown as bytes.",)

    files = _appended_files(root.buffer.content, result)
    if files:
        entries["associated_files"] = MappingProxyType(files)
    description = entries.get("TFLITE_METADATA")
    if isinstance(description, Mapping):
        for graph in description.get("subgraph_metadata", ())[:1]:
            _use_description(graph, files, result)
    return result


def _text_or_bytes(data: bytes) -> str | bytes:
    text = data.rstrip(b"\0").decode("ascii", errors="replace")
    return text if text and text.isascii() and text.isprintable() else data


def _appended_files(content: Content, result: Metadata) -> dict[str, bytes]:
    if content.rfind(_ZIP_END, max(len(content) - _ZIP_END_REACH, 0)) < 0:
        return {}
    from inspector.loaders.archive import ARCHIVE_ERRORS, open_archive

    try:
        with open_archive(content) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.enforce("attachment_bytes", size, "Bytes of files attached to the model")
            return {name: archive.read(name) for name in archive.namelist()}
    except ARCHIVE_ERRORS as error:
        result.notes += (f"The zip archive after the model cannot be read: {error}.",)
        return {}


def _use_description(graph: Mapping[str, Any], files: dict[str, bytes], result: Metadata) -> None:
    for position, tensor in enumerate(graph.get("input_tensor_metadata", ())):
        for unit in tensor.get("process_units", ()):
            options = unit.get("options", {})
            if options.get("mean") and options.get("std"):
                result.normalizations[position] = Normalization(options["mean"], options["std"])
    for position, tensor in enumerate(graph.get("output_tensor_metadata", ())):
        for file in tensor.get("associated_files", ()):
            if file.get("type") == "TENSOR_AXIS_LABELS" and file.get("name") in files:
                # An empty line is a class too: dropping it would shift every later name.
                lines = files[file["name"]].decode("utf-8-sig", "replace").rstrip().splitlines()
                result.output_labels.setdefault(position, tuple(map(str.strip, lines)))
