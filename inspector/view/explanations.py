"""How a traced element was made, and how much of the input a node sees."""

from typing import Any

from inspector.errors import NotFoundError
from inspector.ir import Shape
from inspector.view.cards import summary_of
from inspector.view.numbering import numbering_of
from inspector.view.view import View


def explanation(view: View, number: int, *index: int) -> str:
    """As HTML, without the styles that all explanations share."""
    from inspector.analysis.explaining.explain import explain

    if view.trace is None:
        raise NotFoundError("There is nothing to explain until the model is run.")
    tensor = numbering_of(view.model).tensors[number]
    return explain(view.trace, tensor, index).to_html(styles=False)


def suggestions(view: View, number: int) -> list[Shape]:
    """The elements of a tensor that the author chose, and then a representative one."""
    from inspector.analysis.explaining.explain import representative_index

    tensor = numbering_of(view.model).tensors[number]
    chosen = [element.at for element in view.explained if element.tensor is tensor]
    value: Any = view.value(tensor)
    return list(dict.fromkeys([*chosen, representative_index(value)] if value.size else chosen))


def receptive_field(view: View, number: int) -> str | None:
    field = summary_of(view.model, numbering_of(view.model).nodes[number]).receptive_field
    return str(field) if field else None
