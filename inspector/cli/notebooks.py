"""`inspector notebooks`."""

from typing import Annotated

from typer import Argument

from inspector.display.text import printable
from inspector.files import as_path, atomic_output, bundled_folder


def notebooks(
    folder: Annotated[str, Argument(metavar="[FOLDER]", help="Where to put them.")] = "notebooks",
) -> None:
    """Copy the tour, the guides and the lessons to a folder. Those already there are kept."""
    bundled = bundled_folder("notebooks", "notebooks")
    for source in sorted([*bundled.glob("*.ipynb"), *bundled.glob("lessons/*.ipynb")]):
        target = as_path(folder) / source.relative_to(bundled)
        if target.exists():
            print(f"Kept {printable(str(target))}")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_output(target) as file:
            file.write(source.read_bytes())
        print(f"Wrote {printable(str(target))}")
