"""What the author and the reviewer are told, and what is kept of their words."""

import pytest

from coordinator.runner.bounds import Bounds
from coordinator.runner.budget import Budget, Reviews, Role
from coordinator.runner.evidence import review_request, session
from coordinator.runner.evidence.review import reviewer_for
from coordinator.runner.model import Outcome, Result
from coordinator.runner.settings import Crew, Settings
from datalayer.model.changes import Change, Kind, State, Verdict
from datalayer.model.flags import Flag
from datalayer.model.records import Usage

CHANGE = Change(1, "bd-0001", 1, "name", Kind.WORK, State.PROPOSED, "branch", "base", "commit")
PROJECT = {"a.sh": "echo 1\n", "tests/a.sh": '[ "$(sh a.sh)" = 1 ] || { echo NOT-ONE; exit 1; }\n'}


def test_a_reviewer_gets_the_failure_the_test_edits_first_and_the_last_words(project, inside, claude, cli):
    project.commit(PROJECT)
    [id] = project.add("task")
    claude("""[ $JETPACK_ROLE = review ] && finish '"result": "I cannot tell."'
        sed -i s/1/2/ a.sh; sed -i 's/= 1/= 2/' tests/a.sh; jetpack done $T -r Changed; finish""")
    cli("run", "--preset", "claude", "--verify", "sh tests/a.sh", "--", "--model", "small", code=5)
    brief, request, note = project.written("prompt1.1"), project.written("prompt1.2"), project.tasks.get(id).note
    assert all(part in brief for part in ("`sh tests/a.sh` must pass", "old tests", "the plan is wrong, `ask`"))
    assert len(brief.partition("# How to finish")[2]) < 450
    assert all(part in request for part in (review_request.FOR_TESTS_CHANGED, "Changed\n\nmy words", "\nNOT-ONE"))
    assert request.index("diff --git a/tests/a.sh") < request.index("diff --git a/a.sh")
    assert ("small" in project.written("arguments"), project.attempts(id)[0].last_words) == (True, "my words")
    assert all(part in note for part in ("no verdict", "tests changed", "I cannot tell."))


@pytest.mark.parametrize(
    ("verdict", "flags", "commit", "question"),
    [
        (Verdict.UNPROVED, [], "base", review_request.FOR_EMPTY),
        (Verdict.UNPROVED, ["unproved"], "commit", review_request.FOR_UNPROVED),
        (Verdict.TESTS_CHANGED, ["stub", "check_changed"], "commit", review_request.FOR_TESTS_CHANGED),
        (Verdict.PROVED, ["stub"], "commit", review_request.FOR_STUB),
        (Verdict.PROVED, ["stub", "check_changed"], "commit", review_request.FOR_CHECK_CHANGED),
        (None, [], "commit", review_request.FOR_ANY),
    ],
)
def test_the_question_fits_the_gravest_doubt(verdict, flags, commit, question):
    change = CHANGE._replace(verdict=verdict, commit=commit)
    assert review_request.question(change, [Flag(kind, "why") for kind in flags]) == question


@pytest.mark.parametrize(
    ("review", "author", "command"),
    [
        ("auto", "second", ("codex", "--big")),
        ("auto", "script", ("claude", "--small")),
        ("claude", "second", ("claude", "--small")),
        ("gemini", "first", ("gemini",)),
    ],
)
def test_a_reviewer_has_the_users_arguments_for_its_agent(review, author, command):
    def crew(name, preset, *command):
        return Crew(name, command, preset, 1, (), "default")

    crews = [crew("script", None, "sh"), crew("first", "claude", "claude", "--small")]
    crews.append(crew("second", "codex", "codex", "--big"))
    required = dict.fromkeys(name for name in Settings._fields if name not in Settings._field_defaults)
    settings = Settings(**required | {"crews": crews}, review=review, reviewer=crew("reviewer", "gemini", "gemini"))
    assert reviewer_for(settings, next(it for it in crews if it.name == author)).command == command


def test_a_verdict_that_had_to_be_asked_for_keeps_the_reasons_before_it():
    reply = session.with_first_reply("It lacks a test.", Result(Outcome.COMPLETED, "VERDICT: REJECT"))
    assert session.parse(reply.detail) == ("reject", "It lacks a test.")


@pytest.mark.parametrize(
    ("reviews", "were_reviewed", "at_work"), [(Reviews.ALL, 0, 2), (Reviews.SOME, 0, 4), (Reviews.SOME, 2, 2)]
)
def test_money_is_kept_back_only_for_as_many_reviews_as_are_likely(reviews, were_reviewed, at_work):
    budget = Budget(Bounds(budget=12), 4, reviews)
    for _ in range(were_reviewed):
        account = budget.open(Role.REVIEW)
        account.has_begun = True
        budget.close(account, None)
    started = 0
    while budget.admits_job():
        budget.open(Role.REVIEW, budget.open(Role.WORK))
        started += 1
    assert started == at_work


def test_no_new_job_takes_the_money_for_the_review_of_finished_work():
    budget = Budget(Bounds(budget=4), 1, Reviews.SOME)
    work = budget.open(Role.WORK)
    budget.open(Role.REVIEW, work)
    work.give_back(Usage(2))
    assert budget.open(Role.WORK).promised.total() == 1_500_000
