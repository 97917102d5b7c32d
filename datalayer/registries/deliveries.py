"""What each plan's work is for: its base, its pull request, and the tasks that merge what has come in from those."""

from typing import Literal, NamedTuple

from datalayer.engine.transaction import Transaction

OURS = "EXISTS (SELECT 1 FROM items WHERE id = item_id AND org = :org)"


class Base(NamedTuple):
    item_id: str
    """A plan, or a task that is in none."""
    ref: str
    """In full, such as refs/heads/main."""
    branch: str
    """The integration branch that follows it."""


class PullRequest(NamedTuple):
    """A delivery that has been pushed. Items that were delivered together each have a copy."""

    item_id: str
    remote: str
    head: str
    """The name of its branch on `remote`."""
    base_remote: str
    base: str
    """The name of the branch on `base_remote` that it is to be merged into."""
    pushed: str
    """The last commit that jetpack has pushed."""
    url: str | None = None
    """None on a host that is not GitHub, and until it has been opened."""
    number: int | None = None
    state: Literal["open", "merged", "closed"] = "open"
    is_draft: bool | None = False
    """As jetpack last set it. None while it asks GitHub for a change, which may or may not be made."""

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.head}"


class Incoming(NamedTuple):
    """Commits of others that an integration branch is to take in."""

    name: str
    commit: str
    since: tuple[str, ...] = ()
    """Commits that both sides count as having, though one of them has only their changes, or has undone them."""
    is_base: bool = True
    """If not, they were added to a delivered branch."""


def _save(tx: Transaction, table: str, values: dict[str, object]) -> None:
    tx.run(f"DELETE FROM {table} WHERE item_id = :id", id=values["item_id"])
    tx.run(f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)})", **values)


def bases(tx: Transaction) -> dict[str, Base]:
    found = tx.rows(f"SELECT {', '.join(Base._fields)} FROM bases WHERE {OURS} ORDER BY item_id")
    return {row[0]: Base(*row) for row in found}


def save_base(tx: Transaction, base: Base) -> None:
    _save(tx, "bases", base._asdict())


def pull_requests(tx: Transaction) -> list[PullRequest]:
    found = tx.rows(f"SELECT {', '.join(PullRequest._fields)} FROM pull_requests WHERE {OURS} ORDER BY item_id")
    requests = map(PullRequest._make, found)
    return [it._replace(is_draft=None if it.is_draft is None else bool(it.is_draft)) for it in requests]


def save_pull_request(tx: Transaction, request: PullRequest) -> None:
    is_draft = None if request.is_draft is None else int(request.is_draft)
    _save(tx, "pull_requests", request._asdict() | {"is_draft": is_draft})


def merges(tx: Transaction, where: str, **arguments: object) -> dict[str, Incoming]:
    """What each task that was added for a merge is to bring in."""
    sql = f"SELECT item_id, name, commit_id, since, is_base FROM merges WHERE {where} ORDER BY item_id"
    return {
        item_id: Incoming(name, commit, tuple(since.split()), bool(is_base))
        for item_id, name, commit, since, is_base in tx.rows(sql, **arguments)
    }


def open_merges(tx: Transaction, branch: str) -> dict[str, Incoming]:
    is_open = "item_id IN (SELECT id FROM items WHERE org = :org AND closed_at IS NULL)"
    return merges(tx, f"branch = :branch AND {is_open}", branch=branch)


def save_merge(tx: Transaction, task_id: str, branch: str, incoming: Incoming) -> None:
    name, commit, since, is_base = incoming
    what = {"name": name, "commit_id": commit, "since": " ".join(since), "is_base": int(is_base)}
    _save(tx, "merges", {"item_id": task_id, "branch": branch, **what})
