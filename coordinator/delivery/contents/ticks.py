"""Ticks the boxes of the delivered tasks in their plans' files."""

import os
from collections.abc import Collection

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.plans import sync
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.registries import sources
from planloader import PlanError


def ticked(
    store: Store, repository: Repository, tree: str, plans: Collection[str], undelivered: set[str], notes: list[str]
) -> dict[str, trees.TreeEntry]:
    """The plans' files in this tree, as they are with their ticks."""
    entries: dict[str, trees.TreeEntry] = {}
    for source in store.read(lambda tx: sources.select(tx, "plan_id IN :ids AND path IS NOT NULL", ids=[*plans])):
        tickers = {str(source.path): sync.ticked}
        if derived := source.settings.get(sources.DERIVED):
            tickers[derived["path"]] = sync.ticked_original
        for path, ticker in tickers.items():
            entry = entries.get(path) or trees.find(repository, tree, path)
            if not (entry and entry.is_file):
                notes.append(f"{path} is not in git, so its boxes are not ticked. jetpack sync ticks your copy.")
                continue
            text = trees.read(repository, entry)
            if not trees.is_whole(text):
                notes.append(f"The boxes of {path} are not ticked, since it is too large.")
                continue
            try:
                new = os.fsdecode(ticker(store, source, os.fsencode(text), undelivered))
            except (PlanError, Invalid) as error:
                notes.append(f"The boxes of {path} are not ticked: {str(error).splitlines()[0]}")
                continue
            entries[path] = entry if new == text else entry._replace(blob=trees.write(repository, new))
    return entries
