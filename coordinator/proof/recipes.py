"""Reads a makefile or a justfile as a list of rules, variables and other lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""
JUSTFILES = ("justfile", "Justfile", ".justfile")
VARIABLE = re.compile(r"\s*(?:(?:export|override|define|set)\s+)*([\w.-]+)\s*(:{0,3}=|[+?!]=)(.*)", re.DOTALL)
DEFINE = re.compile(r"\s*(?:(?:export|override)\s+)*define\s+([\w.-]+)")
RULE = re.compile(r"((?:\$\([^)]*\)|[^:#\s])(?:\$\([^)]*\)|[^:#])*)::?(.*)", re.DOTALL)
CONDITION = re.compile(r"\s*(ifn?eq|ifn?def|else|endif)\b")
INCLUDE = re.compile(r"\s*(?:[-s]?include|import\??)\s+(.*)")
REFERENCE = re.compile(r"\$[({]([\w.-]+)(?::[^)}]*)?[)}]|\{\{\s*([\w-]+)\s*\}\}")
MOST_NESTED, LONGEST = 6, 100_000


class Kind(Enum):
    RULE = auto()
    VARIABLE = auto()
    CONDITION = auto()
    INCLUDE = auto()
    OTHER = auto()


class Block(NamedTuple):
    kind: Kind
    text: str
    names: tuple[str, ...] = ()
    """A rule's targets, or a variable's name."""
    value: str = ""
    """A rule's prerequisites, a variable's value, or the files that are included."""
    recipe: str = ""


def blocks(text: str, is_just: bool = False) -> list[Block]:
    found: list[Block] = []
    lines = iter(re.findall(r"(?:\\\r?\n|[^\n])*\n", text if text.endswith("\n") or not text else f"{text}\n"))
    rule = None
    for line in lines:
        if rule is not None and (line.startswith("\t") or (is_just and line.startswith(" "))):
            # Comments, empty lines and conditions may stand in the middle of a recipe.
            whole = "".join(block.text for block in found[rule:]) + line
            found[rule:] = [found[rule]._replace(text=whole, recipe=found[rule].recipe + line)]
        elif defined := DEFINE.match(line):
            body = "".join(_until_endef(lines))
            found.append(Block(Kind.VARIABLE, line + body, (defined[1],), body))
            rule = None
        else:
            found.append(_block(line, is_just))
            if found[-1].kind is Kind.RULE:
                rule = len(found) - 1
            elif found[-1].kind is Kind.VARIABLE:
                rule = None
    return found


def _until_endef(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip() == "endef":
            return


def _block(line: str, is_just: bool) -> Block:
    plain = re.sub(r"\\\r?\n", " ", line).partition("#")[0].strip()
    if CONDITION.match(plain):
        return Block(Kind.CONDITION, line, value=plain)
    if variable := VARIABLE.match(plain):
        value = variable[3].strip()
        return Block(Kind.VARIABLE, line, (variable[1],), value.strip("'\"") if is_just else value)
    if included := INCLUDE.match(plain):
        return Block(Kind.INCLUDE, line, value=included[1].strip("'\""))
    if rule := RULE.match(plain):
        targets = rule[1].lstrip("@").split()
        needs, _, recipe = rule[2].partition(";")
        return Block(Kind.RULE, line, tuple(targets[:1] if is_just else targets), needs, f"{recipe}\n")
    return Block(Kind.OTHER, line, value=plain)


def references(text: str) -> set[str]:
    return {first or second for first, second in REFERENCE.findall(text)} | set(re.findall(r"\(call ([\w.-]+)", text))


def values(found: Iterable[Block]) -> dict[str, str]:
    """Every value that a variable is given, since conditions are not evaluated."""
    given = {"MAKE": "make"}
    for block in found:
        if block.kind is Kind.VARIABLE:
            given[block.names[0]] = f"{given.get(block.names[0], '')} {block.value}".strip()
    return given


def expand(text: str, variables: dict[str, str]) -> str:
    for _ in range(MOST_NESTED):
        text = REFERENCE.sub(lambda it: variables.get(it[1] or it[2], "$_")[:LONGEST], text)[:LONGEST]
    return text


class Rules:
    """Finds the rules that make a target. A generated makefile has thousands, so they are not tried in turn."""

    def __init__(self, rules: Sequence[Block], variables: dict[str, str]) -> None:
        self._rules = rules
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for place, rule in enumerate(rules):
            for target in expand(" ".join(rule.names), variables).split():
                self._places[target.replace("%", "*")].append(place)
        self._patterns = [target for target in self._places if re.search(r"[*?\[]", target)]

    def making(self, target: str) -> list[Block]:
        matching = [target, *(it for it in self._patterns if fnmatchcase(target, it))]
        return [self._rules[place] for place in sorted({place for it in matching for place in self._places[it]})]


def used_by(rules: Sequence[Block], blocks: Sequence[Block]) -> set[str]:
    """The variables that these rules use, and those that they use."""
    used: set[str] = set()
    more = references("".join(rule.text for rule in rules))
    while more:
        used |= more
        texts = [block.text for block in blocks if block.kind is Kind.VARIABLE and block.names[0] in more]
        more = references("".join(texts)) - used
    return used
