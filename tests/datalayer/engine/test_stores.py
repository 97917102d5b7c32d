"""What can go wrong with a store itself."""

import gc
import os
import select
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from base64 import urlsafe_b64encode
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest

from coordinator import Coordinator
from datalayer import StoreError, open_datalayer
from datalayer.engine import store
from datalayer.engine.drivers import postgres as postgres_driver
from datalayer.errors import Interrupted
from tests.support import processes
from tests.support.flaky_link import FlakyLink
from tests.support.formats import add_format
from tests.support.postgres import PASSWORD, Postgres, free_port
from tests.support.sqld_stand_in import SqldStandIn


def tamper(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(sql)


def test_an_older_store_is_migrated_once_and_a_newer_one_refused(new_store, monkeypatch):
    db = new_store()
    with open_datalayer(db) as data:
        task = data.tasks.create("from the old format")
    with monkeypatch.context() as newer:
        add_format(newer, "ALTER TABLE items ADD COLUMN colour {text}")
        got, together = [], threading.Barrier(6)

        def upgrade():
            together.wait()
            with open_datalayer(db) as data:
                got.append(data.tasks.get(task.id))

        threads = [threading.Thread(target=upgrade) for _ in range(6)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert got == [task] * 6
    with pytest.raises(StoreError, match="newer jetpack"):
        open_datalayer(db)


def test_a_migration_that_fails_leaves_the_old_format(db, monkeypatch):
    open_datalayer(db).close()
    with monkeypatch.context() as newer:
        add_format(newer, "DROP TABLE events", "DROP TABLE missing")
        with pytest.raises(StoreError):
            open_datalayer(db)
    with open_datalayer(db) as data:
        assert data.events.list() == []


def test_a_corrupt_or_foreign_file_gets_one_line_and_is_left_alone(cli, tmp_path):
    (tmp_path / "garbage.db").write_bytes(b"not a database " * 500)
    tamper("foreign.db", "CREATE TABLE theirs (x)")
    cli("add", "one", "--db", "cut.db")
    os.truncate("cut.db", 6000)
    for name, message in (("garbage.db", "corrupt"), ("cut.db", "corrupt"), ("foreign.db", "another program")):
        before = (tmp_path / name).read_bytes()
        error = cli("add", "x", "--db", name, code=1).err
        assert (name in error, message in error, error.count("\n")) == (True, True, 1)
        assert (tmp_path / name).read_bytes() == before
    assert "no kind of store" in cli("list", "--db", "https://example.invalid", code=1).err


def test_a_signal_is_handled_while_another_program_has_the_file_locked(cli):
    cli("add", "one", "--db", "store.db")
    with closing(sqlite3.connect("store.db", isolation_level=None)) as theirs:
        theirs.execute("BEGIN IMMEDIATE")
        before = signal.signal(signal.SIGUSR1, lambda *_: theirs.rollback())  # Only the handler frees the store.
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGUSR1]).start()
        assert cli("add", "two", "--db", "store.db").out == "bd-0002\n"
        signal.signal(signal.SIGUSR1, before)


# Root may write any file, until it gives that right up.
WITH_ORDINARY_RIGHTS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_store_says_so(cli, folder_mode):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "store.db")
        cli("add", "one", "--db", db)
        db.chmod(0o444), db.parent.chmod(folder_mode)
        command = [*WITH_ORDINARY_RIGHTS, sys.executable, "-m", "coordinator", "add", "two", "--db", db]
        outcome = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        db.parent.chmod(0o700)
    assert (outcome.returncode, "read-only" in outcome.stderr, outcome.stderr.count("\n")) == (1, True, 1)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("UPDATE items SET status = 'ready', blockers = 0 WHERE title = 'b'", "status"),
        ("UPDATE items SET open_children = 5 WHERE depth = 0", "open children"),
        ("UPDATE items SET children_made = 0", "given out again"),
        ("INSERT INTO edges VALUES ('bd-0001.1', 'bd-0001')", "cycle"),
        ("INSERT INTO edges VALUES ('bd-0001.1', 'bd-0009')", "missing item"),
        ("UPDATE files SET held = 1", "hold on x.py"),
        ("DELETE FROM events WHERE id = 1", "no history"),
        ("UPDATE items SET rank_minutes = 5 WHERE title = 'a'", "its rank is"),
        ("UPDATE items SET rank_priority = 0 WHERE title = 'b'", "its rank is"),
        ("INSERT INTO attempts (item_id, number, agent, started_at) VALUES ('bd-0001.1', 1, 'a', 1)", "its attempts"),
        ("UPDATE items SET origin = '[1]' WHERE title = 'a'", "items.origin"),
    ],
)
def test_doctor_notices(cli, damage, fault):
    cli("load", "-", stdin="- a [files: x.py]\n- b [after: a]\n")
    cli("doctor")
    tamper(".jetpack/jetpack.db", damage)
    assert fault in cli("doctor", code=1).out


def test_a_file_store_is_durable():
    with open_datalayer("store.db") as data:
        settings = [data._store.driver.send([(f"PRAGMA {name}", {})]) for name in ("journal_mode", "synchronous")]
    assert settings == [[("wal",)], [(2,)]]


def test_a_claim_leaves_no_cycle_for_the_collector():
    """In a server, one would keep the whole request alive."""
    with Coordinator.open("store.db") as jetpack:
        jetpack.data.tasks.create("one")
        gc.collect()
        gc.disable()
        try:
            jetpack.complete(jetpack.next("ada"), "done")
            assert gc.collect() == 0
        finally:
            gc.enable()


def test_a_reader_of_a_missing_store_sees_it_appear():
    with open_datalayer("store.db", create=False) as reader, open_datalayer("store.db", create=False) as writer:
        assert reader.tasks.list() == []
        task = writer.tasks.create("one")
        assert reader.tasks.list() == [task]


def test_a_clients_clock_has_no_say_in_a_lease(db, monkeypatch):
    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(1999, 1, 1, tzinfo=tz)

    right = datetime.now(UTC)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    for module in [module for name, module in sys.modules.items() if name.startswith(("datalayer", "coordinator"))]:
        monkeypatch.setattr(module, "datetime", Wrong, raising=False)
    with Coordinator.open(db) as jetpack:
        jetpack.data.tasks.create("one")
        assert abs(jetpack.next("ada").task.lease_until - right - timedelta(minutes=15)) < timedelta(minutes=5)


@pytest.mark.parametrize("commit_arrived", [True, False])
def test_a_lost_reply_neither_doubles_nor_loses_a_change(jetpack, tasks, monkeypatch, commit_arrived):
    driver = jetpack._store.driver
    commit, calls = driver.commit, []

    def lose_every_other(statements, wake):
        calls.append(None)
        if commit_arrived or len(calls) % 2 == 0:
            commit(statements, wake=wake)
        if commit_arrived or len(calls) % 2:
            raise Interrupted("lost")

    monkeypatch.setattr(driver, "commit", lose_every_other)
    tasks.create("one"), tasks.create("two")
    jetpack.fail(jetpack.next("ada"), "once")
    assert [(task.status, task.attempts) for task in tasks.list()] == [("pending_retry", 1), ("ready", 0)]


@pytest.mark.parametrize("kind", ["postgres", "sqld"])
@pytest.mark.long
def test_connections_cut_at_random_lose_and_double_nothing(request, kind):
    server = request.getfixturevalue(kind)
    with FlakyLink(server.port, seed=1) as link:
        with Coordinator.open(server.new_store().replace(f":{server.port}/", f":{link.port}/")) as jetpack:
            link.cut_chance = 0.03
            ids = [jetpack.data.tasks.create(f"task {number}").id for number in range(25)]
            done = []
            while claim := jetpack.next("ada"):
                done.append(jetpack.complete(claim, "done").id)
            link.cut_chance = 0
            assert (done, jetpack.data.doctor(), len(jetpack.data.events.list())) == (ids, [], 75)
        assert link.cuts > 10


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://jetpack:{secret}@127.0.0.1:{closed}/db",
        "postgresql://jetpack:{secret}@127.0.0.1:{postgres}/postgres",
        "postgresql://jetpack@127.0.0.1:{postgres}/postgres?password={secret}",
        "postgresql://jetpack:{secret}%zz@127.0.0.1:{closed}/db",
        "postgresql://127.0.0.1:{closed}/db?user=a@b&password={secret}",
        "postgresql://jetpack:{secret}@127.0.0.1:{closed}/db?nonsense=1",
        "ws://127.0.0.1:{closed}?authToken={secret}",
        "ws://user:{secret}@127.0.0.1:{closed}",
        "ws://127.0.0.1:{sqld}/store",
        "ws://127.0.0.1:{sqld}/not/found?authToken={secret}",
        "mysql://root:{secret}@127.0.0.1:{closed}",
    ],
)
def test_errors_print_no_secret(cli, postgres, tmp_path, monkeypatch, url):
    monkeypatch.setattr(store, "FIRST_CONNECT_SECONDS", 0)
    monkeypatch.setenv("JETPACK_DB_TOKEN", "hunter2")
    with SqldStandIn(tmp_path, token="the right one") as sqld:
        url = url.format(secret="hunter2", closed=free_port(), postgres=postgres.port, sqld=sqld.port)
        outcome = cli("list", "--db", url, "--json", code=1)
    assert (outcome.json["error"]["code"], outcome.err.count("\n")) == ("store_error", 1)
    assert "hunter2" not in outcome.out + outcome.err


@pytest.mark.parametrize("claims", [b'{"a": "ro"}', b'{"a": "rw", "p": {"ro": {"ns": ["x"]}, "rw": null}}'])
def test_a_read_only_token_can_read_a_libsql_server_and_cannot_write(cli, tmp_path, monkeypatch, claims):
    monkeypatch.setattr(store, "FIRST_CONNECT_SECONDS", 0)
    with SqldStandIn(tmp_path) as sqld:
        cli("add", "Pack", "--db", db := sqld.new_store())
        cli("next", "--lease", "0.001s", "--db", db)  # A reader would expire this lease if it could.
        sqld.read_only = True
        monkeypatch.setenv("JETPACK_DB_TOKEN", f"head.{urlsafe_b64encode(claims).decode().rstrip('=')}.signature")
        assert "read-only" in cli("add", "More", "--db", db, code=1).err
        for command in (["list"], ["show", "1"], ["tree"], ["export"]):
            assert "Pack" in cli(*command, "--db", db).out


@pytest.mark.long
def test_workers_carry_on_through_a_crash_of_postgres(postgres, tmp_path):
    (tmp_path / "plan.md").write_text(
        "".join(f"# P{p}{f' [after: P{p - 1}]' * bool(p)}\n" + "- t\n" * 150 for p in range(4))
    )
    with Postgres() as server, Coordinator.open(server.url) as jetpack:
        leaves = [task.id for task in jetpack.load("plan.md").tasks if task.claimable]
        loaded, when_crashed = jetpack.data.events.latest(), []

        def crash_midway():
            assert jetpack.data.events.wait(loaded + 200, timeout=60)
            server.crash()
            server.start()
            when_crashed.append(len(jetpack.list("completed")))

        done = processes.race(8, processes.drain, server.url, meanwhile=crash_midway)
        assert when_crashed[0] < len(leaves)
        assert sorted(id for ids in done for id in ids) == sorted(leaves)
        moves = Counter(event.kind for event in jetpack.data.events.list() if event.item_id in leaves)
        assert (moves["claimed"], moves["completed"], jetpack.data.doctor()) == (600, 600, [])


FROZEN_WRITER = """
import os, signal, sys
from coordinator import Coordinator
from datalayer.tasks import tree
insert, frozen = tree.insert, []
def freeze_once(tx, tasks, **more):
    insert(tx, tasks, **more)
    tx.rows("SELECT 1")
    if not frozen:
        frozen.append(True)
        os.kill(os.getpid(), signal.SIGSTOP)
tree.insert = freeze_once
Coordinator.open(sys.argv[1]).data.tasks.create("thawed")
"""


@pytest.mark.parametrize("kind", ["postgres", "sqld"])
def test_a_frozen_writer_holds_others_up_for_a_bounded_time_and_leaves_no_half_change(request, monkeypatch, kind):
    server = request.getfixturevalue(kind)
    monkeypatch.setattr(postgres_driver, "FROZEN_SECONDS", 0.2)
    monkeypatch.setattr(server, "timeout", 0.2, raising=False)
    db = server.new_store()
    with open_datalayer(db) as data, subprocess.Popen([sys.executable, "-c", FROZEN_WRITER, db]) as frozen:
        os.waitpid(frozen.pid, os.WUNTRACED)
        try:
            data.tasks.create("meanwhile")
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert frozen.wait(60) == 0
        assert ([task.title for task in data.tasks.list()], data.doctor()) == (["meanwhile", "thawed"], [])


def test_a_follower_of_the_log_waits_for_an_earlier_id_that_commits_later(postgres, monkeypatch):
    db = postgres.new_store()
    with Coordinator.open(db) as slow, Coordinator.open(db) as quick:
        for title in "ab":
            quick.data.tasks.create(title)
        driver, seen = slow._store.driver, []
        follower = threading.Thread(target=lambda: seen.extend(quick.data.events.list()))

        def commit_late(statements, wake):
            driver.send(statements)
            quick.next("quick")
            follower.start()
            while follower.is_alive() and not driver.send([("SELECT 1 FROM pg_locks WHERE NOT granted", {})]):
                pass
            driver.send([("COMMIT", {})])

        monkeypatch.setattr(driver, "commit", commit_late)
        slow.next("slow")
        follower.join(30)
    assert [event.actor for event in seen if event.kind == "claimed"] == ["slow", "quick"]


def test_postgres_notifies_waiters_of_work_but_not_of_claims(postgres):
    with Coordinator.open(postgres.new_store()) as jetpack:
        driver = jetpack._store.driver
        driver.pause(0)
        jetpack.data.tasks.create("one")
        assert select.select([driver._listener], [], [], 30)[0]
        driver.pause(0.5)
        jetpack.complete(jetpack.next("ada"), "nothing waits on it")
        assert list(driver._listener.notifies(timeout=0.1)) == []


def test_postgres_tables_of_another_program_are_left_alone(postgres):
    db = postgres.new_store()
    with psycopg.connect(db, autocommit=True) as theirs:
        theirs.execute("CREATE TABLE items (x int)")
        with pytest.raises(StoreError, match="another program") as refusal:
            open_datalayer(db)
        tables = theirs.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").fetchall()
    assert (tables, PASSWORD in str(refusal.value)) == ([("items",)], False)


@pytest.mark.long
def test_a_large_load_reaches_a_libsql_server_without_keeping_a_worker_waiting(tmp_path, monkeypatch):
    (tmp_path / "plan.md").write_text("".join(f"- task {number}\n  {'words ' * 40}\n" for number in range(6000)))
    monkeypatch.setenv("JETPACK_DB_TOKEN", "token")
    with SqldStandIn(tmp_path, token="token", timeout=0, reply_cap=500_000) as sqld:
        db = sqld.new_store()
        with Coordinator.open(db) as loader, Coordinator.open(db) as worker:
            send, seen = loader._store.driver.send, []

            def work_between_uploads(statements):
                if statements[0][0].startswith("INSERT INTO staged"):
                    seen.append((worker.next("ada"), worker.data.tasks.create("meanwhile", place="inbox").id))
                return send(statements)

            monkeypatch.setattr(loader._store.driver, "send", work_between_uploads)
            assert loader.load("plan.md").plan.id == "bd-0001"
            assert (len(seen) > 3, {claim for claim, _ in seen}, sqld.timeouts) == (True, {None}, 0)
            assert [task.title for task in worker.list("ready")] == [f"task {number}" for number in range(6000)]
            assert worker.data.doctor() == []


@pytest.mark.parametrize("step", ["ALTER TABLE items ADD COLUMN colour {text}", "DROP TABLE stale_ranks"])
def test_a_running_process_stops_at_a_newer_format(new_store, monkeypatch, step):
    with Coordinator.open(db := new_store()) as old:
        old.data.tasks.create("one"), old.data.tasks.create("two")
        claim = old.next("ada")
        with monkeypatch.context() as newer:
            add_format(newer, step)
            open_datalayer(db).close()
        for act in (lambda: old.complete(claim, "done"), lambda: old.next("ada"), old.list, old.data.events.latest):
            with pytest.raises(StoreError, match="newer jetpack"):
                act()


def test_a_step_may_hold_any_text_be_python_or_differ_by_store(new_store, monkeypatch):
    def shout(driver):
        [(note,)] = driver.send([("SELECT note FROM later", {})])
        driver.send([("UPDATE later SET note = :note", {"note": note.upper()})])

    add_format(
        monkeypatch,
        "CREATE TABLE later (extra {text} DEFAULT '{}', at {text} DEFAULT '09:30', note {text}, store {text})",
        "INSERT INTO later (note) VALUES ('it''s IN :here {text}')",
        shout,
        {"postgres": "UPDATE later SET store = 'postgres'::text", "sqlite": "UPDATE later SET store = 'sqlite'"},
    )
    with open_datalayer(new_store()) as data:
        rows = data._store.read(lambda tx: tx.rows("SELECT * FROM later"))
        assert rows == [("{}", "09:30", "IT'S IN :HERE {TEXT}", data._store.driver.dialect)]
