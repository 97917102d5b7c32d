"""Looks a change over before it may land: what must be sent back, what is left out, and what is flagged."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatch
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.flags import Flag, flags_for
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, LINK, FileChange, TreeEntry

SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials.json",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx",
)  # fmt: skip
NOT_SECRET = re.compile(r"example|sample|template|dist|defaults?\b", re.IGNORECASE)
# Files of these names are secret only if they hold this.
SECRET_CONTENTS = {"*.pem": "PRIVATE KEY", "*.key": "PRIVATE KEY", ".npmrc": r"_(authToken|auth|password)\s*=\s*[^$\s]"}
# The files that say what a tool does, beside any that the check's command names.
CONFIGURATION = {
    "make": ("Makefile", "GNUmakefile", "*.mk"),
    "just": ("justfile", "Justfile"),
    "pytest": ("conftest.py", "pytest.ini", "tox.ini", "setup.cfg"),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "npx"), ("jest.config.*", "vitest.config.*", ".mocharc*")),
}
# Manifests change for many reasons. Only these parts of them are the check's.
MANIFEST_PARTS = {
    "package.json": r'(?s)"scripts"\s*:\s*\{.*?\}',
    "pyproject.toml": r"(?ms)^\[tool\.pytest.*?(?=^\[|\Z)",
}
TEST_FILE = re.compile(r"(^|/)(tests?|spec|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$")
TEST = re.compile(r"\s*((async )?def test|func Test|#\[(\w+::)?test\]|@Test\b|(it|test)\s*[(\s]\s*['\"`])")
MARKER = re.compile(r"(<{7}|>{7})( |$)")
TICK = re.compile(r"\[[xX]\]")


class Screened(NamedTuple):
    tree: str
    changed: bool
    marked: list[str]
    """The files in which it leaves conflict markers."""
    flags: list[Flag]


class Screen(NamedTuple):
    repository: Repository
    verify: str | None
    plans: Collection[str]
    """The paths of the plan files that are loaded."""

    def run(self, parent: str, tree: str, stashed: Collection[tuple[str, str]] = ()) -> Screened:
        """`stashed` has the path and blob of each file that the job took from the user's stash."""
        changes = trees.diff(self.repository, parent, tree)
        reverted: dict[str, TreeEntry] = {}
        left_out = defaultdict(list)
        for change in changes:
            if why := self._why_not(change, stashed):
                reverted[change.path] = change.old
                left_out[why].append(change.path)
            elif change.path in self.plans and (unticked := self._without_ticks(change)) != change.new:
                reverted[change.path] = unticked
                left_out["its ticks, which jetpack sync makes"].append(change.path)
        tree = trees.edit(self.repository, tree, reverted)
        changes = [change for change in changes if reverted.get(change.path) != change.old]
        markers, tests = self._count_lines(parent, tree) if changes else (Counter[str](), Counter[str]())
        deleted = [it.path for it in changes if it.new.mode == ABSENT and TEST_FILE.search(it.path)]
        added = {it.new.blob for it in changes}
        gone = [it.path for it in changes if it.path in deleted and it.old.blob not in added]
        fewer = [path for path, more in tests.items() if more < 0] if tests.total() < 0 else []
        flags = [
            *(flag for why, paths in left_out.items() for flag in flags_for("left_out", why, paths)),
            *flags_for("check_changed", "the check depends on this", list(self._of_the_check(changes))),
            *flags_for("tests_removed", "tests were removed", sorted({*gone, *fewer})),
        ]
        return Screened(tree, bool(changes), [path for path, more in markers.items() if more > 0], flags)

    def _why_not(self, change: FileChange, stashed: Collection[tuple[str, str]]) -> str | None:
        if (change.path, change.new.blob) in stashed:
            return "it came from your stash"
        if change.new.mode == LINK:
            target = posixpath.join(posixpath.dirname(change.path), trees.read(self.repository, change.new))
            return "a link out of the tree" if posixpath.normpath(target).split("/")[0] in ("", "..") else None
        name = posixpath.basename(change.path)
        if change.old.mode != ABSENT or not change.new.is_file or NOT_SECRET.search(name):
            return None
        patterns = [content for pattern, content in SECRET_CONTENTS.items() if fnmatch(name, pattern)]
        by_content = any(re.search(pattern, trees.read(self.repository, change.new)) for pattern in patterns)
        return "it looks secret" if by_content or any(fnmatch(name, it) for it in SECRET_NAMES) else None

    def _without_ticks(self, change: FileChange) -> TreeEntry:
        """Jobs that tick neighbouring lines would conflict, and a tick would claim more than the check has shown."""
        if not (change.old.is_file and change.new.is_file):
            return change.new
        old = set(trees.read(self.repository, change.old).splitlines())
        lines = trees.read(self.repository, change.new).splitlines(keepends=True)
        for number, line in enumerate(lines):
            if line.splitlines()[0] not in old and (unticked := TICK.sub("[ ]", line, 1)).splitlines()[0] in old:
                lines[number] = unticked
        return change.new._replace(blob=trees.write(self.repository, "".join(lines)))

    def _count_lines(self, parent: str, tree: str) -> tuple[Counter[str], Counter[str]]:
        """By file, how many more conflict markers there are, and how many more tests."""
        options = "-U0", "--no-renames", "--no-ext-diff", "--no-prefix", "-G^(<<<<<<<|>>>>>>>)|[Tt]est|it[ (]"
        markers: Counter[str] = Counter()
        tests: Counter[str] = Counter()
        for part in ("\n" + trees.patch(self.repository, parent, tree, *options)).split("\ndiff --git ")[1:]:
            header, _, body = part.partition("\n")
            path = header[len(header) // 2 + 1 :]
            for line in body.partition("\n@@")[2].split("\n"):
                if sign := {"+": 1, "-": -1}.get(line[:1]):
                    markers[path] += sign * bool(MARKER.match(line[1:].rstrip("\r")))
                    tests[path] += sign * bool(TEST.match(line, 1))
        return markers, tests

    def _of_the_check(self, changes: list[FileChange]) -> Iterator[str]:
        words = {posixpath.normpath(word) for word in re.findall(r"[^\s;&|<>()'\"=]+", self.verify or "")}
        named = {posixpath.normpath(posixpath.join(self.repository.prefix, word)) for word in words} | words
        patterns = [pattern for word in words for pattern in CONFIGURATION.get(posixpath.basename(word), ())]
        for path, old, new in changes:
            name = posixpath.basename(path)
            if any(fnmatch(name, pattern) for pattern in patterns) or (path in named and old.mode != ABSENT):
                yield path
            elif patterns and name in MANIFEST_PARTS and old.is_file and new.is_file:
                before, after = (re.findall(MANIFEST_PARTS[name], trees.read(self.repository, it)) for it in (old, new))
                yield from [path] * (before != after)
