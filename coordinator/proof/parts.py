"""Decides, for each file of a change, what of it is the tests' and what is the code's."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange, TreeEntry
from coordinator.proof import manifests, names
from coordinator.proof.edits import Sides, part_words
from coordinator.proof.files import Files, files_with, importing, join
from coordinator.proof.reach import Reach, reach_of

BUILD_OPTION = re.compile(
    r"-(?!list)[lLIW]\S+|-O[0-3sz]|-std=\S+|-pthread|-f(PIC|pic)|-D(?!NDEBUG|.*(?i:test|assert|main|exit))\S+"
)


COMPILED = (".o", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp")
HARNESS = re.compile(r"(?i)(run|all|check|suite|tests?(\.\w+)?$)")
DEFINES_TEST = re.compile(r"def test|TestCase|\b(it|test|describe)[.(]|(?m:^\s*assert\b)")
TEST_MAIN = re.compile(r"(?ms)^func TestMain\(.*?(?:^\}|\Z)")


class Parted(NamedTuple):
    """One file as it stands in each of the two mixed trees."""

    with_old_tests: TreeEntry
    with_old_code: TreeEntry


class Parts:
    def __init__(
        self,
        repository: Repository,
        base: str,
        changes: Sequence[FileChange],
        command: str,
        globs: Sequence[str],
        is_own: bool = False,
    ) -> None:
        self.repository = repository
        self.changes = changes
        self._base = base
        self.old = Files.of(repository, base)
        self.new = self.old.after(changes)
        self._command = command
        self._is_own = is_own
        self.globs = [*globs]
        if repository.prefix:
            self.globs += [join(repository.prefix, glob) for glob in globs]

    @cached_property
    def reach(self) -> Reach:
        """What the check ran before the change. What it newly runs is cut off when that is put back."""
        return reach_of(self.old, self._command, self.repository.prefix, self.globs, self._is_own)

    @cached_property
    def new_reach(self) -> Reach:
        if self.reach.read.isdisjoint(it.path for it in self.changes) and all(it.old.is_file for it in self.changes):
            return self.reach
        return reach_of(self.new, self._command, self.repository.prefix, self.globs, self._is_own)

    def is_test(self, path: str) -> bool:
        if names.is_test_file(path, self.globs):
            return bool(self.globs) or path not in self._only_named_like_tests
        if self.globs or names.is_prose(path):
            return False
        return path in self.reach.given or any(path.startswith(f"{it}/") for it in self.reach.given)

    @cached_property
    def _only_named_like_tests(self) -> set[str]:
        """Modules such as `test_runner.py`, which hold no test and which the product imports."""
        suspects = [
            it
            for it in self.changes
            if it.path.endswith((".py", ".js", ".ts"))
            and names.is_test_file(it.path)
            and not names.is_test_file(posixpath.join(posixpath.dirname(it.path), "module"))
        ]
        without_tests = [it for it, old, new in self.old.blobs.pairs(suspects) if not DEFINES_TEST.search(old + new)]
        return {it.path for it in without_tests if self._is_imported_by_product(it)}

    def _is_imported_by_product(self, change: FileChange) -> bool:
        """For a file that was there before, only the old product has a say."""
        pattern = importing(change.path)
        if change.old.mode != ABSENT:
            return any(map(_is_product_source, files_with(self.repository, self._base, pattern)))
        pairs = self.old.blobs.pairs([it for it in self.changes if _is_product_source(it.path)])
        return any(re.search(pattern, new, re.MULTILINE) for _, _, new in pairs)

    def is_settings(self, change: FileChange) -> bool:
        return names.is_test_settings(change.path) or self._shadows_tool(change) or change.path in self._test_mains

    @cached_property
    def _test_mains(self) -> set[str]:
        """The files in which the change alters the function that runs the tests of a Go package."""
        pairs = self.old.blobs.pairs([it for it in self.changes if it.path.endswith("_test.go")])
        return {it.path for it, old, new in pairs if TEST_MAIN.findall(old) != TEST_MAIN.findall(new)}

    def part(self, change: FileChange) -> Parted:
        if self.is_settings(change) or self.takes_over(change):
            return Parted(change.old, change.new)
        # A product that was run before the change does not become a test by gaining an assertion.
        if change.path in self.reach.scripts or change.path in self.new_reach.scripts - self.reach.read:
            return self.script(change)
        if self.is_test(change.path) and not manifests.is_manifest(change.path):
            return Parted(change.old, change.new)
        if change.path in self.reach.makefiles or change.path in self.new_reach.makefiles:
            return self.makefile(change)
        if manifests.is_manifest(change.path):
            if self.is_test(change.path):
                return self.script(change)
            scripts = [it.package_scripts.get(change.path, set()) for it in (self.reach, self.new_reach)]
            return self.manifest(change, scripts[0] | scripts[1])
        return Parted(change.new, change.old)

    def alters_the_check(self, change: FileChange) -> bool:
        """Whether it changes how the tests are run, which writing a test does not."""
        path = change.path
        if self.is_test(path) and not self.is_settings(change) and not self.takes_over(change):
            is_harness = path in self._command or (names.is_shell(path) and HARNESS.match(posixpath.basename(path)))
            if not (is_harness and path in self.reach.scripts):
                return False
        return self.part(change).with_old_tests != change.new

    def takes_over(self, change: FileChange) -> bool:
        return change.old.mode == ABSENT and change.path in self.reach.overrides

    def script(self, change: FileChange) -> Parted:
        old, new = self._texts(change)
        if change.old.mode != change.new.mode or (names.is_source(change.path) and not names.is_shell(change.path)):
            return Parted(change.old, change.new)
        return self._entries(change, part_words(old, new, self._is_product))

    def makefile(self, change: FileChange) -> Parted:
        about_tests: set[str] = set()
        for reach in (self.reach, self.new_reach):
            about_tests.update(*reach.makefiles.values())
        sides = manifests.part_makefile(change.path, *self._texts(change), about_tests, self._is_product)
        parted = self._entries(change, sides)
        if parted.with_old_tests.mode == ABSENT and self.reach.makefiles:  # The line that includes it stays.
            return parted._replace(with_old_tests=change.new._replace(blob=trees.write(self.repository, "")))
        return parted

    def manifest(self, change: FileChange, scripts: set[str], with_settings: bool = True) -> Parted:
        sides = manifests.part_manifest(change.path, *self._texts(change), scripts, self._is_product, with_settings)
        return self._entries(change, sides)

    def _texts(self, change: FileChange) -> tuple[str, str]:
        return self.old.blobs.text(change.old), self.old.blobs.text(change.new)

    def _entries(self, change: FileChange, sides: Sides) -> Parted:
        old, new = self._texts(change)
        are_files = all(it.is_file or it.mode == ABSENT for it in (change.old, change.new))
        if not (are_files and trees.is_whole(old) and trees.is_whole(new)):
            return Parted(change.old, change.new)
        if _same(sides.with_old_tests, new):
            return Parted(change.new, change.old)
        if _same(sides.with_old_tests, old):
            return Parted(change.old, change.new)
        mode = change.new.mode if change.new.is_file else change.old.mode
        return Parted(*(TreeEntry(mode, trees.write(self.repository, text)) for text in sides))

    def _is_product(self, word: str, is_added: bool) -> bool:
        if BUILD_OPTION.fullmatch(word):
            return True
        stem, suffix = posixpath.splitext(posixpath.basename(word))
        if word.startswith("-") or not (suffix == ".o" or names.is_source(word)):
            return False
        if is_added:
            return stem in (self._sources if suffix in COMPILED else self._sources_added)
        return stem in self._sources_removed

    @cached_property
    def _sources(self) -> set[str]:
        return self._stems([path for path in self.new.entries if path.endswith(COMPILED)])

    @cached_property
    def _sources_added(self) -> set[str]:
        return self._stems([it.path for it in self.changes if it.old.mode == ABSENT])

    @cached_property
    def _sources_removed(self) -> set[str]:
        return self._stems([it.path for it in self.changes if it.new.mode == ABSENT])

    def _stems(self, paths: Sequence[str]) -> set[str]:
        """A script that the check runs is no source file, or a new one could take the place of the old."""
        run = self.reach.read ^ self.new_reach.read
        sources = [path for path in paths if not self.is_test(path) and path not in run]
        return {posixpath.splitext(posixpath.basename(path))[0] for path in sources}

    def _shadows_tool(self, change: FileChange) -> bool:
        """Whether Python would import this new file in place of a test tool."""
        if change.old.mode != ABSENT:
            return False
        steps = change.path.split("/")
        for depth, step in enumerate(steps):
            if re.sub(r"\.pyc?$", "", step) in names.PYTHON_TOOLS and change.path.endswith((".py", ".pyc")):
                folder = "/".join(steps[:depth])
                is_importable = folder in ("", "src", *(place for place, _ in self.reach.commands))
                return is_importable and join(folder, step) not in self.old.folders
        return False


def _is_product_source(path: str) -> bool:
    return names.is_source(path) and not (names.is_test_file(path) or names.is_test_settings(path))


def _same(first: str, second: str) -> bool:
    return first.rstrip("\n") == second.rstrip("\n")
