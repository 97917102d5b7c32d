"""The report in a terminal. Each part is cut short, so that the whole fits about one screen."""

import re
import shlex
from collections.abc import Iterator, Sized

from coordinator.cli.render.layout import fit, heading, paint, width, wrap
from coordinator.git import merged
from coordinator.git.commits import branch_of
from coordinator.git.repository import Repository
from coordinator.render.words import count, dollars, ending, short, spending
from coordinator.reports.progress import Stuck
from coordinator.reports.report import Report
from datalayer.model.flags import named
from datalayer.model.transitions import OPEN

MOST_COMPLETED, MOST_WAITING, MOST_FLAGS, MOST_PLANS = 5, 4, 5, 3


def report_lines(report: Report, repository: Repository | None, *, whole: bool = False) -> Iterator[str]:
    completed, waiting, flags = (None if whole else most for most in (MOST_COMPLETED, MOST_WAITING, MOST_FLAGS))
    yield from _completed(report, completed)
    if report.needs_you:
        yield from heading("Needs you", count(len(report.needs_you), "task"))
    for stuck in report.needs_you[:waiting]:
        yield from _waiting(stuck, report)
    yield from _more(report.needs_you, waiting)
    if report.flags:
        yield from heading("Look at")
    for id, kind, detail in report.flags[:flags]:
        text = f"{kind.replace('_', ' ')}: {detail}"
        if whole:
            yield from wrap(text, lead=((f"  {id}  ", "dim"),))
        else:
            yield _line(id, text)
    yield from _more(report.flags, flags)
    yield from _not_on_branch(report, waiting)
    yield from _cost(report, None if whole else MOST_PLANS)
    yield from heading("Next")
    for step in _next_steps(report, repository):
        yield f"  {step}"


def _completed(report: Report, most: int | None) -> Iterator[str]:
    if not report.completed:
        return
    branches = {change.task: change.branch for change in report.work.landed}
    landed_on = list(dict.fromkeys(branches[task.id] for task in report.completed if task.id in branches))
    title = f"Landed on {', '.join(landed_on)}" if landed_on else "Completed"
    yield from heading(title, count(len(report.completed), "task"))
    for task in report.completed[:most]:
        asides = [branches.get(task.id, "")] if len(landed_on) > 1 else []
        asides.append((task.commit or "")[:7])
        cost = report.by_task[task.id].cost_usd if task.id in report.by_task else None
        if cost is not None:
            asides.append(dollars(cost))
        yield _line(task.id, task.title, "  ".join(filter(None, asides)), "dim")
    yield from _more(report.completed, most)


def _not_on_branch(report: Report, most: int | None) -> Iterator[str]:
    """Changes that wait for a review are not listed again."""
    waiting = [change for change in report.work.waiting if change.task not in report.to_approve]
    lines = [_line(change.task, f"waits for a run to land it on {change.branch}") for change in waiting]
    lines += [_line(change.task, f"is kept on {branch_of(change)}") for change in report.work.not_landed]
    if lines:
        yield from heading("Not landed", count(len(lines), "change"))
    yield from lines[:most]
    yield from _more(lines, most)


def _line(id: str, text: str, aside: str = "", style: str = "") -> str:
    room = max(width() - len(id) - len(aside) - 6, 20)
    return f"  {paint(id, 'dim')}  {fit(text, room).rstrip()}  {paint(aside, style)}".rstrip()


def _more(listed: Sized, most: int | None) -> Iterator[str]:
    if most and len(listed) > most:
        yield paint(f"  and {len(listed) - most:,} more: jetpack report --all", "dim")


def _waiting(stuck: Stuck, report: Report) -> Iterator[str]:
    task, reason, holds_back = stuck
    awaited = report.to_approve.get(task.id)
    id = short(task.id)
    indent = ((" " * 4, ""),)
    if awaited == "no_change":
        reason = "changed nothing"
    if holds_back:
        reason += f"; holds back {holds_back:,}"
    yield _line(task.id, task.title, f"[{reason}]", "yellow")
    if task.note and task.status != "ready":
        yield from wrap(ending(re.sub(r"\s*\n\s*", "\n", task.note), 3 * (width() - 14)), lead=indent)
    remedies = {
        "review": f"jetpack diff {id}   jetpack approve {id}   jetpack reject {id} -r COMMENTS",
        "gate": f"jetpack approve {id}   jetpack reject {id} -r COMMENTS",
        "no_change": f"Accept that: jetpack approve {id}   Try again: jetpack retry {id} -r ADVICE",
        "needs_human": f"Answer: jetpack retry {id} -r ANSWER",
        "failed": f"See why: jetpack show {id}   Try again: jetpack retry {id} -r ADVICE",
    }
    yield paint(f"    {remedies.get(awaited or task.status, f'Queue it: jetpack retry {id}')}", "dim")


def _cost(report: Report, most: int | None) -> Iterator[str]:
    if not (spending(report.usage) or report.unpriced):
        return
    yield from heading("Cost", spending(report.usage))
    plans = [(id, spent) for id, usage in report.by_plan.items() if (spent := spending(usage))]
    if len(plans) > 1:
        yield from (_line(id, spent) for id, spent in plans[:most])
    yield from _more(plans, most)
    if report.unpriced:
        yield paint(f"  No cost was reported for {count(report.unpriced, 'attempt')}.", "dim")


def _has_unmerged(repository: Repository) -> bool:
    return bool(repository.apart()[1] and merged.unmerged(repository, "HEAD", repository.ref))


def _next_steps(report: Report, repository: Repository | None) -> Iterator[str]:
    held = report.counts["claimed"] + report.counts["in_progress"]
    left = sum(report.counts[status] for status in OPEN)
    if repository and _has_unmerged(repository):
        branch = shlex.quote(repository.branch)
        rejected = list(dict.fromkeys(it.task for it in report.rejected if it.branch == repository.branch))
        if rejected:
            yield f"Do not merge {branch}: it has the rejected code of {named(rejected)}."
            yield f"Review: git log -p ..{branch}   Take the code out: jetpack reject ID --revert -r WHY"
        else:
            yield f"Review: git log -p ..{branch}   Merge: git merge {branch}"
        yield "Send a task back: jetpack reject ID -r COMMENTS   Pull request: jetpack deliver"
    elif repository:
        what = "merge" if "review" in report.to_approve.values() else "review or merge"
        yield f"There is nothing to {what} on {repository.branch}."
    if held:
        yield f"Work is under way on {count(held, 'task')}: jetpack status"
    elif left:
        first = "See to what needs you, and go" if report.needs_you else "Go"
        yield f"{first} on with {count(left, 'open task')}: jetpack run"
    else:
        yield "No task is open."
