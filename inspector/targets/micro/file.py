"""Files that TFLite Micro cannot load."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.binding import dialect_of
from inspector.display.text import counted, listed
from inspector.ir import Model, Node
from inspector.ir.model import once_per_model
from inspector.targets.micro.kernels import refusals
from inspector.targets.micro.resolver import FORMAT, resolver_method

_SAVE = "`model.save(path)` writes a copy that has them inline."


class LoadFault(NamedTuple):
    message: str
    """The cause and its cure, in whole sentences."""
    nodes: tuple[Node, ...]


@once_per_model
def load_errors(model: Model) -> list[str]:
    """Why no application could load the model, for its format, contents or ops; in sentences."""
    if model.format != FORMAT:
        return [f"TFLite Micro does not read {dialect_of(model).title} files, so there is no plan."]
    found = [fault.message for fault in micro_load_faults(model)]
    reasons = refusals(model).items()
    if refused := [reason for reason, nodes in reasons if not all(map(_is_users_own, nodes))]:
        found.append(f"TFLite Micro cannot run this model: it {listed(refused)}.")
    return found


def _is_users_own(node: Node) -> bool:
    """An application can add a kernel for it. Flex ops need TensorFlow itself."""
    return bool(node.domain) and not resolver_method(node) and not node.op.startswith("Flex")


def micro_load_faults(model: Model) -> list[LoadFault]:
    """Why TFLite Micro cannot read a TFLite file's contents; empty if it can."""
    return list(_faults(model))


def _faults(model: Model) -> Iterator[LoadFault]:
    placement = model.placement
    for keys, place in (
        (placement.after_flatbuffer, "after the FlatBuffer"),
        (placement.external, "in an external file"),
    ):
        if keys:
            message = (
                f"TFLite Micro cannot read weights that are stored {place} "
                f"({counted(len(keys), 'tensor')}). It gives them room in the arena and computes "
                f"with whatever is there. {_SAVE}"
            )
            yield LoadFault(message, readers(model, keys))
    if keys := placement.options_after_flatbuffer:
        message = f"TFLite Micro cannot read custom options stored after the FlatBuffer. {_SAVE}"
        yield LoadFault(message, tuple(map(model.node, sorted(keys))))
    if placement.has_compression_metadata:
        message = (
            "The file has compression metadata, which TFLite Micro reads only if it is built with "
            "USE_TFLM_COMPRESSION. For any other build, use the model from before compression."
        )
        yield LoadFault(message, readers(model, placement.compressed))


def readers(model: Model, tensors: frozenset[tuple[int, int]]) -> tuple[Node, ...]:
    """The nodes that take any of the tensors with these keys."""
    nodes = (node for graph in model.graphs for node in graph.nodes)
    return tuple(node for node in nodes if any(t and t.key in tensors for t in node.inputs))
