"""Picks the part of a CI job's log that says why it failed."""

import re

from coordinator.git import inert

MOST_CHARACTERS = 8000
LONGEST_LINE = 400
LAST_LINES = 40
BEFORE_SIGN, AFTER_SIGN = 2, 6
GAP = "[…]"
# `gh run view` puts the job and the step before the time that the runner writes.
LEAD = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
STEP = "##[group]Run "
ERROR = "##[error]"
FOLDING = re.compile(r"^##\[(?:end)?group\]")
# In JSON, and in what `gh run view` prints, gh spells the escape character out.
SPELT_COLOUR = re.compile(r"\^\[\[[\d;]*[mK]")
SIGN = re.compile(
    r"(?i:\b(?:error|fail(?:ed|ure)?|fatal|panic(?:ked)?|traceback|not ok)\b)|\w(?:Error|Exception)\b"
    r"|^E  |[✕✖✗●]|^\S+\.\w+:\d+(?::\d+)?: "
)
NO_SIGN = re.compile(r"(?i)\b(?:passed|ok)\s*(?:\[ *\d+%\])?$|^\s*(?:[✓✔]|ok\b|--- PASS)")


def plain(text: str) -> str:
    """Others' text without terminal codes, hidden characters or secrets."""
    return inert.visible(SPELT_COLOUR.sub("", text))


def excerpt(log: str) -> str:
    """The command of the step that failed, its end, and the lines around its errors, earliest first."""
    log = plain(LEAD.sub("", log))  # In this order, or the leads would keep the lines of a private key apart.
    lines = _failed_steps(log.split("\n"))
    lines = [_shortened(FOLDING.sub("", line).rstrip()) for line in lines]
    lines = [line for line in lines if line]
    backwards = range(len(lines) - 1, -1, -1)
    kept: set[int] = set()
    _keep(kept, lines, [0, *backwards[:LAST_LINES]] if lines else [], MOST_CHARACTERS // 2)
    signs = [number for number, line in enumerate(lines) if SIGN.search(line) and not NO_SIGN.search(line)]
    around = [
        near for sign in signs for near in (*range(sign, sign + AFTER_SIGN + 1), *range(sign - BEFORE_SIGN, sign))
    ]
    _keep(kept, lines, [*around, *backwards[: 3 * LAST_LINES]], MOST_CHARACTERS)
    shown = []
    for number in sorted(kept):
        if number and number - 1 not in kept:
            shown.append(GAP)
        shown.append(lines[number])
    return "\n".join(shown)


def _failed_steps(lines: list[str]) -> list[str]:
    """A whole log begins with the setup, and ends with the cleaning up. One with no marks is all of use."""
    errors = [number for number, line in enumerate(lines) if line.startswith(ERROR)]
    if not errors:
        return lines
    start = max((number for number in range(errors[0]) if lines[number].startswith(STEP)), default=0)
    return lines[start : errors[-1] + 1]


def _shortened(line: str) -> str:
    half = LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[:half]} {GAP} {line[-half:]}"


def _keep(kept: set[int], lines: list[str], wanted: list[int], room: int) -> None:
    room -= sum(len(lines[number]) + 1 for number in kept)
    for number in wanted:
        if number in kept or not 0 <= number < len(lines):
            continue
        room -= len(lines[number]) + 1
        if room < 0:
            return
        kept.add(number)
