"""Adding lines to a file in its own manner."""


def newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def appended(text: str, paragraph: str) -> str:
    """One line break goes between, so that taking both away gives the text back, however it ended."""
    return text + (("\n" if text else "") + paragraph).replace("\n", newline(text))


def cut(text: str, start: int, end: int) -> str:
    """The opposite of `appended`, also once more has been written behind the paragraph."""
    before, after = text[:start], text[end:]
    shorter = before.removesuffix(newline(text))
    return (before if after and not shorter.endswith("\n") else shorter) + after
