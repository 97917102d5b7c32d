"""Reads a plan file, and finds the stored plan that was loaded from it."""

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from datalayer import Invalid, NotFound, Task
from datalayer.engine import location
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows
from planloader import Plan
from planloader.limits import MAX_BYTES

LEFT = "left"
"""The key in a plan's settings for the file that it had, until another plan was loaded from there."""


class PlanFile(NamedTuple):
    content: bytes
    repository: str
    path: str | None
    local: Path | None = None
    """Where it is on this machine."""
    is_new: bool = False
    """The user wants another plan, whatever was loaded from this file or this text before."""

    @property
    def version(self) -> str:
        """A hash of the content that ignores ticked boxes and line endings."""
        plain = re.sub(rb"\[[xX]\]", b"[ ]", self.content).replace(b"\r", b"").removeprefix(b"\xef\xbb\xbf")
        return sha256(plain.strip()).hexdigest()[:16]


def read_file(store: Store, file: str | os.PathLike[str] | BinaryIO) -> PlanFile:
    if not isinstance(file, str | os.PathLike):
        return PlanFile(file.read(MAX_BYTES + 1), store.repository, None)
    try:
        with open(file, "rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise NotFound(f"cannot read {os.fspath(file)}: {error.strerror}. Check the path") from None
    path = Path(file).resolve()
    if not path.is_file():  # A pipe has no stable path.
        return PlanFile(content, store.repository, None)
    return PlanFile(content, *place_of(store, path), path)


def place_of(store: Store, path: Path) -> tuple[str, str]:
    """The repository and the name by which the store knows the file at this resolved path."""
    repository, top = location.place(path.parent, store.driver.name)
    named = path.relative_to(top) if repository else path
    return repository, validation.text(str(named), "file's name")


def parse(store: Store, content: str | bytes, reading: dict[str, Any]) -> Plan:
    from planloader import parse_plan

    def resolve(reference: str) -> str | None:
        with suppress(NotFound):
            item_id = validation.item_id(reference)
            return store.read(lambda tx: rows.get(tx, item_id)).id
        return None

    return parse_plan(content, resolve=resolve, **reading)


def source_of(tx: Transaction, file: PlanFile, into: str | None, name: str | None) -> Source | None:
    known = sources.at(tx, file.repository, file.path)
    if into:
        target = rows.get(tx, into)
        found = sources.select(tx, "plan_id = :id", id=target.id)
        comes_back = any(source.settings.get(LEFT) == file.path for source in found)
        if known and known.plan_id != target.id and not comes_back and rows.get(tx, known.plan_id).status != "dropped":
            raise Invalid(f"this file is already the plan {known.plan_id}. Leave out --into, or drop that plan first")
        if found:
            return found[0]
        raise Invalid(f"{target.id} is not a plan that was loaded from markdown. Leave out --into")
    if file.path is None and not file.is_new:
        unnamed = sources.select(tx, "path IS NULL AND repository = :repository", repository=file.repository)
        version = file.version
        for source in unnamed[::-1]:
            if source.settings["versions"][-1] == version and not is_wanted_again(rows.get(tx, source.plan_id), name):
                return source
    return known


def is_wanted_again(root: Task, name: str | None) -> bool:
    """Whether pasted text asks for a plan's work again: the plan was dropped, or is over and had another name."""
    has_another_name = name is not None and name.casefold().split() != root.title.casefold().split()
    return root.status == "dropped" or (root.closed and has_another_name)
