"""Whether the user's settings or the project ask for commits to be signed off, or signed.

The project is read at the user's own commit, so no job has a say in this.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import config
from coordinator.git.repository import Repository

SIGN_OFF = "Signed-off-by: "
DCO_FILES = ("DCO", "DCO.*", ".github/dco.y*ml", ".github/workflows/dco*.y*ml")
GUIDES = tuple(f"{folder}CONTRIBUTING*" for folder in ("", ".github/", "docs/"))
ABOUT_SIGN_OFF = re.compile(
    r"(?i:signed[- ]off|sign[- ]?off (?:on )?(?:\w+ ){0,2}commits?|--signoff|developer.{0,2} certificate of origin)"
    r"|\bDCO\b|git commit -s\b"
)
ABOUT_SIGNING = re.compile(
    r"(?i:(?:commits? (?:must|should|have to|needs? to) be (?:\w+[- ])?signed|requires? (?:\w+-)?signed commits"
    r"|signed commits are (?:required|mandatory))(?![- ]off))|git commit -S\b"
)
NOT_ASKED = re.compile(
    r"(?i)\b(?:not|n[o']t|no|never)\b.{0,20}\b(?:need|require|use|ask|add)|n't (?:need|require|use|ask|add|have to)"
    r"|\bno (?:DCO|sign)|\boptional|\bnot necessary"
)
RECENT, LEAST_RECENT = 20, 3


class Conventions(NamedTuple):
    signs_off: bool
    signs: bool
    lacks_key: bool
    """The project asks for signatures, and the user's git is not set up to make them."""


def read(repository: Repository) -> Conventions:
    settings = repository.config
    sentences = _sentences_of_guides(repository)
    signs_off = (
        config.is_on(settings, "format.signoff")
        or config.is_on(settings, "commit.signoff")
        or SIGN_OFF.strip() in _template(repository)
        or any(map(ABOUT_SIGN_OFF.search, sentences))
        or bool(_search(repository, DCO_FILES, "-l"))
        or _is_usual_to_sign_off(repository)
    )
    own = [setting for setting in settings if setting.scope != "command"]  # jetpack's own switch signing off.
    is_asked = any(map(ABOUT_SIGNING.search, sentences))
    has_key = bool(config.value_of(own, "user.signingkey"))
    signs = config.is_on(own, "commit.gpgsign") or (is_asked and has_key)
    return Conventions(signs_off, signs, lacks_key=is_asked and not signs)


def _template(repository: Repository) -> str:
    """The lines of the user's template for messages, without its comments."""
    with suppress(OSError):
        if name := config.value_of(repository.config, "commit.template"):
            return re.sub(r"(?m)^#.*", "", (repository.top / os.path.expanduser(name)).read_text("utf-8", "replace"))
    return ""


def _search(repository: Repository, patterns: tuple[str, ...], option: str) -> str:
    paths = (f":(top,glob,icase){pattern}" for pattern in patterns)
    options = "--no-color", "--no-line-number", "--no-column", "-I", option
    return repository.answer("grep", *options, "-e", "", "HEAD", "--", *paths) or ""


def _sentences_of_guides(repository: Repository) -> list[str]:
    """Without those that say that something is not needed."""
    sentences = re.split(r"[.!?]\s|\n\s*\n|\n\s*[-*#] ", _search(repository, GUIDES, "-h"))
    joined = (" ".join(sentence.split()) for sentence in sentences)
    return [sentence for sentence in joined if not NOT_ASKED.search(sentence)]


def _is_usual_to_sign_off(repository: Repository) -> bool:
    """Bots sign off in any project, so they do not count."""
    wanted = "--format=%an%x01%(trailers:key=Signed-off-by,separator=%x20,unfold)"
    lines = repository.git("log", f"-{RECENT}", "--no-merges", wanted, "HEAD", "--").split("\n")
    entries = [line.partition("\1") for line in lines]
    signed_off = [bool(trailer) for name, _, trailer in entries if "[bot]" not in name]
    return len(signed_off) >= LEAST_RECENT and sum(signed_off) >= 0.75 * len(signed_off)
