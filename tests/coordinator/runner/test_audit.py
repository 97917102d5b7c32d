import signal

import pytest

from coordinator.runner.evidence import audit_request
from coordinator.service.operations import Service
from datalayer.model.audits import Audit, AuditState, has_rounds_left

PLAN = "---\ngoal: Help people\n---\n# Site\n\nEvery page is in French too.\n\n- [ ] Write the help\n"
RUN = "run", "--preset", "claude", "--backoff", "0s", "--review", "none"
AUDITED = "--preset claude --backoff 0s --review none"
# $A counts the audits. Each costs half a dollar, and a task costs one.
ROLES = r"""say() {{ finish "$(spent 0.5), \"result\": \"$1\""; }}
if [ $JETPACK_ROLE = work ]; then cp "$OUT/prompt$T.$N" "$OUT/brief"; {author}; finish "$(spent 1)"; fi
echo >>"$OUT/audits"; A=$(wc -l <"$OUT/audits"); cp "$OUT/prompt$T.$N" "$OUT/audit$A"
{auditor}
say 'All there.\nVERDICT: APPROVE'"""
REJECTS = r"say 'The French page is missing.\nVERDICT: REJECT'"


@pytest.fixture
def plan(project, inside, claude, cli):
    def make(auditor="", text=PLAN, author='echo "work of $JETPACK_TASK_ID" >"$JETPACK_TASK_ID.txt"'):
        claude(ROLES.format(author=author, auditor=auditor))
        project.commit({"plan.md": text})
        cli("load", "plan.md")

    return make


def stored(project):
    with Service.open(project.repo / ".jetpack" / "jetpack.db") as service:
        return service.audits()


def states(project):
    return [audit.state for audit in stored(project)]


def paid_for(project):
    return len(list(project.out.glob("audit[0-9]*")))


def test_a_gap_becomes_a_task_with_the_plans_rules_and_a_tree_is_audited_once(project, plan, cli):
    plan(r"[ $A = 1 ] && say 'GAP: Translate it [check: false]\nIt is not in French.\nVERDICT: REJECT'")
    cli(*RUN)
    request, brief, added = project.written("audit1"), project.written("brief"), project.tasks.get("1.2")
    assert all(part in request for part in ("Help people", "in French too", "+work of bd-0001.1.1"))
    assert all(part in brief for part in ("Help people", "in French too", "It is not in French."))
    assert (added.title, added.check, added.status) == ("Translate it (check: false)", None, "completed")
    assert project.flags(added.id) == ["added_by_agent: the audit of bd-0001 added it"]
    first, second = stored(project)
    assert (first.state, first.added, first.usage.cost_usd) == ("gaps", (added.id,), 0.5)
    assert (second.state, second.said) == ("passed", "All there.")
    cli(*RUN)
    assert paid_for(project) == 2


@pytest.mark.long
@pytest.mark.parametrize(
    ("auditor", "author", "ended", "why"),
    [
        (REJECTS, "echo $N >$T.$N.txt", ["gaps", "gaps", "for_person"], "After 2 rounds"),
        (REJECTS, "touch same; jetpack done $JETPACK_TASK_ID -r Fine", ["gaps", "for_person"], "changed nothing"),
        ("say 'The French page is missing.'", "touch same", ["for_person"], "no verdict"),
    ],
)
def test_findings_that_remain_wait_for_a_person(project, plan, cli, auditor, author, ended, why):
    plan(auditor, author=author)
    cli(*RUN, code=5)
    paid = paid_for(project)
    [asked] = project.tasks.list("needs_human")
    assert (states(project), why in asked.note, "French page" in asked.note) == (ended, True, True)
    cli(*RUN, code=5)
    project.tasks.drop(asked.id)
    cli(*RUN)
    assert paid_for(project) == paid


@pytest.mark.long
@pytest.mark.parametrize(
    ("auditor", "options", "why"),
    [
        ("[ $A = 1 ] && limit 3600", ("--until", "30m"), "usage limit"),
        ("[ $A = 1 ] && sleep 100", ("--stall", "3s"), "silent for 3 s"),
        ("""[ $A = 1 ] && error '"result": "oops"'""", (), "oops"),
        ("", ("--budget", "1"), "budget of $1.00"),
    ],
)
def test_an_audit_that_cannot_be_had_is_left_for_the_next_run(project, plan, cli, auditor, options, why):
    plan(auditor)
    shown = " ".join(cli(*RUN, *options, code=5).out.split())
    assert ("left for the next run" in shown, why in shown, states(project)) == (True, True, ["unfinished"])
    cli(*RUN)
    assert states(project) == ["unfinished", "passed"]


@pytest.mark.long
def test_an_audit_waits_for_a_usage_limit_to_reset(project, plan, cli):
    plan("[ $A = 1 ] && limit 1")
    cli(*RUN)
    assert states(project) == ["unfinished", "passed"]


@pytest.mark.long
def test_an_audits_cost_counts_towards_the_budget(project, plan, cli):
    plan(REJECTS)
    cli(*RUN, "--budget", "1.5", code=5)
    assert (states(project), project.tasks.get("1.2").status) == (["gaps"], "ready")


@pytest.mark.long
@pytest.mark.parametrize(
    ("auditor", "end", "ended"),
    [
        ("", signal.SIGTERM, ["unfinished", "passed"]),
        ("", signal.SIGKILL, ["unfinished", "passed"]),
        (r"(say 'VERDICT: APPROVE');", signal.SIGKILL, ["passed"]),
    ],
)
def test_a_run_that_ends_during_its_audit_loses_no_verdict(project, plan, auditor, end, ended):
    plan(f'[ $A = 1 ] && {{ act read; {auditor} echo >"$OUT/began"; sleep 100; }}')
    runner = project.start(AUDITED)
    project.written("began")
    [stream] = project.repo.glob(".jetpack/logs/audit-*.jsonl")
    project.until(lambda: ("APPROVE" if auditor else "read") in stream.read_text())
    runner.send_signal(end)
    shown = project.finish(runner, 130 if end == signal.SIGTERM else -end)
    assert end == signal.SIGKILL or "left for the next run" in shown
    project.run(AUDITED)
    assert (states(project), paid_for(project), stored(project)[-1].usage.cost_usd) == (ended, len(ended), 0.5)


@pytest.mark.long
def test_a_second_run_waits_for_the_audit_of_the_first(project, plan):
    plan('echo >"$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.05; done')
    first = project.start(AUDITED)
    project.written("began")
    second = project.start(f"{AUDITED} --agent other")
    project.until(lambda: len(list(project.repo.glob(".jetpack/logs/run-*.log"))) == 2)
    (project.out / "go").touch()
    project.finish(first), project.finish(second)
    assert (states(project), paid_for(project)) == (["passed"], 1)


@pytest.mark.long
def test_a_watching_run_audits_what_a_person_has_finished_and_is_told_what_was_dropped(project, plan):
    plan(text=f"{PLAN}- [ ] Sign off [assignee: human]\n- [ ] Paint it\n- [ ] Gild it [optional] [assignee: human]\n")
    project.tasks.drop("1.1.3")
    runner = project.start(f"{AUDITED} --watch")
    project.until(lambda: project.tasks.get("1.1.1").closed)
    assert states(project) == []
    project.jetpack.approve("1.1.2")
    project.until(lambda: states(project) == ["passed"])
    runner.send_signal(signal.SIGINT)
    project.finish(runner, 130)
    assert all(part in project.written("audit1") for part in ("Paint it (dropped on purpose", "Gild it (put off"))


@pytest.mark.long
@pytest.mark.parametrize(("is_merged", "ended"), [(False, ["passed"]), (True, [])])
def test_a_plan_that_an_earlier_run_finished_is_audited_unless_it_is_merged(project, plan, cli, is_merged, ended):
    plan()
    cli(*RUN, "--no-audit")
    if is_merged:
        project.git("merge", "--ff-only", "jetpack/work")
    cli(*RUN)
    assert states(project) == ended


@pytest.mark.long
def test_other_work_on_the_branch_calls_for_no_new_audit_but_more_of_the_plan_does(project, plan, cli):
    plan(text=f"{PLAN}- [ ] Gild it [optional]\n")
    cli(*RUN)
    assert "work of bd-0001.1.2" in project.written("audit1")
    project.add("loose")
    cli(*RUN)
    assert paid_for(project) == 1
    project.add("more", parent_id="1")
    cli(*RUN)
    assert (paid_for(project), "bd-0002" in project.written("audit2")) == (2, False)


GROUP = "# Plan\n## Pages [check: test -e mended]\n- [ ] One\n- [ ] Two [assignee: human]\n"
MENDS = 'if grep -q "Make it pass"; then touch mended; else touch one; fi'


def test_a_group_whose_last_task_is_dropped_has_its_check_run_and_its_failure_mended(project, land, cli):
    project.commit({"plan.md": GROUP})
    cli("load", "plan.md")
    land(MENDS, code=5)
    project.tasks.drop("1.1.1.2")
    land(MENDS)
    assert ("mended" in project.files(), project.tasks.get("1.1.1.3").status) == (True, "completed")
    assert [(audit.group, audit.state) for audit in stored(project)] == [("bd-0001.1.1", "gaps")]


@pytest.mark.parametrize(
    ("said", "titles"),
    [
        ("It lacks a page.", [audit_request.ANY_GAP]),
        ("GAP: One\nfirst\n\nGAP: Two\nsecond", ["One", "Two"]),
        ("So:\n1. **GAP: One**\n### GAP 2: Two\n- **GAP:** Three", ["One", "Two", "Three"]),
        ("There is no GAP: here", [audit_request.ANY_GAP]),
        ("GAP:\nA page", [audit_request.ANY_GAP]),
        ("GAP: " + "x" * 200 + " end", ["x" * 99 + "…"]),
        ("GAP: again\n" * 11, [audit_request.ANY_GAP]),
    ],
)
def test_findings_become_tasks_and_lose_no_word(said, titles):
    found = audit_request.findings(said)
    kept = " ".join(f"{it.title} {it.text}" for it in found)
    assert [it.title for it in found] == titles
    assert all(word in kept for word in said.split() if word.isalpha() and word != "GAP")


def test_a_huge_file_hides_no_other_from_the_auditor():
    patch = "diff --git a/lock b/lock\n" + "+pinned\n" * 10_000 + "diff --git a/code b/code\n+the code\n"
    shown = audit_request._shared_out(patch, 1000)
    assert (len(shown) < 1100, shown.endswith("+the code\n"), "+pinned" in shown) == (True, True, True)


@pytest.mark.parametrize(
    ("earlier", "has_more"),
    [
        ("", True),
        ("gaps unfinished", True),
        ("gaps unfinished gaps", False),
        ("gaps gaps passed gaps", True),
        ("gaps gaps for_person", True),
    ],
)
def test_rounds_are_counted_since_a_pass_or_a_person(earlier, has_more):
    audit = Audit("bd-0001", 1, None, "branch", "tree", "covers", "holder", "claude", "log")
    assert has_rounds_left([audit._replace(state=AuditState(it)) for it in earlier.split()]) is has_more
