"""Splits the command lines that an agent may run, since agents judge each simple command on its own."""

import re
from collections.abc import Iterable

# One shell word. Operators inside quotes, escapes and substitutions do not end it, nor does the & of a redirection.
WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)|\\.|[<>]&|&>|>\||[^\s;&|()])+"""
TOKEN = re.compile(rf"#[^\n]*|\\\n|(?P<word>{WORD})|(?P<end>[;&|()\n])", re.DOTALL)
REDIRECTION = re.compile(r"(?:\d*|&)[<>]+[&|]?")
SUBSTITUTION = re.compile(r"""'[^']*'|\\.|`([^`]*)`|\$\((?!\()((?:[^()]|\([^()]*\))*)\)""")
KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"}


def simple_commands(lines: Iterable[str]) -> list[str]:
    """`FOO=1 pytest -q 2>&1 | tail` gives `FOO=1 pytest -q` and `tail`. Words stay as they were written."""
    commands = []
    for line in lines:
        words: list[str] = []
        expects_target = False  # The word before was a bare redirection such as `>`, so this one is its file.
        for token in TOKEN.finditer(f"{line}\n"):
            word = token["word"]
            if token["end"]:
                commands.append(" ".join(words))
                words = []
                expects_target = False
            elif word and (expects_target or REDIRECTION.match(word)):
                expects_target = bool(REDIRECTION.fullmatch(word))
            elif word and (words or word not in KEYWORDS):
                words.append(word)
                substituted = ["".join(groups) for groups in SUBSTITUTION.findall(word)]
                commands += simple_commands(filter(None, substituted))
    return list(dict.fromkeys(filter(None, commands)))
