"""The board's pages for the morning: the report, and the review of a change."""

from fastapi import Response

from coordinator.render.durations import parse_moment
from coordinator.reports.report import Report
from coordinator.server import errors
from coordinator.server.board import changes, decisions, runs
from coordinator.server.board.visit import Visit
from coordinator.service.operations import Service
from datalayer import JetpackError
from datalayer.model.changes import PERSON, Change, Evidence, Verdict, last_work
from datalayer.model.records import Usage

MOST_LISTED = 100
MOST_ATTEMPTS = 6
PERIODS = {"": "All time", "12h": "The last 12 hours", "24h": "The last day", "7d": "The last week"}


def report(visit: Visit) -> Response:
    jetpack = visit.jetpack
    since = visit.get("since")
    found = jetpack.report(visit.plan, parse_moment(since, jetpack.data.now(), past=True) if since else None)
    most = None if visit.get("all") else MOST_LISTED
    waiting = [change for change in found.work.waiting if change.task not in found.to_approve]
    unlanded = [*waiting, *found.work.not_landed]
    doubts = list(found.doubts().values())
    looked = jetpack.looked_at(doubt.id for doubt in doubts)
    settled = [
        it for it in doubts if it.id in looked and all(flag.kind not in decisions.NEED_MORE for flag in it.flags)
    ]
    doubts = [doubt for doubt in doubts if doubt not in settled]
    rejected = {change.task: change.branch for change in found.rejected}
    ids = [*(doubt.id for doubt in (*doubts[:most], *settled[:most])), *(change.task for change in unlanded[:most])]
    ids += [audit.plan for audit in found.audits[:most]]
    items = jetpack.find({*ids, *rejected, *list(found.by_plan)[:most]})
    periods = PERIODS if (since or "") in PERIODS else PERIODS | {since: f"Since {since}"}
    loose = [usage for id, usage in found.by_task.items() if "." not in id]
    return visit.page(
        "report.html",
        report=found,
        runs=runs.shown(visit, visit.plan),
        standings=jetpack.standings(visit.plan),
        to_decide=decisions.to_decide(jetpack, found),
        doubts=doubts,
        settled=settled,
        rejected=rejected,
        ahead=jetpack.ahead_of(items.values()),
        waiting_ids={stuck.task.id for stuck in found.needs_you[:most]},
        done=[found.changes[task.id] for task in found.completed if task.id in found.changes],
        unlanded=unlanded,
        loose=Usage.total(loose) if loose else None,
        items=items,
        most=most,
        periods=periods,
    )


def change(visit: Visit) -> Response:
    jetpack = visit.jetpack
    task = jetpack.data.tasks.get(visit.id)
    version = decisions.version(jetpack, task)  # It is read before the diff, so that it is never the newer of the two.
    found = jetpack.report(task.id)
    waiting = jetpack.waiting_for_review()
    number = visit.number("attempt")
    own = [it for it in jetpack.changes(task.id) if it.commit is not None]
    shown = last_work([it for it in own if it.attempt == number] if number else own)
    view = changes.View(visit.given.get("file"), _is_in_doubt(found, shown), found.run.about.tests if found.run else ())
    sections = []
    problem = None
    try:
        sections = changes.of_attempt(jetpack, task, number, view) if number else changes.of_item(jetpack, task, view)
    except JetpackError as error:
        if found.branch:  # Without a run, no repository is needed.
            problem = errors.without_command(error)
    return visit.page(
        "change.html",
        task=task,
        version=version,
        sections=sections,
        view=view,
        problem=problem,
        report=found,
        number=number,
        change=shown,
        proofs=_proofs(jetpack, shown) if shown else [],
        made={it.attempt: it for it in own if it.has_files},
        ahead=jetpack.ahead_of([task]),
        may_keep=task.id in decisions.to_look_at(jetpack, found),
        flagged=jetpack.find(flag.id for flag in found.flags[:MOST_LISTED]),
        most=MOST_LISTED,
        rejections=[event for event in jetpack.data.events.list(task.id) if event.kind == "rejected"][-MOST_ATTEMPTS:],
        attempts=[attempt for attempt in jetpack.attempts(task.id) if attempt.phase][-MOST_ATTEMPTS:],
        touched=jetpack.built_on(task),
        waiting=waiting,
        earlier=next((it for it in reversed(waiting) if it.rank.age < task.rank.age), None),
        later=next((it for it in waiting if it.rank.age > task.rank.age), None),
    )


def _is_in_doubt(found: Report, shown: Change | None) -> bool:
    is_unproved = shown is not None and shown.verdict not in (None, Verdict.PROVED)
    return bool(is_unproved or found.doubts() or found.to_approve)


def _proofs(jetpack: Service, shown: Change) -> list[Evidence]:
    """The latest result for each check and reviewer. A person's words are in the task's history."""
    latest = {evidence.need: evidence for evidence in jetpack.evidence(shown) if evidence.need.digest != PERSON}
    return list(latest.values())
