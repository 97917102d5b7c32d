"""Keeps what the last look at a pull request found, and reads it back for the board.

Agents can read the store, so the comments that give no work are kept apart from it: among the user's own state, which
the sandbox hides. The store has only their number.
"""

import json
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts.folders import state_folder, write_whole
from coordinator.delivery.following.findings import Look, Shown
from coordinator.github.model import Check, Result
from coordinator.secrets.masking import mask
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import ReadOnlyStore
from datalayer.registries import feedback, looks
from datalayer.registries.deliveries import PullRequest
from datalayer.registries.feedback import Feedback
from datalayer.tasks import rows

MOST_COMMENTS = 100
MOST_OF_COMMENT = 4000


class LastLook(NamedTuple):
    time: datetime
    state: str
    summary: str
    is_green: bool
    is_outdated: bool
    """jetpack has pushed since."""
    checks: list[Check]
    comments: list[Shown]
    """Of those that give no work, the ones that this machine has kept."""
    more_comments: int


class Standing(NamedTuple):
    request: PullRequest
    look: LastLook | None
    tasks: list[tuple[Feedback, Task]]
    """Those that its checks and comments have become."""

    @property
    def state(self) -> str:
        is_known_to_have_ended = self.request.state != "open"
        return self.look.state if self.look and not is_known_to_have_ended else self.request.state


def keep(store: Store, request: PullRequest, look: Look) -> None:
    checks = [it._replace(name=mask(it.name), description="")._asdict() for it in look.checks]
    found = {
        "state": look.state,
        "summary": mask(look.summary.replace(f"{look.url}: ", "").replace(look.url, "It")),
        "is_green": look.is_green,
        "pushed": request.pushed,
        "checks": checks,
        "comments": len(look.comments),
    }
    with suppress(OSError):  # The board then says how many there are, and links to them.
        _keep_comments(look)
    with suppress(ReadOnlyStore):
        store.write(lambda tx: looks.save(tx, look.url, found))


def _keep_comments(look: Look) -> None:
    file = _file_of(look.url)
    if not look.comments:
        file.unlink(missing_ok=True)
        return
    latest = [it._replace(body=mask(it.body)[:MOST_OF_COMMENT])._asdict() for it in look.comments[-MOST_COMMENTS:]]
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(file, json.dumps(latest).encode())


def standing(tx: Transaction, request: PullRequest) -> Standing:
    if not request.url:
        return Standing(request, None, [])
    records = feedback.of(tx, request.url)
    tasks = rows.get_all(tx, [record.item_id for record in records])
    return Standing(request, _read(tx, request, request.url), [(it, tasks[it.item_id]) for it in records])


def _read(tx: Transaction, request: PullRequest, url: str) -> LastLook | None:
    stored = looks.get(tx, url)
    if not stored:
        return None
    time, found = stored
    checks = [Check(**it)._replace(result=Result(it["result"])) for it in found["checks"]]
    comments = _kept_comments(url) if found["comments"] else []
    return LastLook(
        time=time,
        state=found["state"],
        summary=found["summary"],
        is_green=found["is_green"],
        is_outdated=found["pushed"] != request.pushed,
        checks=sorted(checks, key=lambda check: list(Result).index(check.result)),
        comments=comments,
        more_comments=max(found["comments"] - len(comments), 0),
    )


def _kept_comments(url: str) -> list[Shown]:
    with suppress(OSError, ValueError, TypeError):
        return [Shown(**comment) for comment in json.loads(_file_of(url).read_bytes())]
    return []


def _file_of(url: str) -> Path:
    return state_folder() / "comments" / sha256(url.encode()).hexdigest()[:16]
