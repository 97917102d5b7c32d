"""`jetpack init`."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Annotated

from typer import Option

from coordinator.cli.options import Readable, Variables, Writable, duration
from coordinator.cli.session import Session, printable, say
from coordinator.cli.signals import interrupts_go_to
from coordinator.git.repository import DEFAULT_BRANCH
from coordinator.processes.launcher import Stopped
from coordinator.sandbox import grants
from coordinator.setup.init.first_settings import Choices, Initialiser, Limits, as_toml
from datalayer.model import validation

DEFAULT_TIMEOUT = timedelta(minutes=15)


def init(
    session: Session,
    preset: Annotated[str | None, Option(metavar="P", help="The agent. Default: the first on your PATH.")] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Prepares a fresh checkout; '' for none.")] = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="The check; '' for none.")] = None,
    writable: Writable = None,
    readable: Readable = None,
    env: Variables = None,
    timeout: Annotated[timedelta | None, duration("--timeout", help="For each command. Default: 15m.")] = None,
    force: Annotated[bool, Option("--force", help="Replace jetpack.toml if there is one.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Try the commands, and only print the file.")] = False,
) -> None:
    """Find this project's install command and the check that its CI would run, try them, and write jetpack.toml.

    The check is the tests, and then each linter, formatter, type checker and pre-commit hook that passes on HEAD. It is
    tried in a fresh checkout: does it pass, and does it notice broken source? No agent is run.

    \b
    Examples:
      jetpack init
      jetpack init --preset codex --setup "npm ci" --verify "npm test"
    """
    limit = validation.span(DEFAULT_TIMEOUT if timeout is None else timeout, "timeout", timedelta(milliseconds=1))
    granted = grants.checked(writable or (), readable or (), env or ())
    warnings: list[str] = []

    def warn(message: str) -> None:
        warnings.append(message)
        say(f"warning: {message}")

    initialiser = Initialiser(DEFAULT_BRANCH, say, warn)
    if not dry_run:
        initialiser.require_room(force=force)
    with _interruptible() as halted:
        limits = Limits(limit.total_seconds(), halted)
        chosen = initialiser.choose(Choices(preset, setup, verify), granted, limits)
        for name, value in chosen._asdict().items():
            say(f"  {name:<7} {value or '(none)'}")
        findings = initialiser.try_out(chosen, limits)
    text = as_toml(chosen, granted)
    if not dry_run:
        initialiser.write(text, force=force)

    def lines() -> Iterator[str]:
        if dry_run:
            yield text.rstrip()
            return
        yield f"Wrote {initialiser.path}. " + ("See to the warnings above, and then:" if warnings else "Next:")
        if initialiser.started_in:
            yield f"  cd {shlex.quote(str(initialiser.path.parent))}"
        yield "  jetpack run --plan plan.md" + ("" if chosen.preset else " --preset NAME")

    data = {
        "path": str(initialiser.path),
        "written": not dry_run,
        **chosen._asdict(),
        "passes": findings.passes,
        "noticesBrokenSource": findings.notices_broken_source,
        "leftOut": [{"command": it.command, "why": it.why} for it in initialiser.left_out],
        "warnings": warnings,
    }
    session.answer(data, lambda: map(printable, lines()))


@contextmanager
def _interruptible() -> Iterator[Callable[[], bool]]:
    """A signal only sets a flag, so that no number of them can cut the tidying up short."""
    caught: list[int] = []
    with interrupts_go_to(caught.append), suppress(Stopped):
        yield lambda: bool(caught)
    if caught:
        with suppress(OSError):  # After a hang-up there is no terminal.
            say("Interrupted. Nothing was written.")
        raise KeyboardInterrupt
