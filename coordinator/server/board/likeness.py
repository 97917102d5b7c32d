"""Which stored plan pasted text is an edit of. Such text has no path to tell that by."""

from typing import NamedTuple

from coordinator.plans.load_report import LoadReport
from coordinator.service.operations import Service
from datalayer import Task

MOST_COMPARED = 500
MOST_CANDIDATES = 20
UNNAMED = "Plan"
"""The title that pasted text gets if it has no heading. Such text may be an edit of a plan with any title."""


class Likeness(NamedTuple):
    has_its_name: bool
    is_unnamed: bool
    is_finished: bool
    pasted: int
    """How many tasks the text has."""
    stored: int
    shared: int

    @property
    def is_similar(self) -> bool:
        return self.has_its_name or (self.shared > 0 and 2 * self.shared >= min(self.pasted, self.stored))

    @property
    def is_edit(self) -> bool:
        """Many plans share a heading and a few titles, and a wrong yes would count their open work as done."""
        if not (self.shared and (self.has_its_name or self.is_unnamed)):
            return False
        if self.is_finished:
            return self.shared == self.stored and 2 * self.shared > self.pasted
        return 2 * self.shared > self.pasted or self.shared == self.stored


def most_like(jetpack: Service, report: LoadReport, name: str | None) -> tuple[Task | None, bool]:
    """The plan that a text resembles, and whether it is surely an edit of it. `report` reads it as a new plan."""
    titles = list(dict.fromkeys(task.title for task in report.tasks if task.claimable))
    candidates = sorted(jetpack.plans_with(report.plan.title, titles[:MOST_COMPARED]), key=lambda pair: -pair[1])
    plans = [plan for plan, _ in candidates[:MOST_CANDIDATES]]
    headings = jetpack.plan_headings([plan.id for plan in plans])
    pasted = set(map(str.casefold, titles))
    found = []
    for plan in plans:
        # A name that is typed is meant, and only a text's heading may be one that the plan was renamed from.
        names = {plan.title} if name else {plan.title, headings.get(plan.id, plan.title)}
        tasks = jetpack.data.tasks.list(plan=plan.id, leaves_only=True)
        stored = {task.title.casefold() for task in tasks if task.status != "dropped"}
        likeness = Likeness(
            has_its_name=report.plan.title.casefold() in map(str.casefold, names),
            is_unnamed=not name and report.plan.title == UNNAMED,
            is_finished=plan.closed,
            pasted=len(pasted),
            stored=len(stored),
            shared=len(pasted & stored),
        )
        if likeness.is_similar:
            found.append((plan, likeness.is_edit))
    return max(found, key=lambda pair: pair[1], default=(None, False))
