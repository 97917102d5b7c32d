"""What the user lets into the sandbox, beyond its defaults."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from datalayer import Invalid


class Grants(NamedTuple):
    writable: Sequence[str] = ()
    """Absolute paths, as are the next."""
    readable: Sequence[str] = ()
    variables: Sequence[str] = ()


def checked(writable: Iterable[str], readable: Iterable[str], variables: Sequence[str]) -> Grants:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            shown = name.partition("=")[0]
            raise Invalid(f"--env takes the name of one variable, and no value. Export it, and give --env {shown:.80}")
    return Grants([_path("writable", it) for it in writable], [_path("readable", it) for it in readable], variables)


def _path(option: str, text: str) -> str:
    path = os.path.abspath(os.path.expanduser(text))
    if not (text and os.path.exists(path)):
        raise Invalid(f"--{option} names {text!r:.200}, which does not exist. Make it first, or correct the path")
    return path
