"""How records are spelt in JSON."""

from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from datalayer import Task
from datalayer.model.records import PRIORITIES, Attempt, Usage

if TYPE_CHECKING:
    from coordinator.plans.load_report import LoadReport
    from coordinator.reports.report import Report
    from coordinator.reports.verdicts import Judged, Shown
    from coordinator.scheduling.forecast import Forecast
    from coordinator.scheduling.graph import TaskGraph
    from datalayer.model.audits import Audit
    from datalayer.model.changes import Change
    from datalayer.registries.runs import StoredRun
    from datalayer.tasks.review import Rejection


@lru_cache(maxsize=64)
def timestamp(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z") if time else None


def task_json(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "parentId": task.parent_id,
        "planId": task.plan_id,
        "title": task.title,
        "description": task.description,
        "status": task.status,
        "priority": task.priority,
        "itemType": task.item_type,
        "depth": task.depth,
        "claimable": task.claimable,
        "requiredSkills": task.required_skills,
        "dependencies": task.dependencies,
        "estimatedMinutes": task.estimated_minutes,
        "assignedAgent": task.assigned_agent,
        "createdAt": timestamp(task.created_at),
        "updatedAt": timestamp(task.updated_at),
        "closedAt": timestamp(task.closed_at),
        "result": task.result,
        "note": task.note,
        "attempts": task.attempts,
        "maxAttempts": task.max_attempts,
        "lane": task.lane,
        "leaseUntil": timestamp(task.lease_until),
        "notBefore": timestamp(task.not_before),
        "effectivePriority": PRIORITIES[task.rank.priority],
        "assignee": task.assignee,
        "files": task.files,
        "selectValues": task.select_values,
        "optional": task.optional,
        "check": task.check,
        "tests": task.tests,
        "model": task.model,
        "follows": task.follows,
        "owner": task.owner,
        "project": task.project,
        "org": task.org,
        "archived": task.archived,
        "line": task.line,
        "commit": task.commit,
        "pendingChange": task.pending_change,
    }


def attempt_json(attempt: Attempt) -> dict[str, Any]:
    return {
        "number": attempt.number,
        "agent": attempt.agent,
        "model": attempt.model,
        "phase": attempt.phase,
        "outcome": attempt.outcome,
        "startedAt": timestamp(attempt.started_at),
        "endedAt": timestamp(attempt.ended_at),
        **usage_json(attempt.usage),
        "log": attempt.log,
    }


def usage_json(usage: Usage) -> dict[str, Any]:
    return record_json(usage)


def report_json(report: "Report") -> dict[str, Any]:
    return {
        "completed": report.completed,
        "needsYou": [stuck.task for stuck in report.needs_you],
        "flags": list(map(record_json, report.flags)),
        "usage": usage_json(report.usage),
        "usageByTask": {id: usage_json(usage) for id, usage in report.by_task.items() if usage != Usage()},
        "usageByPlan": {id: usage_json(usage) for id, usage in report.by_plan.items() if usage != Usage()},
        "attemptsWithoutCost": report.unpriced,
        "branch": report.branch,
        "rejected": list(map(change_json, report.rejected)),
        "waiting": list(map(change_json, report.work.waiting)),
        "notLanded": list(map(change_json, report.work.not_landed)),
        "changes": list(map(judged_json, report.changes.values())),
        "run": run_json(report.run) if report.run else None,
        "audits": list(map(audit_json, report.audits)),
    }


def audit_json(audit: "Audit") -> dict[str, Any]:
    return {"plan": audit.plan, "state": str(audit.state), "said": audit.said, "added": list(audit.added)}


def run_json(run: "StoredRun") -> dict[str, Any]:
    return {
        "startedAt": timestamp(run.started_at),
        "endedAt": timestamp(run.ended_at),
        "ending": run.ending,
        "detail": run.detail,
        "pullRequest": run.pull_request,
        "host": run.host,
        "plan": run.about.plan,
        "pid": run.about.pid,
        "log": run.about.log,
        "sandbox": run.about.sandbox,
    }


def live_run_json(run: "StoredRun") -> dict[str, Any]:
    return run_json(run) | {"workers": run.workers, "notices": run.notices}


def evidence_json(shown: "Shown | None") -> dict[str, str] | None:
    return {"verdict": str(shown.verdict), "detail": shown.detail} if shown else None


def judged_json(judged: "Judged") -> dict[str, Any]:
    return record_json(judged) | {
        "evidence": evidence_json(judged.evidence),
        "size": record_json(judged.size) if judged.size else None,
        "review": record_json(judged.review) if judged.review else None,
    }


def change_json(change: "Change") -> dict[str, Any]:
    commit = change.landed_as or change.commit
    return {"id": change.task, "branch": change.branch, "commit": commit if commit and change.has_files else None}


def rejection_json(rejection: "Rejection") -> dict[str, Any]:
    task, added, waiting, flagged = rejection
    return task_json(task) | {
        "added": added.id if added else None,
        "waiting": [it.id for it in waiting],
        "flagged": [it.id for it in flagged],
    }


def critical_path_json(graph: "TaskGraph") -> dict[str, Any]:
    return {"minutes": graph.critical_minutes(), "tasks": graph.critical_path()}


def load_json(report: "LoadReport", agents: int) -> dict[str, Any]:
    from coordinator.plans.readings import doubts_json

    dependencies = [
        {"item": item, "needs": needs, "line": line, "stated": stated} for item, needs, line, stated in report.edges
    ]
    return {
        "plan": report.plan,
        "tasks": report.tasks,
        "changes": report.changes,
        "criticalPath": critical_path_json(report.graph),
        "forecast": {"agents": agents, "minutes": report.forecast.minutes(agents)},
        "warnings": [warning._asdict() for warning in report.warnings],
        "reading": {
            "confidence": report.confidence,
            "doubts": doubts_json(report.task_doubts, report.order_doubts),
            "needsConfirmation": bool(report.unconfirmed),
            "carrier": report.carrier,
            "dependencies": dependencies,
        },
    }


def forecast_json(forecast: "Forecast", agents: int) -> dict[str, Any]:
    return {
        "agents": agents,
        "minutes": forecast.minutes(agents),
        "enoughAgents": forecast.enough_agents(),
        "criticalPath": critical_path_json(forecast.graph),
    }


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def record_json(record: NamedTuple) -> dict[str, Any]:
    return {camel(name): value for name, value in record._asdict().items()}


def to_json(value: object) -> Any:
    """The `default` for `json.dumps`."""
    if isinstance(value, Task):
        return task_json(value)
    if isinstance(value, datetime):
        return timestamp(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
