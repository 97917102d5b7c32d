"""Wording helpers shared by the CLI, the board and the pictures."""


def short(item_id: str) -> str:
    """The short form of an id, which commands also accept: 1.2 for bd-0001.2."""
    return item_id.removeprefix("bd-").lstrip("0")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
