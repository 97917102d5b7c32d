"""Before a run starts: repeats the doubts about its plans, and has the user confirm those about their tasks."""

import sys
from shlex import quote

from coordinator.cli.session import located, say
from coordinator.plans import chains
from coordinator.plans.confirmation import Unconfirmed
from coordinator.runner.settings import Settings
from coordinator.service.operations import Service
from datalayer import Refused


class NotConfirmed(Refused):
    code = "needs_confirmation"


def settle_doubts(jetpack: Service, settings: Settings, *, yes: bool) -> None:
    lanes = [crew.lane for crew in settings.crews]
    awaited = jetpack.unconfirmed(settings.plan, lanes)
    asked = awaited if settings.has_agent and not yes else []
    names = {plan.path or plan.plan_id for plan in asked}
    for file, doubts in jetpack.doubts(settings.plan, lanes):
        if file not in names:
            say(f"jetpack: the reading of {file} is a guess. To settle it, use jetpack plan")
            for line, message in doubts:
                say(located(file, line, f"doubt: {message}"))
    for file, tasks in jetpack.chains(settings.plan, lanes):
        say(f"jetpack: {file}: its {chains.offer(tasks, file)}")
    for plan in awaited:
        if plan in asked:
            _ask(plan, is_named=settings.plan is not None)
        if plan in asked or yes:
            jetpack.confirm_reading(plan.plan_id, plan.keys)


def _ask(plan: Unconfirmed, *, is_named: bool) -> None:
    """Returns only if the user accepts the reading."""
    name = plan.path or plan.plan_id
    file = quote(plan.path) if plan.path else "FILE"
    say(f"jetpack: it is a guess what the tasks of {name} are, or which of them are done")
    for line, message in plan.doubts:
        say(located(name, line, f"doubt: {message}"))
    say(f"To see the tasks as they were read: jetpack list --all --plan {plan.plan_id}")
    if _has_terminal() and _is_accepted():
        return
    others = "" if is_named else " To work on another plan, give --plan."
    raise NotConfirmed(
        f"no agent was started, since that reading is not confirmed. If it is right, run again with --yes.{others} "
        f"To have your agent work out the tasks: jetpack plan {file}"
    )


def _has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _is_accepted() -> bool:
    sys.stderr.write("Start agents on this reading? If not, jetpack plan can work out the tasks. [y/N] ")
    sys.stderr.flush()
    try:
        answer = sys.stdin.buffer.readline()
    except OSError:  # The terminal has gone.
        return False
    if not answer.endswith(b"\n"):
        say("")
    return answer.strip().lower() in (b"y", b"yes")
