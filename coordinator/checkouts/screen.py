"""Looks a change over before it may land: what must be sent back, what is left out, and what is flagged."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, LINK, FileChange, TreeEntry
from coordinator.proof.names import is_test_file
from coordinator.proof.parts import Parts
from datalayer.model.flags import Flag, flags_for

SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials.json",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx",
)  # fmt: skip
NOT_SECRET = re.compile(r"example|sample|template|dist|defaults?\b", re.IGNORECASE)
# Files of these names are secret only if they hold this.
SECRET_CONTENTS = {"*.pem": "PRIVATE KEY", "*.key": "PRIVATE KEY", ".npmrc": r"_(authToken|auth|password)\s*=\s*[^$\s]"}
TEST = re.compile(r"\s*((async )?def test|func Test|#\[(\w+::)?test\]|@Test\b|(it|test)\s*[(\s]\s*['\"`])")
MARKER = re.compile(r"(<{7}|>{7})( |$)")
TICK = re.compile(r"\[[xX]\]")


class Screened(NamedTuple):
    tree: str
    changes: list[FileChange]
    """What is left of the change."""
    flags: list[Flag]


class Inspection(NamedTuple):
    marked: list[str]
    """The files in which a change leaves conflict markers."""
    flags: list[Flag]


class Screen(NamedTuple):
    repository: Repository
    verify: str | None
    plans: Collection[str]
    """The paths of the plan files that are loaded."""
    tests: Sequence[str] = ()
    """The globs of `--tests`."""

    def leave_out(self, parent: str, tree: str) -> Screened:
        """Take out of a change what must not land."""
        changes = trees.diff(self.repository, parent, tree)
        deleted = [change for change in changes if change.new.mode == ABSENT]
        deleted_names = {posixpath.basename(change.path) for change in deleted}
        deleted_entries = {change.old for change in deleted}
        encrypted = trees.encrypted_among(self.repository, parent, [it.path for it in changes])
        put_back: dict[str, TreeEntry] = {}
        left_out = defaultdict(list)
        for change in changes:
            why = self._why_not(change, deleted_names, deleted_entries)
            if change.path in encrypted:
                why = "your git encrypts it, and a job has no key"
            if why:
                put_back[change.path] = change.old
                left_out[why].append(change.path)
            elif change.path in self.plans:
                unticked = self._without_ticks(change)
                if unticked != change.new:
                    put_back[change.path] = unticked
                    left_out["its ticks, which jetpack sync makes"].append(change.path)
        kept = [change._replace(new=put_back.get(change.path, change.new)) for change in changes]
        return Screened(
            trees.edit(self.repository, tree, put_back),
            [change for change in kept if change.new != change.old],
            [Flag("left_out", why, tuple(paths)) for why, paths in left_out.items()],
        )

    def inspect(self, parent: str, tree: str, changes: Sequence[FileChange]) -> Inspection:
        """`changes` are those from `parent` to `tree`."""
        if not changes:
            return Inspection([], [])
        markers, tests = self._count_lines(parent, tree)
        added = {it.new.blob for it in changes}
        removed = {it.path for it in changes if it.new.mode == ABSENT and it.old.blob not in added}
        removed = {path for path in removed if is_test_file(path, self.tests)}
        if tests.total() < 0:
            removed.update(path for path, gained in tests.items() if gained < 0)
        flags = [
            *flags_for("check_changed", "the check depends on this", self._of_the_check(parent, changes)),
            *flags_for("tests_removed", "tests were removed", sorted(removed)),
        ]
        return Inspection([path for path, gained in markers.items() if gained > 0], flags)

    def _why_not(self, change: FileChange, deleted_names: set[str], deleted_entries: set[TreeEntry]) -> str | None:
        """A file that git tracks already stays tracked when it is moved, whatever it looks like."""
        name = posixpath.basename(change.path)
        if change.new.mode == LINK:
            target = posixpath.join(posixpath.dirname(change.path), trees.read(self.repository, change.new))
            leads_out = posixpath.normpath(target).split("/")[0] in ("", "..")
            return "a link out of the tree" if leads_out and change.new not in deleted_entries else None
        was_moved = name in deleted_names or change.new in deleted_entries
        if change.old.mode != ABSENT or was_moved or not change.new.is_file or NOT_SECRET.search(name):
            return None
        patterns = [content for pattern, content in SECRET_CONTENTS.items() if fnmatch(name, pattern)]
        by_content = any(re.search(pattern, trees.read(self.repository, change.new)) for pattern in patterns)
        return "it looks secret" if by_content or any(fnmatch(name, it) for it in SECRET_NAMES) else None

    def _without_ticks(self, change: FileChange) -> TreeEntry:
        """Jobs that tick neighbouring lines would conflict, and a tick would claim more than the check has shown."""
        if not (change.old.is_file and change.new.is_file):
            return change.new
        text = trees.read(self.repository, change.new)
        if not trees.is_whole(text):
            return change.new
        old = set(trees.read(self.repository, change.old).splitlines())
        lines = text.splitlines(keepends=True)
        for number, line in enumerate(lines):
            unticked = TICK.sub("[ ]", line, 1)
            if line.splitlines()[0] not in old and unticked.splitlines()[0] in old:
                lines[number] = unticked
        return change.new._replace(blob=trees.write(self.repository, "".join(lines)))

    def _count_lines(self, parent: str, tree: str) -> tuple[Counter[str], Counter[str]]:
        """By file, how many more conflict markers there are, and how many more tests."""
        options = "-U0", "--no-renames", "--no-ext-diff", "--no-prefix", "-G^(<<<<<<<|>>>>>>>)|[Tt]est|it[ (]"
        markers: Counter[str] = Counter()
        tests: Counter[str] = Counter()
        path = ""
        for line in trees.patch_lines(self.repository, parent, tree, *options):
            if line.startswith("diff --git "):
                both = line.removeprefix("diff --git ")
                path = both[len(both) // 2 + 1 :]
            gain = {"+": 1, "-": -1}.get(line[:1], 0)
            if MARKER.match(line[1:].rstrip("\r")):
                markers[path] += gain
            if TEST.match(line, 1):
                tests[path] += gain
        return markers, tests

    def _of_the_check(self, parent: str, changes: Sequence[FileChange]) -> list[str]:
        if not self.verify:
            return []
        parts = Parts(self.repository, parent, changes, self.verify, self.tests)
        return [change.path for change in changes if parts.alters_the_check(change)]
