import pytest

from datalayer import Held, IllegalTransition, LeaseLost, Proof, Refused
from datalayer.model.terms import make_terms
from datalayer.tasks.review import BY_PERSON
from tests.support.changes import land, propose_change

RUN = make_terms("worker-1", gated=True)


def held(jetpack, id):
    claim = jetpack.claim(id, "worker-1", gated=True)
    jetpack.record_attempt(claim, phase="check")
    return claim


def in_review(jetpack, id):
    claim = held(jetpack, id)
    propose_change(jetpack, claim, needs=[BY_PERSON])
    jetpack.await_review(claim, "look")


@pytest.fixture
def waiting(jetpack, tasks):
    """A change that waits for review, and another task that needs its file."""
    change, rival = (tasks.create(title, files=["a.py"]).id for title in ("change", "rival"))
    in_review(jetpack, change)
    return change, rival


def test_changes_that_overlapped_before_folders_counted_can_both_land(jetpack, tasks):
    ids = [tasks.create("change", files=[path]).id for path in ("src", "other")]
    for id in ids:
        in_review(jetpack, id)
    jetpack._store.write(lambda tx: tx.run("UPDATE files SET path = 'src/a.py' WHERE path = 'other'"))
    jetpack._store.write(lambda tx: tx.run("UPDATE items SET files = 'src/a.py' WHERE files = 'other'"))
    for id in ids:
        jetpack.approve(id)
    assert all(jetpack.claim_pending_change(id, RUN) for id in ids)


def test_a_change_in_review_keeps_its_files_and_only_a_run_takes_it_up_again(jetpack, tasks, waiting):
    change, rival = waiting
    assert (jetpack.next("ada"), jetpack.outlook("ada").reason) == (None, "stuck")
    assert jetpack.remaining_for([RUN]) == ("stuck", [f'{change} "change" is waiting for a review'])
    assert jetpack.claim_pending_change(change, RUN) is None
    assert jetpack.approve(change).status == "ready"
    assert (jetpack.next("ada"), jetpack.remaining_for([RUN]).state, jetpack.data.doctor()) == (None, "stuck", [])
    for refused in (
        lambda: jetpack.claim(change, "ada"),
        lambda: jetpack.complete(Proof(change, "ada"), "mine"),
        lambda: tasks.create("part", parent_id=change),
    ):
        with pytest.raises(Held):
            refused()
    jetpack.hand_back(jetpack.claim_pending_change(change, RUN), "")
    jetpack.complete(jetpack.claim_pending_change(change, RUN), "landed")
    assert jetpack.next("ada").task.id == rival


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("end", ["reject", "drop", "force"])
def test_whatever_else_ends_a_review_frees_its_files(jetpack, tasks, waiting, approved, end):
    change, rival = waiting
    approved and jetpack.approve(change)
    {
        "reject": lambda: jetpack.reject(change, "no"),
        "drop": lambda: tasks.drop(change),
        "force": lambda: jetpack.complete(Proof(change, force=True), "mine"),
    }[end]()
    assert (tasks.get(change).pending_change, jetpack.claim(rival, "ada").task.id) == (None, rival)


def test_retry_does_not_throw_a_change_in_review_away(jetpack, tasks, load):
    ids = load("# Plan\n- Change\n- Asks\n")
    in_review(jetpack, ids["Change"])
    jetpack.ask(held(jetpack, ids["Asks"]), "How?")
    with pytest.raises(IllegalTransition, match="approve"):
        tasks.retry(ids["Change"])
    tasks.retry("1")
    assert [tasks.get(ids[title]).status for title in ("Change", "Asks")] == ["needs_human", "ready"]


def test_neither_the_author_nor_any_job_can_approve(jetpack, waiting, monkeypatch):
    with pytest.raises(Refused, match="someone else"):
        jetpack.acting_as("default", "worker-1").approve(waiting[0])
    monkeypatch.setenv("JETPACK_TASK_ID", waiting[1])
    with pytest.raises(Refused, match="for a person"):
        jetpack.approve(waiting[0])


def test_rejecting_finished_work_puts_it_first_and_tells_what_was_built_on_it(jetpack, tasks, load):
    ids = load("""
        # Plan
        ## Base [id: base]
        - First
        ## Later [after: base]
        - Built [id: built]
        - Open
        - Running
        ## Other
        - Far [after: built]
        - Urgent [priority: high]
    """)
    land(jetpack, ids["First"]), land(jetpack, ids["Built"]), land(jetpack, ids["Far"])
    running = held(jetpack, ids["Running"])
    _, added, again, flagged = jetpack.reject(ids["First"], "Use cents")
    assert (added, [it.title for it in again], [it.title for it in flagged]) == (
        None,
        ["Open", "Running"],
        ["Built", "Far"],
    )
    assert jetpack.ended_by(running)
    assert [(flag.id, flag.kind) for flag in jetpack.report().flags] == [
        (ids["First"], "rejected_code"),
        *((it.id, "built_on_rejected") for it in flagged),
    ]
    brief = jetpack.next("ada").brief
    assert all(
        part in brief for part in ("Use cents", f"the result of {ids['First']}", "still on the branch, in c0ffee")
    )


def test_what_has_no_work_or_no_commit_cannot_be_rejected_or_reverted(jetpack, tasks):
    fresh, unchanged = tasks.create("fresh").id, tasks.create("unchanged").id
    land(jetpack, unchanged, None)
    for id, revert in ((fresh, False), (unchanged, True)):
        with pytest.raises(IllegalTransition):
            jetpack.reject(id, "no", revert=revert)
    assert tasks.get(unchanged).status == "completed"


@pytest.mark.parametrize("passed", [False, True])
def test_rejecting_a_gate_makes_work_that_it_waits_for(jetpack, tasks, load, passed):
    text = "# Plan\n1. Build\n2. Sign [assignee: human]\n3. Ship\n"
    ids = load(text)
    land(jetpack, ids["Build"], files=["built.py"])
    passed and jetpack.approve(ids["Sign"])
    added = jetpack.reject(ids["Sign"], "The logo is wrong").added
    load(text + "\n")
    assert [tasks.get(ids[title]).status for title in ("Sign", "Ship")] == ["blocked", "blocked"]
    claim = jetpack.next("ada")
    assert (claim.task.id, "The logo is wrong" in claim.brief, "built.py" in claim.brief) == (added.id, True, True)
    jetpack.complete(claim, "mended"), jetpack.approve(ids["Sign"])
    brief = jetpack.next("ada").brief
    assert all(part in brief for part in ("Approved", "mended", "the result of", "built.py"))


@pytest.mark.parametrize("share", [True, False])
def test_an_answer_is_a_note_on_the_plan_unless_told_otherwise(jetpack, tasks, load, share):
    ids = load("# Plan\n## A\n- Asks\n## B\n- Other\n")
    jetpack.ask(jetpack.claim(ids["Asks"], "ada"), "Which\ncurrency?")
    tasks.retry(ids["Asks"], "Euros", share=share)
    assert ("Which currency?\nThe answer: Euros" in jetpack.brief(ids["Other"])) == share


def test_a_note_for_now_interrupts_only_the_attempts_of_runs_below_it(jetpack, load):
    ids = load("# Plan\n## A\n- Run\n- Hand\n## B\n- Other\n")
    claims = held(jetpack, ids["Run"]), jetpack.claim(ids["Hand"], "ada"), held(jetpack, ids["Other"])
    assert [task.title for task in jetpack.note(ids["A"], "Stop using X", now=True)] == ["Run"]
    assert [bool(jetpack.ended_by(claim)) for claim in claims] == [True, False, False]


def test_a_reload_neither_reopens_finished_work_nor_completes_rejected_work_in_silence(jetpack, tasks, load):
    ids = load("# Plan\n- [ ] Kept [id: a]\n- [ ] Rejected\n")
    land(jetpack, ids["Kept"]), land(jetpack, ids["Rejected"])
    jetpack.reject(ids["Rejected"], "No")
    load("# Plan\n- [x] Kept [id: a]\n  With more.\n- [x] Rejected\n")
    assert [tasks.get(ids[title]).status for title in ("Kept", "Rejected")] == ["completed", "ready"]
    said = " ".join(warning.message for warning in load.report.warnings)
    assert ("jetpack reject" in said, "was rejected" in said) == (True, True)


def test_a_late_holder_cannot_land_what_was_sent_back_while_its_lease_had_expired(jetpack, tasks, clock):
    rejected, gives_way = held(jetpack, tasks.create("rejected").id), tasks.create("gives way", files=["a.py"]).id
    approved = held(jetpack, gives_way)
    jetpack.record_approval(approved, propose_change(jetpack, approved), "a reviewer", "fine")
    clock.advance(hours=1)
    jetpack.reject(rejected.task.id, "No")
    tasks.update(gives_way, dependencies=[first := tasks.create("first", files=["a.py"]).id])
    assert [task.id for task in jetpack.make_way()] == [gives_way]
    land(jetpack, first)
    for late in (rejected, approved):
        with pytest.raises(LeaseLost):
            jetpack.complete(late, "late")


def test_a_rejection_outlives_a_lease_that_expired_and_was_resumed(jetpack, load, clock):
    id = load("# Plan\n- [ ] Task\n")["Task"]
    land(jetpack, id), jetpack.reject(id, "Use cents")
    claim = held(jetpack, id)
    for _ in range(2):
        clock.advance(hours=1)
        jetpack.renew(claim)
    jetpack.release(claim)
    load("# Plan\n- [x] Task\n")
    claim = jetpack.next("ada")
    assert (claim.task.note, "Use cents" in claim.brief) == ("Use cents", True)


def test_a_change_that_was_waiting_for_its_check_has_not_landed_if_a_person_completes_the_task(jetpack, tasks):
    id = tasks.create("task").id
    claim = held(jetpack, id)
    jetpack.record_attempt(claim, commit="c0ffee")  # A store of format 2 has this for a change that is in its check.
    propose_change(jetpack, claim)
    jetpack.complete(Proof(id, force=True), "I did it myself")
    assert jetpack.attempts(id)[-1].commit is None
    with pytest.raises(IllegalTransition, match="nothing to revert"):
        jetpack.reject(id, "No", revert=True)
    jetpack.reject(id, "No")
    assert "It has no commit on the branch" in jetpack.brief(id)
