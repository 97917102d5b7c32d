"""Reads the named commands of a makefile, a justfile or tox's settings. Nothing is run."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from coordinator.proof.recipes import JUSTFILES, MAKEFILES, Block, Kind, blocks, expand, references, values

TEST_NAMES = ("test", "tests", "check")


def of(runner: str, read: Callable[[str], str]) -> dict[str, str]:
    """Shell text by name, in which a prerequisite is a call of the runner. `read` gives a file's text, or none."""
    if runner == "tox":
        return _of_tox(read)
    return _scripts(runner, *_texts(runner, read))


def lines_of(runner: str, read: Callable[[str], str]) -> dict[str, list[str]]:
    return _lines_by_name(runner, *_texts(runner, read))


def _texts(runner: str, read: Callable[[str], str]) -> list[str]:
    first = next(filter(None, map(read, JUSTFILES if runner == "just" else MAKEFILES)), "")
    return [first, *map(read, _included(runner, first))]


# These two are cached, since every call of a target asks again, and a makefile may have hundreds.
@lru_cache(maxsize=16)
def _included(runner: str, text: str) -> list[str]:
    includes = (block for block in blocks(text, runner == "just") if block.kind is Kind.INCLUDE)
    return [name for block in includes for name in block.value.split()]


@lru_cache(maxsize=16)
def _scripts(runner: str, *texts: str) -> dict[str, str]:
    """Each line has a shell of its own, so a `cd` ends with it."""
    return {name: "".join(f"({line}\n)\n" for line in lines) for name, lines in _lines_by_name(runner, *texts).items()}


def _lines_by_name(runner: str, *texts: str) -> dict[str, list[str]]:
    found = [block for text in texts for block in blocks(text, runner == "just")]
    # A variable that the file does not set comes from the environment.
    variables = {name: f"${{{name}}}" for block in found for name in references(block.text)} | values(found)
    rules = [block for block in found if block.kind is Kind.RULE]
    scripts: dict[str, list[str]] = {name: [] for rule in rules for name in rule.names if not name.startswith(".")}
    for rule in rules:
        needed = [name for name in re.findall(r"[\w./-]+", expand(rule.value, variables)) if name in scripts]
        lines = [*(f"{runner} {name}" for name in needed), *_lines(rule, variables)]
        for name in filter(scripts.__contains__, rule.names):
            scripts[name] += lines
    return scripts


def _lines(rule: Block, variables: dict[str, str]) -> list[str]:
    text = expand(rule.recipe.replace("\\\n", " ").replace("$$", "\0"), variables).replace("\0", "$")
    text = re.sub(r"\$\((info|warning) .*\)", "", text).replace("$(shell ", "$(")
    return [line.lstrip(" \t@+-") for line in text.splitlines() if line.strip()]


def _of_tox(read: Callable[[str], str]) -> dict[str, str]:
    """Only the environments that have commands of their own."""
    found = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        for name, settings in tomllib.loads(read("pyproject.toml"))["tool"]["tox"]["env"].items():
            lines = [shlex.join(it for it in words if isinstance(it, str)) for words in settings.get("commands", ())]
            found[name] = "\n".join(lines)
    with suppress(configparser.Error):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(read("tox.ini"))
        for section in parser.sections():
            found[section.removeprefix("testenv:")] = parser[section].get("commands", "")
    return {name: text for name, text in found.items() if text}
