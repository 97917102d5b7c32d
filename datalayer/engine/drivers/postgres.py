"""PostgreSQL, through psycopg.

A writer holds one advisory lock, which gives every rule the isolation that it has on a file. Claims and
completions share that lock among themselves, so that their commits can share a disk flush. Statements are prepared and
pipelined through psycopg's libpq layer, because its cursors cost more per statement than the server does.
"""

import re
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, count, islice, repeat
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, PGconn, Ping, TransactionStatus
from psycopg.pq.abc import PGconn as Wire
from psycopg.pq.abc import PGresult

from datalayer.engine.drivers.addresses import public_name, public_reason
from datalayer.engine.drivers.base import Driver, Mode, Row, Rows, Statement, letter_cases
from datalayer.engine.drivers.statements import argument_names, rewrite
from datalayer.errors import Contended, Interrupted, ReadOnlyStore, StoreError

FRAGMENTS = {
    "now": "CAST(date_part('epoch', clock_timestamp()) * 1000 AS bigint)",
    "format": "(SELECT version FROM jetpack_format)",
    "join": "string_agg",
    "matches": "~",
    "locked": "FOR NO KEY UPDATE",
    "unless_locked": "FOR NO KEY UPDATE SKIP LOCKED",
    "text": 'text COLLATE "C"',
    "int": "bigint",
    "strict": "",
    "keyed": "",
}
FROZEN_SECONDS = 5
POOLER_SECONDS = 1
SEARCH_PATH = re.compile(r"(?<!\S)(?:-c ?|--)search_path=([^\s\\]+)(?!\S)")
ROWS_PER_COPY = 2000
LOCK_KEY = 0x6A657470  # "jetp". The lock's other half is the schema, so that stores in one database do not queue.
CONNECTION_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "jetpack",
}
# Every query is written for an index. Without these, a scan planned for a small table stays cached as it grows.
SETTINGS = """
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
SET jit = off; SET plan_cache_mode = force_generic_plan; SET client_min_messages = error;
SET lock_timeout = '1s'; SET idle_in_transaction_session_timeout = '30s';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
SELECT coalesce(CAST(CAST(to_regnamespace(quote_ident(current_schema())) AS oid) AS int), 0)"""
OPENINGS = {
    "read": ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SET LOCAL idle_in_transaction_session_timeout = 0"],
    "write": ["BEGIN ISOLATION LEVEL READ COMMITTED", f"SELECT pg_advisory_xact_lock({LOCK_KEY}, :schema)"],
    "shared": ["BEGIN ISOLATION LEVEL READ COMMITTED", f"SELECT pg_advisory_xact_lock_shared({LOCK_KEY}, :schema)"],
}
# Lock timeout, deadlock, unique violation (a second holder for a file), and not-null violation (see
# `readiness.ONE_CHILD_FEWER`).
CONTENTION_CODES = ("55P03", "40P01", "23505", "23502")
END_FROZEN_WRITER = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND classid = {LOCK_KEY} AND CAST(objid AS int) = :schema
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - :seconds * interval '1 second'"""


@lru_cache(maxsize=512)
def translate(sql: str) -> tuple[bytes, list[str]]:
    names = argument_names(sql)

    def argument(name: str, is_list: bool) -> str:
        placeholder = f"${names.index(name) + 1}"
        return f"= ANY({placeholder})" if is_list else placeholder

    return rewrite(sql, FRAGMENTS, argument).encode(), names


def _literal(value: Any) -> bytes | None:
    if type(value) is str:
        return value.encode()
    if isinstance(value, list):
        quoted = (str(item).replace("\\", "\\\\").replace('"', '\\"') for item in value)
        return ("{" + ",".join(f'"{item}"' for item in quoted) + "}").encode()
    return None if value is None else str(value).encode()


def _results(wire: Wire) -> Iterator[PGresult]:
    """Yield results until the pipeline ends. This polls the socket, because waiting in libpq would hold the GIL."""
    socket = select.poll()
    while True:
        unsent = wire.flush()
        if unsent or wire.is_busy():
            socket.register(wire.socket, select.POLLIN | (select.POLLOUT if unsent else 0))
            socket.poll()
            wire.consume_input()
            continue
        result = wire.get_result()
        if result is None:  # libpq gives None after each statement's result, and also once the connection is lost.
            if wire.status == ConnStatus.BAD:
                raise psycopg.OperationalError(wire.get_error_message())
        elif result.status == ExecStatus.PIPELINE_SYNC:
            return
        else:
            yield result


class PostgresDriver(Driver):
    dialect = "postgres"
    has_shared_lock = True

    def __init__(self, url: str) -> None:
        self.name = public_name(url)
        self._url = url
        try:
            settings: dict[str, Any] = {**CONNECTION_DEFAULTS, **conninfo_to_dict(url), "client_encoding": "utf8"}
            # Poolers refuse `options`, so the schema is set once connected.
            options = settings.pop("options", "")
            search_paths = SEARCH_PATH.findall(options)
            self._search_path = search_paths[-1] if search_paths else None
            self._conninfo = make_conninfo(**settings, options=SEARCH_PATH.sub("", options).strip() or None)
        except psycopg.Error:
            raise StoreError(f"{self.name} is not a valid URL. Check it, and percent-encode the password") from None
        self._db: psycopg.Connection[Any] | None = None
        self._listener: psycopg.Connection[Any] | None = None
        self._opening: list[Statement] = []
        self._mode: Mode = "read"
        self._names = count()

    def _connect(self) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)
        except psycopg.Error as error:
            failure = error
        # libpq gives no code for a failed connection. If the server is up and refuses twice, the error is permanent.
        if PGconn.ping(self._conninfo.encode()) == Ping.OK:
            try:
                return psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)
            except psycopg.Error as error:
                if not re.search("too many|slots are reserved|database system is|closed the connection", str(error)):
                    by_pooler = "unsupported startup parameter" in str(error)
                    advice = (
                        "Leave that out of the URL" if by_pooler else "Check the user, the password and the database"
                    )
                    raise StoreError(f"{self.name} refused us: {public_reason(error, self._url)}. {advice}") from None
        reason = public_reason(failure, self._url)
        raise Interrupted(f"cannot reach {self.name}: {reason}. Check that the server is running") from None

    def _connection(self) -> psycopg.Connection[Any]:
        if self._db is None:
            db = self._connect()
            try:
                is_shared = self._shares_sessions(db)
                if is_shared:
                    db.close()
                    raise StoreError(
                        f"{self.name} is a pooler in transaction or statement mode, and jetpack needs sessions of its "
                        "own. Use session mode, or the server's own address"
                    )
                if self._search_path:
                    db.execute("SELECT set_config('search_path', %s, false)", [self._search_path])
                cursor = db.execute(SETTINGS)
                while cursor.nextset():  # Skip to the result of the last statement.
                    pass
                self._schema: int = cursor.fetchall()[0][0]
            except psycopg.Error as error:
                db.close()
                raise self._explain(error) from None
            self._db = db
            self._loader = Transformer(db)
            self._prepared: dict[bytes, bytes] = {}
        return self._db

    def _shares_sessions(self, db: psycopg.Connection[Any]) -> bool:
        """Whether a pooler gives this connection's server session to other clients between transactions.

        Call this before changing any setting, because those clients would inherit it.
        """

        def session(connection: psycopg.Connection[Any]) -> object:
            return connection.execute("SELECT pg_backend_pid()").fetchall()[0][0]

        first = session(db)
        if first == db.info.backend_pid:  # There is no pooler: one would announce a made-up process id.
            return False
        with closing(self._connect()) as other:
            # Open a transaction as a second client. If sessions are shared, it gets ours, or we get a different one.
            other.pgconn.send_query(b"BEGIN; SELECT pg_backend_pid()")
            if not select.select([other.pgconn.socket], [], [], POOLER_SECONDS)[0]:
                return False  # The second client is waiting for a free session, so ours was not given to it.
            theirs = [result for result in iter(other.pgconn.get_result, None) if result.ntuples]
            shared = any(int(result.get_value(0, 0) or 0) == first for result in theirs) or session(db) != first
            if theirs:
                other.execute("ROLLBACK")
            return shared

    def begin(self, mode: Mode) -> None:
        self._connection()
        # Sent with the first query, to save a round trip. That query's snapshot is taken after the lock is acquired.
        self._opening = [(sql, {"schema": self._schema}) for sql in OPENINGS[mode]]
        self._mode = mode

    def send(self, statements: Sequence[Statement]) -> list[Row]:
        return self._rows(self._results_of(statements)[-1])

    def gather(self, statements: Sequence[Statement], wanted: Sequence[int]) -> list[list[Row]]:
        results = self._results_of(statements)[-len(statements) :]
        return [self._rows(results[position]) for position in wanted]

    def _rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _results_of(self, statements: Sequence[Statement]) -> list[PGresult]:
        opening, self._opening = self._opening, []
        while True:
            try:
                return self._pipeline([*opening, *statements])
            except psycopg.Error as error:
                if self._mode == "shared" and error.sqlstate in CONTENTION_CODES:
                    raise Contended from None
                if not (opening and isinstance(error, psycopg.errors.LockNotAvailable)):
                    raise self._explain(error) from None
            self._end_frozen_writer()

    def _end_frozen_writer(self) -> None:
        """Terminate a lock holder that has waited `FROZEN_SECONDS` for its client. A busy one is left alone."""
        self.rollback()
        try:
            self._pipeline([(END_FROZEN_WRITER, {"schema": self._schema, "seconds": FROZEN_SECONDS})])
        except psycopg.errors.InsufficientPrivilege:
            pass  # Another role's session ends by the idle timeout.
        except psycopg.Error as error:
            raise self._explain(error) from None

    def _pipeline(self, statements: Sequence[Statement]) -> list[PGresult]:
        """Run the statements in one round trip."""
        wire = self._connection().pgconn
        ran: list[PGresult] = []
        try:
            # New statements are prepared in sequence, since one may need a table that an earlier one creates.
            wire.enter_pipeline_mode()
            awaited: list[bytes | None] = []
            for sql, arguments in statements:
                text, names = translate(sql)
                if text not in self._prepared:
                    self._prepared[text] = b"s%d" % next(self._names)
                    wire.send_prepare(self._prepared[text], text)
                    awaited.append(text)
                wire.send_query_prepared(self._prepared[text], [_literal(arguments[name]) for name in names])
                awaited.append(None)
            wire.pipeline_sync()
            failure: psycopg.Error | None = None
            for result, preparing in zip(_results(wire), chain(awaited, repeat(None)), strict=False):
                if result.status == ExecStatus.FATAL_ERROR:
                    failure = failure or error_from_result(result)
                if preparing is None:
                    ran.append(result)
                elif failure:
                    del self._prepared[preparing]
            wire.exit_pipeline_mode()
        except BaseException:
            self.close()  # The pipeline is in an unknown state, so the connection cannot be reused.
            raise
        if failure:
            raise failure
        return ran

    def insert(self, rows: Rows) -> list[Statement]:
        columns = ", ".join(rows.columns)
        values = iter(rows.values)
        chunk = list(islice(values, ROWS_PER_COPY))
        if len(chunk) < ROWS_PER_COPY:
            sql = f"INSERT INTO {rows.table} ({columns}) VALUES ({', '.join(f':{name}' for name in rows.columns)})"
            return [(sql, dict(zip(rows.columns, row, strict=True))) for row in chunk]
        try:
            while chunk:  # In chunks, so that a long load is not mistaken for a frozen writer.
                with self._connection().cursor().copy(f"COPY {rows.table} ({columns}) FROM STDIN") as copy:
                    for row in chunk:
                        copy.write_row(row)
                chunk = list(islice(values, ROWS_PER_COPY))
        except psycopg.Error as error:
            raise self._explain(error) from None
        return []

    def commit(self, statements: Sequence[Statement], *, wake: bool) -> None:
        if wake:
            statements = [*statements, ("NOTIFY jetpack", {})]
        self.send([*statements, ("COMMIT", {})])

    def rollback(self) -> None:
        self._opening = []
        if self._db and self._db.pgconn.transaction_status != TransactionStatus.IDLE:
            try:
                self._pipeline([("ROLLBACK", {})])
            except psycopg.Error:
                self.close()

    def pause(self, seconds: float) -> None:
        """Notifications are hints. Expiry sends none and a lost connection drops them, so the wait is bounded."""
        try:
            if self._listener is None:
                self._listener = self._connect()
                self._listener.execute("LISTEN jetpack")
                return  # Something may have happened before we listened.
            for _ in self._listener.notifies(timeout=min(seconds, 0.5), stop_after=1):
                pass
        except (psycopg.Error, StoreError):
            if self._listener:
                self._listener.close()
            self._listener = None
            time.sleep(min(seconds, self.poll_seconds))

    def version(self) -> int:
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        if ("jetpack_format",) not in self.send([(tables, {})]):
            return 0
        return int(self.send([("SELECT version FROM jetpack_format", {})])[0][0])

    def set_version(self, version: int) -> list[Statement]:
        return [
            ("CREATE SEQUENCE IF NOT EXISTS jetpack_sequence MINVALUE 0", {}),
            ("CREATE TABLE IF NOT EXISTS jetpack_format AS SELECT 0 AS version", {}),
            ("UPDATE jetpack_format SET version = :version", {"version": version}),
        ]

    def containing(self, word: str) -> str:
        return letter_cases(word, lambda sign: sign if sign.isalnum() or not sign.isascii() else "\\" + sign)

    def close(self) -> None:
        for connection in (self._db, self._listener):
            if connection:
                connection.close()
        self._db = self._listener = None

    def _explain(self, error: psycopg.Error) -> StoreError:
        reason = public_reason(error, self._url)
        code = error.sqlstate or "08"
        # A lost connection, a shutdown, an ended session, or a wait for a lock that is not ours.
        if code.startswith(("08", "57P", "25P03", "55P03", "40")):
            self.close()
            return Interrupted(f"lost {self.name}: {reason}. Check that the server is running")
        if code in ("25006", "42501"):
            return ReadOnlyStore(f"{self.name} is read-only for this user: {reason}. Use the primary, or grant rights")
        if code == "53100":
            return StoreError(f"the disk that holds {self.name} is full. Free some space and try again")
        if code == "42P07":
            return StoreError(f"{self.name} holds another program's tables: {reason}. Give jetpack its own database")
        return StoreError(f"cannot use {self.name}: {reason}. See the server's log")
