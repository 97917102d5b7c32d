"""What an earlier release stored must open whole."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coordinator import Coordinator
from coordinator.service.operations import Service
from datalayer import Proof, StoreError
from datalayer.engine import drivers, migrations
from datalayer.engine.drivers.base import Rows
from datalayer.engine.migrations import FORMAT
from tests.support.formats import add_format

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize("version", range(1, FORMAT + 1))


@pytest.fixture
def old(version, tmp_path):
    (tmp_path / ".jetpack").mkdir()
    return Path(shutil.copy(HERE / f"format-{version}.db", tmp_path / ".jetpack" / "jetpack.db"))


@pytest.fixture
def known(version):
    return json.loads((HERE / f"format-{version}.json").read_text())


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


# What a later format stores in another way. The tests below see that it still means the same.
RESPELT = {"origin", "terms"}


def assert_whole(jetpack, known):
    """A later release may add fields and records."""
    now = [record.items() for record in jetpack.data.export()]
    stored = (record for record in known["records"][1:] if record["type"] not in ("stale", "end"))
    kept = [{name: value for name, value in record.items() if name not in RESPELT} for record in stored]
    assert [record for record in kept if not any(record.items() <= one for one in now)] == []
    assert jetpack.data.doctor() == []
    assert jetpack.data.tokens.find(known["bearer"]).org == "acme"
    assert [agent.skills for agent in jetpack.data.agents.list() if agent.name == "ada"] == [["sql"]]
    attempts = {task.title: jetpack.attempts(task.id) for task in jetpack.list() if task.lane != "runs"}
    assert {title: [(it.agent, it.outcome, it.detail) for it in own] for title, own in attempts.items() if own} == {
        "Users": [("ada", "completed", None)],
        "Sessions": [("ada", None, None)],
        "Asked": [("bob", "asked", "Which colour?")],
        "Failed": [("bob", "exhausted", "No disk")],
        "Backing off": [("bob", "failed", "Flaky")],
    }
    assert jetpack.complete(Proof(known["task"], token=known["claim"]), "done").assigned_agent == "ada"
    assert jetpack.next("anyone").task.title == "Café menu"


def test_it_uses_every_table(old):
    tables = [name for (name,) in query(old, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert [name for name in tables if not query(old, f"SELECT 1 FROM {name}")] == []


def test_it_opens_whole_and_its_claims_and_plan_go_on(old, known, clock, cli, tmp_path):
    (tmp_path / "plan.md").write_text(known["plan"])
    with Service.open(clock=clock) as jetpack:
        assert_whole(jetpack, known)
        assert jetpack.load("plan.md").changes == {"added": 0, "updated": 0, "removed": 0, "unchanged": 4}
    assert ("A directive" in cli("laneq", "show", "1").out, "A message" in cli("queue", "list").out) == (True, True)


def test_its_export_goes_into_every_store(jetpack, known):
    jetpack.data.restore(known["records"])
    assert_whole(jetpack, known)


def copy_tables(file, address, version):
    """Give a store of any kind the tables and rows that the file has, without migrating them."""
    with closing(drivers.connect(address)) as driver:
        if driver.missing:
            driver.find(create=True)
        driver.begin("write")
        migrations.apply(driver, 0, version)
        for (table,) in query(file, "SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = [name for (name,) in query(file, f"SELECT name FROM pragma_table_info('{table}')")]
            driver.send([(f"DELETE FROM {table}", {})])
            driver.send([*driver.insert(Rows(table, columns, query(file, f"SELECT * FROM {table}"))), ("SELECT 1", {})])
        if driver.dialect == "postgres":
            driver.send([("SELECT setval('jetpack_sequence', (SELECT max(id) FROM events))", {})])
        driver.commit([], wake=False)


def test_every_kind_of_store_migrates_in_place(old, version, known, new_store, clock):
    copy_tables(old, address := new_store(), version)
    with Service.open(address, clock=clock) as jetpack:
        assert_whole(jetpack, known)
        assert jetpack.load(io.BytesIO(known["plan"].encode()), into=known["task"].split(".")[0]).differences == []


def test_migrating_it_gives_the_tables_of_a_new_store(old, tmp_path):
    """This also fails if a released migration is edited."""
    for path in (old, new := tmp_path / "new.db"):
        Coordinator.open(path).close()
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(old, tables) == query(new, tables)


def test_a_migration_backs_the_file_up_first(old, version, known, clock, monkeypatch):
    backup = Path(f"{old}.format-{version}")
    old.chmod(0o600)
    with monkeypatch.context() as patch:
        add_format(patch, "DELETE FROM events", "DROP TABLE missing")
        with pytest.raises(StoreError):
            Coordinator.open(old)
        assert query(old, "SELECT 1 FROM events")
    with monkeypatch.context() as patch:
        add_format(patch, "DELETE FROM events")
        Coordinator.open(old).close()
    assert (query(old, "SELECT 1 FROM events"), backup.stat().st_mode & 0o777) == ([], 0o600)
    with Service.open(backup, clock=clock) as jetpack:
        assert_whole(jetpack, known)
