"""Finds the stored plan that a text resembles, when the text has no path to tell that by."""

from typing import NamedTuple

from coordinator.plans.files import LEFT, is_wanted_again
from coordinator.plans.issues_wanted import ISSUES
from coordinator.plans.kinship import Kinship
from coordinator.plans.origins import Origin
from coordinator.plans.rewording import is_routine
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.queries import dashboard
from datalayer.registries import sources
from datalayer.tasks import rows
from planloader import Note, Plan

MOST_TITLES = 500
MOST_PLANS = 5
NOT_PASTED = (LEFT, ISSUES)
"""Settings that mark the other plans that have no path."""
NAMES = """
SELECT id, title, origin FROM items
WHERE id IN (SELECT plan_id FROM sources WHERE org = :org) AND status <> 'dropped' AND archived = 0 ORDER BY seq DESC"""


class Likeness(NamedTuple):
    plan: Task
    is_edit: bool
    """Whether the text is an edit of that plan. If not, it only has its name or many of its tasks."""
    share: float
    """How many of the text's tasks are that plan's own, as a fraction of those that are not routine."""


def most_like(tx: Transaction, plan: Plan, name: str | None) -> Likeness | None:
    """`name` is the one that the user gives it. A stored plan is known by its name and by the heading of its text."""
    names = {_fold(it) for it in (name, plan.name) if it}
    namesakes = [id for id, title, origin in tx.rows(NAMES) if names & {_fold(title), _fold(Origin.load(origin).title)}]
    own = [task.title for task in plan.leaves if not is_routine(task.title)]
    sharing = dashboard.plans_with(tx, "", list(dict.fromkeys(own))[:MOST_TITLES])
    sharing.sort(key=lambda pair: -pair[1])
    found = []
    for id in dict.fromkeys([*(it.id for it, _ in sharing[:MOST_PLANS]), *namesakes[:MOST_PLANS]]):
        kinship = Kinship(sources.loaded(tx, id), plan)
        share = len(kinship.shared) / max(len(own), 1)
        root = rows.get(tx, id)
        has_its_name = (id in namesakes or not names) and not is_wanted_again(root, name)
        is_in_doubt = kinship.question is not None and kinship.question.about == "plan"
        # A finished plan that comes again with another task in the place of one is more likely a template.
        is_template = root.closed and bool(kinship.gone)
        is_edit = has_its_name and share >= 1 / 4 and not (is_in_doubt or is_template)
        if is_edit or id in namesakes or share >= 1 / 2:
            found.append(Likeness(root, is_edit, share))
    return max(found, key=lambda it: (it.is_edit, it.share, it.plan.created_at), default=None)


def is_surely_edited(tx: Transaction, like: Likeness, plan: Plan, repository: str, project: str | None) -> bool:
    """Whether to apply the text to that plan unasked. A plan that has a file is edited in its file."""
    [source] = sources.select(tx, "plan_id = :id", id=like.plan.id)
    is_pasted = (
        source.path is None and source.repository == repository and source.settings.keys().isdisjoint(NOT_PASTED)
    )
    return like.is_edit and bool(plan.name) and is_pasted and project in (None, like.plan.project)


def warnings(like: Likeness | None) -> list[Note]:
    """For a text that is loaded as a new plan."""
    if not (like and like.share):
        return []
    advice = f"If it is an edit of that, drop any duplicate and load with --into {like.plan.id}"
    return [Note(0, f"this is a new plan, with work that {like.plan.id} has too. {advice}")]


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())
