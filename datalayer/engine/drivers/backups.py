"""Copies an SQLite file that is in use."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from datalayer.errors import StoreError


def copy_database(file: Path, backup: Path) -> None:
    """The backup appears whole and on disk, or not at all. A plain copy would lack what is in the write-ahead log."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        for left in (partial, file.with_name(f"{partial.name}-journal")):
            left.unlink(missing_ok=True)
        partial.touch()
        shutil.copymode(file, partial)
        with closing(sqlite3.connect(file)) as reader:
            reader.execute("VACUUM INTO ?", [str(partial.resolve())])
        _flush(partial)
        partial.replace(backup)
        _flush(backup.parent)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise StoreError(f"cannot back up {file}: {cause}. Check its folder and the disk") from None


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
