"""`jetpack clean`."""

from collections import defaultdict
from collections.abc import Iterator

from rich.filesize import decimal

from coordinator.cli.options import DryRun
from coordinator.cli.render.layout import paint, wrap
from coordinator.cli.session import Session, printable
from coordinator.git.repository import DEFAULT_BRANCH
from coordinator.render.words import count
from coordinator.runner.cleaning import Cleaner, Leftover

MOST_LISTED = 10
# Leftovers of these kinds may hold work, so each is named. For the others, a count is enough.
LISTED = ("checkout", "branch", "ref")


def clean(session: Session, dry_run: DryRun = False) -> None:
    """Remove the logs, checkouts and attempt branches that nothing needs.

    What a live run or an open task needs stays, and so does the only copy of any unmerged work.

    \b
    Examples:
      jetpack clean --dry-run
      jetpack clean
    """
    cleaner = Cleaner(session.open(), DEFAULT_BRANCH, dry_run=dry_run)
    found = list(cleaner.clean())
    warm = cleaner.warm
    removed = [it for it in found if it.removed]
    kept = [it for it in found if not it.removed]
    freed = sum(it.size for it in removed)

    def lines() -> Iterator[str]:
        yield from _section("Would remove" if dry_run else "Removed", removed)
        yield from _section("Would keep" if dry_run else "Kept", kept)
        if warm and warm.used:
            take = "take" if dry_run else "took"
            yield f"Warm checkouts {take} {decimal(warm.used)}. A run leaves at most {decimal(warm.limit)} of them."
        yield f"{'Would free' if dry_run else 'Freed'} {decimal(freed)}." if removed else "There is nothing to remove."

    if kept:
        session.mention_missing_store()
    answer = {
        "dryRun": dry_run,
        "removed": _json(removed),
        "kept": _json(kept),
        "freedBytes": freed,
        "warm": {"bytes": warm.used, "limitBytes": warm.limit} if warm else None,
    }
    session.answer(answer, lines)


def _json(leftovers: list[Leftover]) -> list[dict[str, object]]:
    return [{"kind": it.kind, "name": it.name, "bytes": it.size, "why": it.why} for it in leftovers]


def _section(title: str, leftovers: list[Leftover]) -> Iterator[str]:
    groups = defaultdict(list)
    for it in leftovers:
        groups[it.kind, it.why].append(it)
    if groups:
        yield paint(title, "bold")
    for (kind, why), alike in groups.items():
        size = sum(it.size for it in alike)
        what = count(len(alike), kind).replace("branchs", "branches")
        if size:
            what += f" ({decimal(size)})"
        yield from wrap(f"{what}: {why}", lead=(("  ", ""),))
        if kind in LISTED:
            yield from (f"    {printable(it.name)}" for it in alike[:MOST_LISTED])
            if more := alike[MOST_LISTED:]:
                yield f"    and {len(more):,} more, which --json names"
