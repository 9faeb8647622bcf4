"""Works out tensor layouts from the ops around them."""

from collections.abc import Callable, Iterable, Sequence

from inspector.ir import Node, Tensor, TensorFormat

Anchors = Callable[[Node], Iterable[tuple[Tensor | None, TensorFormat]]]
Permutation = Callable[[Node], Sequence[int] | None]

_BY_AXES = {layout.axes: layout for layout in TensorFormat}


def assign_layouts(nodes: Sequence[Node], anchors: Anchors, permutation: Permutation) -> None:
    """Give a layout to each 4-D tensor whose axes the graph explains.

    `anchors` gives the layouts that a node's definition fixes. `permutation` gives the input axis
    that each output axis comes from, for a node that keeps its axes' meaning. A tensor that is
    reached with two different layouts stays unknown.
    """
    fixed: dict[Tensor, set[str]] = {}
    links: dict[Tensor, list[tuple[Tensor, Sequence[int]]]] = {}
    for node in nodes:
        for tensor, layout in anchors(node):
            if tensor is not None and len(tensor.shape) == 4:
                fixed.setdefault(tensor, set()).add(layout.axes)
        order = permutation(node)
        if order is None or sorted(order) != [0, 1, 2, 3]:
            continue
        inverse = [order.index(axis) for axis in range(4)]
        operands = [t for t in node.inputs if t is not None and len(t.shape) == 4]
        results = [t for t in node.outputs if len(t.shape) == 4]
        # Linking through the first result alone keeps a wide node linear.
        for result in results[:1]:
            for operand in operands:
                links.setdefault(operand, []).append((result, order))
                links.setdefault(result, []).append((operand, inverse))
            for sibling in results[1:]:
                links.setdefault(result, []).append((sibling, range(4)))
                links.setdefault(sibling, []).append((result, range(4)))

    found = {tensor: set(axes) for tensor, axes in fixed.items()}
    pending = [(tensor, axes) for tensor, options in fixed.items() for axes in options]
    while pending:
        tensor, axes = pending.pop()
        for other, order in links.get(tensor, ()):
            moved = "".join(axes[axis] for axis in order)
            if other not in fixed and moved not in found.setdefault(other, set()):
                found[other].add(moved)
                pending.append((other, moved))
    for tensor, options in found.items():
        if len(options) == 1:
            # The loader has not handed the tensor out yet, so nobody sees it change.
            object.__setattr__(tensor, "layout", _BY_AXES.get(options.pop(), TensorFormat.UNKNOWN))
