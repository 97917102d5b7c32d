"""Splits shell text into simple commands, and finds the program in each. It reads, and never runs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from coordinator.agents.allowed import KEYWORDS, REDIRECTION, SUBSTITUTION, TOKEN
from coordinator.proof.files import join

ASSIGNMENT = re.compile(r"\w+=")
# Each of these only starts the command that follows it.
WRAPPERS = re.compile(
    r"(env|time|exec|command|nice|xargs|xvfb-run|cross-env|npx|bunx|uvx|nyc|c8|timeout \S+|python[\d.]* -m"
    r"|(npm|pnpm|yarn|bundle) (exec|dlx)|(uv|poetry|pdm|pipenv|pipx|hatch|coverage) run|go tool) "
)
OPTIONS_WITH_VALUES = {
    *("--group", "--only-group", "--extra", "--with", "--from", "--python", "--package", "--project", "-p"),
    *("--source", "--reporter", "-n", "-I"),
}


def split(text: str, folder: str) -> Iterator[tuple[str, list[str]]]:
    """Each simple command's folder and words. Those in a substitution come before the command that holds it."""
    outer_folders = []
    words: list[str] = []
    is_target = False
    for token in TOKEN.finditer(f"{text}\n"):
        word = token["word"]
        if word and (is_target or REDIRECTION.match(word)):
            is_target = bool(REDIRECTION.fullmatch(word))
        elif word and (words or word not in KEYWORDS):
            words.append(_unquoted(word))
            for groups in SUBSTITUTION.findall(word):
                yield from split("".join(groups), folder)
        elif token["end"]:
            if words[:1] == ["cd"]:
                folder = moved(folder, words[-1])
            elif words:
                yield folder, words
            words = []
            if token["end"] == "(":
                outer_folders.append(folder)
            elif token["end"] == ")" and outer_folders:
                folder = outer_folders.pop()


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(word))
    return word


def moved(folder: str, path: str) -> str:
    """The root is the empty path. A script that works out a folder mostly wants the one that it is called from."""
    return folder if re.search(r"[$`]", path) else join(folder, path)


def unwrapped(words: Sequence[str]) -> list[str]:
    """`CI=1 uv run --locked python -m mypy src` gives `mypy src`."""
    rest = list(words)
    while rest:
        rest[0] = re.sub(r"^\$\{\w+\}(?=\w)|^(.*/)?(node_modules/\.bin|\.?venv/bin)/", "", rest[0])
        wrapper = WRAPPERS.match(" ".join([*rest[:2], ""]))
        if not rest[0] or ASSIGNMENT.match(rest[0]):
            del rest[0]
        elif rest[0] == "find" and "-exec" in rest:
            del rest[: rest.index("-exec") + 1]
        elif wrapper and rest[:2] != ["command", "-v"]:
            del rest[: wrapper[0].count(" ")]
            while rest and rest[0].startswith("-"):
                if rest[0] == "-c":  # What follows is a line for a shell.
                    return ["sh", *rest]
                del rest[: 2 if rest[0] in OPTIONS_WITH_VALUES else 1]
        else:
            break
    return rest


def option(words: Sequence[str], *names: str) -> str | None:
    for position, word in enumerate(words):
        name, has_value, value = word.partition("=")
        if name in names:
            return value if has_value else "".join(words[position + 1 : position + 2])
    return None


def operands(words: Sequence[str], *with_values: str) -> list[str]:
    """The arguments that are neither options nor the values of the options named."""
    pairs = zip(words, words[1:], strict=False)  # noqa: RUF007
    return [word for before, word in pairs if not word.startswith("-") and before not in with_values]
