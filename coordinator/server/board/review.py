"""The board's pages and actions for the morning: the report, and the review of a change."""

from itertools import accumulate
from typing import NamedTuple

from fastapi import Response
from fastapi.responses import RedirectResponse

from coordinator.delivery.diffs import ChangedFile, Part, Place
from coordinator.render import patches
from coordinator.render.durations import parse_moment
from coordinator.server import errors
from coordinator.server.board import forms
from coordinator.server.board.render import change_page
from coordinator.server.board.visit import Visit
from coordinator.service.operations import Service
from datalayer import JetpackError, Refused, Task

MOST_LISTED = 100
MOST_FILES, MOST_LINES, LINES_OF_EACH_FILE, LINES_OF_ONE_FILE = 100, 3000, 600, 5000
MOST_ATTEMPTS = 6
PERIODS = {"": "All time", "12h": "The last 12 hours", "24h": "The last day", "7d": "The last week"}


class Section(NamedTuple):
    part: Part
    shown: list[patches.FilePatch]


def report(visit: Visit) -> Response:
    jetpack = visit.jetpack
    since = visit.get("since")
    found = jetpack.report(visit.plan, parse_moment(since, jetpack.data.now(), past=True) if since else None)
    most = None if visit.get("all") else MOST_LISTED
    waiting = [change for change in found.work.waiting if change.task not in found.to_approve]
    unlanded = [*waiting, *found.work.not_landed]
    doubts = list(found.doubts().values())
    ids = [*(doubt.id for doubt in doubts[:most]), *(change.task for change in unlanded[:most])]
    ids += [audit.plan for audit in found.audits[:most]]
    items = jetpack.find({*ids, *list(found.by_plan)[:most]})
    periods = PERIODS if (since or "") in PERIODS else PERIODS | {since: f"Since {since}"}
    return visit.page(
        "report.html",
        report=found,
        doubts=doubts,
        waiting_ids={stuck.task.id for stuck in found.needs_you[:most]},
        done=[found.changes[task.id] for task in found.completed if task.id in found.changes],
        unlanded=unlanded,
        items=items,
        most=most,
        periods=periods,
    )


def _version(jetpack: Service, task: Task) -> str:
    """A digest of what a decision is about: the work, the task's text, and the tasks that it would touch."""
    work = [(change.id, change.commit, change.state) for change in jetpack.changes(task.id)]
    attempts = len(jetpack.attempts(task.id))
    touched = [(other.id, other.closed) for other in jetpack.built_on(task)]
    text = task.title, task.description
    return forms.digest(repr((task.status, task.pending_change, text, work, attempts, touched)))


def change(visit: Visit) -> Response:
    jetpack = visit.jetpack
    task = jetpack.data.tasks.get(visit.id)
    version = _version(jetpack, task)  # It is read before the diff, so that it is never the newer of the two.
    found = jetpack.report(task.id)
    waiting = jetpack.waiting_for_review()
    sections = []
    problem = None
    try:
        sections = _sections(jetpack, task, visit.given.get("file"))
    except JetpackError as error:
        if found.branch:  # Without a run, no repository is needed.
            problem = errors.without_command(error)
    return visit.page(
        "change.html",
        task=task,
        version=version,
        sections=sections,
        problem=problem,
        report=found,
        flagged=jetpack.find(flag.id for flag in found.flags[:MOST_LISTED]),
        most=MOST_LISTED,
        rejections=[event for event in jetpack.data.events.list(task.id) if event.kind == "rejected"][-MOST_ATTEMPTS:],
        attempts=[attempt for attempt in jetpack.attempts(task.id) if attempt.phase][-MOST_ATTEMPTS:],
        touched=jetpack.built_on(task),
        waiting=waiting,
        earlier=next((it for it in reversed(waiting) if it.rank.age < task.rank.age), None),
        later=next((it for it in waiting if it.rank.age > task.rank.age), None),
    )


def _sections(jetpack: Service, task: Task, chosen: str | None) -> list[Section]:
    """What waits for a decision comes first, and has the first call on the page's room."""

    def in_order(parts: list[Part]) -> list[Part]:
        return sorted(parts, key=lambda part: part.place is not Place.WAITING)

    parts = in_order(jetpack.diff(task.id, with_patch=False).parts)
    paths = [chosen] if chosen else _within_limits([file for part in parts for file in part.files])
    if paths:
        parts = in_order(jetpack.diff(task.id, paths=paths).parts)
    most = LINES_OF_ONE_FILE if chosen else LINES_OF_EACH_FILE
    return [Section(part, list(patches.parse(part.patch, most))) for part in parts]


def _within_limits(files: list[ChangedFile]) -> list[str]:
    sizes = accumulate(min((file.added or 0) + (file.removed or 0), LINES_OF_EACH_FILE) for file in files[:MOST_FILES])
    return [file.path for file, size in zip(files, sizes, strict=False) if size <= MOST_LINES]


def decide(visit: Visit) -> Response:
    """Approves or rejects, and goes on to the next change that waits, or to the report."""
    jetpack = visit.jetpack
    comments = visit.get("comments")

    def steps() -> Task:
        task = jetpack.data.tasks.get(visit.id)
        visit.caller.require("admin")
        if visit.get("version") != _version(jetpack, task):
            raise Refused("this has changed since you opened it, so nothing was done. Load the page again to see how")
        if visit.get("decision") == "approve":
            jetpack.approve(task.id, comments)
        else:
            jetpack.reject(task.id, comments or "", revert=bool(visit.get("revert")))
        return task

    task = jetpack.atomically(steps)
    following = min(
        jetpack.waiting_for_review(), key=lambda it: (it.rank.age < task.rank.age, it.rank.age), default=None
    )
    return RedirectResponse(change_page(following.id) if following else "/board/report", 303)
