"""A progress bar that appears only once the work has taken a while."""

from time import perf_counter
from typing import Any, Self

_QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.1


class Progress:
    def __init__(self, title: str, total: int | None) -> None:
        self._title = title
        self._total = total
        self._done = 0
        self.due = perf_counter() + _QUIET_SECONDS
        """A hot loop can skip `update` until the clock passes this."""
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def update(self, done: int | None = None) -> None:
        """Say how much is done, or with None only that the work goes on."""
        self._done = self._done if done is None else done
        if perf_counter() < self.due:
            return
        self.due = perf_counter() + _REFRESH_SECONDS
        self._bar = self._bar or self._start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, refresh=True)

    def _start(self) -> Any:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        bar = rich.progress.Progress(
            *rich.progress.Progress.get_default_columns()[:-1],
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        bar.add_task(self._title, total=self._total)
        bar.start()
        return bar

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
