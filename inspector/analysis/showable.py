"""Results that can be seen on the graph."""

from pathlib import Path
from typing import Any

from inspector.display.result import Result
from inspector.files import PathLike


class Showable(Result):
    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        """The loaded model whose graph to draw, and the settings that put this result on it."""
        raise NotImplementedError

    def show(self, **settings: Any) -> Any:
        """The explorer, opened at this result. The settings are those of `Model.show`."""
        model, own = self._on_graph()
        return model.show(**own | settings)

    def report(self, path: PathLike, **settings: Any) -> Path:
        """A report that opens at this result. The settings are those of `Model.report`."""
        model, own = self._on_graph()
        return Path(model.report(path, **own | settings))
