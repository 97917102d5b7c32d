"""Splits a change into tests and code, and makes the two trees that mix the old of one with the new of the other."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange, TreeEntry
from coordinator.proof import inline, names
from coordinator.proof.files import files_with
from coordinator.proof.parts import Parts

# In most projects examples are only prose. These run the ones in modules, and the ones in documents.
RUNS_DOCTESTS = {
    True: r"--doctest-modules|-m doctest|DocTestSuite|doctest\.testmod",
    False: r"--doctest-glob|-m doctest|DocFileSuite|doctest\.testfile",
}


class Split(NamedTuple):
    tests: tuple[str, ...]
    """The paths whose test part changed."""
    code: tuple[str, ...]
    """The paths whose other part changed. A manifest may be in both."""
    mixed: tuple[str, ...]
    """Those of `code` in which the change alters tests that cannot be told from the code."""
    is_prose: bool
    with_old_tests: str
    """The new code, with the tests as they were. If no test changed, this is the `commit` that was given."""
    with_old_code: str
    """The old code, with the new tests. If no test changed, this is the `base` that was given."""


def split(repository: Repository, base: str, commit: str, verify: str, globs: Sequence[str]) -> Split:
    """`base` and `commit` may be trees. `globs` take the place of the usual names of tests."""
    changes = trees.diff(repository, base, commit)
    parts = Parts(repository, base, changes, verify, globs)
    old_tests: dict[str, TreeEntry] = {}
    new_tests: dict[str, TreeEntry] = {}
    code: list[FileChange] = []
    mixed: list[str] = []
    for change in changes:
        if _is_rust_module(change) and parts.is_test(change.path):
            mixed.append(change.path)
            code.append(change)
            continue
        parted = parts.part(change)
        if parted.with_old_tests != change.new:
            old_tests[change.path] = parted.with_old_tests
            new_tests[change.path] = parted.with_old_code
        if parted.with_old_tests != change.old:
            code.append(change)
    mixed += _with_inline_tests(parts, base, verify, code)
    return Split(
        tests=tuple(old_tests),
        code=tuple(change.path for change in code),
        mixed=tuple(sorted(set(mixed))),
        is_prose=bool(code) and not old_tests and all(names.is_prose(change.path) for change in code),
        with_old_tests=trees.edit(repository, commit, old_tests),
        with_old_code=trees.edit(repository, base, new_tests),
    )


def _is_rust_module(change: FileChange) -> bool:
    """One that comes or goes. The product declares it, and would not compile with only one of the two."""
    is_module = change.path.endswith(".rs") and "src" in change.path.split("/")
    return is_module and ABSENT in (change.old.mode, change.new.mode)


def _with_inline_tests(parts: Parts, base: str, verify: str, code: Sequence[FileChange]) -> Iterator[str]:
    with_doctests = []
    for change, old, new in parts.old.blobs.pairs([it for it in code if inline.may_hold_tests(it.path)]):
        if inline.inline_tests(change.path, old) != inline.inline_tests(change.path, new):
            yield change.path
        elif not inline.doctests(change.path, old) <= inline.doctests(change.path, new):
            with_doctests.append(change.path)
    for is_module, pattern in RUNS_DOCTESTS.items():
        paths = [path for path in with_doctests if path.endswith(".py") == is_module]
        if paths and (re.search(pattern, verify) or _is_in_code(parts.repository, base, pattern)):
            yield from paths


def _is_in_code(repository: Repository, tree: str, pattern: str) -> bool:
    return not all(map(names.is_prose, files_with(repository, tree, pattern)))
