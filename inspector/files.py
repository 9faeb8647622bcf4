"""Writing files without losing any."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from inspector.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_output(path: PathLike, *, protect: Iterable[Path | None] = ()) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is whole, unless it is in `protect`."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".{os.urandom(8).hex()}.part"
    try:
        if target.exists() and any(p and p.exists() and target.samefile(p) for p in protect):
            raise InputError(f"{path} is the model's own file. Choose another name.")
        with draft.open("xb") as file:
            try:
                yield file
                file.close()
                draft.replace(target)
            finally:
                file.close()
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
