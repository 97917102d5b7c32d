import os
import sys

import pytest

on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)


def push(laneq, *bodies):
    for body in bodies:
        laneq("push", "-b", body)


def drain(laneq):
    while (taken := laneq("next", "--id", code=None)).code == 0:
        laneq("done", taken.err[1:-1])
        yield taken.out


def test_a_blocker_gates_and_is_lent_no_rank(laneq):
    push(laneq, "first", "blocker", "third", "urgent", "gated", "last")
    laneq("reprioritize", 4, "P0")
    laneq("defer", 4, "--blocked-by", 2), laneq("defer", 5, "--blocked-by", "1 2", "--blocked-by", 3)
    assert list(drain(laneq)) == ["first", "blocker", "urgent", "third", "gated", "last"]


@on_the_file
def test_expiry_never_gives_up_and_keeps_the_place(laneq, clock):
    push(laneq, "stubborn", "other")
    for _ in range(5):
        assert laneq("next").out == "stubborn"
        clock.advance(minutes=29)
        assert laneq("peek").out == "#2 [P1]\nother\n"
        clock.advance(minutes=1)
    assert laneq("list").out == "#1    P1 requeues=5  stubborn\n#2    P1  other\n"


def test_both_forms_of_reap(laneq, clock):
    push(laneq, "short", "long")
    laneq("next", "--lease", "10", "--consumer", "ada"), laneq("next", "--lease", "1d")
    clock.advance(seconds=90.5)
    assert laneq("reap").out == "laneq: no stale taken items\n"
    expired = "#1 -> pending (expired lease_until=2030-01-01T00:00:10Z, taken_by=ada)\n"
    assert laneq("reap", "--expired-leases").out == expired
    assert laneq("reap", "--stale-seconds", 90).out == "#2 -> pending (age_seconds=90, taken_at=2030-01-01T00:00:00Z)\n"
    laneq("next", "--lease", "1d")
    clock.advance(hours=6)
    assert laneq("next", "--reap-stale-seconds").out == "short"
    assert laneq("list").out == "#2    P1 requeues=1  long\n"


@on_the_file
@pytest.mark.parametrize("command", [["touch", 1], ["done", 9], ["push", "-b", "x", "--parent", 9]])
def test_a_command_that_fails_has_still_reclaimed_what_expired(laneq, clock, command):
    push(laneq, "job")
    laneq("next")
    clock.advance(hours=1)
    laneq(*command, code=1)
    assert laneq("reap", "--expired-leases").out == "laneq: no expired leases\n"


def test_migrate_makes_a_missing_store_and_so_does_any_use_of_a_named_one(cli):
    assert cli("laneq", "migrate", "--dry-run").out == "laneq migration plan:\n- create_directives\n"
    assert not os.path.exists(".jetpack")
    assert cli("laneq", "migrate").out == "laneq migration complete: changes=create_directives backup=<new database>\n"
    assert cli("laneq", "stats", "--db", "named.db") == (0, "(empty)\n", "")
    for store in ([], ["--db", "named.db"]):
        assert cli("laneq", "migrate", *store).out == "laneq migration complete: no changes\n"


@on_the_file
def test_reap_leaves_a_fleets_claim_alone(laneq, jetpack):
    push(laneq, "job")
    jetpack.next("worker", gated=True)
    assert laneq("reap", "--stale-seconds", 0).out == "laneq: no stale taken items\n"


def test_a_consumer_that_lost_the_task_is_refused(laneq, clock, monkeypatch):
    push(laneq, "job")
    laneq("next", "--consumer", "ada")
    clock.advance(hours=1)
    laneq("next", "--consumer", "bob")
    for command in ("done", "touch", "requeue"):
        assert "ada has lost #1, which is now taken by bob" in laneq(command, 1, "--consumer", "ada", code=4).err
        assert "taken by bob, not by eve" in laneq(command, 1, "--consumer", "eve", code=4).err
    laneq("done", 1, "--consumer", "bob"), laneq("done", 1, "--consumer", "bob")
    monkeypatch.setenv("LANEQ_CONSUMER", "ada")
    assert "which is now done" in laneq("done", 1, code=4).err
    assert laneq("requeue", 1, "--consumer", "-").out == "#1 -> pending\n"


def test_a_consumer_that_nobody_overtook_carries_on(laneq, clock, monkeypatch):
    monkeypatch.setenv("CODEX_Q_CONSUMER", "ada")
    push(laneq, "late", "never taken")
    laneq("next")
    clock.advance(hours=1)
    assert laneq("touch", 1).out == "#1 lease_until=2030-01-01T01:30:00Z\n"
    clock.advance(hours=1)
    for command, id in (("done", 1), ("requeue", 1), ("done", 1), ("done", 2)):
        laneq(command, id)
    assert laneq("stats").out == "P1  done     2\n"


@on_the_file
@pytest.mark.parametrize("command", [["requeue", 1], ["drop", 1], ["defer", 1, "--for", 9], ["reap", "--stale-s", 0]])
def test_a_task_that_a_person_took_away_is_lost(laneq, command):
    push(laneq, "job")
    laneq("next", "--consumer", "ada"), laneq(*command)
    assert "has lost" in laneq("done", 1, "--consumer", "ada", code=4).err
    assert laneq("touch", 1, "--consumer", "ada", code=1).err == "laneq: no taken item #1\n"


@on_the_file
def test_done_over_anothers_claim_is_logged_and_ends_its_token(laneq, cli, db):
    push(laneq, "job")
    token = cli("next", "--db", db, "--agent", "ada", "--json").json["token"]
    laneq("done", 1)
    assert "over the claim of ada" in cli("log", "--db", db).out
    assert "is lost" in cli("done", 1, "--db", db, "--token", token, "-r", "mine", code=4).err


def test_a_plans_leaf_keeps_its_own_dependencies_and_attempts(laneq, load):
    load("- a\n- b [after: a]\n- c\n")
    laneq("defer", "1.2", "--blocked-by", "#1.3")
    assert laneq("list", "--all").out.count("#1.2  P1 <deferred> blocked_by=1.1,1.3  b\n") == 1
    laneq("requeue", "bd-0001.2")
    for _ in range(4):
        laneq("next"), laneq("requeue", "1.1")
    assert laneq("list").out == "#1.1  P1 requeues=4  a\n#1.3  P1  c\n"
    assert "not a leaf" in laneq("done", 1, code=4).err
    assert list(drain(laneq)) == ["a", "b", "c"]


def test_a_thread_lists_each_directives_children_together(laneq):
    push(laneq, "root")
    for parent, priority in ((1, "P2"), (1, "P0"), (2, "P1"), (3, "P1"), (5, "P0")):
        laneq("push", "-b", "x", "--parent", parent, "-p", priority, "--lane", "ops")
    laneq("done", 3)
    rows = ["#1    P1  root", "#3    P0 <done>  x", "#2    P2  x", "#5    P1  x", "#6    P0  x", "#4    P1  x"]
    assert laneq("list", "--thread", 4).out.splitlines() == rows
    assert laneq("list", "--thread", 9).out == laneq("list", "--lane", "none").out == "(queue empty)\n"


def test_a_body_comes_back_exactly(laneq):
    bodies = ["é 🚀 $HOME `x` \\ \x1b[31m", "\n\n lead \r\ntail\n\n", "x" * 3000, "a\u2028b", "ends\n", "y" * 70]
    summaries = [laneq("push", stdin=body).out.partition(": ")[2][:-1] for body in bodies]
    assert summaries == [bodies[0], "lead ", "x" * 70 + "...", "a", "ends", "y" * 70]
    assert list(drain(laneq)) == bodies


@on_the_file
def test_a_terminal_gets_no_control_characters(laneq, capsys, monkeypatch):
    from coordinator.compat.laneq import main

    push(laneq, "\x1b[2J")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert (main(["next"]), capsys.readouterr().out) == (0, "\\x1b[2J")
    assert (main(["--help"]), "Example:" in capsys.readouterr().out) == (0, True)


@on_the_file
def test_errors_change_nothing(laneq, tmp_path):
    push(laneq, "one", "two")
    laneq("defer", 2, "--blocked-by", 1)
    (tmp_path / "latin").write_bytes(b"caf\xe9")
    before = laneq("list", "--all")
    for arguments, message in {
        ("push", "-b", " \n"): "empty body\n",
        ("push", "-b", "x", "--parent", 0): "no parent #0\n",
        ("push", "-f", "missing"): "cannot read missing",
        ("push", "-f", "latin"): "latin is not UTF-8",
        ("push", "-b", "x" * (2**20 + 1)): "the body is over the limit",
        ("show", -1): "no item #-1\n",
        ("thread-status", 10**20): f"no item #{10**20}\n",
        ("touch", 7): "no item #7\n",
        ("touch", 1): "no taken item #1\n",
        ("next", "--lease", "1h30m"): "invalid duration: 1h30m\n",
        ("next", "--lease", "inf"): "invalid duration: inf\n",
        ("next", "--lease", "9999d"): "the time must be a duration from 1 s to 3650 days\n",
        ("defer", 1): "defer requires --until, --for, or --blocked-by\n",
        ("defer", 1, "--until", "x", "--for", 1): "use either --until or --for, not both\n",
        ("defer", 1, "--until", "2031-01-01"): "invalid --until; expected UTC timestamp like 2026-06-19T19:00:00Z\n",
        ("defer", 1, "--blocked-by", "2,0"): "invalid dependency id: 0\n",
        ("defer", 1, "--blocked-by", "01"): "an item cannot be blocked by itself\n",
        ("defer", 8, "--blocked-by", 9): "no dependency #9\n",
        ("defer", 1, "--blocked-by", 2): "that would make a cycle",
    }.items():
        failed = laneq(*arguments, code=1)
        assert (failed.out, failed.err.startswith(f"laneq: {message}")) == ("", True), failed.err
    assert laneq("list", "--all") == before


@on_the_file
def test_any_time_may_end_a_deferral(laneq):
    push(laneq, "past", "far")
    for id, until in ((1, "1970-01-01T00:00:00Z"), (2, "9999-12-31T23:59:59Z")):
        assert laneq("defer", id, "--until", until).out == f"#{id} -> deferred not_before={until}\n"
    assert laneq("list", "--all").out == "#1    P1  past\n#2    P1 <deferred> not_before=9999-12-31T23:59:59Z  far\n"


def test_usage_errors_are_argparses(cli):
    assert cli("laneq", "show", "#1", code=2).err.endswith("laneq show: error: argument id: invalid int value: '#1'\n")
    usage, _, error = cli("laneq", code=2).err.partition("laneq: error: ")
    assert error == "the following arguments are required: cmd\n"
    assert cli("laneq", "stats", "--odd", code=2).err == f"{usage}laneq: error: unrecognized arguments: --odd\n"


@on_the_file
def test_variables(laneq, monkeypatch):
    push(laneq, "job")
    monkeypatch.setenv("CODEX_Q_LEASE_SECONDS", "60"), monkeypatch.setenv("LANEQ_REAP_STALE_SECONDS", "0")
    laneq("next")
    assert "lease=2030-01-01T00:01:00Z" in laneq("list", "--all").out
    assert laneq("reap").out.startswith("#1 -> pending")
    monkeypatch.setenv("LANEQ_LEASE_SECONDS", "soon")
    assert laneq("next", code=1).err == "laneq: LANEQ_LEASE_SECONDS must be a whole number, not 'soon'\n"


def test_json_and_db_work_as_in_any_command(cli):
    assert cli("laneq", "next", "--json", code=3).json["reason"] == "drained"
    assert (cli("laneq", "stats").out, cli("laneq", "reap").code, os.path.exists(".jetpack")) == ("(empty)\n", 0, False)
    task = cli("--db", "own.db", "--json", "laneq", "push", "-b", "Title\nMore").json
    assert (task["title"], task["maxAttempts"], [task]) == ("Title", None, cli("list", "--db=own.db", "--json").json)
    claim = cli("laneq", "next", "--db", "own.db", "--json").json
    cli("done", 1, "--db", "own.db", "--token", claim["token"], "-r", "by its token")
    assert cli("laneq", "show", 2, "--db", "own.db", "--json", code=1).json["error"]["code"] == "not_found"
