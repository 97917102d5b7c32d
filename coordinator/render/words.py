"""Small pieces of wording that every front shares."""


def short(item_id: str) -> str:
    """The form that commands accept too: 1.2 for bd-0001.2."""
    return item_id.removeprefix("bd-").lstrip("0")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
