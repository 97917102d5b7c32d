"""How an error is told to a client."""

import logging
from typing import Any

from pydantic import ValidationError

from coordinator.server.access import Forbidden, Unauthorised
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
# A message names its remedy as the command line has it. These name it for a client.
HINTS = {
    "not_found": "List or search to find the right id.",
    "held": "Send the token that came with the claim, or take the next task instead.",
    "lease_lost": "Stop work on this task, and take the next one.",
    "blocked": "Finish the tasks in its dependsOn first, or take the next task instead.",
    "not_a_leaf": "Act on one of its subtasks.",
    "illegal_transition": "Get the task to see its status.",
    "has_dependents": "Send dependents=release to let them go ahead, or dependents=cascade to trash them too.",
    "needs_confirmation": "Look at it with dryRun, then send yes=true.",
    "store_error": "Try again shortly.",
}
MOST_PROBLEMS = 100


def explain(error: Exception) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the reply."""
    status = next((HTTP_STATUS[kind] for kind in type(error).__mro__ if kind in HTTP_STATUS), 500)
    if isinstance(error, PlanError):
        first = PlanError(error.problems[:MOST_PROBLEMS])
        problems = [problem._asdict() for problem in first.problems]
        return status, {"error": {"code": error.code, "message": str(first), "problems": problems}}
    if not isinstance(error, JetpackError):
        logging.getLogger("jetpack").error("unexpected error", exc_info=error)
        error = JetpackError("an unexpected error. See the server's output")
    hint = {"hint": HINTS[error.code]} if error.code in HINTS else {}
    return status, {"error": {"code": error.code, "message": str(error), **hint}}


def misshapen(error: ValidationError) -> Invalid:
    faults = [f"{'.'.join(map(str, fault['loc'][:2])):.80}: {fault['msg']}" for fault in error.errors()[:3]]
    return Invalid(f"{'; '.join(faults)}. Correct that and send it again")
