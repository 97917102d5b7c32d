"""The command in a `[check: ...]`. It is taken letter for letter, since markdown's rules would make it another one."""

import re

# Backquotes cannot hold everything. Between two spans, `&#10;` is a new line and `&#96;` a backquote.
_PART = re.compile(r"``((?:[^`]|`(?!`))++)``|`([^`]++)`|&#([1-9][0-9]{0,3}|1[0-9]{4});")
_QUOTED = re.compile(rf"(?:{_PART.pattern})++")
_UNQUOTABLE = re.compile(r"([`\x00-\x1f]|[^\S ])")


def read_command(value: str) -> str:
    if _QUOTED.fullmatch(value):
        value = "".join(part[1] or part[2] or chr(int(part[3])) for part in _PART.finditer(value))
    elif value.startswith("`"):
        raise ValueError("put the whole command in backquotes, and nothing else")
    if not value.strip("` \t"):
        raise ValueError("give it a command")
    return value.strip()


def write_command(command: str) -> str:
    parts = filter(None, _UNQUOTABLE.split(command))
    return "".join(f"&#{ord(part)};" if _UNQUOTABLE.fullmatch(part) else f"`{part}`" for part in parts)
