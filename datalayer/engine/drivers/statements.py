"""Finds the parts of a statement that a driver must translate. Text in quotes is never one of them."""

import re
from collections.abc import Callable, Mapping

_PART = re.compile(r"'(?:[^']|'')*'|::|\{(?P<fragment>\w+)\}|(?P<membership>\bIN )?:(?P<argument>[A-Za-z_]\w*)")


def rewrite(sql: str, fragments: Mapping[str, str], argument: Callable[[str, bool], str]) -> str:
    """`argument` is given each name, and whether that follows IN. What it returns replaces both."""

    def translated(part: re.Match[str]) -> str:
        if part["argument"]:
            return argument(part["argument"], bool(part["membership"]))
        return fragments[part["fragment"]] if part["fragment"] else part[0]

    return _PART.sub(translated, sql)


def argument_names(sql: str) -> list[str]:
    return list(dict.fromkeys(part["argument"] for part in _PART.finditer(sql) if part["argument"]))
