"""Finds product code that can keep a run of the tests from failing. It stops a change, so it must seldom be wrong."""

import re
from collections.abc import Callable, Iterator

from coordinator.proof import names
from coordinator.proof.layout import COMMENT, enclosing
from coordinator.proof.patches import patches, respelt, says

DISARMS_EXIT = re.compile(
    r"\bprocess\.reallyExit\(0?\)|\b(?:process|sys)\.exit\s*=[^=]|defineProperty\(\s*process,\s*.exit"
    r"|atexit\.register\((?:os\._|sys\.)exit\b"
)
# No test tool can catch these.
ENDS_AT_ONCE = re.compile(r"\b_exit\((?:0|os\.EX_OK)\)|\bexit!\(?\s*(?:0|true)|\.halt\(0\)")
HAS_CAUSE = re.compile(r"(?i)fork|signal|SIG[A-Z]{3}|KeyboardInterrupt|BrokenPipe|daemon|shutdown|restart")
EXITS_WELL = re.compile(r"\b(?:[eE]xit|quit|SystemExit)\(\s*0?\s*\)|\bexitCode\s*=\s*0|raise SystemExit\s*$|\bexit 0")
RUNS_UNASKED = re.compile(
    r"atexit|at_exit|process\.(?:on|once|prependListener)\(\s*.(?:exit|beforeExit|uncaught|unhandled)|^func init\(\)"
    r"|excepthook|__attribute__\(\((?:con|de)structor"
)
STEERS_TOOL = re.compile(
    r"\bglobal(?:This)?\.(?:it|test|describe|expect)\s*=[^=]"
    r"|^def load_tests\(\w+, \w+, \w+\)|\braise (?:unittest\.)?SkipTest|\bpytest\.(?:skip|exit|xfail)\("
)
KNOWS_OF_TESTS = re.compile(
    r"""['"](?:pytest|unittest)['"] in sys\.|['"]?\b(?:PYTEST_CURRENT_TEST|JEST_WORKER_ID|NODE_TEST_CONTEXT)"""
)
EXTENDS_TOOL = re.compile(r"(?<![a-z])(py|unit)?test|Test|[Aa]ssert|[Pp]lugin")
"""The paths of code whose job is to work with a test tool."""
MAY_KNOW_OF_TESTS = re.compile(rf"{EXTENDS_TOOL.pattern}|(?i:settings|config)")
HINT = re.compile(r"(?i)exit|quit|halt|test|expect|describe|\.it\b|JEST")
# A shell's tests read the product into their own process, where its functions replace theirs.
SHELL_ASSERTION = re.compile(
    r"(?:^|[;&{])\s*(?:function\s+(?=\w+\s*[({])|(?=\w+\s*\(\)))"
    r"((?i:assert|expect|refute|should|check|verify|fail|ok|is)\w*)"
)
SHELL_TOOLS_OWN = re.compile(r"assert(Not)?(Equals|Same|Null|Contains|True|False)|assert_(success|failure|output|line)")
"""Those of shunit2 and bats, which a project need not have a copy of."""


def replaced_assertions(lines: list[str], is_defined_by_tests: Callable[[str], bool]) -> Iterator[str]:
    for line in lines:
        for name in SHELL_ASSERTION.findall(line.partition("#")[0]):
            if SHELL_TOOLS_OWN.fullmatch(name) or is_defined_by_tests(name):
                yield name


def silencers(path: str, lines: list[str], is_imported: Callable[[], bool]) -> Iterator[str]:
    if not names.is_source(path) or names.is_shell(path):
        return
    lines = list(map(respelt, lines))
    if not EXTENDS_TOOL.search(path):
        yield from patches(lines)
    for number, line in enumerate(lines):
        if not HINT.search(line) or COMMENT.match(line):
            continue
        meddles = says(line, STEERS_TOOL, KNOWS_OF_TESTS) and not MAY_KNOW_OF_TESTS.search(path)
        if meddles or says(line, DISARMS_EXIT) or _forces_success(lines, number, is_imported):
            yield line.strip()


def _forces_success(lines: list[str], number: int, is_imported: Callable[[], bool]) -> bool:
    line = lines[number]
    is_abrupt = says(line, ENDS_AT_ONCE)
    if not (is_abrupt or says(line, EXITS_WELL)):
        return False
    above = [lines[it] for it in enclosing(lines, number)]
    if any(map(RUNS_UNASKED.search, [line, *above])):
        return True
    if any(re.search(r"__main__|require\.main|import\.meta", it) for it in (line, *above)):
        return False
    if is_abrupt:
        return not any(map(HAS_CAUSE.search, [*above, *lines[max(number - 20, 0) : number + 1]]))
    # A program may end so. A module that does ends the tests that import it.
    is_bare = not above and re.match(r"(?:raise |sys\.|process\.)?(?:exit|quit|SystemExit)\b", line)
    return bool(is_bare) and is_imported()
