"""`jetpack run`."""

import os
import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Exit, Option

from coordinator.checkouts.scratch import find_repository
from coordinator.cli import project_file
from coordinator.cli.options import Readable, Variables, Writable, checked, duration, moment
from coordinator.cli.project_file import ProjectFile
from coordinator.cli.running import crews as running_crews
from coordinator.cli.running import plan_file
from coordinator.cli.running.conduct import conduct
from coordinator.cli.running.confirming import settle_doubts
from coordinator.cli.running.detaching import Background, start_in_background
from coordinator.cli.session import Session
from coordinator.git.repository import DEFAULT_BRANCH
from coordinator.render.durations import parse_duration
from coordinator.runner.bounds import Bounds
from coordinator.runner.settings import AUTO, DEFAULT_AHEAD, Settings
from coordinator.sandbox import choice, grants
from coordinator.sandbox.grants import Grants
from datalayer import Invalid
from datalayer.model import validation
from datalayer.model.records import DEFAULT_BACKOFF

DEFAULT_LEASE = timedelta(minutes=5)
SHORTEST_LEASE = timedelta(seconds=1)

Preset = Literal["claude", "codex", "gemini", "cursor", "opencode"]


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?([0-9]{1,9}\.?|[0-9]{0,9}\.[0-9]{1,9})", text.strip()):
        raise Invalid(f"{text!r:.80} is not a sum in dollars. Write it like 20 or 7.50")
    return float(text.strip().removeprefix("$"))


def _stall(text: str) -> timedelta:
    return timedelta(0) if text.strip() == "0" else parse_duration(text)


def run(
    session: Session,
    context: Context,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="What to run; with --preset, more arguments for it.")
    ] = None,
    size: Annotated[
        int | None, Option("-n", "--workers", metavar="N", min=1, help="Parallel jobs. Default: 1.")
    ] = None,
    preset: Annotated[Preset | None, Option(help="The agent to start.")] = None,
    models: Annotated[
        list[str] | None,
        Option("--models", metavar="A,B", help="The models, cheapest first. A task that fails moves to the next."),
    ] = None,
    fleet: Annotated[
        str | None, Option("--fleet", metavar="FILE", help="A TOML file that lists several kinds of worker.")
    ] = None,
    skills: Annotated[list[str] | None, Option("--skills", metavar="A,B", help="The workers' skills.")] = None,
    lane: Annotated[str, Option("--lane", metavar="LANE", help="The lane to work in.")] = "default",
    plan: Annotated[
        str | None, Option("--plan", metavar="ID|FILE", help="Only this plan. A file is loaded first.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Accept a doubtful reading or reload of the plan.")] = False,
    base: Annotated[
        str | None, Option(metavar="REF", help="The branch that the work is for. Default: the current one.")
    ] = None,
    pr: Annotated[
        bool, Option("--pr/--no-pr", help="Open a pull request, and follow it until it is green.", show_default=False)
    ] = False,
    detach: Annotated[
        bool, Option("--detach/--no-detach", help="Run in the background, with no terminal.", show_default=False)
    ] = False,
    worktrees: Annotated[
        bool | None,
        Option("--worktrees/--no-worktrees", help="Give each attempt a private clone. Default: on with a preset."),
    ] = None,
    sandbox: Annotated[
        bool | None,
        Option("--sandbox/--no-sandbox", help="Confine jobs and checks. Default: on with a preset or --worktrees."),
    ] = None,
    writable: Writable = None,
    readable: Readable = None,
    env: Variables = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help=f"The branch that work lands on. Default: {DEFAULT_BRANCH}.")
    ] = None,
    remote: Annotated[
        str | None, Option(metavar="NAME", help="Keep that branch on this git remote, for runs on several machines.")
    ] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="The command that prepares each checkout.")] = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="The check that each change must pass.")] = None,
    verify_jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Checks that may run at once. Default: one for each worker.")
    ] = None,
    batch: Annotated[int, Option(metavar="N", min=1, help="Waiting changes that one check may cover.")] = 1,
    ahead: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Unlanded changes that a task may start on. Default: 2 with a preset."),
    ] = None,
    keep_work: Annotated[
        bool | None,
        Option("--keep-work/--no-keep-work", help="Continue from a task's earlier work. Default: on with a preset."),
    ] = None,
    no_base_check: Annotated[
        bool, Option("--no-base-check", help="Do not run the check on the unchanged branch.")
    ] = False,
    review: Annotated[
        Literal["auto", "none", "human", Preset] | None,
        Option(
            metavar="WHO",
            help="human or a preset (every change), auto (those in doubt) or none. Default: auto with a preset.",
        ),
    ] = None,
    evidence: Annotated[
        bool, Option("--evidence/--no-evidence", help="Run old tests on new code, and new tests on old code.")
    ] = True,
    tests: Annotated[
        list[str] | None, Option(metavar="GLOB", help="What counts as tests. Repeatable. Default: the usual names.")
    ] = None,
    audit: Annotated[
        bool | None,
        Option(
            "--audit/--no-audit",
            help="Have an agent compare the finished work with the plan. Default: on with a preset.",
        ),
    ] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="CMD", help="Another command that a preset's agent may run. Repeatable.")
    ] = None,
    timeout: Annotated[timedelta | None, duration("--timeout", help="Fail a command that takes longer.")] = None,
    stall: Annotated[
        timedelta | None,
        Option(
            metavar="D", parser=checked(_stall), help="Stop a job that is silent this long. Default: 20m for presets."
        ),
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="USD", parser=checked(_dollars), help="The most that the run's agents may spend.")
    ] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", min=0, help="The most tokens that they may use.")] = None,
    until: Annotated[Any, moment(help="Start nothing after this, such as 07:00 or 8h.")] = None,
    notify: Annotated[
        str | None, Option(metavar="CMD", help="A command to call when the run needs you, pauses, delivers or ends.")
    ] = None,
    backoff: Annotated[timedelta | None, duration("--backoff", help="The first wait to retry. Default: 10s.")] = None,
    attempts: Annotated[int | None, Option(metavar="N", min=0, help="Attempts for each task; 0 for no limit.")] = None,
    lease: Annotated[
        timedelta | None, duration("--lease", help="How long a claim outlasts a dead run. Default: 5m.")
    ] = None,
    watch: Annotated[bool, Option("--watch/--no-watch", help="Keep waiting for new work.", show_default=False)] = False,
    agent: Annotated[
        str, Option("--agent", metavar="NAME", envvar="JETPACK_AGENT", help="Workers are NAME-1, NAME-2 and so on.")
    ] = "worker",
    config: Annotated[
        str | None,
        Option(
            metavar="FILE", is_eager=True, callback=project_file.apply, help="The settings file. Default: jetpack.toml."
        ),
    ] = None,
) -> None:
    """Run agents on the open tasks, and land the work that passes your check.

    The options take their defaults from jetpack.toml, which jetpack init writes. The run exits 0 when all is done, and
    5 when tasks are left. The first Ctrl-C lets running jobs finish, and the second stops them.

    A command of your own gets each task's brief on stdin. If it exits 0 the task is done, 75 hands the task back for
    later, and any other status fails the attempt.

    \b
    Examples:
      jetpack run --plan plan.md --pr --detach
      jetpack run -n 4 --worktrees --verify "pytest -q" --preset claude
      jetpack run --budget 20 --until 07:00
      jetpack run -n 2 --timeout 30m -- ./my-agent --fast
      jetpack run --fleet fleet.toml --worktrees
    """
    background = Background.of_this_process()
    if detach and not background:
        raise Exit(start_in_background(context.obj))
    typed = {name for name in context.params if _was_typed(context, name)}
    file: ProjectFile | None = context.meta.get(project_file.NAME)
    crews = running_crews.of_options(context.params, typed, file)
    has_preset = any(it.preset for it in crews)
    if worktrees is None and has_preset:
        _require_repository()
        worktrees = True
    granted = grants.checked(writable or (), readable or (), env or ())
    if sandbox is None:
        sandbox = has_preset or worktrees
    who = _who_reviews(review, has_preset=has_preset)
    audit = has_preset if audit is None else audit
    if not worktrees:
        given = context.params | {"review": who and review}
        # A typed --no-worktrees sets aside what the project's file says for runs with them.
        _refuse_without_worktrees(given, typed if "worktrees" in typed else set(context.params))
        branch = setup = verify_jobs = who = remote = audit = base = None
        pr = False
        batch = 1
        ahead = 0
    elif ahead is None:
        ahead = DEFAULT_AHEAD if has_preset else 0
    reviewer = running_crews.reviewer(who, crews, lane)
    has_agent = has_preset or reviewer is not None
    if audit and "audit" in typed and not has_agent:
        raise BadParameter("--audit needs an agent. Give --preset, or --review with a preset")
    settings = Settings(
        crews=crews,
        plan=plan,
        lease=validation.span(DEFAULT_LEASE if lease is None else lease, "lease", SHORTEST_LEASE),
        timeout=timeout if timeout is None else validation.span(timeout, "timeout", timedelta(milliseconds=1)),
        backoff=validation.span(DEFAULT_BACKOFF if backoff is None else backoff, "backoff"),
        attempts=attempts and validation.number(attempts, "cap on attempts", 1),
        verify=verify,
        setup=setup,
        branch=(branch or DEFAULT_BRANCH) if worktrees else None,
        watch=watch,
        verify_jobs=verify_jobs,
        batch=batch,
        ahead=ahead,
        keep_work=keep_work,
        base_check=not no_base_check,
        allow=allow or (),
        stall=stall,
        bounds=Bounds(budget, max_tokens, until),
        notify=notify,
        review=who,
        remote=remote or None,
        base=base or None,
        pr=pr,
        grants=_if_confined(granted, sandbox, is_typed="sandbox" in typed),
        reviewer=reviewer,
        evidence=evidence,
        tests=tests or (),
        audit=bool(worktrees and has_agent and audit),
    )
    settings.bounds.require_enforceable([it.preset for it in (*settings.crews, settings.reviewer) if it])
    session.fix_address()
    plan_path = plan if plan and plan_file.is_file(plan) else None
    if file and {"command", "setup", "verify"}.intersection(context.default_map or ()) - typed:
        if plan_path and plan_path != "-":
            plan_path = os.path.relpath(plan_path, file.path.parent.resolve())
        os.chdir(file.path.parent)  # The file's commands were written for its folder.
    jetpack = session.open(actor=agent)
    if plan_path:
        settings = settings._replace(plan=plan_file.load(jetpack, plan_path, yes=yes))
    settle_doubts(jetpack, settings, yes=yes)
    conduct(session, jetpack, settings, background)


def _was_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _if_confined(granted: Grants, sandbox: bool | None, *, is_typed: bool) -> Grants | None:
    """Only `--sandbox` on the command line overrules a JETPACK_SANDBOX of `off`."""
    if not sandbox:
        return None
    return granted if is_typed else choice.unless_off(granted)


def _who_reviews(given: str | None, *, has_preset: bool) -> str | None:
    if given is None and has_preset:
        return AUTO
    return None if given == "none" else given


def _require_repository() -> None:
    if not find_repository():
        raise Invalid(
            "an agent works in a clone, so this folder needs git and a commit: git init && git add -A && "
            "git commit -m 'First commit'. To let it edit the folder itself, give --no-worktrees"
        )


def _refuse_without_worktrees(options: dict[str, Any], names: set[str]) -> None:
    given = {name for name in names if options[name] and (name, options[name]) != ("batch", 1)}
    if given & {"branch", "setup"}:
        raise BadParameter("--branch and --setup need --worktrees")
    if given & {"verify_jobs", "batch"}:
        raise BadParameter("--verify-jobs and --batch need --worktrees")
    if named := given & {"review", "remote", "tests", "audit", "ahead", "base", "pr"}:
        raise BadParameter(f"--{min(named)} needs --worktrees")
