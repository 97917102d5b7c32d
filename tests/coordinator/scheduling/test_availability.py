import threading
from datetime import timedelta

from coordinator import Coordinator


def test_waiting_drained_and_stuck_are_told_apart(jetpack, tasks, clock):
    assert jetpack.outlook("bob") == ("drained", "no task is left")
    first = tasks.create("first", max_attempts=2)
    tasks.create("second", dependencies=[first.id])
    claim = jetpack.next("ada")
    assert jetpack.outlook("bob") == ("waiting", "1 task is held, 1 task is blocked")
    jetpack.fail(claim, "broken")
    assert jetpack.outlook("bob").reason == "waiting"
    clock.advance(minutes=1)
    jetpack.fail(jetpack.next("ada"), "broken")
    reason, detail = jetpack.outlook("bob")
    assert (reason, f"{first.id} is out of attempts" in detail) == ("stuck", True)


def test_work_for_others_leaves_an_agent_drained_and_says_what_it_needs(jetpack, tasks):
    tasks.create("theirs", required_skills=["rust"]), tasks.create("elsewhere", lane="ops")
    reason, detail = jetpack.outlook("ada", skills=["go"])
    assert (reason, "skills rust" in detail, "lane ops" in detail) == ("drained", True, True)


def test_waiting_on_another_skill_is_stuck_unless_such_an_agent_was_seen_lately(jetpack, tasks, load, clock):
    load("# One [skills: rust]\n- a\n# Two [after: One] [skills: go]\n## Deep\n- b\n")
    reason, detail = jetpack.outlook("ada", skills=["go"])
    assert (reason, "skills rust" in detail) == ("stuck", True)
    jetpack.release(jetpack.next("bob", skills=["Rust"]))
    assert jetpack.outlook("ada", skills=["go"]).reason == "waiting"
    clock.advance(minutes=16)
    assert jetpack.outlook("ada", skills=["go"]).reason == "stuck"
    jetpack.next("bob", skills=["rust"], lease=timedelta(days=1))
    clock.advance(hours=5)
    assert jetpack.outlook("ada", skills=["go"]).reason == "waiting"


def test_waiting_on_a_person_is_stuck(jetpack, tasks):
    manual = tasks.create("approve", assignee="human")
    tasks.create("ship", dependencies=[manual.id])
    assert jetpack.outlook("ada") == ("stuck", f"1 task is blocked; {manual.id} is for a person")
    assert jetpack.next("ada", wait=True) is None


def waiting_claim(db, clock, monkeypatch, event):
    """Starts a waiting claim, lets `event` happen once it is asleep, and returns what it got."""
    asleep, got = threading.Event(), []
    with Coordinator.open(db, clock=clock) as waiter:
        pause = waiter._store.pause
        monkeypatch.setattr(waiter._store, "pause", lambda seconds: asleep.set() or pause(seconds))
        thread = threading.Thread(target=lambda: got.append(waiter.next("bob", wait=True)), daemon=True)
        thread.start()
        assert asleep.wait(30)
        event()
        thread.join(30)
    return got[0]


def test_a_waiting_claim_notices_a_cleared_blocker(db, jetpack, tasks, clock, monkeypatch):
    tasks.create("second", dependencies=[tasks.create("first").id])
    claim = jetpack.next("ada")
    assert waiting_claim(db, clock, monkeypatch, lambda: jetpack.complete(claim, "done")).task.title == "second"


def test_a_waiting_claim_notices_an_expiry_and_the_end(db, jetpack, tasks, clock, monkeypatch):
    tasks.create("only")
    jetpack.next("ada")
    claim = waiting_claim(db, clock, monkeypatch, lambda: clock.advance(minutes=16))
    assert claim.task.attempts == 1
    assert waiting_claim(db, clock, monkeypatch, lambda: jetpack.complete(claim, "done")) is None


def test_progress_shows_epics_holders_and_what_is_stuck(jetpack, tasks, load):
    ids = load("# One\n- a\n- b\n- c\n# Two [after: One]\n- d [skills: cobol]\n")
    jetpack.complete(jetpack.next("ada", skills=["go"]), "done")
    jetpack.ask(jetpack.next("ada", skills=["go"]), "how?")
    jetpack.next("ada", skills=["go"])
    progress = jetpack.progress()
    assert [(item.title, counts["completed"], counts.total()) for item, counts in progress.sections[1:]] == [
        ("One", 1, 3),
        ("Two", 0, 1),
    ]
    assert [task.id for task in progress.held] == [ids["c"]]
    assert [(one.task.id, one.holds_back) for one in progress.needs_person] == [(ids["b"], 1)]
    assert [one.reason for one in progress.needs_agent] == ["for an agent with skills cobol"]


def test_why_names_inherited_blocks_and_lent_priority(jetpack, load):
    ids = load("# One\n- a [priority: low]\n# Two [after: One]\n- b [priority: critical]\n# Three\n- c\n")
    assert [task.id for task in jetpack.why(ids["b"]).waits_for] == [ids["One"]]
    assert f'inherits critical from {ids["b"]} "b"' in " ".join(jetpack.why(ids["a"]).reasons)
    assert f'Just ahead is {ids["a"]} "a", which has a higher priority.' in jetpack.why(ids["c"]).reasons
