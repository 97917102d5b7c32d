"""Finds the files that a host would refuse, before git has stored them in the user's repository."""

import os
from collections.abc import Iterable
from contextlib import suppress

from coordinator.checkouts.clone import Clone
from coordinator.git import config
from coordinator.git.repository import fields, joined
from coordinator.git.trees import SUBMODULE

MOST_BYTES = 100_000_000
WHY = "a host would refuse a file of over 100 MB, so it was not kept"


def among(clone: Clone, paths: Iterable[str]) -> list[str]:
    huge = [path for path in dict.fromkeys(paths) if _size(clone, path) > MOST_BYTES]
    if not huge or _has_one_already(clone):
        return []
    if not any(config.named(clone.repository.config, "filter", step).get("lfs") for step in ("clean", "process")):
        return huge
    filters = fields(clone.index.git("check-attr", "-z", "--stdin", "filter", given=joined(huge)))[2::3]
    return [path for path, name in zip(huge, filters, strict=True) if name != "lfs"]


def _size(clone: Clone, path: str) -> int:
    with suppress(OSError):
        return os.lstat(clone.path / path).st_size
    return 0


def _has_one_already(clone: Clone) -> bool:
    """Then the project's host takes such files, and a job may move or change one."""
    blobs = "".join(f"{entry.blob}\n" for entry in clone.index.entries().values() if entry.mode != SUBMODULE)
    sizes = clone.repository.git("cat-file", "--batch-check=%(objectsize)", given=blobs).split("\n")
    return any(size.isdigit() and int(size) > MOST_BYTES for size in sizes)
