"""Makes the store of the current format that later releases must open: python -m tests.formats.make

It uses every table. A released format's files never change, so this refuses to replace them.
"""

import json
import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from coordinator.cli import run
from coordinator.service.operations import Service
from datalayer.engine.migrations import FORMAT
from datalayer.model.audits import Audit, AuditState
from datalayer.model.changes import Evidence, Need, NeedKind, Scope
from datalayer.model.flags import Flag
from datalayer.registries import deliveries, feedback, looks
from datalayer.tasks.review import BY_PERSON
from tests.support.changes import land, propose_change

MADE_AT = datetime(2030, 1, 1, tzinfo=UTC)
PLAN = """# Shop
## Storage [id: storage] [skills: sql]
- Users [id: users] [estimate: 20m] [files: schema.sql]
- Sessions [after: users] [files: schema.sql]
  With an index on `expires`.
## Pages [after: storage]
- Café menu [priority: high]
- Approve the wording [assignee: human]
"""


def fill(jetpack):
    """Returns the secrets that the store cannot give back."""
    data, tasks = jetpack.data, jetpack.data.tasks
    data.organisations.add("acme", "Ship on Fridays")
    data.projects.add("shop", stack="Python", dont_do="Force-push")
    data.agents.add("ada", ["sql"])
    data.select_lists.add("size", ["S", "L"])
    jetpack.load("plan.md", project="shop")
    held = jetpack.complete_and_next(jetpack.next("ada"), "Made the table")
    first = tasks.create("Asked", select_values={"size": "S"}, lane="night", place="top")
    jetpack.ask(jetpack.claim(first.id, "bob"), "Which colour?")
    jetpack.fail(jetpack.claim(tasks.create("Failed", max_attempts=1).id, "bob"), "No disk")
    jetpack.fail(jetpack.claim(tasks.create("Backing off").id, "bob"), "Flaky")
    tasks.create("Scheduled", at=timedelta(days=1), place="top", follows=first.id)
    tasks.create("Idea", place="inbox", optional=True, owner="ada")
    tasks.update(tasks.drop(tasks.create("Archived").id).id, archived=True)
    tasks.create("Gated", dependencies=[first.id], gates=[first.id])
    fill_changes(jetpack)
    audit = jetpack.begin_audit(Audit("bd-0001", 1, None, "jetpack/work", "7ree", "c0ffee", "host", "claude", "a.log"))
    jetpack.conclude_audit(audit._replace(state=AuditState.PASSED, said="All there"), [], "default")
    jetpack._store.write(lambda tx: fill_delivery(tx, first.id))
    jetpack.record_run("run", "host", 2, [])
    return {"task": held.task.id, "claim": held.token, "bearer": data.tokens.create("ci", "write", "acme")}


def fill_changes(jetpack):
    landed, waiting = (jetpack.data.tasks.create(title, lane="runs").id for title in ("Landed", "In review"))
    land(jetpack, landed, flags=[Flag("left_out", "it looks secret", (".env",))])
    claim = jetpack.claim(waiting, "worker-1", gated=True)
    check = Need(NeedKind.CHECK, Scope.PROJECT, "d1ge57")
    change = propose_change(jetpack, claim, "decade", needs=[check, BY_PERSON], unresolved=("logo.png",))
    jetpack.add_evidence(Evidence(change.id, check, "7ree", True, "3 passed"))
    jetpack.await_review(claim, "Look at the logo")


def fill_delivery(tx, task_id):
    url = "https://github.example/ada/shop/pull/1"
    deliveries.save_base(tx, deliveries.Base("bd-0001", "refs/heads/main", "jetpack/work"))
    request = deliveries.PullRequest("bd-0001", "origin", "jetpack/shop", "origin", "main", "c0ffee", url, 1)
    deliveries.save_pull_request(tx, request)
    deliveries.save_merge(tx, task_id, "jetpack/work", deliveries.Incoming("origin/main", "decade"))
    feedback.add(tx, url, task_id, feedback.Cause.THREAD, "T_1", ("C_1",))
    found = {"state": "open", "summary": "Green", "is_green": True, "pushed": "c0ffee", "checks": [], "comments": 0}
    looks.save(tx, url, found)


def make(store):
    assert not store.exists(), f"{store} exists"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(JETPACK_AGENT="person")
        Path("plan.md").write_text(PLAN)
        with Service.open(clock=lambda: MADE_AT) as jetpack:
            run(["laneq", "push", "-b", "A directive"])
            run(["queue", "add", "A message"])
            known = fill(jetpack) | {"plan": PLAN, "records": list(jetpack.data.export())}
        shutil.copy(".jetpack/jetpack.db", store)
    store.with_suffix(".json").write_text(json.dumps(known, ensure_ascii=False).replace('}, {"', '},\n{"') + "\n")


if __name__ == "__main__":
    make(Path(__file__).resolve().with_name(f"format-{FORMAT}.db"))
