"""Ways to break one rule each, and where they apply.

Each table lists, by the test that must notice: what is broken, the code as it is, and the code that replaces it.
That code must occur exactly once in the three packages, so a mutation survives a move to another file.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.mutations import delivery, evidence, inputs, night, plans, runs, sandbox, store

ROOT = Path(__file__).parents[2]
PACKAGES = ("coordinator", "datalayer", "planloader")


class Mutation(NamedTuple):
    name: str
    old: str
    new: str
    test: str


MUTATIONS = [
    Mutation(*row, test)
    for table in (store, runs, evidence, delivery, sandbox, plans, inputs, night)
    for test, rows in table.BY_TEST.items()
    for row in rows
]


@cache
def sources(places):
    """The text of every Python file in these folders or files, by its path from the root."""
    paths = (ROOT / place for place in places)
    files = (file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path]))
    return {file.relative_to(ROOT): file.read_text() for file in files}


def only_file_with(snippet, places):
    found = [str(file) for file, text in sources(places).items() for _ in range(text.count(snippet))]
    if len(found) != 1:
        raise LookupError(f"{snippet!r} must occur once, but is in: {', '.join(found) or 'no file'}")
    return found[0]


def id_of(test):
    file = only_file_with(f"def {test}(", ("tests",))
    before = sources(("tests",))[Path(file)].partition(f"def {test}(")[0]
    if before.endswith("    "):
        test = re.findall(r"(?m)^class (\w+)", before)[-1] + f"::{test}"
    return f"{file}::{test}"


def locate(mutation):
    """The file to change, and pytest's id of the test that should notice."""
    return only_file_with(mutation.old, PACKAGES), id_of(mutation.test)
