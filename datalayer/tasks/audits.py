"""The rows of audits. One run at a time holds an audit, and its findings become tasks as it is concluded."""

import json
from collections.abc import Sequence
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Refused
from datalayer.model import validation
from datalayer.model.audits import Audit, AuditState, Finding
from datalayer.model.flags import Flag
from datalayer.model.records import Usage, from_millis
from datalayer.tasks import added, completion, edits, flags, lifecycle, rows, tests_first

COLUMNS = """plan_id, number, group_id, branch, tree, covers, holder, preset, log, state, said, added, usage,
    started_at, seen_at"""
ADD = f"""
INSERT INTO audits ({COLUMNS})
VALUES (:plan, :number, :group, :branch, :tree, :covers, :holder, :preset, :log, 'running', '', '[]', :usage,
    :now, :now)"""
OWN_ROW = "plan_id = :plan AND number = :number"


def finished_plans(tx: Transaction) -> dict[str, int]:
    """When each was finished. Its optional tasks may still be open."""
    where = "parent_id IS NULL AND item_type <> 'task' AND org = :org AND status = 'completed' AND archived = 0"
    unfinished = {validation.root_of(change.task) for change in tests_first.waiting(tx)}
    found = sorted(tx.rows(f"SELECT id, closed_at FROM items WHERE {where}"))
    return {plan: closed_at for plan, closed_at in found if plan not in unfinished}


def select(tx: Transaction, where: str, **arguments: Any) -> list[Audit]:
    """Oldest first."""
    found = []
    sql = f"SELECT {COLUMNS} FROM audits WHERE {where} ORDER BY started_at, plan_id, number"
    for *head, state, said, tasks, usage, started_at, seen_at in tx.rows(sql, **arguments):
        end = AuditState(state), said, tuple(json.loads(tasks)), Usage(**json.loads(usage))
        found.append(Audit._make([*head, *end, from_millis(started_at), from_millis(seen_at)]))
    return found


def of(tx: Transaction, root: str | None) -> list[Audit]:
    """Those of a plan, or of all the organisation's plans. An item inside a plan has none."""
    if root is None:
        return select(tx, "plan_id IN (SELECT id FROM items WHERE id = plan_id AND org = :org)")
    return select(tx, "plan_id = :id", id=rows.get(tx, root).id)


def begin(tx: Transaction, draft: Audit) -> Audit | None:
    """The draft's number is the next after those that its run has seen. None if another run has taken that."""
    if select(tx, OWN_ROW, plan=draft.plan, number=draft.number):
        return None
    given = {name: getattr(draft, name) for name in Audit._fields[: Audit._fields.index("state")]}
    tx.run(ADD, usage=json.dumps(draft.usage._asdict()), **given)
    return select(tx, OWN_ROW, plan=draft.plan, number=draft.number)[0]


def renew(tx: Transaction, audit: Audit, usage: Usage) -> bool:
    """Record what it has spent. False if another run has taken it for dead."""
    key = {"plan": audit.plan, "number": audit.number}
    tx.run(f"UPDATE audits SET usage = :usage WHERE {OWN_ROW}", usage=json.dumps(usage._asdict()), **key)
    sql = f"UPDATE audits SET seen_at = :now WHERE {OWN_ROW} AND state = 'running' RETURNING number"
    return bool(tx.rows(sql, **key))


def conclude(tx: Transaction, audit: Audit, findings: Sequence[Finding], lane: str) -> Audit:
    """Store its state, its words and its usage, and add a task for each finding."""
    is_ours = renew(tx, audit, audit.usage)
    if not is_ours:
        raise Refused(f"another run has taken over the audit of {audit.plan}")
    made = tuple(_add_task(tx, audit, finding, lane) for finding in findings)
    sql = f"UPDATE audits SET state = :state, said = :said, added = :added WHERE {OWN_ROW}"
    tx.run(sql, plan=audit.plan, number=audit.number, state=str(audit.state), said=audit.said, added=json.dumps(made))
    detail = completion.summary(f"{audit.state.replace('_', ' ')}: {audit.said}".removesuffix(": "))
    tx.log(audit.group or audit.plan, "checked" if audit.group else "audited", detail)
    return audit._replace(added=made)


def _add_task(tx: Transaction, audit: Audit, finding: Finding, lane: str) -> str:
    # The task is for the run that found it, whoever the plan's own tasks were for.
    values = validation.clean({"title": finding.title, "description": finding.text, "lane": lane, "assignee": "any"})
    task = edits.create(tx, audit.group or audit.plan, "", values)
    if not audit.group:
        flags.add(tx, task.id, [Flag(added.KIND, f"the audit of {audit.plan} added it")])
    if finding.question:
        lifecycle.move(tx, [task], "asked", finding.question, note=finding.question)
    return task.id
