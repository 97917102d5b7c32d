"""Verdicts, last words and audits in words, for the terminal and the board."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from datalayer.model.audits import Audit, AuditState
from datalayer.model.changes import Verdict
from datalayer.model.flags import named

if TYPE_CHECKING:
    from coordinator.reports.verdicts import Judged

AUDITS = {
    AuditState.RUNNING: "is being audited",
    AuditState.PASSED: "passed its audit",
    AuditState.GAPS: "had gaps, which its audit made into tasks",
    AuditState.FOR_PERSON: "has an audit that needs you",
    AuditState.UNFINISHED: "is not audited yet",
}


def tally(changes: "Iterable[Judged]") -> str:
    """Such as "12 proved, 3 unproved"."""
    counts = Counter(it.evidence.verdict for it in changes if it.evidence)
    words = {Verdict.PROVED: "proved", Verdict.UNPROVED: "unproved", Verdict.TESTS_CHANGED: "with changed tests"}
    return ", ".join(f"{counts[verdict]:,} {word}" for verdict, word in words.items() if counts[verdict])


def last_words(judged: "Judged | None", shown_already: str | None = None) -> list[tuple[str, str]]:
    """Who said what. Words that the reader has just been given are left out."""
    if judged is None:
        return []
    found = []
    known = shown_already or ""
    said = "\n\n".join(part for part in (judged.agent_said or "").split("\n\n") if part.strip() not in known)
    if said:
        found.append(("Its agent said", said))
    review = judged.review
    if review and not (review.said.strip() and review.said.strip() in known):
        found.append((review.heading, review.said.strip() or "(no comment)"))
    return found


def audit_words(audit: Audit) -> str:
    """What follows the plan's name."""
    return f"{AUDITS[audit.state]}: {named(audit.added)}" if audit.added else AUDITS[audit.state]
