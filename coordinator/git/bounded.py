"""Reads git's patches without ever holding a huge one."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from coordinator.git.repository import Repository

FILE_HEADER = b"diff --git "
FILE_IS_CUT = "\\ The rest of this file's diff is left out"
PATCH_IS_CUT = "\\ The rest of the diff is left out"


class Patch(NamedTuple):
    text: str
    is_cut: bool


def lines(output: IO[bytes], longest: int) -> Iterator[bytes]:
    """The beginning of each line."""
    while line := output.readline(longest):
        yield line
        while line and not line.endswith(b"\n"):
            line = output.readline(2**16)


def patch(repository: Repository, *arguments: str, most: int, most_of_file: int, given: str = "") -> Patch:
    """What a git command prints, up to so many bytes. Each file has a share, so that a huge one hides no other."""
    kept = bytearray()
    room = most_of_file
    is_cut = False
    with repository.reading(*arguments, given=given) as output:
        for line in lines(output, most_of_file):
            if line.startswith(FILE_HEADER):
                room = most_of_file
            if room < 0:
                continue
            room -= len(line)
            if room < 0:
                line = f"{FILE_IS_CUT}\n".encode()
                is_cut = True
            if len(kept) + len(line) > most:
                return Patch(f"{kept.decode(errors='replace')}{PATCH_IS_CUT}\n", True)
            kept += line
    return Patch(kept.decode(errors="replace"), is_cut)
