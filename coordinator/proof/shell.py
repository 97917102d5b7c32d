"""Reads enough of a shell's language to say which programs a command or a script starts."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)|(?P<operator>\|\||&&|\d*>&\d|[;&|()\n]|\d*[<>]+)"""
    r"""|(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+)""",
    re.DOTALL,
)
QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""", re.DOTALL)
SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
MOST_NESTED = 4
# Words that come before the program that does the work.
WRAPPERS = {
    "!", "{", "if", "then", "else", "elif", "do", "while", "until", "time", "exec", "command", "env", "nice", "timeout",
    "xargs", "xvfb-run", "npx", "bunx", "uvx", "cross-env", "c8", "nyc", "export",
}  # fmt: skip
LAUNCHERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "bundle", "coverage", "pnpm", "npm", "yarn"}
PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
WRAPPER_OPTIONS_WITH_VALUE = {"--with", "--extra", "--group", "--python", "--project", "--package", "--source", "-u"}


class Command(NamedTuple):
    words: list[str]
    """The program and its arguments, with the files of redirections among them."""
    is_examined: bool
    """Whether something else reads what it prints, so that it is the thing under test and not the judge."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])


def commands(text: str) -> Iterator[Command]:
    text = re.sub(r"\\\r?\n", " ", text)
    for _ in range(MOST_NESTED):
        for inner in SUBSTITUTION.finditer(text):
            for command in _plain_commands(inner[1] or inner[2] or ""):
                yield command._replace(is_examined=True)
        text = SUBSTITUTION.sub("$_", text)
    yield from _plain_commands(text)


def words_in(command: str) -> set[str]:
    """The words of a shell command or a script, any of which may name a file."""
    return {posixpath.normpath(word) for word in re.findall(r"[^\s;&|<>()'\"=]+", command)}


def _plain_commands(text: str) -> Iterator[Command]:
    variables: dict[str, str] = {}
    words: list[str] = []
    is_examined = False
    for token in TOKEN.finditer(f"{text}\n"):
        operator = token["operator"]
        if token["word"]:
            word = QUOTED.sub(lambda it: it[1] or it[2] or it[3] or "", token["word"])
            word = re.sub(r"\$\{?(\w+)\}?", lambda it: variables.get(it[1], it[0]), word)
            if assigned := ASSIGNMENT.fullmatch(word):
                variables[assigned[1]] = assigned[2][:1000]
            words += word.split() if token["word"].startswith("$") else [word]
        elif operator and ("<" in operator or ">" in operator):
            is_examined |= operator == ">" and not text[token.end() :].lstrip().startswith("/dev/null")
        elif operator:
            is_piped = operator == "|" and not re.match(r"\s*(tee|tail|head|cat)\b", text[token.end() :])
            if len(words) == 4 and words[0] == "for":
                variables[words[1]] = words[3]
            if started := _unwrapped(words):
                yield Command(started, is_examined or is_piped)
            words, is_examined = [], False


def _unwrapped(words: list[str]) -> list[str]:
    while words:
        first, second = posixpath.basename(words[0]), "".join(words[1:2])
        if ASSIGNMENT.fullmatch(words[0]) or first in WRAPPERS or re.fullmatch(r"[\d.]+[smh]?", first):
            words = words[1:]
        elif first in LAUNCHERS and (second == "exec" or (second == "run" and first not in PACKAGE_MANAGERS)):
            words = words[2:]
        elif first == "-m":  # What `coverage run` leaves.
            return ["python", *words]
        elif words[0].startswith("-"):
            words = words[2:] if words[0] in WRAPPER_OPTIONS_WITH_VALUE else words[1:]
        else:
            break
    return words
