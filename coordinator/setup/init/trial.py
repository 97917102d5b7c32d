"""Tries a setup and a check as a run would: on HEAD, and then on HEAD with its source broken."""

import posixpath
import re
from fnmatch import fnmatch

from coordinator.checkouts.environments import ignored
from coordinator.git import commits, trees
from coordinator.git.repository import Repository, fields
from coordinator.git.screen import TEST_FILE
from coordinator.git.trees import TreeEntry

WHY = "broken on purpose by jetpack init"
# Where it can be, the file is well formed and fails only when it runs, so that a linter cannot pass for tests.
BROKEN = {
    **dict.fromkeys(ignored.SOURCE_SUFFIXES, f") {WHY} (\n"),
    ".py": f'raise RuntimeError("{WHY}")\n',
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), f'throw new Error("{WHY}");\n'),
    **dict.fromkeys((".sh", ".bash"), f'#!/bin/sh\necho "{WHY}" >&2\nexit 1\n'),
}
# These build or test the project. A check that fails on them has shown nothing about its source.
TOOLING = (
    "setup.py", "conftest.py", "noxfile.py", "manage.py", "hatch_build.py", "_version.py", "__about__.py", "build.rs",
    "*.config.*", "*.conf.*", "*.setup.*", "setupTests.*", ".*", "test.*", "tests.*", "run*test*", "test-*",
)  # fmt: skip


def source_files(repository: Repository, commit: str, commands: str) -> dict[str, TreeEntry]:
    """The project's own code: no tests, no tooling, and no script that the commands run."""
    scripts = commands + "".join(
        "\n".join(re.findall(pattern, repository.answer("cat-file", "blob", f"{commit}:{name}") or ""))
        for name, pattern in (("package.json", r'(?s)"scripts"\s*:\s*\{.*?\}'), ("Makefile", r"(?m)^\t.*"))
    )
    named = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", scripts)}
    found = {}
    for line in fields(repository.git("ls-tree", "-r", "-z", commit)):
        described, _, path = line.partition("\t")
        mode, _, blob = described.split()
        is_tooling = any(fnmatch(posixpath.basename(path), pattern) for pattern in TOOLING)
        is_other = is_tooling or TEST_FILE.search(path) or ignored.is_dependency(path)
        if (entry := TreeEntry(mode, blob)).is_file and posixpath.splitext(path)[1] in BROKEN and not is_other:
            found[path] = entry
    # A compiler is given source by name too, so only scripts are spared.
    spared = {path for path in named if not BROKEN.get(posixpath.splitext(path)[1], ")").startswith(")")}
    return {path: entry for path, entry in found.items() if path not in spared}


def break_files(repository: Repository, commit: str, files: dict[str, TreeEntry]) -> str:
    """A commit that no ref names, so git discards it in time."""
    texts = {path: BROKEN[posixpath.splitext(path)[1]] for path in files}
    blobs = {text: trees.write(repository, text) for text in set(texts.values())}
    entries = {path: entry._replace(blob=blobs[texts[path]]) for path, entry in files.items()}
    return commits.create(repository, commit, trees.edit(repository, commit, entries), f"Source {WHY}\n").id


def has_tests(repository: Repository, commit: str, paths: list[str]) -> bool:
    """In files of their own or, as is usual in Rust, beside the code."""
    in_files = any(TEST_FILE.search(path) or "test" in posixpath.basename(path).lower() for path in paths)
    return in_files or repository.succeeds("grep", "-qE", r"#\[(\w+::)?test\]|^\s*//[/!] ```|>>> ", commit, "--")
