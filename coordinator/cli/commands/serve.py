"""`jetpack serve` and `jetpack mcp`."""

import os
import sys
from typing import Annotated

from typer import BadParameter, Option

from coordinator.cli.options import Agent, commas
from coordinator.cli.session import Session, print_json, say
from datalayer.engine import location
from datalayer.model import validation

DEFAULT_PORT = 8642


def serve(
    session: Session,
    host: Annotated[str, Option("--host", metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, Option("--port", metavar="P", min=0, max=65535, help="The port, or 0 for any free one.")
    ] = DEFAULT_PORT,
    allow_host: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="A name by which clients reach it.")
    ] = None,
    cert: Annotated[str | None, Option("--cert", metavar="FILE", help="A PEM certificate, for HTTPS.")] = None,
    key: Annotated[str | None, Option("--key", metavar="FILE", help="Its private key.")] = None,
) -> None:
    """Serve the REST API, MCP and the board.

    Clients need a token from: jetpack token create NAME

    \b
    Examples:
      jetpack serve
      jetpack serve --host 0.0.0.0 --allow-host ci.test --cert c.pem --key k.pem
    """
    from coordinator.server.http import listener, middleware
    from coordinator.server.store_pool import StorePool

    if key and not cert:
        raise BadParameter("--key needs --cert")
    has_tokens = session.open().data.tokens.list()

    def announce(url: str) -> None:
        session.answer({"url": url}, lambda: [f"Serving on {url}"])
        sys.stdout.flush()
        if not has_tokens:
            say("There is no token yet. Make one with: jetpack token create NAME")
        if not (cert or middleware.is_loopback(host)):
            say("Tokens will cross the network unencrypted. Use --cert and --key, or a proxy with HTTPS.")

    with StorePool(session.another, session.org) as pool:
        hosts = commas(allow_host)
        listener.serve(pool, host=host, port=port, on_ready=announce, allowed_hosts=hosts, certificate=cert, key=key)


def mcp(
    session: Session,
    agent: Agent = None,
    admin: Annotated[bool, Option("--admin", help="Let the client approve, reject and deliver for you.")] = False,
) -> None:
    """Speak MCP on stdin and stdout.

    An agent's client starts this. `jetpack setup` tells it to.

    \b
    Example:
      jetpack mcp --agent ada
    """
    import asyncio
    import signal

    from coordinator.agents.relay import RELAYED, Assignment
    from coordinator.server.auth import Caller
    from coordinator.server.mcp.tools import Toolbox
    from coordinator.server.store_pool import StorePool

    name = validation.line(agent or location.default_agent(), "agent's name")
    job = Assignment.current(session.address(), session.org)
    is_admin = admin and not job and "JETPACK_TASK_ID" not in os.environ
    caller = Caller(name, "admin" if is_admin else "write", session.org, bound=True, job_task=session.job_task)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The SDK's thread that reads stdin cannot be interrupted.
    if session.address() == location.THROUGH_RUN or (job and location.is_sandboxed()):
        asyncio.run(Toolbox(None, caller, job).run_on_stdio())
        return
    with StorePool(session.another, session.org) as pool:
        tools = Toolbox(pool, caller, job)
        if RELAYED in os.environ:
            print_json(asyncio.run(tools.answer_for_run(sys.stdin.read())))
        else:
            asyncio.run(tools.run_on_stdio())
