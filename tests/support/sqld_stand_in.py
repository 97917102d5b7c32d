"""A stand-in for sqld: the Hrana 2 WebSocket protocol over SQLite files, one for each URL path.

It enforces what sqld 0.24 is known to do differently from SQLite: the statements and arguments that it refuses,
the cap on replies, what it takes for a write, and the way it ends a transaction that keeps another writer waiting.
"""

import asyncio
import json
import re
import sqlite3
import threading
import time
from itertools import count

from aiohttp import WSMsgType, web

REFUSED = re.compile(r"\s*(PRAGMA\s+(journal_mode|synchronous|busy_timeout)|CREATE\s+TEMP)", re.IGNORECASE)
READS = re.compile(r"\s*(SELECT|WITH|BEGIN|COMMIT|ROLLBACK)\b")


class HranaError(Exception):
    def as_json(self):
        return {"code": self.args[0], "message": self.args[1]}


class Stream:
    def __init__(self, server, path):
        self.server, self.path = server, path
        self.db = sqlite3.connect(path, timeout=0, isolation_level=None)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = OFF")
        self.timed_out = False

    async def execute(self, statement):
        sql = statement["sql"]
        arguments = {arg["name"]: decode(arg["value"]) for arg in statement.get("named_args", [])}
        if REFUSED.match(sql):
            raise HranaError("SQL_PARSE_ERROR", f"unsupported statement: {sql}")
        if arguments.keys() - set(re.findall(r":(\w+)", sql)):
            raise HranaError("ARGS_INVALID", "too many parameters")
        if self.timed_out:
            self.timed_out = False  # Only this statement hears of it. Later ones commit on their own.
            raise HranaError("TRANSACTION_TIMEOUT", "Transaction timed out")
        rows = await self._when_free(sql, arguments)
        if sum(len(value) if isinstance(value, str) else 8 for row in rows for value in row) > self.server.reply_cap:
            raise OverflowError
        return {"cols": [], "rows": [[encode(value) for value in row] for row in rows], "affected_row_count": 0}

    async def _when_free(self, sql, arguments):
        waiting_since, waiting_for = time.monotonic(), None
        while True:
            try:
                rows = self.db.execute(sql, arguments).fetchall()
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise HranaError(error.sqlite_errorname, str(error)) from None
            else:
                if sql == "BEGIN IMMEDIATE":
                    self.server.writers[self.path] = self, object()
                return rows
            if waiting_for != (turn := self.server.writers[self.path]):
                waiting_since, waiting_for = time.monotonic(), turn
            elif time.monotonic() - waiting_since > self.server.timeout:
                turn[0].db.rollback()
                turn[0].timed_out = True
                self.server.timeouts += 1
            await asyncio.sleep(0.002)

    async def batch(self, steps):
        results, errors = [], []
        for step in steps:
            result = error = None
            if "condition" not in step or results[step["condition"]["step"]] is not None:
                try:
                    result = await self.execute(step["stmt"])
                except HranaError as failure:
                    error = failure.as_json()
            results.append(result)
            errors.append(error)
        return {"step_results": results, "step_errors": errors}


def decode(value):
    return int(value["value"]) if value["type"] == "integer" else value.get("value")


def encode(value):
    if value is None:
        return {"type": "null"}
    return {"type": "integer", "value": str(value)} if isinstance(value, int) else {"type": "text", "value": value}


class SqldStandIn:
    def __init__(self, folder, *, token=None, timeout=5, reply_cap=10_000_000):
        self.folder, self.token, self.timeout, self.reply_cap = folder, token, timeout, reply_cap
        self.writers = {}
        self.timeouts = 0
        self.read_only = False
        """Whether the token is. sqld hangs up on a write with such a token."""
        self._stores = count()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        app = web.Application()
        app.router.add_get("/{store}", self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.port = self._runner.addresses[0][1]
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def new_store(self):
        return f"ws://127.0.0.1:{self.port}/{next(self._stores)}"

    async def _serve(self, request):
        socket = web.WebSocketResponse(protocols=["hrana2"], max_msg_size=16 * 2**20)
        await socket.prepare(request)
        stream = Stream(self, self.folder / f"{request.match_info['store']}.db")
        try:
            async for message in socket:
                if message.type == WSMsgType.TEXT:
                    await socket.send_str(json.dumps(await self._answer(stream, message.json()), ensure_ascii=False))
        except ConnectionError:
            pass
        finally:
            stream.db.close()
        return socket

    async def _answer(self, stream, message):
        if message["type"] == "hello":
            if self.token in (None, message["jwt"]):
                return {"type": "hello_ok"}
            return {"type": "hello_error", "error": {"code": "AUTH_JWT_INVALID", "message": f"bad {message['jwt']}"}}
        request, reply = message["request"], {"request_id": message["request_id"]}
        steps = request["batch"]["steps"] if request["type"] == "batch" else []
        if self.read_only and not all(READS.match(step["stmt"]["sql"]) for step in steps):
            raise ConnectionError
        try:
            result = await stream.batch(steps) if steps else None
        except OverflowError:
            error = {"code": "RESPONSE_TOO_LARGE", "message": "Response is too large"}
            return {**reply, "type": "response_error", "error": error}
        return {**reply, "type": "response_ok", "response": {"type": request["type"], "result": result}}
