"""GSD's `<verify><automated>`, as a check. Text elsewhere in `<verify>` is for a reader, and is never run."""

import re
import shlex
from textwrap import dedent
from xml.sax.saxutils import unescape

_VERIFY = re.compile(r"<verify>((?:(?!</?verify>).)*+)</verify>", re.S)
_AUTOMATED = re.compile(r"<automated>((?:(?!</?automated>).)*+)</automated>", re.S)
_WRAPPED = re.compile(r"<!\[CDATA\[(.*)\]\]>|```\w*+\n(.*)```|`([^`]++)`", re.S)
_NOT_XML = re.compile(r"<|&(?!(?:amp|lt|gt|quot|apos);)")
_NO_COMMAND = re.compile(r"\W*+(?:$|(?:missing|n/?a|none|tbd|todo|manual)(?![\w./=-]))", re.I)
# A list, a placeholder, a command in backquotes with a remark, or a sentence.
_PROSE = re.compile(r"[-*] |\d++\. |[`<]|\{\w|\[\w|(?!Rscript )[A-Z][a-z]++:?\s")
_ABSOLUTE_CD = re.compile(r"""(?:^|[;&|(\n])\s*+cd ["']?(?:~|/(?!tmp\b)|[A-Za-z]:)""")
_RUNS_ON = re.compile(r"\s*+\\\n\s*+|(?:(?<=&&)|(?<=\|))[ \t]*+\n\s*+")
_COMPOUND = re.compile(r"(?:^|[;&|] *)(?:if|for|while|until|case)\s|<<|[({]$")


def check_of(task: str) -> str | None:
    """One command that fails if any of the task's does. Raises `ValueError` for one that should not be run."""
    elements = [text for verify in _VERIFY.findall(task) for text in _AUTOMATED.findall(verify)]
    scripts = [script for script in map(_text_of, elements) if not _NO_COMMAND.match(script)]
    if any(map(_PROSE.match, scripts)):
        raise ValueError("it reads as prose; leave only the command in it")
    if any(map(_ABSOLUTE_CD.search, scripts)):
        raise ValueError("its cd would leave the checkout that has the task's work; use a relative path")
    commands = [command for script in scripts for command in _commands(script)]
    if len(commands) > 1:
        commands = [_as_one(command) for command in commands]
    return " && ".join(commands) or None


def _text_of(element: str) -> str:
    text = dedent(element).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = dedent(wrapped[1] or wrapped[2] or wrapped[3] or "").strip()
        if wrapped[1]:
            return text
    # Authors seldom escape anything. Where they have not, "&lt;" is what the command looks for.
    return text if _NOT_XML.search(text) else unescape(text, {"&quot;": '"', "&apos;": "'"})


def _commands(script: str) -> list[str]:
    """Its lines, if each is a command of its own, and otherwise the whole script."""
    lines = [line.strip() for line in _RUNS_ON.sub(" ", script).split("\n")]
    commands = [line for line in lines if line and not line.startswith("#")]
    if len(commands) <= 1 or all(map(_is_whole, commands)):
        return commands
    return [f"set -e\n{script}"]


def _is_whole(line: str) -> bool:
    try:
        shlex.split(line, comments=True)
    except ValueError:  # A quote goes on in the next line.
        return False
    return not _COMPOUND.search(line)


def _as_one(command: str) -> str:
    """Brace a command that `&&` would otherwise join only a part of."""
    if "\n" in command:  # Beside `&&`, its `set -e` would have no effect.
        return f"sh -c {shlex.quote(command)}"
    if "#" in command or command.endswith(("&", ";")):
        return f"{{ {command}\n}}"
    if ";" in command or "||" in command:
        return f"{{ {command}; }}"
    return command
