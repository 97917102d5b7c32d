"""Confines itself with Landlock, and then becomes a command. It runs as a script, so it imports as little as it can.

    landlock_exec.py CAPABILITIES RULE... -- COMMAND...

A rule is a path with a letter before it: l to list, r to read, w to write. With no such rule, files are not guarded.
A first rule with the letter c closes the TCP port whose number follows.
"""

import ctypes
import os
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
GET_VERSION = PATH_BENEATH = 1
NET_PORT = 2
CONNECT_TCP, PORTS_SINCE = 2, 4
PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 24, 38
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_DEVICES = 1 << 6 | 1 << 11
TRUNCATE = 1 << 14
ALL_OF_VERSION_3 = (1 << 15) - 1
CONNECT, CONNECT_SINCE = 1 << 16, 9
"""The right to reach a Unix socket by its path."""
ABSTRACT_SOCKETS_AND_SIGNALS, SCOPES_SINCE = 3, 6
FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | CONNECT
SIGPIPE, SIGXFSZ = 13, 25
CANNOT_START = 127

libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """Negative if the kernel has no Landlock."""
    return int(libc.syscall(CREATE_RULESET, None, 0, GET_VERSION))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def packed(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(8, sys.byteorder) for number in numbers)


def close_port(closed: int) -> None:
    """Rules can only add rights, so each of the other ports needs one."""
    attributes = packed(0, CONNECT_TCP)
    ruleset = checked(libc.syscall(CREATE_RULESET, attributes, len(attributes), 0))
    right = packed(CONNECT_TCP)
    for port in range(2**16):
        if port != closed:
            checked(libc.syscall(ADD_RULE, ruleset, NET_PORT, right + port.to_bytes(8, sys.byteorder), 0))
    restrict(ruleset)


def restrict(ruleset: int) -> None:
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.syscall(RESTRICT_SELF, ruleset, 0))


def confine(kept_capabilities: list[int], rules: list[str]) -> None:
    handled = ALL_OF_VERSION_3
    if version() >= CONNECT_SINCE:
        handled |= CONNECT
    scopes = ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SCOPES_SINCE else 0
    rights = {"l": READ_DIR, "r": READ_DIR | READ_FILE | EXECUTE, "w": handled & ~MAKE_DEVICES}
    attributes = packed(handled, 0, scopes)
    ruleset = checked(libc.syscall(CREATE_RULESET, attributes, len(attributes), 0))
    for rule in rules:
        path = rule[1:]
        try:
            opened = os.open(path, os.O_PATH)
        except OSError:
            continue
        allowed = rights[rule[0]] if os.path.isdir(path) else rights[rule[0]] & FOR_FILES
        if allowed:
            beneath = packed(allowed) + opened.to_bytes(4, sys.byteorder)
            checked(libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, beneath, 0))
        os.close(opened)
    if os.geteuid() == 0:
        for capability in set(range(64)).difference(kept_capabilities):
            libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
    restrict(ruleset)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    command = arguments[end + 1 :]
    rules = arguments[1:end]
    try:
        if rules[0].startswith("c"):
            close_port(int(rules.pop(0)[1:]))
        if rules:
            confine(list(map(int, arguments[0].split(","))), rules)
        for number in (SIGPIPE, SIGXFSZ):  # Python ignores them, and the command would inherit that.
            libc.signal(number, None)
        os.execv(command[0], command)
    except OSError as error:
        print(f"cannot start {command[0]} in the sandbox: {error.strerror}", file=sys.stderr)
    return CANNOT_START


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
