"""Commands for the store's data: `sync`, `export`, `import` and `doctor`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

from coordinator.cli.options import Agent, DryRun, Plan
from coordinator.cli.render import views
from coordinator.cli.render.layout import wrap
from coordinator.cli.session import Session, print_json, printable, read_text, say
from coordinator.compat.streams import write_exactly
from coordinator.render.json import record_json
from coordinator.render.words import count
from datalayer import Invalid
from datalayer.model.hierarchy import in_file_order

MAX_IMPORT_MB = 1000


def sync(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="A plan's id or file. Default: every plan.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Tick finished tasks' boxes in the plan file.

    Nothing else in the file changes.

    \b
    Example:
      jetpack sync && git commit -am "Record progress"
    """
    outcomes = session.open().sync(plan, dry_run=dry_run)

    def lines() -> Iterator[str]:
        for plan_id, path, ticked, has_boxes, problem in outcomes:
            if problem:
                continue
            if not has_boxes:
                done = "it has no boxes to tick"
            elif ticked:
                done = f"{'would tick' if dry_run else 'ticked'} {count(ticked, 'task')}"
            else:
                done = "up to date"
            yield printable(f"{path} ({plan_id}): {done}")

    session.answer([record_json(outcome) for outcome in outcomes], lines)
    if not outcomes:
        say("No plan was loaded from a file here.")
    for outcome in outcomes:
        if outcome.problem:
            say(f"jetpack: {outcome.path or outcome.plan_id} was not synced: {outcome.problem}")
    if any(outcome.problem for outcome in outcomes):
        raise Exit(1)


def export(
    session: Session,
    id: Annotated[str | None, Argument(metavar="[ID]", help="For markdown: only this plan or group.")] = None,
    format: Annotated[Literal["jsonl", "markdown"], Option("--format", help="The format to write.")] = "jsonl",
    plan: Plan = None,
) -> None:
    """Write the whole store as JSON Lines, or a plan as markdown.

    \b
    Examples:
      jetpack export > backup.jsonl
      jetpack export 1 --format markdown > plan.md
    """
    if format == "markdown":
        markdown = session.open().markdown(id or plan)
        if session.as_json:
            print_json({"markdown": markdown})
        else:
            write_exactly(markdown)
    elif id or plan:
        raise BadParameter("JSON Lines always hold the whole store; one plan needs --format markdown")
    else:
        for record in session.open().data.export():
            print_json(record)
        session.mention_missing_store()


def import_(
    session: Session,
    file: Annotated[str, Argument(metavar="FILE", help="The file or folder, or - for stdin.")],
    dry_run: DryRun = False,
    agent: Agent = None,
) -> None:
    """Read an export, or the tasks of another tool.

    It takes the files of jetpack, beads and Task Master, laneq's database and claude-queue's state folder.
    Importing one twice adds nothing.

    \b
    Examples:
      jetpack import backup.jsonl --db postgresql://db.internal/jetpack
      jetpack import .beads/issues.jsonl --dry-run
      jetpack import .taskmaster/tasks/tasks.json
      jetpack import ~/.claude/laneq.db
    """
    from coordinator.compat.importers.formats import import_queue, import_text, is_text

    text = read_text(file, MAX_IMPORT_MB) if is_text(file) else None
    try:
        jetpack = session.open(actor=agent)
        if text is None:
            imported = import_queue(jetpack, Path(file), dry_run=dry_run)
        else:
            imported = import_text(jetpack, text, dry_run=dry_run)
    except Invalid as error:
        raise Invalid(f"{file}: {error}") from None

    def lines() -> Iterator[str]:
        if imported.tasks:
            yield from views.outline(in_file_order(imported.tasks))
            yield ""
        outcome = f"{count(imported.added, 'item')} added, {imported.unchanged:,} already there"
        yield from wrap((f"Dry run: {outcome}. Nothing was written." if dry_run else f"Imported: {outcome}.", "bold"))

    warnings = [{"line": line, "message": message} for line, message in imported.warnings]
    session.answer(imported._asdict() | {"warnings": warnings}, lines)
    if not session.as_json:
        views.warn(file, imported.warnings)


def doctor(session: Session) -> None:
    """Check that the store is consistent.

    It looks at readiness, ranks, leases and links, and exits with 1 if any is wrong.

    \b
    Example:
      jetpack doctor
    """
    faults = session.open().data.doctor()
    session.answer({"ok": not faults, "faults": faults}, lambda: map(printable, faults or ["The store is sound."]))
    session.mention_missing_store()
    if faults:
        say("jetpack: the store has faults, so something else has changed it. Restore it from a backup")
        raise Exit(1)
