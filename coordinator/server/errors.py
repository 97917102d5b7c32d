"""Server errors, and the translation of any error into an HTTP status and a JSON reply."""

import logging
import re
from typing import Any

from pydantic import ValidationError

from coordinator.delivery.errors import CheckFailed
from coordinator.git.commits import Conflict
from coordinator.server.auth import Forbidden, Unauthorised
from datalayer import Cycle, Invalid, JetpackError, NotFound, Refused, StoreError
from datalayer.errors import Exists
from planloader import PlanError


class TooLarge(Invalid):
    code = "too_large"


class WrongHost(JetpackError):
    code = "wrong_host"


class WrongMethod(JetpackError):
    code = "wrong_method"


HTTP_STATUS: dict[type, int] = {
    Invalid: 400,
    PlanError: 400,
    Unauthorised: 401,
    Forbidden: 403,
    NotFound: 404,
    WrongMethod: 405,
    Exists: 409,
    Cycle: 409,
    Refused: 409,
    Conflict: 409,
    CheckFailed: 409,
    TooLarge: 413,
    WrongHost: 421,
    StoreError: 503,
}
# Matches the command-line advice that ends many messages. API clients get one of `HINTS` instead.
CLI_ADVICE = re.compile(
    r"(\. [A-Z]((?!\. [A-Z]).)*(: jetpack | --)|,( who completes it)? with: jetpack )((?!\. [A-Z]).)*$"
)
FIELD_FLAG = re.compile(r"(?<= )--(into|new|order|leaves|yes)\b")
HINTS = {
    "not_found": "List or search for the right id, or add it first.",
    "exists": "Choose another name, or update the one that exists.",
    "refused": "Take the next task instead.",
    "held": "If the claim is yours, send its token. If not, wait for it to end, or take the next task.",
    "lease_lost": "Stop work on this task, and take the next one.",
    "blocked": "Finish the tasks in its dependsOn first, or take the next task instead.",
    "not_a_leaf": "Act on one of its subtasks.",
    "illegal_transition": "Get the task to see its status. To queue it, update that to active.",
    "has_dependents": "Send dependents=release to let them go ahead, or dependents=cascade to trash them too.",
    "needs_confirmation": "Look at it with dryRun, then send yes=true.",
}
ALWAYS_HINTED = ("lease_lost",)
MAX_PROBLEMS = 100


def explain(error: Exception) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the JSON body for an error."""
    status = next((HTTP_STATUS[kind] for kind in type(error).__mro__ if kind in HTTP_STATUS), 500)
    if isinstance(error, PlanError):
        first = PlanError(error.problems[:MAX_PROBLEMS])
        problems = [{"line": each.line, "message": with_fields(each.message)} for each in first.problems]
        return status, {"error": {"code": error.code, "message": with_fields(str(first)), "problems": problems}}
    if not isinstance(error, JetpackError):
        logging.getLogger("jetpack").error("unexpected error", exc_info=error)
        error = JetpackError("an unexpected error. See the server's output")
    message = without_command(error)
    hint = {"hint": HINTS[error.code]} if message != with_fields(str(error)) or error.code in ALWAYS_HINTED else {}
    return status, {"error": {"code": error.code, "message": message, **hint}}


def without_command(error: JetpackError) -> str:
    """The message without its command-line advice.

    Errors that have no hint keep the advice: only the server's operator can fix them, from the command line.
    """
    whole = with_fields(str(error))
    return CLI_ADVICE.sub("", whole) if error.code in HINTS else whole


def with_fields(message: str) -> str:
    """Replace command-line flags in a message by the names of the matching request fields."""
    return FIELD_FLAG.sub(r"`\1`", message)


def from_validation_error(error: ValidationError) -> Invalid:
    """Convert a Pydantic error into one `Invalid`.

    Pydantic reports each member of a union type as a separate fault, so the faults are merged by field.
    """
    faults: dict[object, list[str]] = {}
    for fault in error.errors():
        field, *inside = fault["loc"]
        missing = inside and fault["type"] == "missing"
        message = f"Input should be an object with {inside[-1]}" if missing else fault["msg"]
        faults.setdefault(field, []).append(message)
    summaries = [f"{field}: {', or '.join([*dict.fromkeys(messages)][:3])}" for field, messages in faults.items()]
    text = "; ".join(summaries[:3]).replace(", or Input should be ", ", or ")
    return Invalid(f"{text}. Correct that and send it again")
