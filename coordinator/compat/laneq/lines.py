"""The lines that laneq prints for a directive, which is its word for a task."""

from datalayer.compat.bodies import body_of, first_line
from datalayer.compat.laneq.records import Directive, number, stamp

SUMMARY_LENGTH = 70


def name(directive: Directive) -> str:
    return f"#{number(directive.task.id)}"


def pairs(**values: object) -> str:
    """The values that are set, each formatted as " key=value"."""
    return "".join(f" {key}={value}" for key, value in values.items() if value)


def queued(directive: Directive) -> str:
    details = pairs(lane=_other_lane(directive), parent=_parent(directive))
    return f"queued {name(directive)} [{directive.priority}{details}]: {_summary(directive)}"


def heading(directive: Directive) -> str:
    return f"{name(directive)} [{directive.priority}{pairs(lane=_other_lane(directive))}]"


def detail_line(directive: Directive) -> str:
    values = {
        "lane": directive.task.lane,
        "parent": _parent(directive),
        "taken_by": directive.taken_by,
        "lease_until": directive.lease_until,
        "requeues": str(directive.requeues),
        "not_before": directive.not_before,
        "blocked_by": directive.blocked_by,
        "created": stamp(directive.task.created_at),
        "taken": directive.taken_at,
        "done": directive.done_at,
    }
    details = pairs(**{key: value or "-" for key, value in values.items()})
    return f"{name(directive)} [{directive.priority}] {directive.status}{details}"


def list_row(directive: Directive, *, detailed: bool) -> str:
    status = "" if directive.status == "pending" else f" <{directive.status}>"
    details = pairs(
        lane=_other_lane(directive),
        by=directive.taken_by,
        lease=directive.lease_until,
        requeues=directive.requeues,
        not_before=directive.not_before,
        blocked_by=directive.blocked_by,
    )
    return f"{name(directive):<5} {directive.priority}{status}{details if detailed else ''}  {_summary(directive)}"


def thread_row(directive: Directive) -> str:
    state = f"[{directive.priority}] {directive.status} parent={_parent(directive) or '-'}"
    return f"  {name(directive)} {state}  {_summary(directive)}"


def _summary(directive: Directive) -> str:
    line = first_line(body_of(directive.task))
    return line if len(line) <= SUMMARY_LENGTH else f"{line[:SUMMARY_LENGTH]}..."


def _other_lane(directive: Directive) -> str | None:
    return None if directive.task.lane == "default" else directive.task.lane


def _parent(directive: Directive) -> str | None:
    return directive.task.follows and f"#{number(directive.task.follows)}"
