"""The rows of changes and of their evidence, and how a change goes from one state to the next."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Outdated, Refused
from datalayer.model import changes as rules
from datalayer.model.changes import WAITING, Change, Evidence, Kind, Need, NeedKind, Scope, Size, State, Verdict
from datalayer.model.records import Task, from_millis, to_millis
from datalayer.model.tests_first import SHOWN
from datalayer.tasks import rows

MOST_DETAIL = 30_000
COLUMNS = (
    "id", "item_id", "attempt", "name", "kind", "state", "branch", "base", "commit_id", "started_from", "answers",
    "result", "unresolved", "needs", "landed_at", "landed_as", "reverted", "size", "verdict", "shown",
    "parents", "tests_first", "carries",
)  # fmt: skip
COLUMN_OF = dict(zip(Change._fields, COLUMNS, strict=True))
ADD_EVIDENCE = """
INSERT INTO evidence VALUES (
    :change, coalesce((SELECT max(number) FROM evidence WHERE change_id = :change), 0) + 1,
    :kind, :scope, :digest, :tree, :passed, :detail, :now
)"""


@lru_cache(maxsize=64)  # The changes of one run share their needs.
def load_needs(text: str) -> tuple[Need, ...]:
    return tuple(Need(NeedKind(it["kind"]), Scope(it["scope"]), it["digest"]) for it in json.loads(text))


def _stored(field: str, value: Any) -> Any:
    if value is None:
        return None
    match field:
        case "needs":
            return json.dumps([need._asdict() for need in value])
        case "unresolved" | "size" | "parents" | "carries":
            return json.dumps(value)
        case "landed_at":
            return to_millis(value)
        case "reverted" | "tests_first":
            return int(value)
        case "kind" | "state" | "verdict":
            return str(value)
    return value


def _listed(stored: str | None) -> tuple[Any, ...]:
    """Nearly all are empty, and a large plan has thousands."""
    return tuple(json.loads(stored)) if stored and stored != "[]" else ()


def select(tx: Transaction, where: str, **arguments: Any) -> list[Change]:
    """Oldest first."""
    found = []
    for row in tx.rows(f"SELECT {', '.join(COLUMNS)} FROM changes WHERE {where} ORDER BY id", **arguments):
        fields = dict(zip(Change._fields, row, strict=True))
        fields.update(
            kind=Kind(fields["kind"]),
            state=State(fields["state"]),
            unresolved=_listed(fields["unresolved"]),
            needs=load_needs(fields["needs"]),
            landed_at=fields["landed_at"] and from_millis(fields["landed_at"]),
            reverted=bool(fields["reverted"]),
            parents=_listed(fields["parents"]),
            tests_first=bool(fields["tests_first"]),
            carries=_listed(fields["carries"]),
            size=fields["size"] and Size(*json.loads(fields["size"])),
            verdict=fields["verdict"] and Verdict(fields["verdict"]),
        )
        found.append(Change(**fields))
    return found


def get(tx: Transaction, change_id: int) -> Change:
    return select(tx, "id = :id", id=change_id)[0]


def get_all(tx: Transaction, ids: Collection[int]) -> list[Change]:
    return select(tx, "id IN :ids", ids=list(ids)) if ids else []


def of(tx: Transaction, task_id: str) -> list[Change]:
    return select(tx, "item_id = :id", id=task_id)


def by_task(tx: Transaction, scope: str, **arguments: Any) -> dict[str, list[Change]]:
    """The changes of the items in a scope."""
    found = defaultdict(list)
    for change in select(tx, rows.about(scope), **arguments):
        found[change.task].append(change)
    return dict(found)


def add(tx: Transaction, draft: Change) -> Change:
    """The draft's own id is ignored."""
    change = draft._replace(id=tx.column("SELECT coalesce(max(id), 0) + 1 FROM changes")[0])
    values = {COLUMN_OF[field]: _stored(field, value) for field, value in change._asdict().items()}
    tx.run(f"INSERT INTO changes ({', '.join(COLUMNS)}) VALUES (:{', :'.join(COLUMNS)})", **values)
    return change


def update(tx: Transaction, changes: Sequence[Change], **fields: Any) -> None:
    if not changes:
        return
    values = {COLUMN_OF[field]: _stored(field, value) for field, value in fields.items()}
    assignments = ", ".join(f"{column} = :{column}" for column in values)
    for change in changes:
        tx.run(f"UPDATE changes SET {assignments} WHERE id = :id", id=change.id, **values)


def evidence_of(tx: Transaction, change_id: int) -> list[Evidence]:
    sql = "SELECT kind, scope, digest, tree, passed, detail FROM evidence WHERE change_id = :id ORDER BY number"
    return [
        Evidence(change_id, Need(NeedKind(kind), Scope(scope), digest), tree, bool(passed), detail)
        for kind, scope, digest, tree, passed, detail in tx.rows(sql, id=change_id)
    ]


def add_evidence(tx: Transaction, evidence: Evidence) -> None:
    kind, scope, digest = evidence.need
    tx.run(
        ADD_EVIDENCE,
        change=evidence.change,
        kind=str(kind),
        scope=str(scope),
        digest=digest,
        tree=evidence.tree,
        passed=int(evidence.passed),
        detail=evidence.detail[-MOST_DETAIL:],
    )


def outdate(tx: Transaction, task: Task) -> None:
    """What the task's jobs have made so far no longer counts as its work, until an agent has looked at it again."""
    tx.run("UPDATE changes SET answers = NULL WHERE item_id = :id AND landed_at IS NULL", id=task.id)


def require_fit_to_land(tx: Transaction, task: Task, change_id: int, branch: str, checked_tree: str | None) -> None:
    """The one gate before a branch moves. `checked_tree` has the files that the change was checked with."""
    change = get(tx, change_id)
    if change.state not in WAITING or change.branch != branch:
        raise Refused(f"{change.name} does not wait to land on {branch}")
    if change.kind is Kind.WORK and change.answers != rules.text_digest(task):
        raise Outdated(f"{change.name} was made for an earlier text of its task")
    if not all(_lands_first(tx, parent) for parent in get_all(tx, change.parents)):
        raise Outdated(f"{change.name} was made on top of a change that has not landed")
    if any(tests.state not in (State.TESTS_WAITING, State.CARRIED) for tests in get_all(tx, change.carries)):
        raise Outdated(f"{change.name} has tests that have since been sent back")
    if change.unresolved:
        raise Refused(f"{change.name} has conflicts that nobody has resolved")
    evidence = evidence_of(tx, change.id)
    own = [rules.own_check_of(task)] if task.check and change.kind is Kind.WORK else []
    for need in (*change.needs, *own):
        if not rules.is_met(need, evidence, checked_tree):
            raise Refused(f"{change.name} has not passed its {need.kind}")


def _lands_first(tx: Transaction, parent: Change) -> bool:
    """The branch may move past both at once, and a landing is recorded only afterwards."""
    is_landing = "SELECT 1 FROM attempts WHERE item_id = :id AND ended_at IS NULL AND phase = 'land'"
    return bool(parent.landed_at or (parent.state in WAITING and tx.rows(is_landing, id=parent.task)))


def ending_groups(tx: Transaction, task: Task, done: Collection[str]) -> list[Task]:
    """The groups with a check that end with this task, innermost first. The tasks in `done` count as closed."""
    ending = []
    for group in reversed(rows.ancestors(tx, task)):
        if group.check:
            left = {it.id for it in rows.subtree(tx, group) if it.claimable and not it.closed}
            if left <= {task.id, *done}:
                ending.append(group)
    return ending


def _carried_by(tx: Transaction, carriers: Sequence[Change], state: State) -> list[Change]:
    carried = get_all(tx, [tests for carrier in carriers for tests in carrier.carries])
    return [tests for tests in carried if tests.state is state]


def _carry(tx: Transaction, carrier: Change) -> None:
    verdict = Verdict.PROVED if carrier.verdict is Verdict.PROVED else Verdict.UNPROVED
    shown = f"its tests failed at first, and landed with {carrier.task}"
    waiting = _carried_by(tx, [carrier], State.TESTS_WAITING)
    update(tx, waiting, state=State.CARRIED, landed_at=tx.now, verdict=verdict, shown=shown)


def record_landing(tx: Transaction, change_id: int, commit: str | None) -> None:
    """It needs no claim: the branch has moved, whatever has happened to the task meanwhile."""
    change = get(tx, change_id)
    if change.landed_at:
        return
    earlier = [other for other in of(tx, change.task) if other.id < change.id]
    update(tx, [change], landed_at=tx.now, landed_as=commit)
    _carry(tx, change)
    if change.state is State.REJECTED:
        return
    update(tx, [change], state=State.LANDED)
    if change.kind is Kind.REVERT:
        undone = [it for it in rules.on_branch(earlier) if it.branch == change.branch]
        update(tx, undone, reverted=True)
        again = _carried_by(tx, undone, State.CARRIED)
        update(tx, again, state=State.TESTS_WAITING, landed_at=None, verdict=Verdict.UNPROVED, shown=SHOWN)
        return
    # The task's work is now this change, together with what it has kept of those that landed before.
    update(tx, rules.rejected_on_branch(earlier), state=State.LANDED)
    update(tx, [it for it in earlier if not it.is_on_branch and it.state is not State.LANDED], state=State.REPLACED)
