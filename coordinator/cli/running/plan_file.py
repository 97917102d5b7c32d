"""`run --plan FILE`, which loads the file first."""

import os
import sys
from shlex import quote

from coordinator.cli.render import views
from coordinator.cli.session import PlanProblems, say
from coordinator.render.words import count
from coordinator.service.operations import Service
from datalayer import NotFound
from datalayer.memory import without_collection
from datalayer.model import validation


def is_file(plan: str) -> bool:
    """What looks like an id is one. A file of such a name can be given as ./1."""
    try:
        validation.item_id(plan)
    except NotFound:
        return bool(plan)
    return False


def load(jetpack: Service, file: str, *, yes: bool) -> str:
    """As `jetpack load` does, with one line in place of the preview. Returns the plan's id."""
    from planloader import PlanError

    if file != "-" and not os.path.lexists(file):
        raise NotFound(f"--plan {quote(file)} is neither a file nor an id such as bd-0001. Check the path")
    with without_collection():
        try:
            report = jetpack.load(sys.stdin.buffer if file == "-" else file, yes=yes)
        except PlanError as error:
            raise PlanProblems(file, error.problems) from None
    views.warn(file, report.warnings)
    if report.reloaded:
        changes = ", ".join(f"{number:,} {change}" for change, number in report.changes.items())
        say(f"Reloaded {report.plan.id}: {changes}.")
    else:
        say(f"Loaded {report.plan.id}: {count(report.changes['added'], 'task')}.")
    return report.plan.id
