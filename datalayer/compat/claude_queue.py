"""A repository's queue of messages for coding sessions.

A message is a root task with a `message_id`, whose description is its exact text. A session's own messages are reserved
for it, in a lane that fleets do not claim from. A shared message is an ordinary task until a session claims it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from datalayer.compat.bodies import body_of, title_of
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import HasDependents, Held, LeaseLost, NotFound
from datalayer.model import validation
from datalayer.model.ordering import order_by
from datalayer.model.records import Proof, Task
from datalayer.model.terms import Terms, make_terms
from datalayer.model.transitions import OPEN
from datalayer.registries import organisations
from datalayer.tasks import claims, dependencies, rows, tree
from datalayer.tasks.lifecycle import move

ID = r"q-[0-9]{20}-[0-9]{8}T[0-9]{6}Z"
SESSION_LANE = "claude-queue"
AGENT_PREFIX = "claude-queue:"
# A lease normally ends with the turn. This limit only matters if the session is killed.
LEASE = timedelta(hours=12)
LEFT = "its session has ended"

ANY = "message_id IS NOT NULL AND org = :org AND repository = :repository"
QUEUED = f"{ANY} AND closed_at IS NULL"
# The index is by status and then owner. PostgreSQL reads one owner's part of it only if a single status is named.
READY = f"{QUEUED} AND status = 'ready'"
# First in, first out, unless a person has moved one.
IN_ORDER = order_by("priority", "placement", "age")


class QueueClient(NamedTuple):
    repository: str
    owners: tuple[str, ...]
    """The names of its session, if it has one. New messages get the first."""
    name: str
    """The name under which it claims. Sessions may share an owner, but each has its own name."""

    @property
    def agent(self) -> str:
        return validation.line(AGENT_PREFIX + self.name, "session")


class Message(NamedTuple):
    id: str
    task: Task

    @property
    def text(self) -> str:
        return body_of(self.task)

    @property
    def left(self) -> bool:
        return self.task.owner is not None and self.task.note == LEFT


class Incoming(NamedTuple):
    """A message that is to be inserted."""

    id: str
    text: str
    owner: str | None
    created_at: datetime


class Messages:
    """Each method is one transaction, on the messages that the caller can see: its session's, and the shared."""

    def __init__(self, store: Store, caller: QueueClient) -> None:
        self._store = store
        caller = caller._replace(owners=tuple(validation.line(one, "session") for one in caller.owners))
        self._caller = caller
        self._owner = caller.owners[0] if caller.owners else None
        self._arguments: dict[str, Any] = {"repository": caller.repository}
        self._arguments |= {f"owner{index}": owner for index, owner in enumerate(caller.owners)}
        self._scopes = ["owner IS NULL", *(f"owner = :owner{index}" for index in range(len(caller.owners)))]
        self._owned_by_others = " AND ".join(["owner > ''", *(f"NOT {scope}" for scope in self._scopes[1:])])
        self._visible = f"{QUEUED} AND ({' OR '.join(self._scopes)})"

    def add(self, text: str) -> Message:
        validation.text(text, "message")

        def work(tx: Transaction) -> Message:
            last = tx.column(
                f"SELECT message_id FROM items WHERE {ANY} ORDER BY message_id DESC LIMIT 1", **self._arguments
            )
            number = int(last[0].split("-")[1]) + 1 if last else 1
            message_id = f"q-{number:020}-{tx.now:%Y%m%dT%H%M%SZ}"
            return self._insert(tx, [Incoming(message_id, text, self._owner, tx.now)])[0]

        return self._store.write(work)

    def take_in(self, incoming: Sequence[Incoming], *, dry_run: bool) -> list[Message]:
        """Import the messages whose ids are new. Their sessions are marked as ended, so others can adopt them."""

        def work(tx: Transaction) -> list[Message]:
            known = set(tx.column(f"SELECT message_id FROM items WHERE {ANY}", **self._arguments))
            new = [message for message in incoming if message.id not in known]
            if not new:
                return []
            return self._insert(tx, new, "imported", LEFT)

        return self._store.write(work, keep=not dry_run)

    def all(self) -> list[Message]:
        return self._store.read(lambda tx: self._select(tx, f"{self._visible} ORDER BY {IN_ORDER}"))

    def count(self, most: int = validation.MAX_NUMBER) -> int:
        """How many are pending. It stops counting at `most`."""
        parts = (f"SELECT 1 FROM (SELECT 1 FROM items WHERE {where} LIMIT :most) AS part" for where in self._pending())
        sql = f"SELECT count(*) FROM ({' UNION ALL '.join(parts)} LIMIT :most) AS pending"
        return int(self._store.read(lambda tx: tx.column(sql, most=most, **self._arguments))[0])

    def peek(self) -> Message | None:
        return self._store.read(self._first)

    def get(self, message_id: str) -> Message:
        return self._store.read(lambda tx: self._get(tx, message_id))

    def claim(self) -> Message | None:
        """Claim the first message. A shared one is reserved for this session, even after the lease expires."""

        def work(tx: Transaction) -> Message | None:
            if not (message := self._first(tx)):
                return None
            if self._owner:
                self._reserve(tx, [message.task])
            terms = make_terms(self._caller.agent, lease=LEASE, owner=self._owner)
            return Message(message.id, claims.take(tx, message.task.id, terms).task)

        return self._store.write(work)

    def complete(self, message_id: str) -> Message:
        def work(tx: Transaction) -> Message:
            hold, _ = claims.complete(tx, self._proof(tx, message_id), "marked as done in the Claude Code queue")
            return Message(message_id, hold.task)

        return self._store.write(work)

    def retry(self, message_id: str) -> Message:
        def work(tx: Transaction) -> Message:
            task = claims.prove(tx, self._proof(tx, message_id)).task
            claims.release(tx, task, None)
            return Message(message_id, task)

        return self._store.write(work)

    def remove(self, message_id: str | None) -> list[Message]:
        """Drop one message, or all."""

        def work(tx: Transaction) -> list[Message]:
            messages = [self._get(tx, message_id)] if message_id else self._select(tx, self._visible)
            to_drop = {message.task.id: message.task for message in messages}
            for task in dependencies.dependents(tx, to_drop):
                if not task.closed and task.id not in to_drop:
                    needed = next(needs for needs in task.dependencies if needs in to_drop)
                    raise HasDependents(f"{task.id} waits for a message. Drop that with: jetpack drop {needed}")
            move(tx, list(to_drop.values()), "dropped", "removed from the Claude Code queue")
            return messages

        return self._store.write(work)

    def of_other_sessions(self) -> list[Message]:
        return self._store.read(self._others)

    def any_owner_begins(self, prefix: str) -> bool:
        """Whether the owner of any pending message, in any session, starts with `prefix`."""
        where = f"{READY} AND owner >= :prefix AND owner < :prefix || '~'"
        sql = f"SELECT 1 FROM items WHERE {where} ORDER BY owner LIMIT 1"
        return bool(self._store.read(lambda tx: tx.rows(sql, prefix=prefix, **self._arguments)))

    def count_left(self) -> int:
        sql = f"SELECT count(*) FROM items WHERE {READY} AND {self._owned_by_others} AND note = :left"
        return int(self._store.read(lambda tx: tx.column(sql, left=LEFT, **self._arguments))[0])

    def adopt(self, names: Sequence[str], *, force: bool) -> list[Message]:
        """Take over the named messages and sessions, or else all that ended sessions have left."""

        def work(tx: Transaction) -> list[Message]:
            others = self._others(tx)
            if unknown := set(names).difference(*((message.id, message.task.owner) for message in others)):
                raise NotFound(f"no other session has messages as {min(unknown)}. See: claude-queue sessions")
            if names:
                chosen = [message for message in others if message.id in names or message.task.owner in names]
            else:
                chosen = [message for message in others if message.left]
            active = [message for message in chosen if message.task.held]
            if active and not force:
                raise Held(f"{active[0].id} is active in its session. If that has ended, use: adopt --force")
            move(tx, [message.task for message in active], "released", "its session was given up")
            self._reserve(tx, [message.task for message in chosen])
            return chosen

        return self._store.write(work)

    def is_working(self) -> bool:
        return bool(self._store.read(self._held))

    def end_turn(self) -> None:
        """Expire the caller's leases, so that its messages are offered again. It may still complete them."""
        self._store.write(lambda tx: move(tx, self._held(tx), "expired", "the turn ended"))

    def mark_session(self, *, ended: bool) -> None:
        """Record that the session has ended or restarted. Either way, its leases expire."""

        def to_mark(tx: Transaction) -> list[Task]:
            own = [message for scope in self._scopes[1:] for message in self._select(tx, f"{READY} AND {scope}")]
            return [message.task for message in own if message.left != ended]

        def work(tx: Transaction) -> None:
            move(tx, self._held(tx), "expired", "the session ended")
            rows.change(tx, to_mark(tx), note=LEFT if ended else None)

        if self._store.read(lambda tx: self._held(tx) or to_mark(tx)):
            self._store.write(work)

    def _select(self, tx: Transaction, where: str, **arguments: Any) -> list[Message]:
        found = tx.rows(f"SELECT message_id, {rows.TASK} FROM items WHERE {where}", **self._arguments, **arguments)
        messages = (Message(row[0], rows.to_task(row[1:])) for row in found)
        return [message for message in messages if message.task.claimable]

    def _pending(self) -> list[str]:
        """A condition and order for each owner, so that each is one range of the index. PostgreSQL is sure to read
        that only if the owner is named in the order too."""
        return [f"{READY} AND {scope} AND assignee <> 'human' ORDER BY owner, {IN_ORDER}" for scope in self._scopes]

    def _first(self, tx: Transaction) -> Message | None:
        firsts = ", ".join(f"(SELECT seq FROM items WHERE {where} LIMIT 1)" for where in self._pending())
        return next(iter(self._select(tx, f"seq IN ({firsts}) ORDER BY {IN_ORDER}")), None)

    def _get(self, tx: Transaction, message_id: str, what: str = "message") -> Message:
        for message in self._select(tx, f"{ANY} AND message_id = :id", id=message_id):
            if not message.task.closed and message.task.owner in (None, *self._caller.owners):
                return message
        raise NotFound(f"{what} not found: {message_id}")

    def _proof(self, tx: Transaction, message_id: str) -> Proof:
        """A proof for the message's claim. Scripts send no token, so the stored one is used if a session claimed it."""
        task = self._get(tx, message_id, "active message").task
        token, terms = rows.row_of(tx, task.id, "token, terms")
        if not token:
            raise NotFound(f"active message not found: {message_id}")
        agent = Terms.load(terms).agent
        if not agent.startswith(AGENT_PREFIX):
            raise LeaseLost(f"{message_id} was claimed by {agent}, outside the queue. See: jetpack show {task.id}")
        return Proof(task.id, token=token)

    def _others(self, tx: Transaction) -> list[Message]:
        return self._select(tx, f"{QUEUED} AND status IN {OPEN} AND {self._owned_by_others} ORDER BY {IN_ORDER}")

    def _held(self, tx: Transaction) -> list[Task]:
        mine = "lease_until IS NOT NULL AND assigned_agent = :agent AND org = :org ORDER BY lease_until"
        return rows.select(tx, mine, agent=self._caller.agent)

    def _reserve(self, tx: Transaction, tasks: Sequence[Task]) -> None:
        """Make the caller the owner of these tasks. A change of owner invalidates the token of any earlier claim."""
        moved = [task for task in tasks if task.owner != self._owner]
        rows.change(tx, moved, token=None, **_reservation(self._owner))
        rows.change(tx, [task for task in tasks if task.note == LEFT], note=None)
        for task in moved:
            tx.log(task.id, "edited", f"owner ({self._owner or 'shared'})")

    def _insert(
        self, tx: Transaction, incoming: Sequence[Incoming], why: str = "", note: str | None = None
    ) -> list[Message]:
        organisations.require_organisation(tx)
        blank = tree.draft(tx, None, self._caller.repository, {"title": "", "max_attempts": None})
        tasks = [
            replace(
                blank,
                id=validation.root_id(number),
                title=title_of(message.text),
                description=message.text,
                created_at=message.created_at,
                note=message.owner and note,
                **_reservation(message.owner),
            )
            for number, message in enumerate(incoming, start=validation.last_number(blank.id))
        ]
        tree.insert(tx, tasks, why, {"message_id": [message.id for message in incoming]})
        return [Message(message.id, task) for message, task in zip(incoming, tasks, strict=True)]


def _reservation(owner: str | None) -> dict[str, Any]:
    return {"owner": owner, "lane": SESSION_LANE if owner else "default"}
