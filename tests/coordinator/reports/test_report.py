import pytest

from datalayer import IllegalTransition
from datalayer.model.flags import Flag
from datalayer.model.records import Usage


def attempt(jetpack, id, cost, **values):
    claim = jetpack.claim(id, "worker-1", gated=True)
    jetpack.record_attempt(claim, phase="work", preset="claude", cost_usd=cost, **values)
    return claim


def test_cost_is_summed_by_task_and_plan_and_since_hides_nothing_that_waits(jetpack, load, clock):
    ids = load("# Plan\n- Old\n- Asks\n- New\n")
    jetpack.complete(attempt(jetpack, ids["Old"], 0.1), "done")
    jetpack.ask(attempt(jetpack, ids["Asks"], None), "How?")
    jetpack.flag(ids["Old"], [Flag("flaky", "a: b")])
    clock.advance(hours=1)
    since = clock()
    jetpack.release(attempt(jetpack, ids["New"], 0.2, output_tokens=5))
    jetpack.complete(attempt(jetpack, ids["New"], 0.4, branch="work"), "done")
    whole, recent = jetpack.report(None, None), jetpack.report("1", since)
    assert (whole.usage, whole.by_plan, whole.unpriced) == (Usage(0.7, None, 5), {"bd-0001": Usage(0.7, None, 5)}, 1)
    assert (whole.flags, whole.branch) == ([(ids["Old"], "flaky", "a: b")], "work")
    assert ([task.title for task in recent.completed], recent.usage.cost_usd, recent.flags) == (["New"], 0.6, [])
    assert [stuck.task.title for stuck in recent.needs_you] == ["Asks"]
    assert jetpack.usage(ids["Asks"]) == Usage()


def test_a_large_report_fits_one_screen_and_says_what_it_cut(cli, tmp_path):
    (tmp_path / "plan.md").write_text("# Plan\n" + "- [x] Done \x1b[2J\n" * 200 + "- Sign [assignee: human]\n" * 50)
    cli("load", "plan.md")
    shown = cli("report").out
    assert (len(shown.splitlines()) < 24, "and 195 more" in shown, "\x1b" in shown) == (True, True, False)
    assert len(cli("report", "--all").out.splitlines()) > 250


def test_only_a_gate_or_an_unchanged_task_can_be_approved(jetpack, tasks):
    gate, asks, plain = tasks.create("gate", assignee="human"), tasks.create("asks"), tasks.create("plain")
    later = tasks.create("later", assignee="human", dependencies=[plain.id])
    jetpack.ask(attempt(jetpack, asks.id, None), "How?")
    for task in (asks, plain, later):
        with pytest.raises(IllegalTransition):
            jetpack.approve(task.id, None)
    assert jetpack.approve(gate.id, None).status == "completed"


def test_a_note_reaches_the_briefs_at_and_below_it(jetpack, load):
    ids = load("# Plan\n## A\n- One\n## B\n- Two\n")
    jetpack.note("1", "for all"), jetpack.note(ids["A"], "only for A")
    one, two = (jetpack.brief(ids[title]) for title in ("One", "Two"))
    assert ("for all" in one, "only for A" in one, "for all" in two, "only for A" in two) == (True, True, True, False)
