"""Which store, which project and which session a command is about."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from coordinator.service.operations import Service
from datalayer import NotFound
from datalayer.compat.claude_queue import Messages, QueueClient
from datalayer.engine import location

# A state folder names a session only by a key, which that session can work out if it is resumed.
IMPORTED = "imported-"


def in_a_fleet() -> bool:
    return bool(os.environ.get("JETPACK_TASK_ID"))


class Scope(NamedTuple):
    """What the command line or a hook's event says. The environment fills in the rest."""

    project: str | None = None
    state_dir: str | None = None
    db: str | None = None
    org: str | None = None
    shared: bool = False
    session_id: str | None = None

    @property
    def folder(self) -> Path:
        given = self.project or os.environ.get("CLAUDE_PROJECT_DIR") or "."
        if not os.path.isdir(given):
            raise NotFound(f"project directory does not exist: {given}")
        return Path(given).resolve()

    @property
    def client_session(self) -> str | None:
        return self.session_id or os.environ.get("CLAUDE_CODE_SESSION_ID")

    @property
    def session(self) -> str | None:
        """An agent of `jetpack run` has none, though it inherits the variables of whichever session began the run."""
        if self.shared or in_a_fleet():
            return None
        if "CLAUDE_QUEUE_SESSION" in os.environ:
            return os.environ["CLAUDE_QUEUE_SESSION"] or None
        named = os.environ.get("CLAUDE_SESSION_ID") or os.environ.get("CLAUDE_CODE_HOST_SESSION_ID")
        return named or self.client_session

    @property
    def store(self) -> str | None:
        """None for the project's own. A state folder is there to keep a queue apart, so it holds a store."""
        for given, is_folder in (
            (self.db, False),
            (self.state_dir, True),
            (os.environ.get("JETPACK_DB"), False),
            (os.environ.get("CLAUDE_QUEUE_STATE_DIR"), True),
        ):
            if given:
                return location.absolute(os.path.join(given, "jetpack.db") if is_folder else given)
        return None


class SessionQueue(NamedTuple):
    jetpack: Service
    messages: Messages
    caller: QueueClient
    session: str | None
    folder: Path

    @property
    def store(self) -> str:
        return self.jetpack.store_name


def key(identity: str) -> str:
    """What claude-queue names a project's or a session's folder."""
    import hashlib  # It would be a twentieth of a hook's time.

    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]


def identify(folder: Path) -> tuple[str, Path]:
    """claude-queue's identity of a project, and the root of its worktree."""
    for top in (folder, *folder.parents):
        if common := location.common_directory(top / ".git"):
            return f"git:{common}", top
    return f"dir:{folder}", folder


def backlog_of(jetpack: Service, session: str | None = None, name: str | None = None) -> SessionQueue:
    """That of the current folder. Outside git, folders that share a store still have a backlog each."""
    folder = Path.cwd()
    owners = (session,) if session else ()
    caller = QueueClient(jetpack.repository or str(folder), owners, name or session or location.default_agent())
    if session and jetpack.messages(caller).any_owner_begins(IMPORTED):
        caller = caller._replace(owners=(session, IMPORTED + key(f"session:{session}")))
    return SessionQueue(jetpack, jetpack.messages(caller), caller, session, folder)


@contextmanager
def open_backlog(scope: Scope) -> Iterator[SessionQueue]:
    store, org = scope.store, scope.org or os.environ.get("JETPACK_ORG") or "default"
    with chdir(scope.folder), Service.open(store, org=org, create=False) as jetpack:
        yield backlog_of(jetpack, scope.session, scope.client_session)
