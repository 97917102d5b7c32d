"""Works out every change before making any, and then replaces whole files."""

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
    """Our part of one file. To both functions, no file is the empty text."""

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
    """Bytes that are not UTF-8 are written back as they were."""
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > MAX_MB * 2**20:
        raise Invalid(f"it is not a text file of at most {MAX_MB} MB. Move it away")
    text = path.read_bytes().decode(errors="surrogateescape")
    if "\0" in text:
        raise Invalid("it is not UTF-8 text. Save it as UTF-8")
    return text


def work_out(edit: Edit, receipt: Receipt, *, undo: bool) -> Change:
    def step(function: Callable[[str], str], text: str | None) -> str | None:
        bom = BOM if text and text.startswith(BOM) else ""
        old = (text or "").removeprefix(BOM)
        new = function(old)
        return text if new == old else bom + new if new else None

    key = os.path.realpath(edit.path)
    try:
        before = read(edit.path)
        after = step(edit.remove if undo else edit.put, before)
        if not undo and before is not None and step(edit.remove, before) == before != step(edit.remove, after):
            receipt.originals[key] = before
        elif undo and after != before and key in receipt.originals:
            original = receipt.originals[key]
            if step(edit.remove, step(edit.put, original)) == after:
                after = receipt.originals.pop(key)
    except Invalid as error:
        raise Invalid(f"{edit.path}: {error}; nothing was changed") from None
    return Change(edit.path, edit.what, before, after, edit.mode)


def apply(changes: Iterable[Change], receipt: Receipt) -> None:
    """A link is followed, so that it stays a link. Every new text is on disk before the first takes its place."""
    made = [change._replace(path=change.path.resolve()) for change in changes if change.after != change.before]
    drafts: dict[Path, Path] = {}
    try:
        for change in made:
            if change.before is not None and not os.access(change.path, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only", str(change.path))
            if change.after is not None:
                _draft(change.path, change.after, change.mode, drafts, receipt)
        if text := receipt.text():
            _draft(receipt.path(), text, 0o600, drafts, receipt)
        for path, draft in drafts.items():
            draft.replace(path)
        for change in made:
            if change.after is None:
                change.path.unlink()
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        _remove_empty_folders(receipt)
    _keep(receipt)


def _keep(receipt: Receipt) -> None:
    """Only now is it known which folders were made, and which have gone."""
    if text := receipt.text():
        receipt.path().write_text(text)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            receipt.path().unlink()
        _remove_empty_folders(receipt)


def _draft(path: Path, text: str, mode: int, drafts: dict[Path, Path], receipt: Receipt) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            receipt.folders.append(str(folder))
    draft = path.with_name(f".{path.name}.jetpack-{os.getpid()}")
    old = path.stat() if path.exists() else None
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else mode), "wb") as file:
        drafts[path] = draft
        file.write(text.encode(errors="surrogateescape"))
        file.flush()
        os.fsync(file.fileno())
    if old:
        draft.chmod(stat.S_IMODE(old.st_mode))
        with suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid)


def _remove_empty_folders(receipt: Receipt) -> None:
    for folder in sorted(receipt.folders, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
    receipt.folders = sorted(set(filter(os.path.isdir, receipt.folders)))
