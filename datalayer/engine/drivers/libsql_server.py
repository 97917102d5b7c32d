"""A libSQL server (sqld), through libsql-client's WebSocket connection. Nothing else imports that library.

Its dbapi2 front sends one statement per round trip and drops the connection on a reply over 4 MB, so this uses
the connection underneath. The library is archived, so that will not change.
"""

import asyncio
import json
import os
import re
import threading
from base64 import urlsafe_b64decode
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
from libsql_client import LibsqlError
from libsql_client.config import _expand_config
from libsql_client.hrana.client import _config_to_url
from libsql_client.hrana.conn import HranaConn
from libsql_client.hrana.convert import _error_from_proto, _value_from_proto, _value_to_proto

from datalayer.engine.drivers.addresses import public_name, public_reason
from datalayer.engine.drivers.base import Mode, Row, Rows, Statement
from datalayer.engine.drivers.sqlite_dialect import SqliteDriver, translate
from datalayer.engine.drivers.statements import argument_names
from datalayer.errors import Interrupted, ReadOnlyStore, StoreError

T = TypeVar("T")

CONNECT_SECONDS = 5
REPLY_SECONDS = 60
MESSAGE_CHARACTERS = 500_000
STAGE_FROM_ROWS = 2000
STAGING_LIFETIME = 24 * 3600
FIRST_PAGE_ROWS = 10_000
TRANSIENT_CODES = re.compile("TRANSACTION_|SQLITE_BUSY|STREAM_|HRANA_WEBSOCKET|CLIENT_CLOSED")


class _Sockets:
    """The one method of an aiohttp session that the library calls, without the cap on replies."""

    def __init__(self) -> None:
        self.session = aiohttp.ClientSession()

    async def ws_connect(self, url: str, **options: Any) -> aiohttp.ClientWebSocketResponse:
        return await self.session.ws_connect(url, max_msg_size=0, **options)  # type: ignore[no-any-return]


class LibsqlServerDriver(SqliteDriver):
    inserts_at_once = False
    poll_seconds = 0.1

    def __init__(self, url: str) -> None:
        self.name = public_name(url)
        self._url = url
        try:
            self._config = _expand_config(url, auth_token=os.environ.get("JETPACK_DB_TOKEN") or None, tls=None)
            self._address = _config_to_url(self._config)
        except (LibsqlError, ValueError):
            raise StoreError(f"{self.name} is not a valid URL. Put the token in JETPACK_DB_TOKEN") from None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stream: Any = None
        self._opening: list[Statement] = []
        self._in_transaction = self._is_writing = False

    def _call(self, request: Coroutine[Any, Any, T], seconds: float) -> T:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            self._thread.start()
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(request, seconds), self._loop).result()

    async def _connect(self) -> None:
        self._sockets = _Sockets()
        self._connection = HranaConn(self._sockets, self._address, self._config.auth_token)
        self._stream = self._connection.open_stream()
        await self._connection.wait_connected()

    async def _disconnect(self) -> None:
        try:
            await self._connection.close()
        finally:
            await self._sockets.session.close()

    async def _run(self, statements: Sequence[Statement]) -> list[Row]:
        """Run a batch, each step only if the previous one succeeded. Otherwise, if the server timed the transaction
        out, the remaining steps would each autocommit."""
        steps = [{"stmt": _encode(*statement)} for statement in statements]
        for index, step in enumerate(steps[1:]):
            step["condition"] = {"type": "ok", "step": index}
        reply = await self._stream.batch({"steps": steps})
        for error in reply["step_errors"]:
            if error:
                raise _error_from_proto(error)
        return [tuple(map(_value_from_proto, row)) for row in reply["step_results"][-1]["rows"]]

    def begin(self, mode: Mode) -> None:
        self._is_writing = mode != "read"
        self._opening = [("BEGIN IMMEDIATE" if self._is_writing else "BEGIN", {})]

    def send(self, statements: Sequence[Statement]) -> list[Row]:
        opening, self._opening = self._opening, []
        if opening:
            self._in_transaction = True
        try:
            if self._stream is None:
                self._call(self._connect(), CONNECT_SECONDS)
            *earlier, last = _in_messages(translate(*statement) for statement in (*opening, *statements))
            for message in earlier:
                self._call(self._run(message), REPLY_SECONDS)
            try:
                return self._call(self._run(last), REPLY_SECONDS)
            except LibsqlError as error:
                if error.code != "RESPONSE_TOO_LARGE":
                    raise
                return self._paged(*last[-1])
        except (LibsqlError, aiohttp.ClientError, OSError) as error:
            raise self._explain(error) from None

    def _paged(self, sql: str, arguments: Any) -> list[Row]:
        """Fetch a result that exceeds the server's reply limit in pages. The transaction keeps them consistent."""
        rows: list[Row] = []
        size = FIRST_PAGE_ROWS
        while True:
            try:
                page = f"SELECT * FROM ({sql}) LIMIT {size} OFFSET {len(rows)}"
                found = self._call(self._run([(page, arguments)]), REPLY_SECONDS)
            except LibsqlError as error:
                if error.code != "RESPONSE_TOO_LARGE" or size == 1:
                    raise
                size = max(size // 4, 1)
                continue
            rows += found
            if len(found) < size:
                return rows
            size = min(size * 2, FIRST_PAGE_ROWS)

    def insert(self, rows: Rows) -> list[Statement]:
        values = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(rows.columns)))
        sql = f"INSERT INTO {rows.table} ({', '.join(rows.columns)}) SELECT {values} FROM json_each(:rows)"
        encoded = (json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in rows.values)
        return [(sql, {"rows": f"[{','.join(chunk)}]"}) for chunk in _chunks(encoded, len)]

    def stages(self, row_count: int) -> bool:
        return row_count >= STAGE_FROM_ROWS

    def stage(self, tables: Sequence[Rows]) -> list[str]:
        """The server aborts a transaction that keeps another writer waiting for 5 s. So rows are uploaded to staging
        tables in many short transactions, and the final one only copies them on the server."""
        now = self.send([("SELECT {now} / 1000", {})])[0][0]
        for (left,) in self.send([("SELECT name FROM sqlite_master WHERE name GLOB 'staged_[0-9]*'", {})]):
            if int(left.split("_")[1]) < now - STAGING_LIFETIME:
                self.send([(f"DROP TABLE IF EXISTS {left}", {})])
        publishing = []
        for rows in tables:
            staged = f"staged_{now}_{os.urandom(6).hex()}"
            columns = ", ".join(rows.columns)
            self.send([(f"CREATE TABLE {staged} ({columns})", {})])
            for statement in self.insert(rows._replace(table=staged)):
                self.send([statement])
            publishing += [f"INSERT INTO {rows.table} ({columns}) SELECT * FROM {staged}", f"DROP TABLE {staged}"]
        return publishing

    def commit(self, statements: Sequence[Statement], *, wake: bool) -> None:
        self.send([*statements, ("COMMIT", {})])
        self._in_transaction = False

    def rollback(self) -> None:
        self._opening = []
        if self._in_transaction and self._stream:
            try:
                self._call(self._run([("ROLLBACK", {})]), CONNECT_SECONDS)
            except (LibsqlError, aiohttp.ClientError, OSError):
                self.close()
        self._in_transaction = False

    def close(self) -> None:
        if self._loop is None:
            return
        with suppress(LibsqlError, aiohttp.ClientError, OSError):
            self._call(self._disconnect(), 1)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._loop = self._stream = None

    def _explain(self, error: Exception) -> StoreError:
        reason = public_reason(error, self._url, self._config.auth_token)
        self.close()
        if isinstance(error, aiohttp.InvalidURL | aiohttp.ClientSSLError) or getattr(error, "status", 500) < 500:
            return StoreError(f"cannot use {self.name}: {reason}. It must be a libSQL server that accepts WebSockets")
        if not isinstance(error, LibsqlError) or TRANSIENT_CODES.match(error.code):
            if self._is_writing and _is_read_only(self._config.auth_token or ""):  # sqld hangs up, and gives no reason.
                return ReadOnlyStore(f"the token for {self.name} is read-only. Use one that may write")
            return Interrupted(f"cannot reach {self.name}: {reason}. Check that the server is running")
        if error.code.startswith("AUTH"):
            return StoreError(f"{self.name} refused us: {reason}. Check JETPACK_DB_TOKEN")
        if error.code in ("SQLITE_READONLY", "BLOCKED"):
            return ReadOnlyStore(f"{self.name} is read-only: {reason}. Use a token that may write")
        return StoreError(f"cannot use {self.name}: {reason}. See the server's log")


def _is_read_only(token: str) -> bool:
    """Whether a JWT for sqld allows only reading. Its claim `p` lists rights by scope, and `a` is the older form."""
    with suppress(ValueError, IndexError, AttributeError):
        claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
        if rights := claims.get("p"):
            return {right for right, scopes in rights.items() if scopes} <= {"ro", "roa"}
        return claims.get("a") in ("ro", "roa")
    return False


def _encode(sql: str, arguments: Any) -> dict[str, Any]:
    used = argument_names(sql)  # The server refuses an argument that is not used.
    named = [{"name": name, "value": _value_to_proto(arguments[name])} for name in used]
    return {"sql": sql, "named_args": named, "want_rows": True}


def _in_messages(statements: Iterable[Statement]) -> Iterator[list[Statement]]:
    return _chunks(statements, lambda statement: len(statement[0]) + sum(len(str(v)) for v in statement[1].values()))


def _chunks(things: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    chunk: list[T] = []
    size = 0
    for thing in things:
        if size >= MESSAGE_CHARACTERS:
            yield chunk
            chunk, size = [], 0
        chunk.append(thing)
        size += size_of(thing)
    if chunk:
        yield chunk
