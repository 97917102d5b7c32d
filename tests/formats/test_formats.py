"""What an earlier release stored must open whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coordinator import Coordinator
from datalayer import Proof, StoreError
from datalayer.engine.migrations import MIGRATIONS

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))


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


def assert_whole(jetpack, known):
    """A later release may add fields and records."""
    now = [record.items() for record in jetpack.data.export()]
    assert [record for record in known["records"][1:] if not any(record.items() <= one for one in now)] == []
    assert jetpack.data.doctor() == []
    assert jetpack.data.tokens.find(known["bearer"]).org == "acme"
    assert jetpack.complete(Proof(known["task"], token=known["claim"]), "done").assigned_agent == "ada"
    assert jetpack.next("anyone").task.title == "Café menu"


def test_it_uses_every_table(old):
    tables = [name for (name,) in query(old, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert [name for name in tables if not query(old, f"SELECT 1 FROM {name}")] == []


def test_it_opens_whole_and_its_claims_and_plan_go_on(old, known, clock, cli, tmp_path):
    (tmp_path / "plan.md").write_text(known["plan"])
    with Coordinator.open(clock=clock) as jetpack:
        assert_whole(jetpack, known)
        assert jetpack.load("plan.md").changes == {"added": 0, "updated": 0, "removed": 0, "unchanged": 4}
    assert ("A directive" in cli("laneq", "show", "1").out, "A message" in cli("queue", "list").out) == (True, True)


def test_its_export_goes_into_every_store(jetpack, known):
    jetpack.data.restore(known["records"])
    assert_whole(jetpack, known)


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
        patch.setattr("datalayer.engine.store.MIGRATIONS", [*MIGRATIONS, ["DELETE FROM events", "DROP TABLE missing"]])
        with pytest.raises(StoreError):
            Coordinator.open(old)
        assert query(old, "SELECT 1 FROM events")
        patch.setattr("datalayer.engine.store.MIGRATIONS", [*MIGRATIONS, ["DELETE FROM events"]])
        Coordinator.open(old).close()
    assert (query(old, "SELECT 1 FROM events"), backup.stat().st_mode & 0o777) == ([], 0o600)
    with Coordinator.open(backup, clock=clock) as jetpack:
        assert_whole(jetpack, known)
