"""The numbered folders that jobs, checks and reviewers take turns in, and the bound on the disk that idle ones use."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import TypeVar

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import HANDOVER, KEPT
from coordinator.checkouts.warm import RECORD, WarmCheckout, is_warm
from coordinator.checkouts.workspace import Workspace
from coordinator.git.repository import GitError
from datalayer import Invalid

VARIABLE = "JETPACK_WARM_GB"
USUAL_GB = 10
FORGOTTEN_AFTER = timedelta(days=30)
LAST_SLOTS = "last-slots"
"""Beside the slots: a folder with a file for each open task that an agent has worked on."""
Kind = TypeVar("Kind", bound=WarmCheckout)


def take(new: Callable[[str], Kind], prefix: str, avoided: Collection[str] = ()) -> Kind:
    """The first that is free, with its lock. One that still has a dead job's work is left to its recovery."""
    numbers = count(1)
    while True:
        checkout = new(f"{prefix}-{next(numbers)}")
        if checkout.folder.name in avoided:
            continue
        is_ours = checkout.acquire(0)
        if is_ours and not (checkout.folder / HANDOVER).exists():
            return checkout
        checkout.release()


@contextmanager
def using(checkout: WarmCheckout, workspace: Workspace) -> Iterator[None]:
    """Releases it afterwards. If this run dies meanwhile, or leaves work in it, a later one clears it."""
    try:
        with workspace.noting(checkout.folder, is_left=lambda: not _is_idle(checkout.folder)):
            try:
                yield
            finally:
                with suppress(OSError, GitError):  # The next run tries again.
                    checkout.end_use()
                    if not (checkout.record or (checkout.folder / HANDOVER).exists()):
                        checkout.remove()
    finally:
        checkout.release()


def _is_idle(folder: Path) -> bool:
    return not folder.exists() or (is_warm(folder) and not (folder / HANDOVER).exists())


def limit(root: Path, used: int) -> int:
    """In bytes. On a disk that is nearly full, it is half of the room that there would be without them."""
    text = os.environ.get(VARIABLE) or str(USUAL_GB)
    try:
        wanted = int(float(text) * 10**9)
    except (ValueError, OverflowError):
        wanted = -1
    if wanted < 0:
        raise Invalid(f"{VARIABLE} is {text!r}. Set it to a number of gigabytes, such as {USUAL_GB} or 0")
    return min(wanted, (shutil.disk_usage(root).free + used) // 2)


@contextmanager
def within_limit(source: CheckoutSource) -> Iterator[None]:
    """For as long as a run lasts."""
    limit(source.root, 0)  # A wrong setting is refused before any work.
    began = time.time()
    try:
        yield
    finally:
        with suppress(OSError, GitError):  # The next run tries again.
            _put_away(source, began)
            _remove_forgotten(source)


def _put_away(source: CheckoutSource, since: float) -> None:
    """Tidy those that were used since then. Keep the most recently used that fit within the limit."""
    folders = [it for it in source.root.iterdir() if is_warm(it) and not it.name.startswith(KEPT)]
    idle = []
    try:
        for checkout in (WarmCheckout(source, folder.name) for folder in folders):
            is_ours = checkout.acquire(0)
            if is_ours and checkout.record and _is_idle(checkout.folder):
                idle.append(checkout)
            else:
                checkout.release()
        used_at = {it: (it.folder / RECORD).stat().st_mtime for it in idle}
        with ThreadPoolExecutor() as pool:
            list(pool.map(WarmCheckout.tidy, [it for it in idle if used_at[it] >= since]))
        by_folder = sizes([it.folder for it in idle])
        room = limit(source.root, sum(by_folder.values()))
        for checkout in sorted(idle, key=used_at.__getitem__, reverse=True):
            size = by_folder.get(checkout.folder, 0)
            if size < room:
                room -= size
            else:
                checkout.remove()
    finally:
        for checkout in idle:
            checkout.release()


def _remove_forgotten(source: CheckoutSource) -> None:
    """Those of any repository. One that has been deleted has no run or `clean` left to do that."""
    for record in source.root.parent.glob(f"*/*/{RECORD}"):
        if record.stat().st_mtime > time.time() - FORGOTTEN_AFTER.total_seconds():
            continue
        checkout = WarmCheckout(source, str(record.parent))
        is_ours = checkout.acquire(0)
        try:
            if is_ours and _is_idle(checkout.folder):
                checkout.remove()
        finally:
            checkout.release()


def sizes(folders: Collection[Path]) -> dict[Path, int]:
    if not folders:
        return {}
    listed = subprocess.run(["du", "-sk", *folders], capture_output=True, start_new_session=True).stdout
    rows = (line.partition("\t") for line in os.fsdecode(listed).splitlines())
    return {Path(path): int(size) * 1024 for size, _, path in rows if size.isdigit()}
