"""Adds and removes paragraphs of text, keeping the file's line endings."""


def newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def appended(text: str, paragraph: str) -> str:
    """Append a paragraph after exactly one added line break, so that `cut` can restore the original text."""
    return text + (("\n" if text else "") + paragraph).replace("\n", newline(text))


def cut(text: str, start: int, end: int) -> str:
    """Undo `appended`, even if more text has been added after the paragraph."""
    before, after = text[:start], text[end:]
    shorter = before.removesuffix(newline(text))
    return (before if after and not shorter.endswith("\n") else shorter) + after
