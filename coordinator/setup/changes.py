"""Changes to files. All are computed before any is applied, and each file is replaced atomically."""

import errno
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.setup.receipt import Receipt
from datalayer import Invalid

BOM = "\ufeff"
MAX_MB = 10


class Edit(NamedTuple):
    """How to add jetpack's part to one file, and how to remove it. The empty string stands for a missing file."""

    path: Path
    what: str
    put: Callable[[str], str]
    remove: Callable[[str], str]
    mode: int = 0o666


class Change(NamedTuple):
    path: Path
    what: str
    before: str | None
    after: str | None
    mode: int


def read(path: Path) -> str | None:
    """The file's text, or None if it is missing. Invalid UTF-8 is escaped so that it can be written back unchanged."""
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > MAX_MB * 2**20:
        raise Invalid(f"it is not a text file of at most {MAX_MB} MB. Move it away")
    text = path.read_bytes().decode(errors="surrogateescape")
    if "\0" in text:
        raise Invalid("it is not UTF-8 text. Save it as UTF-8")
    return text


def compute(edit: Edit, receipt: Receipt, *, undo: bool) -> Change:
    """Compute the change that an edit, or its undoing, makes.

    The receipt keeps originals that `remove` cannot restore.
    """

    def step(function: Callable[[str], str], text: str | None) -> str | None:
        bom = BOM if text and text.startswith(BOM) else ""
        old = (text or "").removeprefix(BOM)
        new = function(old)
        if new == old:
            return text
        return bom + new if new else None

    key = os.path.realpath(edit.path)
    try:
        before = read(edit.path)
        after = step(edit.remove if undo else edit.put, before)
        if not undo and before is not None:
            is_first_setup = step(edit.remove, before) == before
            if is_first_setup and step(edit.remove, after) != before:
                receipt.originals[key] = before
        elif undo and after != before and key in receipt.originals:
            original = receipt.originals[key]
            if step(edit.remove, step(edit.put, original)) == after:
                after = receipt.originals.pop(key)
    except Invalid as error:
        raise Invalid(f"{edit.path}: {error}; nothing was changed") from None
    return Change(edit.path, edit.what, before, after, edit.mode)


def apply(changes: Iterable[Change], receipt: Receipt) -> None:
    """Write the changes and the receipt.

    All new contents go to temporary files before the first is renamed into place. Symbolic links are followed, not
    replaced.
    """
    made = [change._replace(path=change.path.resolve()) for change in changes if change.after != change.before]
    temporaries: dict[Path, Path] = {}
    try:
        for change in made:
            if change.before is not None and not os.access(change.path, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only", str(change.path))
            if change.after is not None:
                _write_temporary(change.path, change.after, change.mode, temporaries, receipt)
        if text := receipt.text():
            _write_temporary(receipt.path(), text, 0o600, temporaries, receipt)
        for path, temporary in temporaries.items():
            temporary.replace(path)
        for change in made:
            if change.after is None:
                change.path.unlink()
    finally:
        for temporary in temporaries.values():
            temporary.unlink(missing_ok=True)
        _remove_empty_folders(receipt)
    _save_receipt(receipt)


def _save_receipt(receipt: Receipt) -> None:
    """Write the final receipt, with the folders that were created or removed, or delete it if it is empty."""
    if text := receipt.text():
        receipt.path().write_text(text)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            receipt.path().unlink()
        _remove_empty_folders(receipt)


def _write_temporary(path: Path, text: str, mode: int, temporaries: dict[Path, Path], receipt: Receipt) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            receipt.folders.append(str(folder))
    temporary = path.with_name(f".{path.name}.jetpack-{os.getpid()}")
    old = path.stat() if path.exists() else None
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else mode), "wb") as file:
        temporaries[path] = temporary
        file.write(text.encode(errors="surrogateescape"))
        file.flush()
        os.fsync(file.fileno())
    if old:
        temporary.chmod(stat.S_IMODE(old.st_mode))
        with suppress(PermissionError):
            os.chown(temporary, old.st_uid, old.st_gid)


def _remove_empty_folders(receipt: Receipt) -> None:
    for folder in sorted(receipt.folders, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
    receipt.folders = sorted(set(filter(os.path.isdir, receipt.folders)))
