"""Writing a file so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pg_anon.errors import UsageError


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place once the block has ended well."""
    target = Path(path).expanduser().resolve()
    if str(path) == "-" or (Path(path).expanduser().exists() and not target.is_file()):
        raise UsageError(f"{path} is not an ordinary file.", "Give --output a file's name.")
    partial = target.with_name(f".pg-anon-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.", "Check the folder.") from None
    finally:
        if partial.exists():
            partial.unlink()
