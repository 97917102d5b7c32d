"""The bearer tokens of the server. Only their hashes are stored."""

import builtins
import os
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Exists, NotFound
from datalayer.model import validation
from datalayer.model.records import from_millis
from datalayer.registries.organisations import no_organisation

Scope = Literal["read", "write", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


class Token(NamedTuple):
    name: str
    scope: Scope
    org: str | None
    """The one organisation that it may see, if it is bound to one."""
    created_at: datetime


def new_secret() -> str:
    return f"jp_{os.urandom(24).hex()}"


def _digest(secret: str) -> str:
    """A secret is 192 random bits, so a slow or salted hash would add nothing."""
    from hashlib import sha256  # Imported here to keep start-up fast.

    return sha256(secret.encode(errors="replace")).hexdigest()


def _select(tx: Transaction, clause: str, **arguments: str) -> list[Token]:
    rows = tx.rows(f"SELECT name, scope, org, created_at FROM tokens {clause}", **arguments)
    return [Token(name, scope, org, from_millis(millis)) for name, scope, org, millis in rows]


class Tokens:
    """Tokens belong to the whole store, not to the organisation that it was opened for."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, name: str, scope: str, org: str | None = None) -> str:
        """Return the secret, which can never be read again."""
        name = validation.line(name, "token's name")
        scope = validation.choice(scope, "scope", SCOPES)
        if org is not None:
            org = validation.line(org, "organisation")
        secret = new_secret()

        def work(tx: Transaction) -> None:
            if org and not tx.rows("SELECT 1 FROM organisations WHERE name = :org", org=org):
                raise no_organisation(org)
            sql = "INSERT INTO tokens VALUES (:name, :hash, :scope, :org, :now) ON CONFLICT DO NOTHING RETURNING name"
            inserted = tx.rows(sql, name=name, hash=_digest(secret), scope=scope, org=org)
            if not inserted:
                raise Exists(f"the token {name!r} exists. Choose another name, or first: jetpack token revoke NAME")
            tx.log(None, "token created", f"{name} ({scope})", org=org)

        self._store.write(work)
        return secret

    def revoke(self, name: str) -> None:
        name = validation.line(name, "token's name")

        def work(tx: Transaction) -> None:
            orgs = tx.column("DELETE FROM tokens WHERE name = :name RETURNING org", name=name)
            if not orgs:
                raise NotFound(f"there is no token {name!r}. See: jetpack token list")
            tx.log(None, "token revoked", name, org=orgs[0])

        self._store.write(work)

    def find(self, secret: str) -> Token | None:
        return next(iter(self._store.read(lambda tx: _select(tx, "WHERE hash = :hash", hash=_digest(secret)))), None)

    def list(self) -> builtins.list[Token]:
        return self._store.read(lambda tx: _select(tx, "ORDER BY name"))
