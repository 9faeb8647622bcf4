"""What `show` and `report` have in common: checked settings, and the view that they describe."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.analysis.amounts import Amount, parse_bytes
from inspector.arguments import checked
from inspector.collector import collector_paused
from inspector.display.text import encodable
from inspector.errors import InputError
from inspector.files import PathLike, as_path, atomic_output
from inspector.ir import Model, Node
from inspector.ops.base.worksheet import Element
from inspector.runtime.trace import Trace
from inspector.view import settings
from inspector.view.extras import Overlays, Panels
from inspector.view.tabs import tab_specs
from inspector.view.view import View, model_to_show, require_same_model

if TYPE_CHECKING:
    from inspector.report import InlineReport
    from inspector.widgets import Explorer

_LEAST_HEIGHT = 200


class Showing:
    @checked
    def __init__(
        self,
        model: Model,
        trace: Trace | None,
        *,
        comparison: Any = None,
        diff: Any = None,
        gradients: Any = None,
        cost: Any = None,
        findings: Any = None,
        target: str | None = None,
        budget: Amount | None = None,
        node_notes: Mapping[Any, str] | None = None,
        explain: Iterable[Any] = (),
        selected: Any = None,
        overlay: Any = None,
        overlays: Overlays | None = None,
        panels: Panels | None = None,
        tab: str | None = None,
        direction: str = "TB",
        constants: bool = False,
        raw: bool = False,
        search: str = "",
        theme: str = "auto",
        **unknown: Any,
    ) -> None:
        if unknown:
            raise InputError(
                f"There is no setting {next(iter(unknown))!r}. "
                "help(model.show) and help(model.report) list them."
            )
        name, overlays = settings.named_overlays(overlay, overlays)
        if _result_of(model, "gradients", gradients, "trace.model"):
            if trace is not None and trace is not gradients.trace:
                raise InputError(
                    "Gradients bring their own run: pass trace= or gradients=, not both."
                )
            trace = gradients.trace
        self.view = view = View(
            model_to_show(model, trace),
            trace,
            overlays,
            panels or {},
            comparison=_result_of(model, "comparison", comparison, "candidate"),
            diff=_result_of(model, "diff", diff, "b"),
            gradients=gradients,
            cost=_result_of(model, "cost", cost, "model"),
            findings=_result_of(model, "findings", findings, "model"),
            target=None if target is None else _known_target(target),
            budget=None if budget is None else parse_bytes(budget),
            node_notes=_notes_by_node(model, node_notes or {}),
        )
        if explain:
            self.view = replace(view, explained=_elements(trace, explain))
        if tab is None:
            tab = "Comparison" if comparison else "Diff" if diff else ""
        if overlay is None and not name and (spec := tab_specs(view).get(tab)):
            name = next(iter(spec.overlays), "")
        elif overlay is None and not name and gradients:
            name = "gradient"
        self.settings = {
            "selected": settings.selection(
                model, _notable(view, tab) if selected is None else selected
            ),
            "direction": settings.choice("direction", direction),
            "theme": settings.choice("theme", theme),
            "overlay": settings.overlay(view, name),
            "tab": settings.tab(view, tab),
            "constants": bool(constants),
            "raw": bool(raw),
            "search": search,
        }

    @collector_paused()
    def widget(self, run: Callable[..., Trace], examples: Sequence[Any], height: int) -> "Explorer":
        from inspector.widgets import Explorer
        from inspector.widgets.running import Runner

        if height < _LEAST_HEIGHT:
            raise InputError(f"height is at least {_LEAST_HEIGHT} pixels, not {height}.")
        return Explorer(self.view, Runner(run, examples), height=int(height), **self.settings)

    def page(self, **options: Any) -> str:
        from inspector.report import render_report

        return render_report(self.view, self.settings | {"height": 0}, **options)

    def inline(self, height: int, max_bytes: int) -> "InlineReport":
        from inspector.report import InlineReport

        return InlineReport(self.page(max_bytes=max_bytes), height)

    def write(self, path: PathLike, **options: Any) -> Path:
        comparison, diff = self.view.comparison, self.view.diff
        others = ([comparison.reference] if comparison else []) + ([diff.a] if diff else [])
        page = self.page(**options).encode(errors="replace")
        return write_file(self.view.model, path, page, *others)


def _result_of(model: Model, name: str, result: Any, side: str) -> Any:
    """`side` is the attribute that holds the model on whose graph the result is drawn."""
    if result is None:
        return None
    if type(result).__name__.lower() != name:
        raise InputError(f"{name}= takes a {name.title()}, not a {type(result).__name__}.")
    require_same_model(model, attrgetter(side)(result), f"{name}= is drawn on")
    return result


def _known_target(target: str) -> str | None:
    from inspector.analysis.checks import known_target

    return known_target(target)


def _notes_by_node(model: Model, notes: Mapping[Any, str]) -> dict[Node, str]:
    if not isinstance(notes, Mapping):
        raise InputError("node_notes= takes a dict of the form {node: text}.")
    texts: dict[Node, list[str]] = {}
    for ref, text in notes.items():
        texts.setdefault(model.node(ref), []).append(encodable(str(text)))
    return {node: "\n".join(lines) for node, lines in texts.items()}


def _elements(trace: Trace | None, chosen: Iterable[Any]) -> list[Element]:
    from inspector.analysis.explaining.explain import explain

    if trace is None:
        raise InputError("explain= needs a trace.")
    pairs = list(chosen) if isinstance(chosen, Iterable) else [chosen]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError("explain= takes a list of (tensor, index) pairs.")
    return [Element(each.tensor, each.index) for each in (explain(trace, *pair) for pair in pairs)]


def _notable(view: View, tab: str) -> tuple[int, int] | None:
    """The node that a comparison or a diff opens at."""
    node = None
    if tab == "Comparison" and view.comparison:
        row = (
            view.comparison.first_mismatch
            if view.comparison.could_be_equal
            else view.comparison.worst
        )
        node = row.node if row else None
    elif tab == "Diff" and view.diff:
        node = next(filter(None, (c.new or c.follows or c.precedes for c in view.diff.rows)), None)
    return node.key if node else None


def write_file(model: Model, path: PathLike, content: bytes, *others: Model) -> Path:
    own = [file for each in (model, *others) for file in each.origin.paths]
    with atomic_output(path, protect=own) as file:
        file.write(content)
    return as_path(path)
