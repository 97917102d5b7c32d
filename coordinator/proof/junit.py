"""Reads which tests a check ran, from the JUnit XML that it may write, and compares two such lists."""

import os
import stat
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

MOST_BYTES = 50_000_000
"""Of all its files together."""
NOT_RUN = ("notrun", "disabled", "skipped")
"""GoogleTest and CTest say so only in a case's `status`."""


class Status(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()


class Case(NamedTuple):
    name: str
    """Without its file or class, so that a test which has moved is still the same one."""
    status: Status


def read(path: Path) -> list[Case] | None:
    """A check may write one file there, or a folder of them. None if it wrote nothing that can be read."""
    try:
        files = sorted(path.rglob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
        if not files or sum(file.lstat().st_size for file in files) > MOST_BYTES:
            return None
        return [case for file in files for case in _cases(_content(file))]
    except (OSError, ValueError, LookupError, RecursionError, ElementTree.ParseError):
        return None


def _content(file: Path) -> bytes:
    """The code under test wrote it, so it may be a link to a file that was hidden from that code, or a pipe."""
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
        if not stat.S_ISREG(os.fstat(opened.fileno()).st_mode):
            raise ValueError(f"{file} is no report")
        return opened.read(MOST_BYTES)


def _cases(xml: bytes) -> list[Case]:
    elements = ElementTree.fromstring(xml).iter()
    return [Case(it.get("name", ""), _status(it)) for it in elements if _tag(it) == "testcase"]


def _tag(element: ElementTree.Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2]


def _status(case: ElementTree.Element) -> Status:
    results = set(map(_tag, case))
    # Node gives a test that is expected to fail both results, so this comes first.
    if "skipped" in results or case.get("status") in NOT_RUN:
        return Status.SKIPPED
    if results & {"failure", "error"}:
        return Status.FAILED
    return Status.PASSED


def named(cases: Sequence[Case] | None, status: Status) -> list[str]:
    return [case.name for case in cases or () if case.status is status]


def gone(before: Sequence[Case] | None, after: Sequence[Case] | None) -> list[str]:
    """The tests that passed before, and no longer do under their name."""
    return list((Counter(named(before, Status.PASSED)) - Counter(named(after, Status.PASSED))).elements())


def lost(before: Sequence[Case] | None, after: Sequence[Case] | None) -> list[str]:
    """The tests that passed before, and no longer run. If as many are new, those that have gone were renamed."""
    missing = gone(before, after)
    newly_skipped = Counter(named(after, Status.SKIPPED)) - Counter(named(before, Status.SKIPPED))
    skipped = [name for name in missing if name in newly_skipped]
    if len(missing) - len(skipped) > len(gone(after, before)):
        return missing
    return skipped
