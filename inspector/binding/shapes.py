"""Models with the dims that their ops compute."""

import operator
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from inspector.binding import dialect_of
from inspector.binding.named_dims import NamedDims, dynamic_dims, formulas_of
from inspector.binding.propagation import FoundShapes, Propagation, accepts_shape
from inspector.binding.shape_values import is_fixed
from inspector.display.text import listed
from inspector.errors import InputError, ModelError, NotFoundError
from inspector.ir import Dim, Graph, Model, Shape, Tensor
from inspector.ir.editing import edited, with_tensors
from inspector.ir.formula import Formula, substitute
from inspector.ir.model import remember

Shapes = Mapping[Any, Sequence[int] | int] | Sequence[Sequence[int]] | Sequence[int]


def infer_shapes(model: Model, graph: Graph, given: Mapping[Tensor, Shape]) -> dict[Tensor, Shape]:
    """The shapes that follow from the inputs'. A tensor that only a run can size is left out."""
    found = Propagation(model)
    found.start(graph, {t: t.shape for t in graph.inputs if t.size is not None} | dict(given))
    _raise_rejection(found, graph)
    values = (t for t in graph.tensors if t.type_name != "resource")  # A handle has no dims.
    return {t: known.shape for t in values if (known := found.operand(t))}


def completed(model: Model) -> Model:
    """A freshly read model, with what its file leaves to the ops."""
    dialect = dialect_of(model)
    model = dialect.complete(model)
    return _with_inferred_dims(model) if dialect.leaves_dims_open else model


def _with_inferred_dims(model: Model) -> Model:
    """The model with a number or a formula for each open dim that the ops can tell."""
    tensors = (tensor for graph in model.graphs for tensor in graph.tensors)
    if all(t.has_rank and -1 not in (t.shape_signature or ()) for t in tensors):
        return model
    found = NamedDims.of(model, {})

    def filled(tensor: Tensor, computed: Shape) -> Tensor:
        stated = tensor.shape_signature or tensor.shape
        if not tensor.has_rank:
            stated = (-1,) * len(computed)
        elif -1 not in stated or len(stated) != len(computed):
            return tensor
        pairs = zip(stated, computed, strict=True)
        dims = [found.stated_form(new) if old == -1 else old for old, new in pairs]
        return _with_dims(tensor, dims, dims)

    changed = _changed(model, found, filled)
    if not found.is_overruled:  # Then a second pass, for cost and memory, would find the same.
        new = [graph.tensors for graph in changed.graphs]
        known = {new[t.graph][t.index]: operand for t, operand in found.known.items()}
        stale = {new[t.graph][t.index] for t in found.stale}
        remember(changed, formulas_of, FoundShapes(known, stale, found.varying))
    return changed


def with_shapes(model: Model, shapes: Shapes) -> Model:
    """A copy of `model` whose main graph has these input shapes, and all that follow from them."""
    sizes = _by_name(model, shapes)
    if sizes and isinstance(shapes, Mapping):
        shapes = {key: dims for key, dims in shapes.items() if key not in sizes}
    given = _by_input(model, shapes)
    for tensor, shape in given.items():
        for axis, name in dynamic_dims(tensor).items():
            if sizes.get(name, shape[axis]) != shape[axis]:
                raise InputError(f"{name} is {sizes[name]}, so {tensor.label!r} cannot be {shape}.")
    found = NamedDims.of(model, given, sizes)
    _raise_rejection(found, model.graphs[0])
    stored = {name: size for name, size in found.unnamed.items() if size >= 0}

    def resized(tensor: Tensor, computed: Shape) -> Tensor:
        # A dynamic input that was not given keeps its dims dynamic, at the sizes that it stores.
        dims = [substitute(dim, stored) if isinstance(dim, Formula) else dim for dim in computed]
        if tensor.size is not None and (tensor.graph or not is_fixed(dims)):
            return tensor
        return _with_dims(tensor, dims, [*map(found.stated_form, computed)])

    return _changed(model, found, resized)


def _changed(model: Model, found: Propagation, change: Callable[[Tensor, Shape], Tensor]) -> Model:
    known = found.known
    return with_tensors(model, lambda t: change(t, new.shape) if (new := known.get(t)) else t)


def _with_dims(tensor: Tensor, sizes: Sequence[object], dims: Sequence[Dim]) -> Tensor:
    shape = tuple([size if isinstance(size, int) else -1 for size in sizes])
    signature = tuple(dims) if any(isinstance(dim, str) or dim < 0 for dim in dims) else None
    if (shape, signature, True) == (tensor.shape, tensor.shape_signature, tensor.has_rank):
        return tensor
    return edited(tensor, shape=shape, shape_signature=signature, has_rank=True)


def _raise_rejection(found: Propagation, graph: Graph) -> None:
    for node, error in found.rejected.items():
        if node.graph == graph.index:
            dims = [(operand := t and found.operand(t)) and operand.shape for t in node.inputs]
            raise ModelError(f"{node.label} cannot take the shapes {dims}: {error}") from error


def _by_name(model: Model, shapes: Shapes) -> dict[str, int]:
    """The entries that fix a dim, such as `"sequence": 128`, and not a whole input."""
    names = [name for tensor in model.inputs for name in dynamic_dims(tensor).values()]
    inputs = {*model.inputs.names, *(name for s in model.signatures for name in s.inputs.names)}
    sizes = {}
    for key, size in shapes.items() if isinstance(shapes, Mapping) else ():
        is_number = isinstance(size, Integral)
        if not isinstance(key, str) or (key in inputs and not (is_number and key in names)):
            continue
        if key in names:
            [size, *rest] = np.ravel(size).tolist() or [None]
            if rest or type(size) is not int or size < 0:
                raise InputError(f"{key} is one dim, so it takes one whole number, such as 128.")
            sizes[key] = size
        elif names and (is_number or np.size(size) == 1):
            raise NotFoundError(
                f"No input or dynamic dim is named {key!r}. The dims are {listed(names)}, "
                f"and the inputs are {listed(model.inputs.names)}."
            )
    return sizes


def _by_input(model: Model, shapes: Any) -> dict[Tensor, Shape]:
    aliases = {n: t for s in model.signatures if s.graph == 0 for n, t in s.inputs.items()}
    given = {}
    try:
        if not isinstance(shapes, Mapping):
            shapes = dict(enumerate(shapes if np.ndim(shapes[0]) else [shapes]))
        for key, dims in shapes.items():
            tensor = aliases[key] if key in aliases else model.inputs[key]
            given[tensor] = tuple(map(operator.index, dims))
    except (TypeError, IndexError) as error:
        raise InputError("shapes= takes a dict such as {'input': (1, 96, 96, 3)}.") from error
    for tensor, shape in given.items():
        if not accepts_shape(tensor, shape) or min(shape, default=0) < 0:
            raise InputError(f"Input {tensor.label!r} is {tensor.dims}, so it cannot be {shape}.")
    return given
