"""The modules that PyTorch's exporter says a node came from."""

from functools import lru_cache

from onnx import NodeProto

from inspector.formats.onnx.loader.types import as_text
from inspector.ir.graph import Scope
from inspector.ir.scopes import scope_of


def node_scope(proto: NodeProto) -> tuple[Scope, ...]:
    """`namespace` lists each as `path: class`, between slashes, and then the ATen call."""
    for entry in proto.metadata_props[:]:
        if entry.key == "namespace":
            return _modules(as_text(entry.value).rpartition("/")[0])
    return ()


@lru_cache(maxsize=256)
def _modules(namespace: str) -> tuple[Scope, ...]:
    parts = (part.rpartition(": ") for part in namespace.split("/"))
    return scope_of((path, path, class_name) for path, _, class_name in parts)
