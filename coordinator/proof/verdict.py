"""What the runs of a change's tests show, in the words that users read."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from coordinator.proof.split import Split
from datalayer.model.changes import Verdict
from datalayer.model.flags import Flag

SILENCES = "check_changed"
"""The kind of flag for code that can keep tests from failing."""
MOST_NAMED, LONGEST_NAME = 3, 80


class Doubt(Enum):
    NONE = auto()
    SOME = auto()
    """A reviewing agent reads the change. If there is none, it lands with a flag."""
    GRAVE = auto()
    """It does not land until an agent or a person has approved it."""


class Finding(NamedTuple):
    verdict: Verdict
    shown: str
    output: str = ""
    """What a reviewer needs to see."""
    is_blind: bool = False
    """The old tests could not be run on the new code, so nothing else can prove the change."""

    @property
    def is_alarm(self) -> bool:
        return self.verdict is Verdict.TESTS_CHANGED


PASSES_WITHOUT = Finding(Verdict.UNPROVED, "its tests pass without it too")
ONLY_PROSE = Finding(Verdict.UNPROVED, "it changes only prose")
NO_CHECK = Finding(Verdict.UNPROVED, "the project has no check")


def _distinct(names: Sequence[str]) -> list[str]:
    """The cases of one test, such as `test_sum[1-2]`, count as that test."""
    return list(dict.fromkeys(re.sub(r"(?s)(?<=\w)\[.*\]$", "", name) for name in names))


def _listed(names: Sequence[str]) -> str:
    names = [" ".join(name.replace("`", "'").split())[:LONGEST_NAME] for name in _distinct(names)]
    listed = ", ".join(f"`{name}`" for name in names[:MOST_NAMED])
    if len(names) > MOST_NAMED:
        return f"{listed} and {len(names) - MOST_NAMED:,} more"
    return listed


def _is_one(names: Sequence[str]) -> bool:
    return len(_distinct(names)) == 1


def new_tests_fail(names: Sequence[str], files: Sequence[str], *, hangs: bool) -> Finding:
    if hangs or not names:
        return Finding(Verdict.PROVED, f"the new tests in {_listed(files)} {'hang' if hangs else 'fail'} without it")
    tests = "1 new test fails" if _is_one(names) else f"{len(_distinct(names)):,} new tests fail"
    return Finding(Verdict.PROVED, f"{tests} without it: {_listed(names)}")


def old_tests_fail(names: Sequence[str], output: str) -> Finding:
    were = "it was" if _is_one(names) else "they were"
    return Finding(Verdict.TESTS_CHANGED, f"it changes {_listed(names)}, which would fail as {were}", output)


def failure_hidden(names: Sequence[str], output: str) -> Finding:
    which = f"tests fail: {_listed(names)}" if names else "tests fail"
    return Finding(Verdict.TESTS_CHANGED, f"the check exits with 0, though its output says that {which}", output)


def tests_lost(names: Sequence[str]) -> Finding:
    runs = "runs" if _is_one(names) else "run"
    return Finding(Verdict.TESTS_CHANGED, f"{_listed(names)} passed before, and no longer {runs}", "\n".join(names))


def fewer_run(before: int, output: str) -> Finding:
    return Finding(Verdict.TESTS_CHANGED, f"of the {before:,} tests that passed before, some no longer run", output)


def not_run(why: str, output: str) -> Finding:
    return Finding(Verdict.UNPROVED, f"nothing can be shown, since {why}", output, is_blind=True)


def inseparable(paths: Sequence[str]) -> Finding:
    why = f"its tests cannot be told from its code in {_listed(paths)}, so nothing is claimed"
    return Finding(Verdict.UNPROVED, why, is_blind=True)


def untested(parts: Split) -> Finding:
    if not (parts.tests or parts.code):
        return Finding(Verdict.UNPROVED, "it changes nothing")
    if parts.is_prose:
        return ONLY_PROSE
    if parts.tests:
        return Finding(Verdict.UNPROVED, "it changes only tests")
    return Finding(Verdict.UNPROVED, "it adds no test")


def with_own_check(found: Finding, *, fails_without: bool) -> Finding:
    """For a change that passes its task's own check."""
    if found.verdict is not Verdict.UNPROVED or found.is_blind:
        return found
    if fails_without:
        return Finding(Verdict.PROVED, "its own check fails without it")
    return found._replace(shown=f"{found.shown}, and its own check does not need it")


def with_flags(found: Finding, flags: Sequence[Flag]) -> Finding:
    paths = [path for flag in flags if flag.kind == SILENCES for path in flag.paths]
    if found.is_alarm or not paths:
        return found
    return not_run(f"the code in {_listed(paths)} can keep tests from failing", found.output)


def doubt(verdict: Verdict | None, parts: Split, flags: Sequence[Flag], *, may_change_tests: bool) -> Doubt:
    """`flags` are those that reading the change has raised."""
    if any(flag.kind == SILENCES for flag in flags):
        return Doubt.GRAVE
    if verdict is Verdict.TESTS_CHANGED and not may_change_tests:
        return Doubt.GRAVE
    if flags or (verdict in (None, Verdict.UNPROVED) and not parts.is_prose):
        return Doubt.SOME
    return Doubt.NONE
