"""Tries a setup and a check as a run would: on HEAD, and then on HEAD with its source broken."""

import posixpath
import re
from collections.abc import Callable, Collection
from fnmatch import fnmatch

from coordinator.checkouts.environments import ignored
from coordinator.git import commits, trees
from coordinator.git.repository import Repository, fields
from coordinator.git.trees import TreeEntry
from coordinator.proof.names import is_test_file
from coordinator.sandbox.grants import Grants

WHY = "broken on purpose by jetpack init"
SYNTAX_ERROR = f") {WHY} (\n"
# The text that replaces a source file, by suffix. For scripting languages it is valid code that fails when it runs,
# so that a check which only lints is not mistaken for one that runs tests.
BROKEN = {
    **dict.fromkeys(ignored.SOURCE_SUFFIXES, SYNTAX_ERROR),
    ".py": f'raise RuntimeError("{WHY}")\n',
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), f'throw new Error("{WHY}");\n'),
    **dict.fromkeys((".sh", ".bash"), f'#!/bin/sh\necho "{WHY}" >&2\nexit 1\n'),
}
# These build or test the project. A check that fails on them has shown nothing about its source.
TOOLING = (
    "setup.py", "conftest.py", "noxfile.py", "manage.py", "hatch_build.py", "_version.py", "__about__.py", "build.rs",
    "*.config.*", "*.conf.*", "*.setup.*", "setupTests.*", ".*", "test.*", "tests.*", "run*test*", "test-*",
)  # fmt: skip
HELPER = re.compile(r"test|check|verify|lint|gate|run|setup|install|bootstrap|build|\b(ci|scripts?|tools?)\b")


def source_files(repository: Repository, commit: str, scripts: Collection[str]) -> dict[str, TreeEntry]:
    """The project's own code: no tests, no tooling, and none of the `scripts` that the commands run.

    A file that a command only reads, as a linter does, is not among those. And if nothing else is left, a script is
    taken for the program under test, unless its name says otherwise.
    """
    found = {}
    for line in fields(repository.git("ls-tree", "-r", "-z", commit)):
        described, _, path = line.partition("\t")
        mode, _, blob = described.split()
        entry = TreeEntry(mode, blob)
        suffix = posixpath.splitext(path)[1]
        if not entry.is_file or suffix not in BROKEN:
            continue
        is_tooling = any(fnmatch(posixpath.basename(path), pattern) for pattern in TOOLING)
        if not (is_tooling or is_test_file(path) or ignored.is_dependency(path)):
            found[path] = entry
    others = {path: entry for path, entry in found.items() if path not in scripts}
    return others or {path: entry for path, entry in found.items() if not HELPER.search(path)}


def break_files(repository: Repository, commit: str, files: dict[str, TreeEntry]) -> str:
    """Make a commit in which the files are broken. No ref names it, so git discards it in time."""
    texts = {path: BROKEN[posixpath.splitext(path)[1]] for path in files}
    blobs = {text: trees.write(repository, text) for text in set(texts.values())}
    entries = {path: entry._replace(blob=blobs[texts[path]]) for path, entry in files.items()}
    return commits.create(repository, commit, trees.edit(repository, commit, entries), f"Source {WHY}\n").id


def needed_variables(grants: Grants, hidden: list[str], passes_with: Callable[[Grants], bool]) -> list[str]:
    """The hidden variables without which the commands fail. Each trial runs them, so it tries halves."""

    def suffice(names: list[str]) -> bool:
        return passes_with(grants._replace(variables=[*grants.variables, *names]))

    def narrowed(names: list[str], others: list[str]) -> list[str]:
        """`names` and `others` suffice together, and `others` alone do not."""
        if len(names) == 1:
            return names
        first, second = names[: len(names) // 2], names[len(names) // 2 :]
        for half in (first, second):
            if suffice([*others, *half]):
                return narrowed(half, others)
        first = narrowed(first, [*others, *second])
        return [*first, *narrowed(second, [*others, *first])]

    return narrowed(hidden, []) if hidden and suffice(hidden) else []


def has_tests(repository: Repository, commit: str, paths: list[str]) -> bool:
    """Whether there are test files, or tests inside the source, such as Rust's unit tests and doctests."""
    in_files = any(is_test_file(path) or "test" in posixpath.basename(path).lower() for path in paths)
    return in_files or repository.succeeds("grep", "-qE", r"#\[(\w+::)?test\]|^\s*//[/!] ```|>>> ", commit, "--")
