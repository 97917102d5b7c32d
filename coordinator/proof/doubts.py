"""Reads the code that a change adds for what puts it in doubt: stubs, and ways to silence a run of the tests."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.proof import names, stubs
from coordinator.proof.files import Blobs, files_with, importing
from coordinator.proof.reach import CHECK_WORD
from coordinator.proof.silencers import replaced_assertions, silencers
from coordinator.proof.split import Split
from datalayer.model.flags import Flag, flags_for

LONGEST_LINE = 400
"""A longer one was written by a program."""
NOT_OURS = re.compile(r"(^|/)(vendor|node_modules|third_party)/|\.min\.\w+$|\.(lock|json|csv|svg|txt|po|patch|diff)$")


class _Gains:
    """What a change has more of than before. What has only moved to another file does not count."""

    def __init__(self) -> None:
        self._by_path: dict[str, Counter[str]] = {}

    def count(self, path: str, before: Iterable[str], after: Iterable[str]) -> None:
        self._by_path[path] = Counter(after)
        self._by_path[path].subtract(before)

    def found(self) -> list[tuple[str, str]]:
        total: Counter[str] = Counter()
        for gained in self._by_path.values():
            total.update(gained)
        return [(path, it) for path, gained in self._by_path.items() for it in +gained if total[it] > 0]

    def paths(self) -> list[str]:
        return sorted({path for path, _ in self.found()})


def doubts(repository: Repository, base: str, commit: str, split: Split) -> list[Flag]:
    code = {path for path in split.code if not names.is_prose(path) and not NOT_OURS.search(path)}
    if not code:
        return []
    changes = [it for it in trees.diff(repository, base, commit) if it.path in code]
    todos, bodies, silencing = _Gains(), _Gains(), _Gains()
    inherited: set[str] = set()
    is_defined = cache(partial(_is_defined_by_tests, repository, base))
    for (path, _, _), old, new in Blobs(repository).pairs(changes):
        before, after = _lines(old), _lines(new)
        is_imported = partial(_is_imported, repository, commit, path)
        todos.count(path, stubs.todos(before), stubs.todos(after))
        bodies.count(path, stubs.empty_bodies(before), stubs.empty_bodies(after))
        silencing.count(path, silencers(path, before, is_imported), silencers(path, after, is_imported))
        if names.is_shell(path):
            silencing.count(path, replaced_assertions(before, is_defined), replaced_assertions(after, is_defined))
        inherited |= stubs.inherited(new)
    unwritten = {path for path, name in bodies.found() if name.partition(".")[0] not in inherited}
    return [
        *flags_for("stub", "it adds a TODO", todos.paths()),
        *flags_for("stub", "it adds a body that only says that it is not implemented", sorted(unwritten)),
        *flags_for("check_changed", "it adds code that can silence a run of the tests", silencing.paths()),
    ]


def _is_imported(repository: Repository, tree: str, path: str) -> bool:
    return any(other != path and names.is_source(other) for other in files_with(repository, tree, importing(path)))


def _is_defined_by_tests(repository: Repository, tree: str, function: str) -> bool:
    defining = files_with(repository, tree, rf"^[[:space:]]*(function +{function} *[({{]|{function} *\(\))")
    return any(names.is_test_file(path) or CHECK_WORD.search(path) for path in defining)


def _lines(text: str) -> list[str]:
    return [] if "\0" in text else [line for line in text.splitlines() if len(line) <= LONGEST_LINE]
