"""What a reviewer is told of a change, and the one question that it is asked."""

import re
from collections.abc import Sequence

from coordinator.git import bounded, commits
from coordinator.proof.split import split
from coordinator.render.words import verdict_words
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import session
from datalayer.model.changes import Change, NeedKind, Verdict
from datalayer.model.flags import Flag

MOST_DIFF = 200_000
REQUEST = """# Review a change

Another agent has done the task in the brief below. You are its reviewer. The current directory has the code with its
change. Read what you need, and change nothing. Believe the code and the evidence over what the author says.

**{question}**

Approve if so. Reject for a fault that matters: a bug, a part that is missing, a weakened test, or an unrelated edit.
Do not reject for taste, or for what the brief leaves to other tasks.

{material}"""
HOW_TO_ANSWER = f"""\
Answer the question in a few sentences, which a person will read. Before a rejection, list what must change, with
files and lines. The author is given only that.

{session.VERDICTS}"""
FOR_EMPTY = "The author changed nothing. Does the code already do all that the task asks?"
FOR_TESTS_CHANGED = (
    "Tests that passed before now fail as they were, or no longer run. Does the task really call for that, "
    "so that the edits to the tests hide no broken code?"
)
FOR_CHECK_CHANGED = "The change edits the check that judges it. Does the task call for that, and is it no weaker?"
FOR_STUB = "The change has new placeholders. Is all that the task asks really done, with no stub in its place?"
FOR_UNPROVED = "No test shows that this change does anything. Does it really do all that the task asks?"
FOR_ANY = "Does the change do all that the task asks, correctly, with tests where the project would have them?"
IN_DOUBT = ("stub", "check_changed", "tests_changed", "tests_removed")


def question(change: Change, flags: Sequence[Flag]) -> str:
    """About the gravest doubt. The evidence has the others."""
    kinds = {flag.kind for flag in flags}
    if not change.has_files:
        return FOR_EMPTY
    if change.verdict is Verdict.TESTS_CHANGED:
        return FOR_TESTS_CHANGED
    if "check_changed" in kinds:
        return FOR_CHECK_CHANGED
    if "stub" in kinds:
        return FOR_STUB
    return FOR_UNPROVED if change.verdict is Verdict.UNPROVED else FOR_ANY


def findings(change: Change, flags: Sequence[Flag]) -> list[str]:
    """A line for the verdict, and one for each flag that says more."""
    lines = [verdict_words(change.verdict, change.shown or "")] if change.verdict else []
    if not (change.has_files or change.verdict):
        lines.append("it changes no file")
    lines += [verdict_words(flag.kind, flag.detail) for flag in flags if flag.kind != change.verdict]
    return lines


def request(run: Run, attempt: Attempt, change: Change) -> str:
    flags = run.jetpack.flags_of(change)
    evidence = run.jetpack.evidence(change)
    facts = findings(change, flags)
    if any(it.need.kind is NeedKind.CHECK and it.passed for it in evidence):
        facts.append(f"the project's check passes: {run.settings.verify or 'that of an earlier run'}")
    if any(it.need.kind is NeedKind.OWN_CHECK and it.passed for it in evidence):
        facts.append("the task's own check passes")
    of_tests = [it.detail for it in evidence if it.need.kind is NeedKind.TESTS and it.detail != change.shown]
    material = {
        "the author's brief": attempt.claim.brief,
        "what the author says": _authors_words(run, change),
        "the evidence": "\n".join(f"- {fact}" for fact in facts) or "No check was run.",
        "what the tests printed": of_tests[-1] if of_tests else "",
        "the diff": _diff(run, attempt, change) if change.has_files else "It is empty.",
    }
    return REQUEST.format(question=question(change, flags), material=session.fenced(material))


def _authors_words(run: Run, change: Change) -> str:
    last_words = run.jetpack.attempts(change.task)[change.attempt - 1].last_words or ""
    result = change.result or ""
    return last_words if result.strip() in last_words else f"{result}\n\n{last_words}"


def _diff(run: Run, attempt: Attempt, change: Change) -> str:
    repository = run.repository
    work = commits.read(repository, str(change.commit))
    options = ["-p", "--stat", "-M", "--no-ext-diff"]
    if change.verdict is Verdict.TESTS_CHANGED:  # Those edits are what it is asked about, so no cut may hide them.
        tests = split(repository, work.parent, work.id, run.settings.verify or "", run.settings.tests).tests
        order = attempt.folder / "order"
        order.write_text("".join(f"{_as_pattern(path)}\n" for path in tests), "utf-8", "surrogateescape")
        options.append(f"-O{order}")
    command = "diff-tree", *options, work.parent, work.id
    diff, is_cut = bounded.patch(repository, *command, most=MOST_DIFF, most_of_file=MOST_DIFF // 2)
    return f"{diff}[… cut; read the rest of the changed files yourself …]" if is_cut else diff


def _as_pattern(path: str) -> str:
    return re.sub(r"[][*?\\#\n]", "?", path)
