from contextlib import closing

import pytest

from coordinator.service.operations import Service
from datalayer import LeaseLost, Proof, Refused
from datalayer.engine import drivers
from datalayer.errors import HasDependents, Outdated
from datalayer.model.changes import Evidence, Kind, Need, NeedKind, Scope, on_branch
from datalayer.model.flags import Flag
from datalayer.model.terms import make_terms
from datalayer.tasks.review import BY_PERSON
from tests.support.changes import BRANCH, land, land_change, make_change, propose_change

RUN = make_terms("worker-1", gated=True)
CHECK = Need(NeedKind.CHECK, Scope.PROJECT, "pytest")
BY_AGENT = Need(NeedKind.REVIEW, Scope.TASK, "claude")


@pytest.fixture
def id(tasks):
    return tasks.create("task").id


def held(jetpack, id):
    return jetpack.claim_pending_change(id, RUN) or jetpack.claim(id, "worker-1", gated=True)


def states(jetpack, id):
    return [change.state for change in jetpack.changes(id)]


def commits_on_branch(jetpack, id):
    return [change.landed_as for change in on_branch(jetpack.changes(id))]


def test_a_change_lands_only_on_its_own_branch_and_only_while_it_waits(jetpack, id):
    claim = held(jetpack, id)
    change = make_change(jetpack, claim)
    with pytest.raises(Refused, match="does not wait"):
        jetpack.begin_landing(claim, change, BRANCH, None)
    jetpack.propose(claim, change, [])
    with pytest.raises(Refused, match="does not wait to land on other"):
        jetpack.begin_landing(claim, change, "other", None)
    assert jetpack.attempts(id)[-1].phase == "check"
    jetpack.begin_landing(claim, change, BRANCH, None)
    assert jetpack.attempts(id)[-1].phase == "land"


@pytest.mark.parametrize("field", ["title", "description"])
def test_a_change_lands_only_for_the_text_that_it_was_made_for(jetpack, tasks, id, field):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim)
    tasks.update(id, **{field: "something else"})
    with pytest.raises(Outdated):
        jetpack.begin_landing(claim, change, BRANCH, None)
    tasks.update(id, **{field: getattr(claim.task, field)})
    assert land_change(jetpack, claim, change).status == "completed"


def test_unresolved_conflicts_land_only_once_a_person_has_approved_them(jetpack, id):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim, unresolved=("logo.png",))
    jetpack.record_approval(claim, change, "claude", "fine")
    with pytest.raises(Refused, match="conflicts"):
        jetpack.begin_landing(claim, change, BRANCH, None)
    jetpack.hand_back(claim, "again", keep_change=False)
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim, unresolved=("logo.png",), started_from=change.id)
    jetpack.await_review(claim, "look")
    jetpack.approve(id)
    land_change(jetpack, held(jetpack, id), change)
    assert jetpack.changes(id)[-1].started_from is None  # The branch of the earlier change is not spent.


@pytest.mark.parametrize(
    ("need", "found", "lands"),
    [
        pytest.param(CHECK, [], False, id="missing"),
        pytest.param(CHECK, [(CHECK, "tree", True)], True, id="passed"),
        pytest.param(CHECK, [(CHECK, "tree", False)], False, id="failed"),
        pytest.param(CHECK, [(CHECK, "other tree", True)], False, id="other tree"),
        pytest.param(CHECK, [(CHECK._replace(digest="true"), "tree", True)], False, id="other command"),
        pytest.param(CHECK, [(CHECK, "tree", True), (CHECK, "tree", False)], False, id="failed later"),
        pytest.param(CHECK, [(CHECK, "tree", False), (CHECK, "tree", True)], True, id="passed later"),
        pytest.param(CHECK, [(BY_PERSON, None, True)], False, id="a person for a check"),
        pytest.param(BY_AGENT, [(BY_PERSON, None, True)], True, id="a person for an agent"),
        pytest.param(BY_PERSON, [(BY_AGENT, None, True)], False, id="an agent for a person"),
    ],
)
def test_each_need_must_have_passing_evidence(jetpack, id, need, found, lands):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim, needs=[need])
    for evidence in found:
        jetpack.add_evidence(Evidence(change.id, *evidence, ""))
    if lands:
        assert jetpack.begin_landing(claim, change, BRANCH, "tree").held
    else:
        with pytest.raises(Refused, match=f"has not passed its {need.kind}"):
            jetpack.begin_landing(claim, change, BRANCH, "tree")


WITHDRAWALS = {
    "sent back": lambda jetpack, claim: jetpack.hand_back(claim, "a conflict", keep_change=False),
    "failed": lambda jetpack, claim: jetpack.fail(claim, "the check failed"),
    "asked": lambda jetpack, claim: jetpack.ask(claim, "Which?"),
    "interrupted": lambda jetpack, claim: jetpack.note(claim.task.id, "Stop", now=True),
    "dropped": lambda jetpack, claim: jetpack.data.tasks.drop(claim.task.id),
    "forced": lambda jetpack, claim: jetpack.complete(Proof(claim.task.id, force=True), "mine"),
}


@pytest.mark.parametrize("how", WITHDRAWALS)
def test_a_change_is_withdrawn_when_its_task_stops_waiting_for_it(jetpack, tasks, id, how):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim)
    WITHDRAWALS[how](jetpack, claim)
    assert (tasks.get(id).pending_change, states(jetpack, id)) == (None, ["unfinished"])
    with pytest.raises(LeaseLost):
        jetpack.begin_landing(claim, change, BRANCH, None)


def test_a_change_that_is_handed_back_waits_for_a_run_and_not_for_an_agent(jetpack, id):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim)
    jetpack.hand_back(claim, "")
    assert (jetpack.next("ada"), [task.id for task in jetpack.waiting_for_run()]) == (None, [id])
    assert land_change(jetpack, jetpack.claim_pending_change(id, RUN), change).commit == "c0ffee"


def test_work_that_was_interrupted_stays_outdated_when_it_is_saved(jetpack, id):
    change = make_change(jetpack, held(jetpack, id))
    jetpack.note(id, "Stop", now=True)
    jetpack.save_change(change, [], [])
    assert jetpack.changes(id)[0].answers is None


def test_a_lease_that_expires_on_the_last_attempt_leaves_the_change_waiting(jetpack, tasks, clock):
    waiting, working = (held(jetpack, tasks.create(title, max_attempts=1).id) for title in ("waiting", "working"))
    change = propose_change(jetpack, waiting)
    make_change(jetpack, working)
    clock.advance(hours=1)
    assert [tasks.get(claim.task.id).status for claim in (waiting, working)] == ["ready", "failed"]
    assert land_change(jetpack, jetpack.claim_pending_change(change.task, RUN), change).status == "completed"


def test_a_persons_verdicts_are_evidence(jetpack, id):
    for verdict in (jetpack.reject, jetpack.approve):
        claim = held(jetpack, id)
        propose_change(jetpack, claim, needs=[BY_PERSON])
        jetpack.await_review(claim, "look")
        verdict(id, "my words")
    rejected, approved = jetpack.changes(id)
    assert states(jetpack, id) == ["rejected", "approved"]
    assert jetpack.evidence(rejected) == [Evidence(rejected.id, BY_PERSON, None, False, "my words")]
    assert jetpack.evidence(approved) == [Evidence(approved.id, BY_PERSON, None, True, "my words")]
    claim = held(jetpack, id)
    with pytest.raises(Refused, match="does not wait"):
        jetpack.begin_landing(claim, rejected, BRANCH, None)
    land_change(jetpack, claim, approved)
    assert states(jetpack, id) == ["replaced", "landed"]


@pytest.mark.parametrize(("revert", "first"), [(False, "landed"), (True, "rejected")])
def test_rejecting_a_waiting_change_spares_what_has_landed_unless_that_is_reverted(jetpack, tasks, id, revert, first):
    land(jetpack, id)
    tasks.retry(id)
    propose_change(jetpack, held(jetpack, id), "decade")
    jetpack.reject(id, "No", revert=revert)
    assert states(jetpack, id) == [first, "rejected"]


def test_a_landing_that_is_recorded_after_a_rejection_is_rejected_code_on_the_branch(jetpack, tasks, id):
    claim = held(jetpack, id)
    change = propose_change(jetpack, claim)
    jetpack.begin_landing(claim, change, BRANCH, None)
    jetpack.reject(id, "No")
    jetpack.record_landing(change, "1anded")
    jetpack.record_landing(change, "a repeat")
    assert (states(jetpack, id), commits_on_branch(jetpack, id)) == (["rejected"], ["1anded"])
    assert (tasks.get(id).status, [flag.kind for flag in jetpack.report().flags]) == ("ready", ["rejected_code"])
    land(jetpack, id, "mended")
    assert (states(jetpack, id), jetpack.report().flags) == (["landed", "landed"], [])


def test_a_revert_takes_out_all_that_the_task_has_on_its_branch(jetpack, tasks, id):
    for commit, branch in (("first", BRANCH), ("elsewhere", "other"), ("second", BRANCH)):
        land(jetpack, id, commit, branch=branch)
        jetpack.reject(id, "No", revert=commit == "second")
    claim = held(jetpack, id)
    revert = propose_change(jetpack, claim, "undone", kind=Kind.REVERT, answers=None)
    assert (tasks.get(id).pending_change, len(commits_on_branch(jetpack, id))) == ("revert", 3)
    task = land_change(jetpack, claim, revert)
    assert (task.status, task.pending_change, commits_on_branch(jetpack, id)) == ("ready", None, ["elsewhere"])


def test_a_second_rejection_withdraws_a_waiting_revert_but_still_asks_for_one(jetpack, tasks, id):
    land(jetpack, id)
    jetpack.reject(id, "No", revert=True)
    propose_change(jetpack, held(jetpack, id), "undone", kind=Kind.REVERT)
    jetpack.reject(id, "And another thing")
    assert (tasks.get(id).pending_change, states(jetpack, id)) == ("revert", ["rejected", "unfinished"])


def test_a_rule_for_dependents_is_read_in_any_case(tasks, id):
    tasks.create("later", dependencies=[id])
    with pytest.raises(HasDependents):
        tasks.drop(id, dependents="Refuse")
    assert tasks.get(id).status == "ready"


DAMAGE = {
    "UPDATE changes SET attempt = 9": "it has a change, but not the attempt that made it",
    "UPDATE items SET pending_change = NULL": "a change of its waits, but the task does not wait for it",
    "UPDATE changes SET state = 'unfinished'": "it waits for its change, but has none",
    "UPDATE changes SET state = 'approved'": "more than one of its changes waits",
    "UPDATE evidence SET change_id = 9": "there is evidence for the change 9, which is missing",
    "UPDATE flags SET item_id = 'bd-0009'": "bd-0009: it has a flag, but is no item",
    "UPDATE items SET status = 'needs_human'": "its pending change does not match its status",
    "UPDATE changes SET needs = '[1]'": "cannot be read as changes.needs",
    "UPDATE changes SET unresolved = '[1]'": "cannot be read as changes.unresolved",
    "UPDATE changes SET landed_at = 1000000000000000000": "cannot be read as changes.landed_at",
    "UPDATE evidence SET kind = 'hunch'": "cannot be read as evidence.kind",
    "UPDATE evidence SET scope = 'world'": "cannot be read as evidence.scope",
    "UPDATE flags SET paths = '.env'": "cannot be read as flags.paths",
    "UPDATE flags SET raised_at = 1000000000000000000": "cannot be read as flags.raised_at",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_doctor_finds_damage_to_changes(new_store, clock, damage):
    address = new_store()
    with Service.open(address, clock=clock) as jetpack:
        claim = held(jetpack, jetpack.data.tasks.create("task").id)
        make_change(jetpack, claim)
        change = propose_change(jetpack, claim, flags=[Flag("left_out", "it looks secret", (".env",))])
        jetpack.add_evidence(Evidence(change.id, CHECK, "tree", True, ""))
        jetpack.hand_back(claim, "")
        assert jetpack.data.doctor() == []
        with closing(drivers.connect(address)) as driver:
            driver.begin("write")
            driver.commit([(damage, {})], wake=False)
        assert [fault for fault in jetpack.data.doctor() if DAMAGE[damage] in fault]
