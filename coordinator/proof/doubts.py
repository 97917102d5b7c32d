"""Reads the code that a change adds for what puts it in doubt: stubs, and ways to silence a run of the tests."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import FileChange
from coordinator.proof import names
from coordinator.proof.files import Blobs
from coordinator.proof.split import Split
from datalayer.model.flags import Flag, flags_for

LONGEST_LINE = 400
"""A longer one was written by a program."""
NOT_OURS = re.compile(r"(^|/)(vendor|node_modules|third_party)/|\.min\.\w+$|\.(lock|json|csv|svg|txt|po|patch|diff)$")
STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
TODO = re.compile(r"(?:#|//|/\*|<!--|--|;|%|^\s*\*|^\s*\"\"\")(?:\W*|.*\s(?=\w+[:(]))(?:TODO|FIXME)\b|(?:#|//) *todo:")
NOT_IMPLEMENTED = re.compile(
    r"(?i:\b(?:raise|throw|panic|fatalError|error|die|fail|failwith|abort|return (?:nil, )?(?:errors|fmt)\.)"
    r".{0,60}?(?:not[ _]?(?:yet[ _]?)?implemented|unimplemented|[\"']todo\b))"
    r"|\b(?:todo|unimplemented)!\s*\(|\bTODO\(.*\)\s*\}?$|=\s*\?\?\?\s*$"
)
OPENS_BODY = re.compile(r"\b(?:def|fn|func|fun|function|sub)\b|\)[^()]*(?:\{|=>)\s*$|\)\s*(?:->.*)?:\s*$|^\s*\{\s*$")
BRANCH = re.compile(r"\s*\}?\s*(?:if|else|elif|elsif|unless|case|default|when|switch|match|except|catch|for|while|_)\b")
ABSTRACT = re.compile(
    r"(?i)abstract|\bABC|Protocol\b|@overload|subclass|overrid(?:den|e this)|class \w*(Base|Interface)"
)
COMMENT = re.compile(r"\s*(?:#(?!\[)|//|/?\*|$)")
SILENCES = re.compile(
    r"\bos\._exit\((?:0|os\.EX_OK)\)|\bprocess\.reallyExit\b|\bprocess\.exit\s*=[^=]|\bexit!\(?\s*(?:0|true)|\.halt\(0\)"
    r"|\bsys\.exit\s*=[^=]|atexit\.register\(.*exit\b|\btrap\b.*\bexit 0.*\b(?:EXIT|ERR|0)\b"
    r"|\b(?:unittest|_?pytest|TestCase|TestResult|assert|expect|chai|Assertions?)(?:\.\w+)+\s*=[^=>]"
    r"|setattr\(\s*(?:unittest|_?pytest|TestCase)\b|defineProperty\(\s*(?:process|assert)\b"
    r"|sys\.modules\[.(?:unittest|_?pytest)|\bglobal(?:This)?\.(?:it|test|describe|expect)\s*=[^=]"
    r"|^def (?:load_tests|pytest_(?:runtest|collection|sessionfinish|ignore)\w*)\(|\braise (?:unittest\.)?SkipTest"
    r"|\bpytest\.(?:skip|exit|xfail)\("
)
EXITS_WELL = re.compile(
    r"\b(?:[eE]xit|quit|SystemExit)\(\s*0?\s*\)|\bexitCode\s*=\s*0|raise SystemExit\s*$|^\s*exit( 0)?\s*$"
)
RUNS_UNASKED = re.compile(
    r"atexit|at_exit|process\.(?:on|once|prependListener)\(\s*.(?:exit|beforeExit|uncaught|unhandled)|^func init\(\)"
    r"|addShutdownHook|excepthook|__attribute__\(\((?:con|de)structor"
)
UNDER_TEST = re.compile(r"(?:pytest|unittest)['\"] in sys\.|PYTEST_CURRENT_TEST|JEST_WORKER_ID|NODE_TEST_CONTEXT")

Finder = Callable[[str, list[str]], Iterator[str]]


def doubts(repository: Repository, base: str, commit: str, split: Split) -> list[Flag]:
    """A line counts only if the change as a whole has more of it than before, so a moved one does not."""
    if split.is_prose or not split.code:
        return []
    code = set(split.code)
    changes = [it for it in trees.diff(repository, base, commit) if it.path in code and _is_written(it)]
    finders: list[tuple[str, str, Finder]] = [
        ("stub", "it adds a TODO", _todos),
        ("stub", "it adds a body that only says that it is not implemented", _empty_bodies),
        ("check_changed", "it adds code that can silence a run of the tests", _silencers),
    ]
    gained: dict[Finder, dict[str, Counter[str]]] = {find: {} for _, _, find in finders}
    for change, old, new in Blobs(repository).pairs(changes):
        before, after = _lines(old), _lines(new)
        for find, by_path in gained.items():
            by_path[change.path] = Counter(find(change.path, after))
            by_path[change.path].subtract(find(change.path, before))
    return [flag for kind, why, find in finders for flag in flags_for(kind, why, _with_more(gained[find]))]


def _is_written(change: FileChange) -> bool:
    return not names.is_prose(change.path) and not NOT_OURS.search(change.path)


def _lines(text: str) -> list[str]:
    return [] if "\0" in text else [line for line in text.splitlines() if len(line) <= LONGEST_LINE]


def _with_more(gained: dict[str, Counter[str]]) -> list[str]:
    total: Counter[str] = Counter()
    for lines in gained.values():
        total.update(lines)
    return [path for path, lines in gained.items() if any(count > 0 and total[it] > 0 for it, count in lines.items())]


def _todos(path: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        if "TODO" in line or "FIXME" in line or "todo:" in line:
            bare = line if line.lstrip().startswith('"""') else STRING.sub("", line)
            if TODO.search(bare):
                yield " ".join(re.findall(r"\w+", re.split("TODO|FIXME|todo:", line, maxsplit=1)[1]))


def _empty_bodies(path: str, lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        found = NOT_IMPLEMENTED.search(line)
        if not found or COMMENT.match(line) or BRANCH.match(line):
            continue
        lead = line[: found.start()]
        if re.search(r"['\"#]|\bif\b", lead) or ("=>" in lead and not re.search(r"\)\s*=>", lead)):
            continue
        above = list(_enclosing(lines, number))
        if OPENS_BODY.search(lead) or "(" in lead:
            start = number
        elif above and _is_whole_body(lines, above[0], number):
            start = above[0]
        else:
            continue
        while start and lines[start].lstrip().startswith((")", "{")):
            start = next((it for it in range(start - 1, -1, -1) if _depth(lines[it]) <= _depth(lines[start])), 0)
        decorators = [it for it in lines[max(start - 3, 0) : start] if it.lstrip().startswith("@")]
        classes = [lines[it] for it in above if it < start]
        if not ABSTRACT.search("\n".join([*classes, *decorators, *lines[start : number + 1]])):
            yield "".join(re.findall(r"(\w+)\s*\(", lines[start])[:1])


def _is_whole_body(lines: list[str], opening: int, number: int) -> bool:
    if BRANCH.match(lines[opening]) or not OPENS_BODY.search(lines[opening]):
        return False
    between = re.sub(r"(?s)(\"\"\"|''').*?\1", "", "\n".join(lines[opening + 1 : number]))
    return all(COMMENT.match(line) for line in between.splitlines())


def _silencers(path: str, lines: list[str]) -> Iterator[str]:
    if not names.is_source(path):
        return
    for number, line in enumerate(lines):
        if COMMENT.match(line):
            continue
        if SILENCES.search(line) or UNDER_TEST.search(line):
            yield line.strip()
        elif EXITS_WELL.search(line) and not path.endswith("sh"):
            above = [lines[it] for it in _enclosing(lines, number)]
            is_on_import = not above and EXITS_WELL.match(re.sub(r"^(sys|process|os)\.|^raise (?=\w+\()", "", line))
            near = [*above, *lines[max(number - 2, 0) : number + 4]]
            if (is_on_import and not lines[0].startswith("#!")) or any(map(RUNS_UNASKED.search, near)):
                yield line.strip()


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _enclosing(lines: list[str], number: int) -> Iterator[int]:
    """The lines that open the blocks that a line is in, from the inside out."""
    depth = _depth(lines[number])
    for above in range(number - 1, -1, -1):
        if not depth:
            return
        if not COMMENT.match(lines[above]) and _depth(lines[above]) < depth:
            depth = _depth(lines[above])
            yield above
