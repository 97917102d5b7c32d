"""The linked worktree that a killed run of format 1 has left in its attempt's folder."""

import os
from contextlib import suppress
from pathlib import Path

from coordinator.checkouts.folders import remove

TREE = "tree"


def has_work(attempt: Path) -> bool:
    """Whether it may have files that are on no branch."""
    return (attempt / "in-use").exists() and (attempt / TREE).is_dir()


def rescue(attempt: Path, kept: Path) -> Path | None:
    """If it may have work, move it into the folder `kept`, where git still knows it. Returns where it is."""
    place = kept / attempt.name / TREE
    if has_work(attempt):
        record = _record(attempt)
        place.parent.mkdir(parents=True, exist_ok=True)
        (attempt / TREE).rename(place)
        if record:
            (record / "gitdir").write_bytes(os.fsencode(place.resolve() / ".git") + b"\n")
    return place if place.exists() else None


def forget(attempt: Path) -> None:
    """Remove git's record of one that is about to be deleted."""
    if record := _record(attempt):
        remove(record)


def _record(attempt: Path) -> Path | None:
    """A job may have changed the link to the record, so the record must point back."""
    link = attempt / TREE / ".git"
    with suppress(OSError, ValueError):
        record = link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").strip()
        back = record / os.fsdecode((record / "gitdir").read_bytes()).strip()
        if record.resolve().parent.name == "worktrees" and back.resolve() == link.resolve():
            return record.resolve()
    return None
