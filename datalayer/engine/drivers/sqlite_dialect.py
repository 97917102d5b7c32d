"""What the local file and the libSQL server have in common: SQLite's SQL."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from datalayer.engine.drivers.base import Driver, Statement, letter_cases
from datalayer.engine.drivers.statements import rewrite
from datalayer.errors import StoreError

FRAGMENTS = {
    "now": "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    "format": "(SELECT user_version FROM pragma_user_version)",
    "join": "group_concat",
    "matches": "GLOB",
    "locked": "",
    "unless_locked": "",
    "text": "TEXT",
    "int": "INTEGER",
    "strict": "STRICT",
    "keyed": "STRICT, WITHOUT ROWID",
}


@lru_cache(maxsize=512)
def _translate(sql: str) -> tuple[str, set[str]]:
    lists = set()

    def argument(name: str, is_list: bool) -> str:
        if not is_list:
            return f":{name}"
        lists.add(name)
        return f"IN (SELECT value FROM json_each(:{name}))"

    return rewrite(sql, FRAGMENTS, argument), lists


def translate(sql: str, arguments: Mapping[str, Any]) -> Statement:
    sql, lists = _translate(sql)
    if lists:
        arguments = {**arguments, **{name: json.dumps(arguments[name]) for name in lists}}
    return sql, arguments


class SqliteDriver(Driver):
    dialect = "sqlite"

    def version(self) -> int:
        # sqld takes the PRAGMA statement for a write, and refuses it to a read-only token.
        version: int = self.send([("SELECT {format}", {})])[0][0]
        tables = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '*sql*' AND name NOT GLOB '_*'"
        if version == 0 and self.send([(tables, {})]):
            raise StoreError(
                f"{self.name} is another program's database. Point --db at a new one; jetpack import reads laneq's"
            )
        return version

    def set_version(self, version: int) -> list[Statement]:
        return [(f"PRAGMA user_version = {version}", {})]

    def containing(self, word: str) -> str:
        return "*" + letter_cases(word, lambda sign: f"[{sign}]" if sign in "*?[" else sign) + "*"
