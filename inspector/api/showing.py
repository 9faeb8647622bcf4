"""What `show` and `report` have in common: checked settings, and the view that they describe."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.files import PathLike, atomic_output
from inspector.ir import Model
from inspector.runtime.trace import Trace
from inspector.view import settings
from inspector.view.extras import Overlays, Panels
from inspector.view.replies import View

if TYPE_CHECKING:
    from inspector.report import InlineReport
    from inspector.widgets import Explorer


class Showing:
    def __init__(
        self,
        model: Model,
        trace: Trace | None,
        *,
        selected: Any = None,
        overlay: Any = None,
        overlays: Overlays | None = None,
        panels: Panels | None = None,
        direction: str = "TB",
        constants: bool = False,
        search: str = "",
        theme: str = "auto",
    ) -> None:
        name, overlays = settings.named_overlays(overlay, overlays)
        self.view = View(model, trace, overlays, panels or {})
        self.settings = {
            "selected": settings.selection(model, selected),
            "direction": settings.choice("direction", direction),
            "theme": settings.choice("theme", theme),
            "overlay": name and settings.one_of("overlay", name, tuple(self.view.all_overlays)),
            "constants": bool(constants),
            "search": search,
        }

    def widget(self, run: Callable[..., Trace], examples: Sequence[Any], height: int) -> "Explorer":
        from inspector.widgets import Explorer
        from inspector.widgets.running import Runner

        runner = Runner(self.view.model, run, examples)
        return Explorer(self.view, runner, height=height, **self.settings)

    def page(self, **options: Any) -> str:
        from inspector.report import render_report

        return render_report(self.view, self.settings | {"height": 0}, **options)

    def inline(self, height: int, max_bytes: int) -> "InlineReport":
        from inspector.report import InlineReport

        return InlineReport(self.page(max_bytes=max_bytes), height)

    def write(self, path: PathLike, **options: Any) -> Path:
        return write_file(self.view.model, path, self.page(**options).encode())


def write_file(model: Model, path: PathLike, content: bytes) -> Path:
    with atomic_output(path, protect=[model.origin.path]) as file:
        file.write(content)
    return Path(path).expanduser()
