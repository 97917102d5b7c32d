"""What the output of well-known test tools says, for a check that writes no JUnit XML."""

import re

FAILED_TEST = re.compile(
    r"""(?mx)
      ^(?:FAIL|ERROR):\ (\w+)\ \([\w.]+\)                               # unittest
    | ^FAILED\ \S+::(\S+)                                               # pytest
    | ^[ \t]*+---\ FAIL:\ (\S+)\ \(                                     # go
    | ^test\ (\S+)\ \.\.\.\ FAILED$                                     # cargo
    | ^[ \t]*+not\ ok\ \d+\ (?:-\ )?((?!.*\#\ *(?:TODO|SKIP)).+)$       # TAP
    | ^[ \t]*+✖\ (.+)\ \([\d.]+ms\)$                                    # node --test
    """
)
FAILED_SUITE = re.compile(
    r"""(?mx)
      ^FAILED\ \((?:failures|errors)=\d                                 # unittest
    | ^test\ result:\ FAILED                                            # cargo
    | ^[\#ℹ]\ fail\ +[1-9]\d*$                                          # TAP, and node --test
    | ^[ \t]*+[1-9]\d*\ failing$                                        # mocha
    | ^[ \t]*+Tests:?\ +[1-9]\d*\ failed                                # jest and vitest
    """
)
PASSED = re.compile(
    r"""(?mx)
      ^Ran\ (\d{1,9})\ tests?\ in\ .*+\s+OK(?:\ \(skipped=(\d{1,9}))?   # unittest
    | ^=*\ ?(\d{1,9})\ passed\b.*\ in\ [\d.]+s                          # pytest
    | ^[\#ℹ]\ pass\ +(\d{1,9})$                                         # TAP, and node --test
    | ^[ \t]*+(\d{1,9})\ passing\b                                      # mocha
    | ^[ \t]*+Tests:?\ .*?\b(\d{1,9})\ passed                           # jest and vitest
    """
)
# tape numbers its assertions, and names the test on a line above them.
FAILED_IN_TAPE = re.compile(r"(?m)^# (?!Subtest)(.+)\n(?:ok .*\n)*not ok ")
TOO_LITTLE_COVERAGE = re.compile(r"(?im)^.*coverage.*(not reached|not meet|not met|is less than|below).*$")


def failed_tests(output: str) -> list[str]:
    names = FAILED_IN_TAPE.findall(output) or [found[found.lastindex or 0] for found in FAILED_TEST.finditer(output)]
    return list(dict.fromkeys(names))


def count_passed(output: str) -> int | None:
    """None unless there is exactly one summary. Only the end of the output is kept, so of several some may be cut."""
    summaries = list(PASSED.finditer(output))
    if len(summaries) != 1:
        return None
    number, *skipped = map(int, filter(None, summaries[0].groups()))
    return max(number - sum(skipped), 0)  # unittest counts skipped subtests, and not those that ran.


def has_summary(output: str) -> bool:
    return bool(PASSED.search(output) or FAILED_SUITE.search(output))


def tells_of_failure(output: str) -> bool:
    return bool(FAILED_TEST.search(output) or FAILED_SUITE.search(output))


def lacks_only_coverage(output: str) -> bool:
    """Old tests do not cover new code, and that is no fault of theirs."""
    lines = [line for line in output.splitlines() if len(line) < 300]
    return any(map(TOO_LITTLE_COVERAGE.match, lines)) and not tells_of_failure(output)
