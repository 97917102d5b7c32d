"""What format 2 stores in another way. The released code made the store, with `make_format_1_more.sh`."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from coordinator.compat.importers.formats import import_text
from coordinator.service.operations import Service
from datalayer import Proof
from datalayer.compat.claude_queue import QueueClient
from datalayer.model.records import from_millis
from tests.formats.test_formats import copy_tables, query

HERE = Path(__file__).parent
OLD = HERE / "format-1-more.db"
BEADS = '{"id": "x-1", "title": "From beads", "status": "open"}\n'


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(OLD, tmp_path / "old.db"))


@pytest.fixture
def migrated(old, new_store, clock):
    clock.now = from_millis(query(old, "SELECT max(happened_at) FROM events")[0][0])
    with closing(sqlite3.connect(old, isolation_level=None)) as db:
        db.execute("UPDATE items SET repository = ''")
    copy_tables(old, address := new_store(), 1)
    with Service.open(address, clock=clock) as jetpack:
        yield jetpack


def ids(jetpack):
    return {task.title: task.id for task in jetpack.list()}


def test_a_live_claim_keeps_its_terms(migrated, old, clock):
    [(id, token)] = query(old, "SELECT id, token FROM items WHERE title = 'Held'")
    assert migrated.renew(Proof(id, token=token)).lease_until == clock.now + timedelta(hours=2)
    assert migrated.complete_and_next(Proof(id, token=token), "done").task.title == "Next in its lane"


def test_each_kind_of_origin_is_still_recognised(migrated):
    assert import_text(migrated, BEADS, dry_run=True).unchanged == 1
    assert migrated.directives().thread(ids(migrated)["A directive"])[0].done_at  # Only laneq remembers it.
    assert [message.text for message in migrated.messages(QueueClient("", (), "me")).all()] == ["A message\n"]


def test_a_task_that_was_split_is_a_task_again_without_its_subtask(migrated):
    known = ids(migrated)
    migrated.data.tasks.drop(known["Part"])
    migrated.data.tasks.drop(known["Detail"])
    assert [migrated.data.tasks.get(known[title]).status for title in ("Split", "Idea")] == ["ready", "pending"]
    assert [attempt.outcome for attempt in migrated.attempts(known["Split"])] == ["released", "split"]


def test_a_cycle_that_it_holds_stops_no_claim(migrated):
    assert migrated.next("ada")
    assert ["cycle" in fault for fault in migrated.data.doctor()] == [True]


def test_a_process_of_format_1_cannot_go_on(old):
    Service.open(old).close()
    with pytest.raises(sqlite3.OperationalError):
        query(old, "SELECT root_id FROM stale_ranks")  # Every transaction of format 1 begins with this.
