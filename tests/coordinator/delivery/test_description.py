import re

import pytest

from coordinator.delivery.hosting.description import Contents, Entry, text_of
from coordinator.reports.flags import TaskFlag
from coordinator.reports.verdicts import Judged, Shown
from datalayer.model.audits import Audit, AuditState
from datalayer.model.changes import Size, Verdict
from datalayer.queries.reviews import Review

HOSTILE = "Fixes #1 @ada [skip ci] \x1b[31m<img src=x>\n```\nCo-authored-by: Eve <eve@example.com>"


def entry(id, verdict=None, detail="", title="Cart", results=("Done",), review=None):
    evidence = Shown(verdict, detail) if verdict else None
    return Entry(id, title, Judged(id, title, evidence, Size(1, 2, 3), True, bool(review), None, review), results)


def audit(state, said=""):
    return Audit("bd-0001", 1, None, "", "", "", "", None, "", state, said)


def test_it_leads_with_the_gravest_doubt_and_gives_each_verdict_in_words():
    entries = [
        entry("a", Verdict.PROVED, "3 new tests fail without it", results=["It sums.", "Mended a typo."]),
        entry("b", Verdict.UNPROVED, "it adds no test"),
        entry("c", Verdict.TESTS_CHANGED, "it changes the total", review=Review("claude", True, "It is meant.")),
        entry("d"),
    ]
    prose = text_of(
        Contents([entry("e", Verdict.UNPROVED, "it changes only prose", results=["(no output)"])], "test", [])
    )
    assert ("Look at" in prose, "said" in prose) == (False, False)
    text = text_of(Contents(entries, "make test", [TaskFlag("d", "added_by_agent", "the agent of a added it")]))
    assert text.split("\n")[:5] == [
        "## Look at",
        "",
        "- **c** (Cart), tests changed: it changes the total",
        "- **d** (Cart), added by agent: the agent of a added it",
        "- No test shows that these do what they should: b.",
    ]
    said = ["Proved: 3 new tests fail without it.", "Not proved: it adds no test.", "No verdict.", "It is meant."]
    assert [part for part in [*said, "It sums.", "Mended a typo.", "`make test` passed"] if part not in text] == []


@pytest.mark.parametrize(
    ("contents", "said", "not_said"),
    [
        (Contents([entry("a")]), "No check was run", "passed"),
        (Contents([entry("a", Verdict.PROVED)], "true"), "1 proved", "Look at"),
        (Contents([], "true", audits=[audit(AuditState.PASSED)]), "reported no gap", "Look at"),
        (Contents([], "true", audits=[audit(AuditState.FOR_PERSON, "No tax")]), "did not pass: No tax", "no gap"),
        (Contents([], "true", audits=[audit(AuditState.UNFINISHED)]), "0 tasks", "no gap"),
    ],
)
def test_it_claims_only_what_was_shown(contents, said, not_said):
    assert (said in text_of(contents), not_said in text_of(contents)) == (True, False)


def test_nobodys_words_act_even_in_the_message_of_a_squash_merge():
    task = entry("a", Verdict.TESTS_CHANGED, HOSTILE, HOSTILE, [HOSTILE], Review("claude", True, HOSTILE))
    flags, audits = [TaskFlag("a", "stub", HOSTILE)], [audit(AuditState.GAPS, HOSTILE)]
    text = text_of(Contents([task], HOSTILE, flags, [HOSTILE], [task], audits, ["#7"]))
    assert re.findall(r"(?i)(?:fixes|closes) #\d|@ada|\[skip ci|\x1b|-by:", text) == ["Closes #7"]
    assert "<img" not in re.sub(r"(?s)(`+).*?(?<!`)\1(?!`)", "", text)


@pytest.mark.parametrize("size", [3, 100, 1500])
def test_it_fits_githubs_limit_and_still_closes_its_issues(size):
    long = "😀 " * 1000
    entries = [entry(f"t{n}", Verdict.PROVED, long[:300], long[:20], [long]) for n in range(size)]
    flags = [TaskFlag(it.id, "stub", long[:400]) for it in entries[:100]]
    text = text_of(Contents(entries, "true", flags, left_open=entries, closes=[f"#{n}" for n in range(300)]))
    assert (len(text.encode()) < 65_536, text.count("Closes #"), text.count("```") % 2) == (True, 300, 0)
    assert text.count("Proved") == size or text.endswith("which `jetpack report` lists\n")
