"""Makes the tree that a task's own check runs on: the new product, with the tests that the check names as they were."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange, TreeEntry
from coordinator.proof import manifests, names
from coordinator.proof.files import Files, join
from coordinator.proof.parts import Parts
from coordinator.proof.shell import Command
from coordinator.proof.tools import INTERPRETER, NOT_A_TARGET, SELECTING, VERBS, option_values, runs_tests

# A check that reads a test's source with one of these is about that source, as when the task is to add a test.
INSPECTORS = {
    "grep", "egrep", "rg", "test", "[", "[[", "wc", "ls", "find", "cat", "head", "sed", "awk", "git", "stat", "echo",
    "ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort", "eslint", "prettier", "tsc", "gofmt", "shellcheck",
    "py_compile", "compileall", "--check", "rm", "mkdir",
}  # fmt: skip
WANTS_COVERAGE = re.compile(r"fail[-_]under|check-coverage|coverageThreshold")


def as_planned(
    repository: Repository, base: str, commit: str, command: str, globs: Sequence[str]
) -> tuple[str, tuple[str, ...]]:
    """The tree, and the paths that were put back. If there are none, the tree is the `commit` that was given."""
    changes = trees.diff(repository, base, commit)
    if not changes:
        return commit, ()
    parts = Parts(repository, base, changes, command, globs, is_own=True)
    named = _Named(parts, wants_new_tests=bool(WANTS_COVERAGE.search(command)))
    entries = {change.path: named.entry(change) for change in changes}
    put_back = {change.path: entries[change.path] for change in changes if entries[change.path] != change.new}
    return trees.edit(repository, commit, put_back), tuple(put_back)


class _Named:
    def __init__(self, parts: Parts, wants_new_tests: bool) -> None:
        self._parts = parts
        self._old: set[str] = set()
        """The tests and fixtures that the check names and that were there before."""
        self._own: set[str] = set()
        """Those that the check needs the change to write."""
        for folder, command in parts.reach.commands:
            self._add(folder, command)
        # A shell's script says which tests it runs. Any other may import them and their helpers.
        programs = [path for path in parts.reach.scripts if not names.is_shell(path)]
        self._has_tests = any(map(names.is_source, (*self._old, *programs))) or wants_new_tests
        if wants_new_tests:
            self._own.update(it.path for it in parts.changes if parts.is_test(it.path) and not parts.is_settings(it))

    def entry(self, change: FileChange) -> TreeEntry:
        parts, path = self._parts, change.path
        if parts.takes_over(change) or (self._has_tests and parts.is_settings(change)):
            return change.old
        if path in self._own:
            return change.new
        if path in parts.reach.scripts:
            return parts.script(change).with_old_tests
        if any(parts.reach.makefiles.values()) and path in (*parts.reach.makefiles, *parts.new_reach.makefiles):
            return parts.makefile(change).with_old_tests
        if manifests.is_manifest(path) and (self._has_tests or path in parts.reach.package_scripts):
            scripts = parts.reach.package_scripts.get(path, set())
            return parts.manifest(change, scripts, self._has_tests).with_old_tests
        if path in self._old:
            return change.old
        if not (self._has_tests and parts.is_test(path)):
            return change.new
        if change.old.mode != ABSENT:
            return change.old
        # New source could be loaded beside the old tests and silence them. New data cannot.
        helps_own_test = self._own and not re.search(r"__init__|(?i:test|spec)", posixpath.basename(path))
        return change.new if helps_own_test or (change.new.is_file and not names.is_source(path)) else change.old

    def _add(self, folder: str, command: Command) -> None:
        parts = self._parts
        is_runner = runs_tests(command)
        skipped = option_values(command.words, NOT_A_TARGET) if is_runner else []
        words = [word.rpartition("=")[2] for word in command.words if not word.startswith("-") or "=" in word]
        inspects = command.program in INSPECTORS
        if INTERPRETER.fullmatch(command.program):
            inspects = not INSPECTORS.isdisjoint(command.words[1:3])
            words += re.findall(r"(?:import|from) +([\w.]+)", " ".join(command.words))
        old: set[str] = set()
        names_a_place = False
        for word in words:
            if word in skipped or word in VERBS.get(command.program, ()):
                continue
            for path, inner in _meant(parts.new, folder, word):
                names_a_place |= parts.is_test(path)
                is_explicit = path not in parts.old and not any(_meant(parts.old, folder, word))
                if is_explicit or (inner and not _mentions(parts.old.text(path), inner)):
                    self._own.add(path)
            for path, _ in _meant(parts.old, folder, word):
                if parts.is_test(path) and not (inspects and names.is_source(path)):
                    old.add(path)
        if is_runner and not old and not names_a_place:
            old = {path for path in parts.old.entries if parts.is_test(path) and _is_below(path, folder)}
        if is_runner:
            self._own.update(self._newly_selected(command, old))
        self._old |= old - self._own

    def _newly_selected(self, command: Command, old: set[str]) -> Iterator[str]:
        """The files in which the change writes a test that the check picks by name, and that did not exist."""
        parts = self._parts
        selected = option_values(command.words, SELECTING)
        if command.program == "cargo":
            selected += [word for word in command.words[2:] if not word.startswith("-")]
        for name in (it.strip("^$") for it in selected):
            if not re.fullmatch(r"[\w -]+", name) or (re.search(r"\b(not|and|or)\b", name) and "-k" in command.words):
                continue
            sources = [FileChange(it, parts.old.entries[it], parts.old.entries[it].removed()) for it in old]
            if any(name in it.path + text for it, text, _ in parts.old.blobs.pairs(sources)):
                continue
            tests = [it for it in parts.changes if parts.is_test(it.path) and not parts.is_settings(it)]
            yield from (it.path for it, _, text in parts.old.blobs.pairs(tests) if name in it.path + text)


def _meant(files: Files, folder: str, word: str) -> Iterator[tuple[str, str]]:
    """The files that a word stands for, each with the name of the test that it picks in it, if any."""
    word, _, inner = word.partition("::")
    word = re.sub(r":\d+$|/?\.\.\.$", "", word)
    if "$" in word:
        word = re.sub(r"\$\{?\w+\}?", "*", word)
    path = files.target(join(folder, word))
    if not word.strip("*"):
        return
    if path in files:
        yield path, inner.rpartition("::")[2].partition("[")[0]
    elif path in files.folders:
        yield from ((it, "") for it in files.entries if _is_below(it, path))
    elif re.search(r"[*?\[{]", word):
        yield from ((it, "") for it in files.entries if names.matches(it, path))
    elif re.fullmatch(r"\w+(\.\w+)*", word):
        steps = word.split(".")
        for length in range(len(steps), 0, -1):
            module = join(folder, "/".join(steps[:length]))
            if f"{module}.py" in files:
                yield f"{module}.py", "".join(steps[length:][-1:])
                return
            if module in files.folders and length == len(steps):
                yield from _meant(files, "", module)
                return
    elif f"{path}.js" in files:
        yield f"{path}.js", ""


def _is_below(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"\b{re.escape(name)}\b", text))
