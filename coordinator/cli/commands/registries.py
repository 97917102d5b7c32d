"""Commands for the registries: `agent`, `project`, `org` and `token`."""

from collections.abc import Callable, Iterator
from typing import Annotated

from typer import Argument, Option

from coordinator.cli.options import commas
from coordinator.cli.render.layout import heading, row
from coordinator.cli.session import Session, printable
from coordinator.render.json import record_json
from coordinator.reports.briefs import PROJECT_LABELS
from datalayer import Agent, Organisation, Project
from datalayer.registries.tokens import Scope

Name = Annotated[str, Argument(metavar="NAME")]
Context = Annotated[str, Option("--context", metavar="TEXT", help="Text for every brief of the organisation.")]


def _text(help: str) -> object:
    return Option(metavar="TEXT", help=help)


def add_agent(
    session: Session,
    name: Name,
    skills: Annotated[list[str] | None, Option("--skills", metavar="A,B", help="What it can do.")] = None,
) -> None:
    """Register an agent, or replace its skills.

    \b
    Example:
      jetpack agent add ada --skills python,sql
    """
    agent = session.open().data.agents.add(name, commas(skills))
    session.answer(record_json(agent), lambda: _agent_rows([agent]))


def list_agents(session: Session) -> None:
    """List agents, their skills and when they were last seen.

    \b
    Example:
      jetpack agent list
    """
    agents = session.open().data.agents.list()
    session.answer([record_json(agent) for agent in agents], lambda: _agent_rows(agents))


def _agent_rows(agents: list[Agent]) -> Iterator[str]:
    widest = max((len(agent.name) for agent in agents), default=0)
    for name, skills, _, seen in agents:
        yield row(
            (name.ljust(widest), "bold"),
            (f"seen {seen:%F %R} UTC", "dim"),
            last=", ".join(skills) or "(any task)",
        )


def remove_agent(session: Session, name: Name) -> None:
    """Forget an agent. Its claims stay until they end.

    \b
    Example:
      jetpack agent remove ada
    """
    session.open().data.agents.remove(name)
    session.answer({"removed": name}, lambda: [printable(f"Removed {name}.")])


def _project_command(verb: str, help: str) -> Callable[..., None]:
    def command(
        session: Session,
        name: Name,
        working_dir: Annotated[str | None, _text("Where agents work.")] = None,
        stack: Annotated[str | None, _text("Languages, frameworks and services.")] = None,
        commands: Annotated[str | None, _text("How to build, test and run it.")] = None,
        repo: Annotated[str | None, _text("Where its source is.")] = None,
        persona: Annotated[str | None, _text("The role that agents take.")] = None,
        dont_do: Annotated[str | None, _text("What agents must never do.")] = None,
        definition_of_done: Annotated[str | None, _text("What every task must meet.")] = None,
        instructions: Annotated[str | None, _text("Anything else that agents should know.")] = None,
    ) -> None:
        given = (working_dir, stack, commands, repo, persona, dont_do, definition_of_done, instructions)
        context = {field: text for field, text in zip(Project._fields[1:], given, strict=True) if text is not None}
        _show(session, getattr(session.open().data.projects, verb)(name, **context))

    command.__doc__ = help
    return command


def show_project(session: Session, name: Name) -> None:
    """Show a project's context.

    \b
    Example:
      jetpack project show shop
    """
    _show(session, session.open().data.projects.get(name))


def _show(session: Session, project: Project) -> None:
    def lines() -> Iterator[str]:
        yield printable(project.name)
        for label, text in zip(PROJECT_LABELS, project[1:], strict=True):
            if text:
                yield from heading(label)
                yield printable(text)

    session.answer(record_json(project), lines)


def list_projects(session: Session) -> None:
    """List the projects.

    \b
    Example:
      jetpack project list
    """
    projects = session.open().data.projects.list()
    lines = (row((project.name, "bold"), last=project.stack) for project in projects)
    session.answer([record_json(project) for project in projects], lambda: lines)


def remove_project(session: Session, name: Name) -> None:
    """Remove a project. Its tasks stay.

    \b
    Example:
      jetpack project remove shop
    """
    session.open().data.projects.remove(name)
    session.answer({"removed": name}, lambda: [printable(f"Removed {name}.")])


def add_org(session: Session, name: Name, context: Context = "") -> None:
    """Add an organisation. Other commands work in it with --org.

    \b
    Example:
      jetpack org add acme --context "We ship on Fridays"
    """
    added = session.open().data.organisations.add(name, context)
    session.answer(record_json(added), lambda: [_org_row(added)])


def edit_org(session: Session, name: Name, context: Context) -> None:
    """Replace an organisation's context.

    \b
    Example:
      jetpack org edit default --context "Write British English"
    """
    edited = session.open().data.organisations.update(name, context)
    session.answer(record_json(edited), lambda: [_org_row(edited)])


def list_orgs(session: Session) -> None:
    """List the organisations.

    \b
    Example:
      jetpack org list
    """
    organisations = session.open().data.organisations.list()
    session.answer([record_json(one) for one in organisations], lambda: map(_org_row, organisations))


def _org_row(organisation: Organisation) -> str:
    return row((organisation.name, "bold"), last=organisation.context)


def create_token(
    session: Session,
    name: Name,
    scope: Annotated[Scope, Option("--scope", help="Claiming needs write.")] = "write",
) -> None:
    """Make a token and print it. It is never shown again.

    With --org, it sees that organisation alone.

    \b
    Example:
      jetpack token create ci --scope write
    """
    secret = session.open().data.tokens.create(name, scope, session.named_org)
    session.answer({"name": name, "scope": scope, "org": session.named_org, "token": secret}, lambda: [secret])


def list_tokens(session: Session) -> None:
    """List the tokens, without their secrets.

    \b
    Example:
      jetpack token list
    """
    tokens = [token for token in session.open().data.tokens.list() if session.named_org in (None, token.org)]
    widest = max((len(token.name) for token in tokens), default=0)
    lines = (
        row((name.ljust(widest), "bold"), (scope.ljust(5), ""), (f"{made:%F}", "dim"), last=org or "(any organisation)")
        for name, scope, org, made in tokens
    )
    session.answer([record_json(token) for token in tokens], lambda: lines)


def revoke_token(session: Session, name: Name) -> None:
    """Revoke a token. A running server refuses it at once.

    \b
    Example:
      jetpack token revoke ci
    """
    session.open().data.tokens.revoke(name)
    session.answer({"revoked": name}, lambda: [printable(f"Revoked {name}.")])


SUBCOMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "agent": {"add": add_agent, "list": list_agents, "remove": remove_agent},
    "project": {
        "add": _project_command("add", 'Add a project.\n\n\b\nExample:\n  jetpack project add shop --stack "Python"'),
        "edit": _project_command(
            "update", 'Edit the context of a project.\n\n\b\nExample:\n  jetpack project edit shop --persona ""'
        ),
        "show": show_project,
        "list": list_projects,
        "remove": remove_project,
    },
    "org": {"add": add_org, "edit": edit_org, "list": list_orgs},
    "token": {"create": create_token, "list": list_tokens, "revoke": revoke_token},
}
