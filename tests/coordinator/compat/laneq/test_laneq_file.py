"""A database as laneq writes it: taken over in place, or imported."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from coordinator import Coordinator

COLUMNS = (
    "id INTEGER PRIMARY KEY AUTOINCREMENT, priority INTEGER DEFAULT 1, body TEXT, status TEXT DEFAULT 'pending', "
    "created_at TEXT, taken_at TEXT, done_at TEXT, taken_by TEXT, lease_until TEXT, requeue_count INTEGER, "
    "parent_id INTEGER, lane TEXT, not_before TEXT, blocked_by TEXT"
)
OLD, FAR = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
ROWS = [
    {"body": "root\r\nof a thread\n", "status": "done", "taken_at": OLD, "done_at": OLD},
    {"body": "held", "status": "taken", "taken_at": OLD, "taken_by": "ada", "lease_until": FAR, "parent_id": 1},
    {"body": "lapsed", "status": "taken", "taken_at": OLD, "taken_by": "bob", "lease_until": OLD, "requeue_count": 7},
    {"body": "gated", "status": "deferred", "priority": 0, "blocked_by": "1,9", "not_before": OLD},
    {"body": "later", "status": "deferred", "not_before": FAR, "lane": "ops"},
    {"body": "parked", "status": "parked", "taken_at": OLD, "taken_by": "eve", "priority": 2},
    {"body": "gone", "status": "dropped", "taken_at": OLD, "blocked_by": "4"},
    {"id": 9, "body": "again", "done_at": OLD, "requeue_count": 1, "parent_id": 2},
]
LISTED = f"""\
#4    P0 <deferred> not_before={OLD} blocked_by=1,9  gated
#1    P1 <done>  root
#2    P1 <taken> by=ada lease={FAR}  held
#3    P1 requeues=8  lapsed
#5    P1 <deferred> lane=ops not_before={FAR}  later
#7    P1 <dropped> blocked_by=4  gone
#9    P1 requeues=1  again
#6    P2 <parked> by=eve  parked
"""
# Dies without warning at the step that it is given.
DIE_AT = """
import os, sys
from pathlib import Path
from coordinator.cli import run
from datalayer.engine import transaction
from datalayer.compat.laneq import importer, takeover
owner, name = {"backup": (Path, "replace"), "rows": (importer.QueueImport, "finish"),
    "commit": (transaction.Transaction, "commit"), "after": (takeover, "_prune")}[sys.argv[1]]
setattr(owner, name, lambda *_: os.kill(os.getpid(), 9))
run(["laneq", "list"])"""


def write(rows=ROWS, columns=14, path="laneq.db"):
    """Returns the connection. While that is open, the rows are in the write-ahead log alone."""
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute(f"CREATE TABLE IF NOT EXISTS directives ({', '.join(COLUMNS.split(', ')[:columns])})")
    for row in ({"created_at": OLD, **row} for row in rows):
        db.execute(f"INSERT INTO directives ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
    return db


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def backups():
    return sorted(Path().glob("laneq.db.backup-*"))


@pytest.fixture
def in_place(cli, monkeypatch):
    monkeypatch.setenv("LANEQ_DB", "laneq.db")
    yield lambda *arguments, **options: cli("laneq", *arguments, **options)
    with Coordinator.open("laneq.db") as jetpack:
        assert jetpack.data.doctor() == []


def test_it_is_backed_up_and_taken_over_in_silence(in_place):
    with closing(write([*ROWS, {"id": 12, "body": "deleted"}])) as running:
        running.execute("DELETE FROM directives WHERE id = 12")
        os.chmod("laneq.db", 0o600)
        before = contents("laneq.db")
        expired = f"#3 -> pending (expired lease_until={OLD}, taken_by=bob)\n"
        assert in_place("reap", "--expired-leases") == (0, expired, "")
        with pytest.raises(sqlite3.IntegrityError, match="jetpack has taken this queue over"):
            running.execute("INSERT INTO directives (body) VALUES ('from a laneq that still runs')")
    assert [(contents(path), path.stat().st_mode & 0o777) for path in backups()] == [(before, 0o600)]
    assert in_place("list", "--all").out == LISTED
    assert in_place("show", 1).out.startswith(
        "#1 [P1] done lane=default parent=- taken_by=- lease_until=- requeues=0 not_before=- blocked_by=- "
        f"created={OLD} taken={OLD} done={OLD}\nroot\r\nof a thread\n\nThread:\n"
    )
    assert f"taken=- done={OLD}\n" in in_place("show", 9).out
    assert in_place("thread-status", 9).out.startswith("thread #1 open total=3 open=2\n")
    in_place("done", 2, "--consumer", "bob", code=4), in_place("done", 2, "--consumer", "ada"), in_place("done", 9)
    assert in_place("next", "--id") == (0, "gated", "#4\n")
    assert in_place("push", "-b", "new").out == "queued #13 [P1]: new\n"


@pytest.mark.parametrize("columns", [7, 12])
def test_files_of_old_releases(in_place, columns):
    write([{"body": "no lease", "status": "taken", "taken_at": OLD}, {"body": "waiting"}], columns).close()
    assert in_place("list").out == "#2    P1  waiting\n"
    assert in_place("reap").out.endswith(f", taken_at={OLD})\n")


def test_rows_that_laneq_should_not_have_written_are_all_kept(in_place):
    deferred = [{"body": "x", "status": "deferred", "blocked_by": blockers} for blockers in ("2", "1", "77", "4")]
    odd = [{"body": b"caf\xe9\0", "priority": 9, "parent_id": 5}, {"body": "", "status": "odd", "created_at": None}]
    write([*deferred, *odd]).close()
    warnings = in_place("migrate").err
    assert [warning.split()[2] for warning in warnings.splitlines()] == ["#3:", "#5:", "#2:", "#4:"]
    assert in_place("stats").out == "P1  deferred 4\nP1  parked   1\nP2  pending  1\n"
    in_place("requeue", 2), in_place("done", 2)
    assert in_place("list").out == "#1    P1  x\n#5    P2  caf\ufffd\ufffd\n"


def test_migrate_previews_reports_and_prunes(in_place):
    write([]).close()
    older = [Path(f"laneq.db.backup-2020010{day}T000000Z") for day in (1, 2)]
    for path in (*older, Path("laneq.db.backup-by-hand")):
        path.touch()
    assert in_place("migrate", "--dry-run").out == "laneq migration plan:\n- take_over\n"
    in_place("migrate", "--keep-backups", 0, code=1)
    report = in_place("migrate", "--keep-backups", 2).out
    kept, new, _ = backups()
    assert report == f"laneq migration complete: changes=take_over backup={new}\npruned backups:\n- {older[0]}\n"
    assert (kept, in_place("migrate", "--dry-run").out) == (older[1], "laneq migration plan: no changes\n")


def test_many_processes_meet_it_at_once(in_place):
    write([{"body": f"job {number}"} for number in range(1, 300)]).close()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    consumers = [subprocess.Popen(["laneq", "next", "--id"], **pipes) for _ in range(6)]
    answers = sorted(consumer.communicate(timeout=60) for consumer in consumers)
    assert (answers, len(backups())) == ([(f"job {number}", f"#{number}\n") for number in range(1, 7)], 1)


@pytest.mark.parametrize("step", ["backup", "rows", "commit", "after"])
def test_a_process_that_is_killed_half_way_loses_nothing(in_place, step):
    write().close()
    before = contents("laneq.db")
    assert subprocess.run([sys.executable, "-c", DIE_AT, step], timeout=60).returncode == -signal.SIGKILL
    assert (contents("laneq.db") == before) == (step != "after")
    assert in_place("list", "--all").out == LISTED
    assert ({contents(path) == before for path in backups()}, list(Path().glob("*partial*"))) == ({True}, [])


def test_another_programs_database_is_left_alone(cli):
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE directives (name)")
    before = Path("other.db").read_bytes()
    assert "another program's database" in cli("laneq", "push", "-b", "x", "--db", "other.db", code=1).err
    assert "not laneq's" in cli("import", "other.db", code=1).err
    assert Path("other.db").read_bytes() == before


def test_import_keeps_ids_and_later_adds_only_what_is_new(laneq, cli, db):
    write().close()
    before = Path("laneq.db").read_bytes()
    preview = cli("import", "laneq.db", "--db", db, "--dry-run", "--json").json
    assert (preview["added"], preview["tasks"][1]["status"]) == (8, "claimed")
    assert laneq("list").out == "(queue empty)\n"
    assert "8 items added" in cli("import", "laneq.db", "--db", db).out
    assert (laneq("list", "--all").out, Path("laneq.db").read_bytes()) == (LISTED, before)

    laneq("done", 2), laneq("push", "-b", "takes the next id")
    write([{"body": "newer", "status": "deferred", "blocked_by": "3", "parent_id": 2}]).close()
    again = cli("import", "laneq.db", "--db", db, "--json").json
    assert (again["added"], again["unchanged"]) == (1, 8)
    assert again["warnings"][0]["message"] == "the ids were in use, so #10 is #11 here, and so on"
    assert laneq("show", 11).out.startswith("#11 [P1] deferred lane=default parent=#2 ")
    assert cli("import", "laneq.db", "--db", db, "--json").json["added"] == 0


def test_a_large_import_into_a_store_in_use_keeps_its_links(laneq, cli, db):
    write([*ROWS, *({"body": "job", "status": "done", "done_at": OLD} for _ in range(2500))]).close()
    laneq("push", "-b", "here first")
    cli("import", "laneq.db", "--db", db)
    assert " blocked_by=2,10 " in laneq("show", 5).out
    assert laneq("thread-status", 10).out.startswith("thread #2 open total=3")
    assert laneq("next").out == "here first"


def test_two_imports_at_once_add_each_directive_once(cli, db):
    write().close()
    command = ["jetpack", "import", "laneq.db", "--db", db]
    importers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [importer.wait(timeout=60) for importer in importers] == [0, 0]
    assert len(cli("list", "--all", "--db", db, "--json").json) == len(ROWS)


def test_a_time_outside_the_calendar_counts_as_none(in_place):
    write([{"body": "ancient", "created_at": "0001-01-01T00:00:00+23:59"}]).close()
    assert in_place("next").out == "ancient"
