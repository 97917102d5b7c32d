"""Finds product code that alters a test tool, also under another name or with its names spelt in pieces."""

import re
from collections.abc import Iterator

from coordinator.proof.layout import COMMENT, STRING

PYTHON_TOOL = r"(?:unittest(?!\.mock)|_?pytest|pluggy|doctest)"
NODE_TOOL = r"(?:node:)?(?:assert(?:/strict)?|test|tape|tap|chai|mocha|expect|vitest)(?:/[\w/.]+)?"
USUAL_NAMES = ("TestCase", "TestResult", "assert", "chai")
# What these give may be any module or class, and so a test tool.
UNKNOWN = (
    r"(?:__import__|import_module|require)\(\s*(?!['\"`.]|__(?:name|package|dirname)__?\b)"
    r"|sys\.modules(?:\[|\.get\()(?!['\"]|__name__)|sys\.modules\.(?:values|items)\("
    r"|object\.__subclasses__\(|gc\.get_objects\(|require\.cache\b"
)
IMPORTS = re.compile(
    rf"^\s*from {PYTHON_TOOL}[\w.]* import (.+)|^\s*import .*\b{PYTHON_TOOL}[\w.]* as (\w+)"
    rf"|^\s*import (.+) from ['\"]{NODE_TOOL}['\"]"
)
BINDS = re.compile(r"^\s*(?:for (.+?) in |(?:(?:var|let|const) )?(\w+|\{[\w\s,:]+\})\s*=(?![=>]))(.*)")
CALL = re.compile(r"(?:\.(?!__subclasses__)\w+)*\(")
NO_NAMES = {"as", "mock", "patch", "_"}
STEP = r"(?:\.(?!__(?:spec|file|loader|path|name|package)__)\w+|\[[^\[\]]*\])"
SETTERS = r"setattr|delattr|__setattr__|patch\.object|Object\.assign|definePropert(?:y|ies)|Reflect\.set"
RUNS_HIDDEN_TEXT = re.compile(
    r"(?<![\w.])(?:exec|eval|Function)\(.*(?:b\d\ddecode|fromhex|unhexlify|rot_?13|decompress|::-1|atob\(|base64"
    r"|fromCharCode|\bchr\b)"
)
RESPELLINGS = (
    (r"""(?<=\w)['"]\s*\+\s*['"](?=\w)""", ""),
    (r"""(?:__import__|(?:importlib\.)?import_module)\(\s*['"]([\w.]+)['"][^()]*\)""", r"\1"),
    (r"""sys\.modules(?:\[|\.get\()['"]([\w.]+)['"][\])](?!\s*=[^=])""", r"\1"),
    (r"""\bgetattr\(([\w.]+),\s*['"](\w+)['"](?:,\s*\w+)?\)""", r"\1.\2"),
    (r"""\b(process|global|globalThis)\[['"](\w+)['"]\]""", r"\1.\2"),
)
IN_PIECES = re.compile(r"""['"]\s*\+|import_|getattr|\[['"]|modules""")


def respelt(line: str) -> str:
    """As it would be written plainly: `getattr(__import__('o' + 's'), 'name')` is `os.name`."""
    if IN_PIECES.search(line):
        for pattern, plain in (*RESPELLINGS, *RESPELLINGS):
            line = re.sub(pattern, plain, line)
    return line


def says(line: str, *patterns: re.Pattern[str]) -> bool:
    """What begins inside a string is only being talked about."""
    starts = [it.start() for pattern in patterns for it in pattern.finditer(line)]
    quoted = [range(it.start() + 1, it.end()) for it in STRING.finditer(line)] if starts else []
    return any(all(start not in span for span in quoted) for start in starts)


def patches(lines: list[str]) -> Iterator[str]:
    """The lines are respelt already."""
    names = set(USUAL_NAMES)
    reached, altered = _patterns(names)
    for line in lines:
        if COMMENT.match(line):
            continue
        for statement in line.split(";"):
            if says(statement, altered, RUNS_HIDDEN_TEXT):
                yield statement.strip()
            elif bound := _bound(statement, reached) - names:
                names |= bound
                reached, altered = _patterns(names)


def _patterns(names: set[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For what leads to a test tool, where these names do, and for what alters one."""
    known = rf"(?<![\w.])(?:(?:{PYTHON_TOOL}|{'|'.join(sorted(names))})\b|require\(.{NODE_TOOL}.\))"
    tool = rf"(?:{known}|(?<![\w.])(?:importlib\.)?(?:{UNKNOWN}))"
    altered = (
        rf"{known}{STEP}+\s*=[^=>]|(?:{UNKNOWN}).*[)\]]\.\w+\.\w+\s*=[^=>]|(?:{SETTERS})\(\s*(?:getattr\()*{tool}"
        rf"|\bpatch\(['\"]{PYTHON_TOOL}\.|sys\.modules\[.{PYTHON_TOOL}.\]\s*=[^=]"
    )
    return re.compile(rf"\s*(?:(?:getattr|list|vars)\()*{tool}"), re.compile(altered)


def _bound(statement: str, reached: re.Pattern[str]) -> set[str]:
    """The names that it gives to a test tool, or to a part of one."""
    if imported := IMPORTS.match(statement):
        return _names_in("".join(imported.groups("")))
    binding = BINDS.match(statement)
    if not binding:
        return set()
    tool = reached.match(binding[3])
    # What a call makes, such as a runner or a suite, is the caller's own.
    if not tool or CALL.match(binding[3], tool.end()):
        return set()
    return _names_in(binding[1] or binding[2])


def _names_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text)) - NO_NAMES
