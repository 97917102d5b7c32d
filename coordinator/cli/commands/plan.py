"""`jetpack plan`."""

import threading
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Context, Exit, Option

from coordinator.cli import project_file
from coordinator.cli.commands.run import Preset
from coordinator.cli.options import duration
from coordinator.cli.render import views
from coordinator.cli.render.layout import paint, wrap
from coordinator.cli.session import Session, located, print_json, printable, say
from coordinator.cli.signals import interrupts_go_to
from coordinator.processes.launcher import Stopped
from coordinator.render.durations import format_minutes
from coordinator.render.json import record_json
from coordinator.render.words import count, spending
from coordinator.runner.settings import Crew, crew
from coordinator.scheduling.forecast import DEFAULT_AGENTS
from datalayer import JetpackError
from datalayer.model import validation
from planloader.syntax.derived import write_lines

if TYPE_CHECKING:
    from coordinator.plans.derived.check import Figures, Judgement
    from coordinator.plans.derived.commission import Commission


def plan(
    session: Session,
    context: Context,
    words: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE] [-- COMMAND...]", help="The file to plan from, and a command that writes the plan."),
    ] = None,
    goal: Annotated[str | None, Option(metavar="TEXT", help="What is wanted, with or without a source.")] = None,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Default: NAME.jetpack.md, beside the source.")
    ] = None,
    preset: Annotated[Preset | None, Option(help="A known agent. Default: that of jetpack.toml.")] = None,
    print_request: Annotated[bool, Option("--print-request", help="Only print what the agent is asked.")] = False,
    check: Annotated[str | None, Option(metavar="FILE", help="Only check a plan that is already written.")] = None,
    agents: Annotated[
        int, Option("--agents", metavar="N", min=1, help="How many agents the forecast assumes.")
    ] = DEFAULT_AGENTS,
    timeout: Annotated[timedelta | None, duration("--timeout", help="Stop an agent that takes longer.")] = None,
) -> None:
    """Have an agent turn prose or any plan into a plan with real dependencies.

    It reads a scratch copy of the project, and its answer is checked against the source. A command gets the request on
    stdin, and writes the plan to the file that JETPACK_PLAN_FILE names. Nothing is loaded.

    \b
    Examples:
      jetpack plan tasks.md --preset claude
      jetpack plan --goal "Let members renew a loan" -o renew.md
      jetpack plan tasks.md --print-request
      jetpack plan tasks.md --check tasks.jetpack.md
    """
    from coordinator.plans.derived import original, request

    # The parser does not say where "--" stood.
    command = context.obj[context.obj.index("--") + 1 :] if "--" in context.obj else []
    words = words or []
    named = words[: len(words) - len(command)]
    if len(named) > 1 or not (named or goal is not None):
        raise BadParameter("give one SOURCE, --goal or both, and put any command after --")
    if print_request and check is not None:
        raise BadParameter("give either --print-request or --check")
    jetpack = session.open()
    commission = jetpack.commission(named[0] if named else None, goal, output, check)
    if check is not None:
        judgement = jetpack.judge_plan(commission, original.read(Path(check), check), agents)
        return _close(session, commission, judgement, check, {})
    commission.require_free()
    commission.verify = project_file.verify()
    if commission.replaces:
        say(f"{commission.source} is loaded as {commission.replaces}. Run jetpack sync first: only ticks count.")
    if commission.is_found_refused:
        say(f"{commission.output} does not pass the check, so it is not taken as the earlier plan.")
    if print_request:
        text = request.request(commission)
        return session.answer({"request": text, "output": str(commission.output)}, lambda: [printable(text.rstrip())])
    seconds = None
    if timeout is not None:
        seconds = validation.span(timeout, "timeout", timedelta(milliseconds=1)).total_seconds()
    agent = _agent(preset, command)
    return _ask(session, commission, agent, seconds, lambda it: jetpack.judge_plan(commission, it, agents))


def _agent(preset: str | None, command: list[str]) -> Crew:
    if not preset and (not command or command[0].startswith("-")):
        preset, arguments = project_file.preset()
        if not preset:
            raise BadParameter("say who writes the plan: --preset, or a command after --. Or use --print-request")
        command = command or arguments
    return crew("planner", command, preset, 1, [], "default")


def _ask(
    session: Session, commission: "Commission", agent: Crew, timeout: float | None, judge: Callable[[str], "Judgement"]
) -> None:
    from coordinator.agents.planner import Planner
    from coordinator.sandbox import choice

    planner = Planner(commission, agent, session.address(), session.org, say, choice.unless_off(project_file.grants()))
    say(f"Asking {agent.preset or Path(agent.command[0]).name} for a plan. This can take some minutes.")
    interrupted = threading.Event()
    try:
        with interrupts_go_to(lambda _: interrupted.set()):
            judgement = planner.run(judge, timeout, interrupted.is_set)
        if not judgement.faults and _has_tasks(judgement):
            refused = commission.save(planner.draft or "")
            if refused:
                say(f"What was in {commission.output} is kept in {refused}.")
    except (JetpackError, Stopped) as error:
        if planner.draft:
            kept_in = commission.save_draft(planner.draft)
            say(f"The draft is kept in {kept_in}.")
        if isinstance(error, JetpackError):
            raise error from None
        raise KeyboardInterrupt from None
    finally:
        if planner.rounds:
            say(f"Cost: {spending(planner.usage) or 'the agent reported none'}.")
    draft = None
    if judgement.faults and planner.draft:
        draft = str(commission.save_draft(planner.draft))
    more = {"usage": record_json(planner.usage), "rounds": planner.rounds, "draft": draft}
    _close(session, commission, judgement, draft or str(commission.output), more)


def _close(session: Session, commission: "Commission", judgement: "Judgement", file: str, more: dict[str, Any]) -> None:
    data = judgement.json() | more
    if not judgement.faults:
        steps = _next_steps(commission, judgement, file)
        data |= {"path": file if _has_tasks(judgement) else None, "next": steps}
        opening = f"{file} has no faults."
        if more:
            opening = f"Wrote {file}." if _has_tasks(judgement) else "No file was written."
        session.answer(data, lambda: _gains(judgement, opening, steps))
        return views.warn(file, judgement.warnings)
    data |= {"path": None, "next": []}
    message = f"the plan has {count(len(judgement.faults), 'fault')}"
    if more.get("draft"):
        origin = quote(str(commission.source)) if commission.source else f"--goal {quote(commission.goal)}"
        message += f". The draft is kept. Mend it, and run: jetpack plan {origin} --check {quote(file)}"
    if session.as_json:
        print_json({"error": {"code": "invalid_plan", "message": message, "problems": data["faults"]}} | data)
    for line, fault in judgement.faults:
        say(located(file, line, fault))
    say(f"jetpack: {message}")
    raise Exit(1)


def _has_tasks(judgement: "Judgement") -> bool:
    return bool(judgement.after and judgement.after.tasks)


def _next_steps(commission: "Commission", judgement: "Judgement", file: str) -> list[str]:
    steps = []
    if commission.replaces:
        steps.append(f"jetpack drop {commission.replaces}")
    if not _has_tasks(judgement):
        has_open_work = commission.continues and not all(task.done for task in commission.earlier)
        return [*steps, f"jetpack drop {commission.continues}"] if has_open_work else steps
    if judgement.nothing_left and not commission.continues:
        return steps
    has_moved = commission.earlier_path and commission.earlier_path.resolve() != Path(file).resolve()
    into = f" --into {commission.continues}" if has_moved else ""
    steps.append(f"jetpack load {quote(file)}{into}")
    return steps


def _gains(judgement: "Judgement", opening: str, steps: list[str]) -> Iterator[str]:
    yield from wrap((opening, "bold"))
    yield ""
    if judgement.nothing_left:
        yield from wrap(f"Nothing is left to do: {judgement.nothing_left}")
    else:
        yield from _figures(judgement)
    for entry in judgement.left_out:
        yield from wrap(f"Left out, at {write_lines(entry.source_lines)}: {entry.reason}")
    for remark in judgement.remarks:
        if remark.kind != "nothing left":
            place = f", at {write_lines(remark.source_lines)}" if remark.source_lines else ""
            yield from wrap((f"{remark.kind.capitalize()}{place}: ", "yellow"), remark.reason)
    if steps:
        lead = "If you agree, run" if judgement.nothing_left else "Read it, and then run"
        yield ""
        yield printable(f"{lead}: {' && '.join(steps)}")


def _figures(judgement: "Judgement") -> Iterator[str]:
    assert judgement.after
    columns = {name: it for name, it in (("Before", judgement.before), ("After", judgement.after)) if it}
    labels = "", "Tasks", "Critical path", f"With {count(judgement.after.agents, 'agent')}"
    table = [[name, *_cells(it)] for name, it in columns.items()]
    for label, *cells in zip(labels, *table, strict=True):
        yield f"{label:<16}{''.join(f'{cell:<22}' for cell in cells)}".rstrip()
    for name, it in columns.items():
        if it.unestimated:
            yield paint(f"{name}, {it.unestimated:,} of the open tasks had no estimate, so its times are rough.", "dim")


def _cells(it: "Figures") -> list[str]:
    return [
        f"{it.tasks:,}, {it.open_tasks:,} open" if it.open_tasks < it.tasks else f"{it.tasks:,}",
        f"{format_minutes(it.critical_minutes)}, {count(it.critical_tasks, 'task')}",
        format_minutes(it.minutes),
    ]
