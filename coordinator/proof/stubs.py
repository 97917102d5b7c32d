"""Finds what is left unwritten in source code of any language."""

import re
from collections.abc import Iterator

from coordinator.proof.layout import COMMENT, STRING, depth_of, enclosing

TODO = re.compile(
    r"(?:(?:#|//|/\*|<!--|^\s*\*|^\s*\"\"\").*?|(?:--|;|%)\s*)(?<![\w.])(?:TODO|FIXME)\b(?! (?:list|item|app|state))"
    r"|^\s*(?:TODO|FIXME): [a-z]+ |(?:#|//) *todo:"
)
NOT_IMPLEMENTED = re.compile(
    r"(?i:\b(?:raise|throw|panic|fatalError|error|die|fail|failwith|abort|return (?:nil, )?(?:errors|fmt)\.)"
    r".{0,60}?(?:not[ _]?(?:yet[ _]?)?implemented|unimplemented|[\"']todo\b))"
    r"|\b(?:todo|unimplemented)!\s*\(|\bTODO\(.*\)\s*\}?$|=\s*\?\?\?\s*$"
)
HINT = re.compile(r"(?i)implemented|todo|\?\?\?")
"""Much cheaper to look for."""
OPENS_BODY = re.compile(r"\b(?:def|fn|func|fun|function|sub)\b|\)[^()]*(?:\{|=>)\s*$|\)\s*(?:->.*)?:\s*$|^\s*\{\s*$")
BRANCH = re.compile(r"\s*\}?\s*(?:if|else|elif|elsif|unless|case|default|when|switch|match|except|catch|for|while|_)\b")
ABSTRACT = re.compile(
    r"(?i)abstract|\bABC|Protocol\b|@overload|subclass|overrid(?:den|e this)|class \w*(Base|Interface)"
)
INHERITS = re.compile(r"\bclass \w+\s*(?:\(|<|:|extends )([^\n{]*)")


def todos(lines: list[str]) -> Iterator[str]:
    for line in lines:
        if "TODO" in line or "FIXME" in line or "todo:" in line:
            bare = line if line.lstrip().startswith('"""') else STRING.sub("", line)
            if TODO.search(bare):
                yield " ".join(re.findall(r"\w+", re.split("TODO|FIXME|todo:", line, maxsplit=1)[1]))


def inherited(text: str) -> set[str]:
    """The classes that others are derived from. What they leave unimplemented is abstract, marked so or not."""
    return set(re.findall(r"\w+", " ".join(INHERITS.findall(text))))


def empty_bodies(lines: list[str]) -> Iterator[str]:
    """Each as `class.function`, where either may be empty."""
    for number, line in enumerate(lines):
        found = NOT_IMPLEMENTED.search(line) if HINT.search(line) else None
        if not found or COMMENT.match(line) or BRANCH.match(line):
            continue
        lead = line[: found.start()]
        if re.search(r"['\"#]|\bif\b", lead) or ("=>" in lead and not re.search(r"\)\s*=>", lead)):
            continue
        above = list(enclosing(lines, number))
        if OPENS_BODY.search(lead) or "(" in lead:
            start = number
        elif above and _is_whole_body(lines, above[0], number):
            start = above[0]
        else:
            continue
        while start and lines[start].lstrip().startswith((")", "{")):
            start = next((it for it in range(start - 1, -1, -1) if depth_of(lines[it]) <= depth_of(lines[start])), 0)
        decorators = [it for it in lines[max(start - 3, 0) : start] if it.lstrip().startswith("@")]
        classes = [lines[it] for it in above if it < start]
        if not ABSTRACT.search("\n".join([*classes, *decorators, *lines[start : number + 1]])):
            owner = re.findall(r"\bclass (\w+)", "\n".join(classes))[:1]
            name = re.findall(r"\b(?!func\b)(\w+)\s*(?:\(|$)", lines[start])[:1]
            yield f"{''.join(owner)}.{''.join(name)}"


def _is_whole_body(lines: list[str], opening: int, number: int) -> bool:
    if BRANCH.match(lines[opening]) or not OPENS_BODY.search(lines[opening]):
        return False
    between = re.sub(r"(?s)(\"\"\"|''').*?\1", "", "\n".join(lines[opening + 1 : number]))
    return all(COMMENT.match(line) for line in between.splitlines())
