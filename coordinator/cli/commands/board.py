"""`jetpack board`."""

import sys
from typing import Annotated

from typer import Option

from coordinator.cli.options import Agent
from coordinator.cli.session import Session, say
from datalayer.engine import location
from datalayer.model import validation


def board(
    session: Session,
    port: Annotated[int, Option("--port", metavar="P", min=0, max=65535, help="The port, or 0 for any free one.")] = 0,
    no_open: Annotated[bool, Option("--no-open", help="Only print the link.")] = False,
    agent: Agent = None,
) -> None:
    """Watch and steer the fleet in a browser.

    It serves only this machine, until Ctrl-C. The link signs you in.

    \b
    Example:
      jetpack board
    """
    import threading
    import webbrowser

    from coordinator.server.auth import Caller
    from coordinator.server.board.restarts import cookie_for
    from coordinator.server.http import listener
    from coordinator.server.store_pool import StorePool

    person = Caller(validation.line(agent or location.default_agent(), "agent's name"), "admin", session.org)
    session.open().data.organisations.get(session.org)

    def announce(address: str) -> None:
        url = f"{address}/?token={pool.issue_temporary_token(person, cookie)}"
        session.answer({"url": url}, lambda: [url])
        sys.stdout.flush()
        say("The board is at this link, which signs you in: keep it to yourself. Ctrl-C stops it.")
        if not no_open:  # In a thread, since `webbrowser.open` can block until the browser exits.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with StorePool(session.another, session.org) as pool, cookie_for(session.open().store_name) as cookie:
        listener.serve(pool, host="127.0.0.1", port=port, on_ready=announce)
