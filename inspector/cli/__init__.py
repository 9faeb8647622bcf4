"""The `inspector` command. Exit status: 0, 1 for a failed check, 2 for bad input."""

import gc
import sys
from collections.abc import Callable

import typer

from inspector.cli import answers, comparing, drawing, reading
from inspector.display.text import printable
from inspector.errors import InspectorError

app = typer.Typer(
    help="Look inside neural-network models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    reading.summary,
    reading.run,
    drawing.report,
    drawing.export,
    *answers.COMMANDS,
    *comparing.COMMANDS,
)
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    # Start-up makes many objects and no garbage: collecting as it goes only slows it.
    gc.freeze()
    gc.set_threshold(100_000)
    try:
        app()
    except InspectorError as error:
        print(f"inspector: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
