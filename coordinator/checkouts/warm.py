"""A checkout that is used again and again, at one path, so that its packages and build products need not be made anew.

Between two uses it gets a new repository, home and temporary folder, and loses every untracked file but these:
what its setup made and nothing has touched since, and the build products that cannot be stale.
"""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import leftovers, products
from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.environments import ignored, node
from coordinator.checkouts.folders import is_inside, remove, write_whole
from coordinator.checkouts.leftovers import Limits, Unfit
from coordinator.checkouts.products import Risk
from coordinator.git import trees
from coordinator.git.repository import GitError
from coordinator.git.trees import ABSENT, FileChange
from coordinator.processes.launcher import Watchdog
from coordinator.processes.shell import CommandResult, Shell

RECORD = "warm.json"
# These differ from one terminal or run to the next, and say nothing about how to build.
OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|STY|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|(JETPACK|SSH|TMUX|TERM|ITERM|KITTY|WEZTERM|ALACRITTY|VSCODE|GNOME|DBUS|ZELLIJ|DIRENV).*"
    r"|.*(SESSION|WINDOW|SOCK|_PID|TOKEN|_KEY).*"
)
MOST_NAMES_SEARCHED = 200
NOTHING = Limits(0, 0)


class Pass(NamedTuple):
    commit: str
    ended: int


class Record(NamedTuple):
    """What the next use needs to know. A folder without one is made anew."""

    commit: str
    conditions: str
    """A digest of all else that the packages and products depend on."""
    began: int
    ready: int
    """When the setup had ended. Times are on the disk's clock."""
    passes: Sequence[Pass] = ()
    """In a check's checkout, those that its products come from. Each commit builds on the one before."""
    installed: Sequence[str] = ()
    """The folders of packages that the setup made, if it does nothing else."""


class Trust(NamedTuple):
    """How much of the earlier uses the next one may build on."""

    commit: str | None
    """The commit that the products were last built for. None if there are to be none."""
    until: int
    passes: Sequence[Pass] = ()


class WarmCheckout(Checkout):
    def __init__(self, source: CheckoutSource, name: str, verify: str = "") -> None:
        super().__init__(source, name)
        self.kept: list[str] = []
        """The ignored files and folders that this use has from earlier ones, as git lists them."""
        self.is_warm = False
        """Whether this use has anything from an earlier one that could make a setup or a check fail."""
        self._verify = verify
        self._clock = self.folder / "clock"
        self.record = self._read_record()

    def acquire(self, seconds: float) -> bool:
        is_ours = super().acquire(seconds)
        self.record = self._read_record()
        return is_ours

    def _read_record(self) -> Record | None:
        with suppress(OSError, ValueError, TypeError):
            record = Record(**json.loads((self.folder / RECORD).read_text()))
            return record._replace(passes=[Pass(*it) for it in record.passes])
        return None

    def write_record(self, record: Record) -> None:
        write_whole(self.folder / RECORD, json.dumps(record._asdict()).encode())
        self.record = record

    def now(self) -> int:
        return leftovers.now(self._clock)

    def trust(self, record: Record, commit: str) -> Trust:
        """A job may have the products of any other, since nothing lands on its word."""
        return Trust(record.commit, self.now())

    def renew(self, commit: str, branch: str | None = None, *, without_products: bool = False) -> None:
        """Make it ready for a setup. Whatever was done to it, it ends as good as new."""
        self.end_use()
        record = self.record
        self.forget()  # A kill may come half way.
        if record:
            with suppress(GitError, OSError):
                self._reuse(record, commit, branch, without_products)
                return
        self.start_afresh(commit, branch)

    def start_afresh(self, commit: str, branch: str | None = None) -> None:
        """Many a setup fails on meeting what it made last time, so a new checkout decides."""
        self.end_use()
        self.remove()
        self.create(commit, branch)
        self._begin(commit, ())

    def forget(self) -> None:
        remove(self.folder / RECORD)
        self.record = None

    def _begin(self, commit: str, passes: Sequence[Pass], installed: Sequence[str] = ()) -> None:
        began = self.now()
        self.write_record(Record(commit, self._conditions(), began, began, passes, installed))

    def _conditions(self) -> str:
        source = self._source
        variables = sorted(it for it in source.environment.items() if not OF_THE_SESSION.fullmatch(it[0]))
        pythons = [(str(layer), source.pythons[prefix].description) for prefix, layer in self.layers.items()]
        facts = self.setup, self._verify, self.repository.prefix, bool(source.sandbox), variables, pythons
        return hashlib.sha256(ascii((*facts, source.node_modules_version)).encode()).hexdigest()

    def _reuse(self, record: Record, commit: str, branch: str | None, without_products: bool) -> None:
        self._require_fit(record)
        edited = self.clone.edits_since(record.commit)
        moved = trees.diff(self.repository, record.commit, commit)
        if any(posixpath.basename(it.path) == ".gitattributes" for it in (*edited, *moved)):
            raise Unfit("git would not write the other files again")
        self.check_out(commit, branch, is_as_indexed=not any(map(_is_unstaged, edited)))
        leftovers.tidy_tracked_folders(self.clone, commit, record.began)
        listed = leftovers.remove_unignored(self.clone)

        trust = self.trust(record, commit)
        changes = moved
        if trust.commit != record.commit:
            changes = trees.diff(self.repository, trust.commit, commit) if trust.commit else []
            edited = []
        has_same_conditions = record.conditions == self._conditions()
        has_other_needs = self.setup and products.outdate_packages((it.path for it in changes), self.setup)
        limits = Limits(min(record.ready, trust.until), trust.until)
        # With no setup, the packages are the user's, whichever commit they were lent for.
        packages_until = limits.anything if self.setup else record.ready
        if has_other_needs or not has_same_conditions:
            packages_until = 0
            limits = NOTHING
        packages = self._sift_packages(list(filter(ignored.is_dependency, listed)), packages_until)
        others = [path for path in listed if not ignored.is_dependency(path)]
        built = self._sift_products(others, NOTHING if without_products else limits, edited, changes)

        self.kept = [*packages, *self._present(others)]
        self.is_warm = bool(built or (self.setup and packages_until))
        self.furnish()
        self.is_set_up = bool(record.installed) and not without_products and set(record.installed) <= set(packages)
        self._begin(commit, trust.passes if has_same_conditions else (), record.installed if self.is_set_up else ())

    def _sift_products(
        self, listed: Sequence[str], limits: Limits, edited: Sequence[FileChange], changes: Sequence[FileChange]
    ) -> list[str]:
        """Returns the files that stay."""
        built = leftovers.sift(self.path, listed, limits, {products.stem(it.path) for it in (*edited, *changes)})
        if self.is_for_checks:
            built = leftovers.remove_stamps(self.path, built, limits.anything)
        if built and self._may_be_stale(listed, built, edited, changes):
            return leftovers.sift(self.path, self._present(listed), NOTHING, ())
        return built

    def _present(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if os.path.lexists(f"{self.path}/{path}")]

    def _require_fit(self, record: Record) -> None:
        if not self.is_in_place():
            raise Unfit("it has been removed or replaced")
        if self.clone.sparse_mark.exists():
            raise Unfit("its index passes over some files")
        if self.now() <= record.ready:
            raise Unfit("the clock has been set back")

    def _sift_packages(self, listed: Sequence[str], until: int) -> list[str]:
        """Returns those of `listed` that stay."""
        lent = self.path.parent / node.MODULES
        for beside in set(self.path.parent.iterdir()) - {self.path, lent}:
            remove(beside)

        def stays(folder: Path) -> bool:
            return leftovers.keep_if_untouched(folder, until, self._clock, self._source.watches)

        for folder in (lent, self.folder / "uv", *self.layers.values()):
            stays(folder)
        return [path for path in listed if stays(self.path / path)]

    def _may_be_stale(
        self, listed: Sequence[str], built: Sequence[str], edited: Sequence[FileChange], changes: Sequence[FileChange]
    ) -> bool:
        """`edited` are the files that the last use itself changed, and that are now put back."""
        if any(products.steers_build(it.path) for it in edited):
            return True
        stems = set(map(products.stem, (*listed, *built)))
        risks = {it.path: products.risk(it, stems, [self.setup or "", self._verify]) for it in changes}
        if Risk.STALE in risks.values():
            return True
        included = [path for path, risk in risks.items() if risk is Risk.IF_INCLUDED]
        c_files = [f"*.{suffix}" for suffix in (*products.C_SOURCES, *products.HEADERS)]
        if self._mention(c_files, "#[[:space:]]*include.*", included):
            return True
        run = [path for path, risk in risks.items() if risk is Risk.IF_RUN]
        return self._mention(products.BUILD_FILES, "", run)

    def _mention(self, files: Sequence[str], before: str, paths: Sequence[str]) -> bool:
        """Whether a tracked file whose name matches one of `files` names one of `paths`."""
        if not paths:
            return False
        if len(paths) > MOST_NAMES_SEARCHED:
            return True
        names = "|".join(re.sub(r"[^\w-]", ".", posixpath.basename(path)) for path in paths)
        return self._has_line(files, f"{before}(^|[^[:alnum:]_-])({names})([^[:alnum:]]|$)")

    def _has_line(self, files: Sequence[str], pattern: str) -> bool:
        try:
            self.clone.index.git("grep", "-qE", pattern, "--", *(f":(glob)**/{name}" for name in files))
        except GitError as error:
            return error.status != 1
        return True

    def run_setup(self, shell: Shell, watchdog: Watchdog, limit: Callable[[], float]) -> CommandResult:
        result = super().run_setup(shell, watchdog, limit)
        if self.record and not result.failure:
            self.write_record(self.record._replace(ready=self.now(), installed=self._all_installed()))
        return result

    def _all_installed(self) -> list[str]:
        """Other installers see for themselves that nothing is to be done, but `npm ci` always begins from nothing."""
        if not node.ONLY_NPM_CI.fullmatch(self.setup or ""):
            return []
        if self._has_line(["package.json"], node.SCRIPT_AT_INSTALL):
            return []
        return list(filter(ignored.is_dependency, self.clone.untracked(only_ignored=True)))

    def tidy(self) -> None:
        """For when it may not be used for long: what the last use wrote goes now, unless it is a package or built."""
        self.end_use()
        if not self.record:
            return
        try:
            self._require_fit(self.record)
            remove(self.clone.git_dir)
            for change in self.clone.edits_since(self.record.commit):
                if change.old.mode == ABSENT and products.is_secret(change.path) and is_inside(self.path, change.path):
                    remove(self.path / change.path)
            listed = [path for path in leftovers.remove_unignored(self.clone) if not ignored.is_dependency(path)]
            leftovers.sift(self.path, listed, Limits(self.record.ready, self.now()), ())
        except (GitError, OSError):
            self.remove()

    def remove(self) -> None:
        self.forget()
        self.kept = []
        self.is_warm = False
        self.is_set_up = False
        super().remove()


def is_warm(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def _is_unstaged(change: FileChange) -> bool:
    """git gives no blob for a file that is not as the index has it."""
    return not change.new.blob.strip("0")
