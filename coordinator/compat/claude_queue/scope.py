"""The scope of a command: its store, its project and its session."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from coordinator.service.operations import Service
from datalayer import NotFound
from datalayer.compat.claude_queue import Messages, QueueClient
from datalayer.engine import location

# The prefix of an imported message's owner. claude-queue stores only a hash of the session id, so the owner is this
# prefix plus the hash, which a resumed session can compute.
IMPORTED = "imported-"


def in_a_fleet() -> bool:
    return bool(os.environ.get("JETPACK_TASK_ID"))


class Scope(NamedTuple):
    """The values from the command line or a hook's event. The properties fall back on the environment."""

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
        """The session whose queue is used, or None for the shared queue.

        An agent of `jetpack run` has none, although it inherits the variables of the session that started the run.
        """
        if self.shared or in_a_fleet():
            return None
        if "CLAUDE_QUEUE_SESSION" in os.environ:
            return os.environ["CLAUDE_QUEUE_SESSION"] or None
        named = os.environ.get("CLAUDE_SESSION_ID") or os.environ.get("CLAUDE_CODE_HOST_SESSION_ID")
        return named or self.client_session

    @property
    def store(self) -> str | None:
        """The store's address, or None for the project's default. A state folder gets its own store, to isolate it."""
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
    """The name of claude-queue's folder for a project or a session."""
    import hashlib  # Imported late: it would add 5% to every hook's run time.

    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]


def identify(folder: Path) -> tuple[str, Path]:
    """claude-queue's identity of a project, and the root of its worktree."""
    for top in (folder, *folder.parents):
        if common := location.common_directory(top / ".git"):
            return f"git:{common}", top
    return f"dir:{folder}", folder


def current_queue(jetpack: Service, session: str | None = None, name: str | None = None) -> SessionQueue:
    """The queue of the current repository or, outside git, of the current folder."""
    folder = Path.cwd()
    owners = (session,) if session else ()
    caller = QueueClient(jetpack.repository or str(folder), owners, name or session or location.default_agent())
    if session and jetpack.messages(caller).any_owner_begins(IMPORTED):
        caller = caller._replace(owners=(session, IMPORTED + key(f"session:{session}")))
    return SessionQueue(jetpack, jetpack.messages(caller), caller, session, folder)


@contextmanager
def open_queue(scope: Scope) -> Iterator[SessionQueue]:
    store = scope.store  # A relative path must be resolved before the folder changes.
    org = scope.org or os.environ.get("JETPACK_ORG") or "default"
    with chdir(scope.folder), Service.open(store, org=org, create=False) as jetpack:
        yield current_queue(jetpack, scope.session, scope.client_session)
