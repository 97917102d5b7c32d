"""How an error is told to a client."""

import logging
import re
from typing import Any

from pydantic import ValidationError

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
    TooLarge: 413,
    WrongHost: 421,
    StoreError: 503,
}
# The store's messages end with a remedy for the command line, which a client cannot use. It gets a hint instead.
COMMAND = re.compile(
    r"(\. [A-Z]((?!\. [A-Z]).)*(: jetpack | --)|,( who completes it)? with: jetpack )((?!\. [A-Z]).)*$"
)
FLAG_OF_A_FIELD = re.compile(r"(?<= )--(into|order|leaves|yes)\b")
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
MOST_PROBLEMS = 100


def explain(error: Exception) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the reply."""
    status = next((HTTP_STATUS[kind] for kind in type(error).__mro__ if kind in HTTP_STATUS), 500)
    if isinstance(error, PlanError):
        first = PlanError(error.problems[:MOST_PROBLEMS])
        problems = [{"line": each.line, "message": with_fields(each.message)} for each in first.problems]
        return status, {"error": {"code": error.code, "message": with_fields(str(first)), "problems": problems}}
    if not isinstance(error, JetpackError):
        logging.getLogger("jetpack").error("unexpected error", exc_info=error)
        error = JetpackError("an unexpected error. See the server's output")
    message = without_command(error)
    hint = {"hint": HINTS[error.code]} if message != with_fields(str(error)) or error.code in ALWAYS_HINTED else {}
    return status, {"error": {"code": error.code, "message": message, **hint}}


def without_command(error: JetpackError) -> str:
    """Only whoever runs the server can remedy the errors that have no hint, and they have the command line."""
    whole = with_fields(str(error))
    return COMMAND.sub("", whole) if error.code in HINTS else whole


def with_fields(message: str) -> str:
    return FLAG_OF_A_FIELD.sub(r"`\1`", message)


def misshapen(error: ValidationError) -> Invalid:
    """Pydantic reports each form that a field may have as a fault of its own, under the name of its type."""
    faults: dict[object, list[str]] = {}
    for fault in error.errors():
        field, *inside = fault["loc"]
        lacking = inside and fault["type"] == "missing"
        said = f"Input should be an object with {inside[-1]}" if lacking else fault["msg"]
        faults.setdefault(field, []).append(said)
    told = [f"{field}: {', or '.join([*dict.fromkeys(all_said)][:3])}" for field, all_said in faults.items()]
    text = "; ".join(told[:3]).replace(", or Input should be ", ", or ")
    return Invalid(f"{text}. Correct that and send it again")
