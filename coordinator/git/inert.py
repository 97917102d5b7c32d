"""Makes other people's and agents' words safe to publish in the user's name, in a commit or on a pull request.

A forge acts on text: it closes issues, skips CI, notifies people and credits authors. Quoting as code does not stop
that, since a commit message is not markdown, and a squash merge makes one out of a pull request's description. So
the words themselves are changed, as little as keeps them readable. Doing that twice changes nothing more.
"""

import re

from coordinator.secrets.masking import mask
from coordinator.secrets.terminal import as_shown

# Control characters but for tabs and line ends, and those that turn the direction of text round or hide it.
UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
LINE_ENDS = re.compile(r"[\x0b\x0c\u2028\u2029]")
# GitHub's keywords, with those that GitLab and Gitea add.
CLOSING = re.compile(
    r"(?<![a-z])((?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?|reopen(?:s|ed)?)"
    r"(?![a-z])(?:[^a-z0-9]{1,9}issues?)?[^a-z0-9#]*)"
    r"(#\d+|GH-\d+|[a-z0-9][\w./-]{0,200}#\d+|https?://[^\s#]{1,200}/(?:issues|pull|work_items)/\d+)",
    re.IGNORECASE | re.ASCII,
)
SKIPPING = re.compile(r"\[(\s*(?:skip[\s_-]*\w[\w -]{0,30}|[\w -]{1,30}[\s_-]skip|no[\s_-]*ci)\s*)\]", re.IGNORECASE)
SKIPPING_ON_AZURE = re.compile(r"(?<!\*)\*{3,}(NO_CI)\*{3,}", re.IGNORECASE)
MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=[A-Za-z0-9])")
WIDE_AT = "\N{FULLWIDTH COMMERCIAL AT}"
# These are looked for anywhere in a message, since a squash merge indents them.
KNOWN_TRAILER = re.compile(r"(Jetpack-\w+|(?<=\w)-by|skip-checks|Change-Id|Release-As)[ \t]*:[ \t]*", re.IGNORECASE)
BREAKING = re.compile(r"(BREAKING[ -]CHANGES?)[ \t]*:[ \t]*")
ANY_TRAILER = re.compile(r"(?m)^([ \t]*[A-Za-z]+(?:-[A-Za-z]+)+)[ \t]*:[ \t]+")
# git takes such a line for the end of a message, and so would take the paragraph before it for trailers.
END_OF_MESSAGE = re.compile(r"(?m)^(?=---(?:\s|$)|\S -+ >8 -+$)")
PLAIN = re.compile(r"(?!.*(?:://|www\.|(?i:GH)-\d)|\d+[.)])[^\W_][\w ,.;:!?'\"()/%+=-]*")


def text(words: str) -> str:
    """Any number of lines, for a commit message."""
    words = ANY_TRAILER.sub(r"\1 - ", _disarmed(visible(words)))
    return END_OF_MESSAGE.sub(" ", words)


def line(words: str, most: int = 200) -> str:
    """One line, for a subject or a title. It may begin as `my-package: ` does."""
    words = _disarmed(" ".join(visible(words).split()))
    if len(words) > most:
        return words[: most - 1].rstrip() + "…"
    return words


def span(words: str, most: int = 200) -> str:
    """One line, for markdown. It is quoted as code, unless it is plain but for what it quotes itself."""
    words = line(words, most)
    unquoted = words if "``" in words else re.sub("`[^`]+`", "code", words)
    if not words or (PLAIN.fullmatch(unquoted) and "_" not in unquoted):
        return words
    return code(words)


def block(words: str) -> str:
    """Any number of lines, as a block of code in markdown. It must begin a line, outside any list."""
    words = text(words).strip("\n")
    fence = "`" * max(3, _most_backquotes(words) + 1)
    return f"{fence}text\n{words}\n{fence}"


def code(words: str) -> str:
    """Only quotes one line for markdown, and so is for words that need nothing more."""
    fence = "`" * (_most_backquotes(words) + 1)
    return f"{fence} {words} {fence}" if "`" in words else f"`{words}`"


def without_references(words: str) -> str:
    """Closes no issue and mentions nobody. Inert texts that have been joined need that once more."""
    changed = 1
    while changed:  # What was taken for a repository's name may be one more keyword.
        words, changed = CLOSING.subn(r"\1(see \2)", words)
    return MENTION.sub(WIDE_AT, words)  # The new bracket may have made a mention of what follows it.


def visible(words: str) -> str:
    """Only what a reader would see, and with secrets masked."""
    return mask(UNSEEN.sub("", LINE_ENDS.sub("\n", as_shown(words))))


def _disarmed(words: str) -> str:
    words = SKIPPING.sub(r"(\1)", SKIPPING_ON_AZURE.sub(r"\1", words))
    words = BREAKING.sub(r"\1 - ", KNOWN_TRAILER.sub(r"\1 - ", words))
    return without_references(words)


def _most_backquotes(words: str) -> int:
    return max(map(len, re.findall("`+", words)), default=0)
