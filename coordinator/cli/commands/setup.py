"""`jetpack setup`."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from coordinator.cli.options import DryRun
from coordinator.cli.session import Session, printable, say
from datalayer import Invalid
from datalayer.engine import location

if TYPE_CHECKING:
    from coordinator.setup.changes import Change

NEXT_STEP = {
    "claude": "Start Claude Code here, approve the jetpack server, and try: /queue:add Run the tests",
    "codex": "Start Codex here, and ask it to work through the jetpack tasks.",
    "gemini": "Start Gemini here, trust the folder, and ask it to work through the jetpack tasks.",
    "cursor": "Open Cursor here, enable the jetpack server, and ask it to work through the jetpack tasks.",
    "laneq": "laneq's database is backed up and taken over when you first run: laneq list",
}
DRY_RUN_ACTIONS = {
    "created": "would create",
    "updated": "would update",
    "removed": "would remove",
    "unchanged": "unchanged",
}


def setup(
    session: Session,
    tool: Annotated[
        Literal["claude", "codex", "gemini", "cursor", "laneq"],
        Argument(metavar="TOOL", help="claude, codex, gemini, cursor or laneq."),
    ],
    dry_run: DryRun = False,
    undo: Annotated[bool, Option("--undo", help="Take out what setup put in.")] = False,
    bin_dir: Annotated[
        str, Option("--bin-dir", metavar="DIR", help="The folder to install commands in.")
    ] = "~/.local/bin",
) -> None:
    """Connect a coding agent to this project's tasks.

    Registers the MCP server and adds a short guide to the agent's instructions. For claude it also installs the queue
    plugin and a claude-queue command. For laneq it installs a laneq command. Your own settings are kept.

    \b
    Examples:
      jetpack setup claude --dry-run
      jetpack setup codex
      jetpack setup codex --undo
    """
    from coordinator.setup.tools import set_up

    options = [] if undo else _server_options(session)
    changes, notes, refusals = set_up(tool, options, Path(bin_dir).expanduser().absolute(), undo=undo, dry_run=dry_run)
    if undo:
        changes = [change for change in changes if change.before != change.after]

    files = [{"path": str(change.path), "action": _action(change), "what": change.what} for change in changes]
    report = {"tool": tool, "dryRun": dry_run, "files": files, "notes": notes, "refusals": refusals}
    session.answer(report, lambda: map(printable, _lines(changes, dry_run)))
    if not session.as_json:
        for note in notes:
            say(note)
        if undo and not changes:
            say("There is nothing to undo.")
        if dry_run:
            say("Dry run: nothing was written.")
        elif not (undo or refusals):
            say(NEXT_STEP[tool])
    for refusal in refusals:
        say(f"jetpack: {refusal}")
    if refusals:
        raise Exit(1)


def _server_options(session: Session) -> list[str]:
    """The options for `jetpack mcp`. The store is included only if --db overrides the default or JETPACK_DB."""
    store = session.address()
    options = ["--db", store] if store != location.absolute(location.default_store()) else []
    if options and re.search(r"://[^/]*:[^/]*@|[?&](password|authToken|auth_token|jwt)=", store):
        raise Invalid("--db holds a secret, which does not belong in a settings file. Set JETPACK_DB for the agent")
    if session.org != "default":
        options += ["--org", session.org]
    return options


def _lines(changes: "list[Change]", dry_run: bool) -> Iterator[str]:
    """One line per change. Changes with one purpose, such as the plugin's files, share a line."""
    for what, group in groupby(changes, attrgetter("what")):
        alike = list(group)
        actions = set(map(_action, alike))
        action = actions.pop() if len(actions) == 1 else "updated"
        path = Path(os.path.commonpath([change.path for change in alike]))
        yield f"{DRY_RUN_ACTIONS[action].ljust(12) if dry_run else action.ljust(9)}  {_short(path)}  ({what})"
        if dry_run and len(alike) == 1:
            yield from (f"    {line}" for line in _diff(alike[0]))


def _action(change: "Change") -> str:
    if change.before == change.after:
        return "unchanged"
    if change.before is None:
        return "created"
    return "removed" if change.after is None else "updated"


def _short(path: Path) -> str:
    for base, name in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(base):
            return f"{name}{path.relative_to(base)}"
    return str(path)


def _diff(change: "Change") -> list[str]:
    """A diff without context lines, since those may hold the user's secrets."""
    from difflib import unified_diff

    lines = list(unified_diff((change.before or "").splitlines(), (change.after or "").splitlines(), n=0))
    return [f"{line[0]} {line[1:]}".rstrip() for line in lines[2:] if not line.startswith("@")]
