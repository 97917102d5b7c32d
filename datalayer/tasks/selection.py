"""Selects the best ready task for an agent, and checks whether it may claim a named one."""

from collections.abc import Iterable
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Blocked, Held, IllegalTransition, Invalid, Refused
from datalayer.model import hierarchy, validation
from datalayer.model.ordering import ORDER
from datalayer.model.records import Task
from datalayer.model.terms import Terms
from datalayer.tasks import rows

OFFERED = "status = 'ready' AND assignee <> 'human' AND org = :org AND lane = :lane"
IN_PLAN = "(:plan = '' OR root_id = :plan)"
REGISTERED_SKILLS = "SELECT skills FROM agents WHERE org = :org AND name = :agent"
# The inner `rtrim` drops all but slashes from the end of a path.
FOLDER_AROUND = "coalesce(nullif(rtrim(rtrim(path, replace(path, '/', '')), '/'), ''), '.')"
HELD_THERE = "theirs.org = mine.org AND theirs.repository = mine.repository AND theirs.held = 1"
# "0" is the character after "/". The other bound is the last character of all.
INSIDE = """theirs.path > CASE mine.path WHEN '.' THEN '' ELSE mine.path || '/' END
    AND theirs.path < CASE mine.path WHEN '.' THEN '\U0010ffff' ELSE mine.path || '0' END"""


def _conflicts(which: str) -> str:
    """A query for the paths that some tasks want, and the other tasks that hold the same, a folder around it or
    something inside it. Each is found through the index of held files, so it does not matter how many there are."""
    wanted = f"item_id {which} AND held = 0"
    return f"""
    WITH RECURSIVE around (item_id, org, repository, named, path) AS (
        SELECT item_id, org, repository, path, path FROM files WHERE {wanted}
        UNION ALL
        SELECT item_id, org, repository, named, {FOLDER_AROUND} FROM around WHERE path <> '.'
    )
    SELECT mine.item_id AS wanted_by, mine.named AS path, theirs.item_id AS held_by
    FROM around mine CROSS JOIN files theirs WHERE {HELD_THERE} AND theirs.path = mine.path
    UNION ALL
    SELECT mine.item_id, mine.path, theirs.item_id
    FROM (SELECT * FROM files WHERE {wanted}) mine CROSS JOIN files theirs WHERE {HELD_THERE} AND {INSIDE}"""


CONFLICTS_OF_BEST = _conflicts("= best.id")
CONFLICTS_OF_ONE = _conflicts("= :id")
CONFLICTS_OF_READY = _conflicts("IN (SELECT id FROM items WHERE org = :org AND status = 'ready' AND files <> '')")

# The best task of each set of skills that is on offer. The index is skipped through one set at a time, so a
# claim costs the same however many tasks of other skills lie ahead.
BEST_PER_SKILL_SET = f"""
WITH RECURSIVE offered (skills) AS (
    SELECT (SELECT skill_key FROM items WHERE {OFFERED} ORDER BY skill_key LIMIT 1)
    UNION ALL
    SELECT (SELECT skill_key FROM items WHERE {OFFERED} AND skill_key > offered.skills ORDER BY skill_key LIMIT 1)
    FROM offered WHERE skills IS NOT NULL
)
SELECT ({REGISTERED_SKILLS}), {rows.TASK}
FROM offered CROSS JOIN items WHERE seq = (
    SELECT seq FROM items best
    WHERE {OFFERED} AND skill_key = offered.skills
        AND {IN_PLAN}
        AND (owner IS NULL OR owner = :owner)
        AND pending_change IS NULL
        AND (files = '' OR (SELECT 1 FROM ({CONFLICTS_OF_BEST}) conflicts LIMIT 1) IS NULL)
    ORDER BY {ORDER} LIMIT 1 {{unless_locked}}
)"""
BEST_UNDER_EXCLUSIVE_LOCK = BEST_PER_SKILL_SET.replace("{unless_locked}", "")


def with_registered_skills(tx: Transaction, terms: Terms) -> Terms:
    registered = tx.column(REGISTERED_SKILLS, agent=terms.agent)
    return _with_default_skills(_with_unconfirmed(tx, terms), registered[0] if registered else None)


def _with_unconfirmed(tx: Transaction, terms: Terms) -> Terms:
    if not terms.confirmed_only:
        return terms
    from datalayer.registries import sources  # Only runs ask for this, and every claim imports this file.

    return terms._replace(unconfirmed=tuple(source.plan_id for source in sources.unconfirmed(tx)))


def _with_default_skills(terms: Terms, registered: str | None) -> Terms:
    """Skills given on the call replace those in the registry."""
    return terms._replace(skills=tuple(registered.split("\n"))) if registered and not terms.skills else terms


def suits(terms: Terms, task: Task) -> bool:
    """Whether an agent could be given this task once it is ready. One that declares no skills takes anything."""
    return (
        task.assignee != "human"
        and not task.pending_change
        and task.lane == terms.lane
        and task.owner in (None, terms.owner)
        and terms.plan in (None, validation.root_of(task.id))
        and not (terms.unconfirmed and validation.root_of(task.id) in terms.unconfirmed)
        and (not terms.skills or _folded(task.required_skills) <= _folded(terms.skills))
    )


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def best(tx: Transaction, terms: Terms) -> Task | None:
    if terms.plan and rows.get(tx, terms.plan).parent_id:
        raise Invalid(f"{terms.plan} is not a plan. Give the id of its plan, {validation.root_of(terms.plan)}")
    sql = BEST_PER_SKILL_SET if tx.mode == "shared" else BEST_UNDER_EXCLUSIVE_LOCK
    arguments: dict[str, Any] = {"agent": terms.agent, "lane": terms.lane, "owner": terms.owner}
    terms = _with_unconfirmed(tx, terms)
    if terms.unconfirmed:
        sql = sql.replace(IN_PLAN, f"{IN_PLAN} AND NOT (root_id IN :unconfirmed)")
        arguments["unconfirmed"] = list(terms.unconfirmed)
    found = tx.rows(sql, plan=terms.plan or "", **arguments)
    if not found:
        return None
    terms = _with_default_skills(terms, found[0][0])
    offered = (rows.to_task(row[1:]) for row in found)
    return min((task for task in offered if suits(terms, task)), key=lambda task: task.rank.key(), default=None)


def file_holder(tx: Transaction, task: Task) -> tuple[str, str] | None:
    """A path of this task's that overlaps one that another task holds, and that task. None if it holds its own."""
    if not task.files:
        return None
    sql = f"SELECT path, held_by FROM ({CONFLICTS_OF_ONE}) conflicts LIMIT 1"
    return next(iter(tx.rows(sql, id=task.id)), None)


def behind_pending_changes(tx: Transaction) -> dict[str, str]:
    """Maps each ready task that needs a file of an unclaimed pending change to the task of that change."""
    holders = "SELECT id FROM items WHERE org = :org AND pending_change IS NOT NULL AND lease_until IS NULL"
    sql = f"SELECT wanted_by, held_by FROM ({CONFLICTS_OF_READY}) conflicts WHERE held_by IN :ids"
    ids = tx.column(holders)
    return dict(tx.rows(sql, ids=ids)) if ids else {}


def require_free_files(tx: Transaction, task: Task) -> None:
    if conflict := file_holder(tx, task):
        raise Held(f"{task.id} touches {conflict[0]}, which {conflict[1]} is working on. Wait for it to finish")


def require_ready(task: Task) -> None:
    hierarchy.require_leaf(task)
    if task.held:
        raise Held(f"{task.id} is held by {task.assigned_agent}. Take another task with: jetpack next")
    if task.status == "blocked":
        raise Blocked(f"{task.id} is blocked by its dependencies. See: jetpack why {task.id}")
    if task.status != "ready":
        raise IllegalTransition(f"{task.id} is {task.status}, not ready. See: jetpack why {task.id}")


def require_suited(tx: Transaction, task: Task, terms: Terms) -> None:
    """The conditions of `best`, for a task that was asked for by name."""
    if task.assignee == "human":
        raise Refused(f"{task.id} is for a person, who completes it with: jetpack done {task.id} -r RESULT")
    if task.pending_change:
        raise Held(f"{task.id} waits for a run to land or revert its change. Start one with: jetpack run")
    if task.owner not in (None, terms.owner):
        raise Held(f"{task.id} is reserved for {task.owner}. Take another task with: jetpack next")
    if not suits(with_registered_skills(tx, terms), task):
        needed = ", ".join(task.required_skills)
        raise Refused(f"{task.id} needs the skills {needed}. Declare them with --skills, or take another task")
    require_free_files(tx, task)
