"""Commands for claims: claim a task, renew or release it, and report the result."""

from datetime import timedelta
from typing import Annotated, Any, NoReturn

from typer import Exit, Option

from coordinator.cli.options import Agent, Id, Plan, commas, duration
from coordinator.cli.session import (
    NOTHING_TO_CLAIM,
    PlanProblems,
    Session,
    print_json,
    printable,
    read_text,
    say,
    say_in_inbox,
)
from coordinator.service.operations import Service
from datalayer import Claim, Proof
from datalayer.engine.location import default_agent
from datalayer.model.records import DEFAULT_BACKOFF, DEFAULT_LEASE

Skills = Annotated[
    list[str] | None,
    Option("--skills", metavar="A,B", help="The agent's skills. With none, it takes anything."),
]
Lane = Annotated[str, Option("--lane", metavar="LANE", help="The lane to look in.")]
Owner = Annotated[str | None, Option("--owner", metavar="NAME", help="Also take tasks reserved for this owner.")]
Lease = Annotated[timedelta | None, duration("--lease", help="How long the claim lasts. Default: 15m.")]
Token = Annotated[str | None, Option("--token", metavar="T", envvar="JETPACK_TOKEN", help="The claim's token.")]
Force = Annotated[bool, Option("--force", help="Act without holding the task. This is logged.")]


def next_(
    session: Session,
    agent: Agent = None,
    skills: Skills = None,
    lane: Lane = "default",
    plan: Plan = None,
    lease: Lease = None,
    owner: Owner = None,
    wait: Annotated[bool, Option("--wait", help="Block while work can still become ready.")] = False,
) -> None:
    """Claim the best ready task and print its brief.

    Exits 3 if there is none, and says why: waiting, drained or stuck.

    \b
    Examples:
      jetpack next --agent ada --skills python,sql
      jetpack next --wait --json | jq -r .brief
    """
    jetpack = session.open()
    filters: dict[str, Any] = {"skills": commas(skills), "lane": lane, "plan": plan, "owner": owner}
    agent = agent or default_agent()
    lease = DEFAULT_LEASE if lease is None else lease
    while True:
        claim = jetpack.next(agent, lease=lease, wait=wait, **filters)
        if claim:
            break
        outlook = jetpack.outlook(agent, **filters)
        if not wait or outlook.reason != "waiting":
            _nothing_to_claim(session, *outlook)
    _print_claim(session, claim)


def peek(
    session: Session,
    agent: Agent = None,
    skills: Skills = None,
    lane: Lane = "default",
    plan: Plan = None,
    owner: Owner = None,
) -> None:
    """Show what `next` would claim, without claiming it.

    \b
    Example:
      jetpack peek --skills frontend
    """
    jetpack = session.open()
    filters: dict[str, Any] = {"skills": commas(skills), "lane": lane, "plan": plan, "owner": owner}
    agent = agent or default_agent()
    task = jetpack.peek(agent, **filters)
    if not task:
        _nothing_to_claim(session, *jetpack.outlook(agent, **filters))
    brief = jetpack.brief(task.id)
    session.answer({"task": task, "brief": brief}, lambda: [printable(brief.rstrip())])


def claim(
    session: Session,
    id: Id,
    agent: Agent = None,
    skills: Skills = None,
    lease: Lease = None,
    owner: Owner = None,
) -> None:
    """Claim one named task and print its brief.

    \b
    Example:
      jetpack claim 1.2.1 --agent ada --lease 1h
    """
    lease = DEFAULT_LEASE if lease is None else lease
    claimed = session.open().claim(id, agent or default_agent(), skills=commas(skills), lease=lease, owner=owner)
    _print_claim(session, claimed)


def start(session: Session, id: Id, token: Token = None, agent: Agent = None, force: Force = False) -> None:
    """Mark a claimed task as started.

    \b
    Example:
      jetpack start 1.2.1 --token "$TOKEN"
    """
    session.confirm(session.open().start(Proof(id, agent, token, force)))


def touch(
    session: Session,
    id: Id,
    lease: Annotated[
        timedelta | None, duration("--lease", help="How long from now. Default: the claim's first lease.")
    ] = None,
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Renew the lease on a task.

    \b
    Example:
      jetpack touch 1.2.1 --lease 1h --token "$TOKEN"
    """
    session.confirm(session.open().renew(Proof(id, agent, token, force), lease))


def release(
    session: Session,
    id: Id,
    delay: Annotated[timedelta | None, duration("--for", help="Let nobody claim it for this long.")] = None,
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Hand a task back, using no attempt.

    \b
    Example:
      jetpack release 1.2.1 --for 10m --token "$TOKEN"
    """
    session.confirm(session.open().release(Proof(id, agent, token, force), delay))


def done(
    session: Session,
    id: Id,
    result: Annotated[str, Option("-r", "--result", metavar="TEXT", help="What was done. Later tasks read it.")],
    and_next: Annotated[bool, Option("--next", help="Claim the next task too, and answer as `next` does.")] = False,
    tests_first: Annotated[
        bool, Option("--tests-first", help="In a run: it wrote only tests, which fail until a later task is done.")
    ] = False,
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Complete a task.

    \b
    Examples:
      jetpack done 1.2.1 -r "Added the users table" --token "$TOKEN"
      jetpack done 1.2.1 -r "Added the users table" --agent ada --next
    """
    jetpack = session.open()
    proof = Proof(id, agent, token, force)
    if and_next:
        return _complete_and_claim(session, jetpack, proof, result)
    task = jetpack.complete(proof, result, tests_first=tests_first)
    if task.result != result:
        say(f"This claim had completed {task.id} already, and its first result stands. To replace it, add --force")
    return session.confirm(task)


def _complete_and_claim(session: Session, jetpack: Service, proof: Proof, result: str) -> None:
    following = jetpack.complete_and_continue(proof, result)
    if not isinstance(following, Claim):
        _nothing_to_claim(session, *following)
    _print_claim(session, following)


def fail(
    session: Session,
    id: Id,
    reason: Annotated[str, Option("-r", "--reason", metavar="TEXT", help="Why. The next attempt reads it.")],
    backoff: Annotated[
        timedelta | None, duration("--backoff", help="The first wait; it doubles. Default: 10s.")
    ] = None,
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Fail this attempt at a task.

    It is tried again after a wait, until its attempts run out.

    \b
    Example:
      jetpack fail 1.2.1 -r "The migration does not apply" --token "$TOKEN"
    """
    backoff = DEFAULT_BACKOFF if backoff is None else backoff
    session.confirm(session.open().fail(Proof(id, agent, token, force), reason, backoff))


def ask(
    session: Session,
    id: Id,
    question: Annotated[str, Option("-r", "--question", metavar="TEXT", help="What a person must decide.")],
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Ask a person a question. The task waits until `retry` answers it.

    \b
    Example:
      jetpack ask 1.2.1 -r "Do sessions expire?" --token "$TOKEN"
    """
    session.confirm(session.open().ask(Proof(id, agent, token, force), question))


def split(
    session: Session,
    id: Id,
    file: Annotated[str, Option("-f", "--file", metavar="FILE", help="A markdown list, or - for stdin.")],
    token: Token = None,
    agent: Agent = None,
    force: Force = False,
) -> None:
    """Replace a task that you hold with subtasks.

    \b
    Example:
      printf -- '- Schema\\n- Queries [after: Schema]\\n' | jetpack split 1.2 -f -
    """
    from planloader import PlanError

    jetpack = session.open()
    proof = Proof(id, agent, token, force)
    markdown = read_text(file)
    try:
        task, waiting = jetpack.adding(session.job_task, lambda: jetpack.split(proof, markdown))
    except PlanError as error:
        raise PlanProblems(file, error.problems) from None
    session.confirm(task)
    say_in_inbox(waiting)


def _print_claim(session: Session, claim: Claim) -> None:
    task = claim.task
    footer = [
        "---",
        f"Your lease ends at {task.lease_until:%F %T} UTC. When you are done, run:",
        "",
        f"    jetpack done {task.id} --token {claim.token} -r RESULT",
        "",
        "The same token serves for touch (renew), fail, ask, split and release.",
    ]
    session.answer(
        {"task": task, "token": claim.token, "brief": claim.brief}, lambda: [printable(claim.brief), *footer]
    )


def _nothing_to_claim(session: Session, reason: str, detail: str) -> NoReturn:
    if session.as_json:
        print_json({"task": None, "reason": reason, "detail": detail})
    else:
        session.say_none(f"{reason}: {detail}")
    raise Exit(NOTHING_TO_CLAIM)
