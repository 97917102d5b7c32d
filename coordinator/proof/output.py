"""What the output of well-known test tools says, for a check that writes no JUnit XML."""

import re

FAILED_TEST = re.compile(
    r"""(?mx)
      ^(?:FAIL|ERROR):\ (\w+)\ \([\w.]+\)                       # unittest
    | ^FAILED\ \S+::(\S+)                                       # pytest
    | ^\s*---\ FAIL:\ (\S+)\ \(                                 # go
    | ^test\ (\S+)\ \.\.\.\ FAILED$                             # cargo
    | ^\s*not\ ok\ \d+\ (?:-\ )?((?!.*\#\ *(?:TODO|SKIP)).+)$   # TAP
    | ^\s*✖\ (.+)\ \([\d.]+ms\)$                                # node --test
    """
)
FAILED_SUITE = re.compile(
    r"""(?mx)
      ^FAILED\ \((?:failures|errors)=\d+.*                      # unittest
    | ^test\ result:\ FAILED.*                                  # cargo
    | ^[\#ℹ]\ fail\ +[1-9]\d*$                                  # TAP, and node --test
    | ^\s*[1-9]\d*\ failing$                                    # mocha
    | ^\s*Tests:?\ +[1-9]\d*\ failed.*                          # jest and vitest
    """
)
TOO_LITTLE_COVERAGE = re.compile(r"(?im)^.*coverage.*(not reached|not meet|not met|is less than|below).*$")


def failed_tests(output: str) -> list[str]:
    return list(dict.fromkeys(found[found.lastindex or 0] for found in FAILED_TEST.finditer(output)))


def tells_of_failure(output: str) -> bool:
    return bool(FAILED_TEST.search(output) or FAILED_SUITE.search(output))


def lacks_only_coverage(output: str) -> bool:
    """Old tests do not cover new code, and that is no fault of theirs."""
    lines = [line for line in output.splitlines() if len(line) < 300]
    return any(map(TOO_LITTLE_COVERAGE.match, lines)) and not tells_of_failure(output)
