"""Whether the user's settings or the project ask for commits to be signed off, or signed.

The project is read at the user's own commit, so no job has a say in this.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from coordinator.checkouts.commit_hook import users_settings
from coordinator.git import config
from coordinator.git.repository import Repository

SIGN_OFF = "Signed-off-by: "
DCO_FILES = ("DCO", "DCO.md", "DCO.txt", ".github/dco.y*ml", ".github/workflows/dco*.y*ml")
GUIDES = tuple(f"{folder}CONTRIBUTING*" for folder in ("", ".github/", "docs/"))
MUST = r"commits? (?:must|should|ha(?:ve|s) to|needs? to) be"
ABOUT_SIGN_OFF = re.compile(
    rf"(?i:signed-off-by|{MUST} signed[- ]off|sign[- ]?off (?:on )?(?:\w+ ){{0,2}}commits?|--signoff"
    r"|developer.{0,2} certificate of origin)|\bDCO\b|git commit -s\b"
)
ABOUT_SIGNING = re.compile(
    rf"(?i:(?:{MUST} (?:\w+[- ])?signed|requires? (?:\w+-)?signed commits"
    r"|signed commits are (?:required|mandatory))(?![- ]off))|git commit -S\b"
)
NOT_ASKED = re.compile(
    r"(?i)(?:\bnot|n't|\bno|\bnever) (?:\w+ )?(?:need|require|use|ask|add|have to|necessary)"
    r"|\bno (?:DCO|sign)|\boptional"
)
RECENT, LEAST_RECENT = 20, 3


class Conventions(NamedTuple):
    signs_off: bool
    signs: bool
    lacks_key: bool
    """The project asks for signatures, and the user's git is not set up to make them."""


def read(repository: Repository) -> Conventions:
    settings = users_settings(repository)
    sentences = _sentences_of_guides(repository)
    signs_off = (
        config.is_on(settings, "format.signoff")
        or config.is_on(settings, "commit.signoff")
        or SIGN_OFF.strip() in _template(repository)
        or any(map(ABOUT_SIGN_OFF.search, sentences))
        or bool(_search(repository, DCO_FILES, "-l"))
        or _is_usual_to_sign_off(repository)
    )
    is_asked = any(map(ABOUT_SIGNING.search, sentences))
    has_key = bool(config.value_of(settings, "user.signingkey"))
    signs = config.is_on(settings, "commit.gpgsign") or (is_asked and has_key)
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
