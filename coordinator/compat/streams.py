"""Standard streams for the compatible command lines, whose input and output must be byte-exact."""

import sys

from coordinator.cli.session import print_json, printable, say
from datalayer import Invalid, JetpackError
from datalayer.model import validation


def read_exactly(what: str) -> str:
    """All of standard input, unchanged. Invalid UTF-8 is kept as surrogates, which validation rejects later."""
    content = sys.stdin.buffer.read(validation.MAX_TEXT_BYTES + 1) if sys.stdin else b""
    if len(content) > validation.MAX_TEXT_BYTES:
        raise Invalid(f"the {what} is over the limit of 1 MB. Put it in a file and name the file")
    return content.decode(errors="surrogateescape")


def write_exactly(text: str) -> None:
    """Write text unchanged, except that control characters are escaped on a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)


def print_error(program: str, error: JetpackError, *, as_json: bool) -> None:
    if as_json:
        print_json({"error": {"code": error.code, "message": str(error)}})
    say(f"{program}: {error}")
