import asyncio

import pytest

from coordinator.reports import verdicts
from coordinator.service.operations import Service
from datalayer.engine.transaction import Transaction
from datalayer.model.changes import Size, Verdict
from datalayer.model.flags import Flag
from tests.support.changes import make_change, propose_change
from tests.support.mcp_clients import call, over_stdio
from tests.support.verdicts import a_night, judge


@pytest.fixture
def own():
    """The store that the command line uses."""
    with Service.open(actor="person") as opened:
        yield opened


def test_the_report_leads_with_decisions_and_quotes_only_where_there_is_doubt(own, cli):
    sure, doubted, held = a_night(own)
    shown = cli("report").out
    in_order = [
        f"Needs you  1 task\n  {held}",
        "tests changed: it changes `test_total`",
        "Its agent said: Did it",
        "The test was wrong",
        "2 tasks: 1 proved, 1 unproved",
        f"{sure}  Sure     proved    2 files +30 -4",
        f"{doubted}  Doubted  unproved  2 files +30 -4",
        "Look at  1 task",
        "I skipped <b>a test</b> \\x1b[2J",
        "The reviewer approved: Thin, but right",
    ]
    places = [shown.index(words) for words in in_order]
    assert (places, "All went well" in shown) == (sorted(places), False)
    assert cli("show", sure, "--json").json["evidence"] == {
        "verdict": "proved",
        "detail": "3 new tests fail without it",
    }
    assert "proved: 3 new tests fail without it" in cli("show", sure).out
    assert cli("show", own.data.tasks.create("New").id, "--json").json["evidence"] is None


def test_a_held_changes_verdict_is_said_once_and_apart_from_its_agents_words(own, cli):
    claim = own.claim(own.data.tasks.create("Held").id, "worker-1", gated=True)
    propose_change(own, claim, verdict=Verdict.TESTS_CHANGED, shown="it drops a test", result="All tests pass.")
    own.await_review(claim, "It is in doubt (tests changed: it drops a test).\n\nAll tests pass.")
    shown = cli("report").out
    assert (shown.count("tests changed"), shown.count("All tests"), "said: All tests" in shown) == (1, 1, True)


def test_a_task_that_a_person_stopped_asks_no_question(own, cli):
    claim = own.claim(own.data.tasks.create("Slow").id, "worker-1", gated=True)
    own.record_attempt(claim, phase="work")
    own.stop_attempt(claim.task.id, 1)
    shown = cli("report").out
    assert ("[stopped]" in shown, "answer" in shown.lower()) == (True, False)


def test_a_reworked_task_has_its_latest_verdict_and_the_size_of_all_that_landed(jetpack, tasks):
    id = tasks.create("Twice").id
    judge(jetpack, id, Verdict.UNPROVED, "first", said="Old words")
    jetpack.reject(id, "Add a test")
    judge(jetpack, id, Verdict.PROVED, "second")
    judged = jetpack.report().changes[id]
    assert (jetpack.verdict(id), judged.size, judged.agent_said) == (("proved", "second"), Size(2, 60, 8), "Did it")
    jetpack.reject(id, "Once more")
    make_change(jetpack, jetpack.claim(id, "worker-1", gated=True))
    assert jetpack.verdict(id) is None


def test_an_agents_last_words_are_shown_in_a_run_without_worktrees(jetpack, tasks):
    claim = jetpack.claim(tasks.create("Asks").id, "worker-1", gated=True)
    jetpack.record_attempt(claim, phase="work", last_words="The plan is wrong")
    jetpack.ask(claim, "Which one?")
    assert jetpack.report().changes == {
        claim.task.id: verdicts.Judged(claim.task.id, "Asks", None, None, False, True, "The plan is wrong", None)
    }


@pytest.mark.long
def test_a_long_report_keeps_the_worst_in_sight_and_asks_the_store_no_more_often(own, cli, monkeypatch):
    def add(number):
        for _ in range(number):
            judge(own, own.data.tasks.create("Fine").id, Verdict.PROVED, "so", said="Words")
            judge(own, own.data.tasks.create("Thin").id, Verdict.UNPROVED, "so", flags=[Flag("unproved", "so")])

    def queries():
        asked = []
        rows = Transaction.rows
        with monkeypatch.context() as patch:
            patch.setattr(Transaction, "rows", lambda *given, **named: asked.append(1) or rows(*given, **named))
            own.report()
        return len(asked)

    add(1)
    few = queries()
    add(45)
    assert queries() == few > 0
    last = own.data.tasks.create("Cheats").id
    judge(own, last, Verdict.TESTS_CHANGED, "it drops `test_all`")
    shown = cli("report").out
    assert (len(shown.splitlines()) < 80, shown.split("Look at")[1].split()[2]) == (True, last)
    assert len(cli("report", "--all").out.splitlines()) > 200


@pytest.mark.long
def test_over_mcp_the_doubtful_changes_come_first_and_keep_their_words(own):
    sure, doubted, held = a_night(own)

    async def ask():
        async with over_stdio(own.store_name, "--admin") as client:
            return await call(client, "get_report"), await call(client, "get_task", id=sure)

    report, shown = asyncio.run(ask())
    assert [(it["id"], "agentSaid" in it) for it in report["changes"]] == [(doubted, True), (held, True), (sure, False)]
    assert shown["task"]["evidence"]["verdict"] == "proved"
