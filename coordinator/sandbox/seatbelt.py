"""macOS's `sandbox-exec`. In a profile the last rule that matches wins, but a named operation wins over a pattern
wherever it stands. So each rule names `file-read-data`."""

import os
from pathlib import Path

from coordinator.sandbox.backend import Backend, Unavailable
from coordinator.sandbox.policy import Access, Policy

PROGRAM = "/usr/bin/sandbox-exec"
OPENING = """(version 1)
(allow default)
(deny file-read* file-write*)
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* (regex #"^/dev/(null|zero|u?random|tty|ptmx|ttys[0-9]+|dtracehelper|fd/[0-9]+)$"))
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny user-preference-write)
"""
# Paths are parameters, so that no character in one can end a rule.
RULES = {
    Access.NONE: '(deny file-read-data file-write* (subpath (param "{0}")))',
    Access.LIST: '(allow file-read-data (literal (param "{0}")))',
    Access.READ: '(allow file-read* file-read-data (subpath (param "{0}")))\n'
    '(deny file-write* (subpath (param "{0}")))',
    Access.WRITE: '(allow file-read* file-read-data file-write* (subpath (param "{0}")))\n'
    '(allow network-outbound (remote unix-socket (subpath (param "{0}"))))',
}


def find() -> Backend:
    if not os.path.exists(PROGRAM):
        raise Unavailable(f"there is no {PROGRAM}")
    return Backend("sandbox-exec", prefix)


def prefix(policy: Policy, folder: Path) -> list[str]:
    rules = []
    parameters = []
    for number, (path, access) in enumerate(policy.outermost_first()):
        rules.append(RULES[access].format(f"PATH_{number}"))
        parameters.append(f"-DPATH_{number}={path}")
    if policy.closed_port:
        rules.append(f'(deny network-outbound (remote tcp "*:{policy.closed_port}"))')
    return [PROGRAM, "-p", OPENING + "\n".join(rules), *parameters, "--"]
