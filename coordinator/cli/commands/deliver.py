"""`jetpack diff` and `jetpack deliver`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coordinator.cli.options import Id
from coordinator.cli.render.layout import paint
from coordinator.cli.session import Session, printable, say
from coordinator.render.json import record_json
from coordinator.render.words import count

if TYPE_CHECKING:
    from coordinator.delivery.diffs import ChangedFile, Diff

STYLES = {"d": "bold", "@": "cyan", "+": "green", "-": "red"}


def diff(
    session: Session, id: Id, stat: Annotated[bool, Option("--stat", help="Only the files, and their sizes.")] = False
) -> None:
    """Show the change of a task, a group or a plan: landed, waiting or not landed.

    \b
    Examples:
      jetpack diff 1.2.1
      jetpack diff 1 --stat
    """
    change = session.open().diff(id, with_patch=not stat)
    session.answer(change.json(), lambda: _lines(change, stat=stat))
    if change.is_cut and not session.as_json:
        say("The diff is too large to show whole. See the rest with git show, and the commits that --json names.")
    if not change.parts:
        session.say_none(f"{change.id} has no change that a run with worktrees has landed or kept.")


def _lines(change: "Diff", *, stat: bool) -> Iterator[str]:
    for number, part in enumerate(change.parts):
        if number:
            yield ""
        yield paint(printable(f"# {part.heading}"), "yellow" if part.rejected else "bold")
        if stat:
            yield from _stat(part.files)
        else:
            patch = printable(part.patch).removesuffix("\n")
            yield from (paint(line, STYLES.get(line[:1], "")) for line in patch.split("\n"))


def _stat(files: "list[ChangedFile]") -> Iterator[str]:
    for name, added, removed, renamed_from in files:
        path = f"{renamed_from} => {name}" if renamed_from else name
        size = "binary".ljust(13) if added is None else paint(f"+{added:<6}", "green") + paint(f"-{removed:<5}", "red")
        yield f"{size} {printable(path.replace(chr(10), ' '))}"
    added = sum(file.added or 0 for file in files)
    removed = sum(file.removed or 0 for file in files)
    yield paint(f"{count(len(files), 'file')}, +{added:,} -{removed:,}", "dim")


def deliver(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="Only this plan or group.")] = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="Default: jetpack/ and the plan's title.")] = None,
    squash: Annotated[bool, Option("--squash", help="One commit in all, and not one for each task.")] = False,
    pr: Annotated[bool, Option("--pr", help="Push it, and open or update its pull request.")] = False,
    setup: Annotated[str | None, Option(metavar="CMD", help="Default: the last run's.")] = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="Default: the last run's.")] = None,
) -> None:
    """Make a branch for a pull request, and print its description.

    It goes on top of the plan's base, with the plan's boxes ticked, and is checked once more. Delivering again adds
    to a branch that has been pushed.

    \b
    Examples:
      jetpack deliver
      jetpack deliver 1 --squash --pr
    """
    said: set[str] = set()

    def say_once(line: str) -> None:
        if line not in said:
            said.add(line)
            say(line)

    jetpack = session.open()
    made = jetpack.deliver(plan, branch=branch, squash=squash, pr=pr, setup=setup, verify=verify, progress=say_once)
    session.answer(record_json(made), lambda: [printable(f"# {made.title}\n\n{made.body}")])
    if not session.as_json:
        for line in (*made.notes, f"The branch is {made.branch}, for {made.base}."):
            say_once(line)
        if made.url:
            say(made.url)
        elif not made.pushed:
            say(f"Merge it with: git merge {shlex.quote(made.branch)}   For a pull request, deliver again with --pr.")
