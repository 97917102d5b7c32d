"""Tells an agent which model to use. Every preset's program takes `--model NAME`."""

from collections.abc import Sequence

OPTIONS = ("--model", "-m")


def with_model(arguments: Sequence[str], model: str | None) -> list[str]:
    """It replaces any that the arguments name, since some programs refuse an option that comes twice."""
    if not model:
        return list(arguments)
    others = []
    words = iter(arguments)
    for word in words:
        if word in OPTIONS:
            next(words, None)
        elif word.partition("=")[0] not in OPTIONS:
            others.append(word)
    return ["--model", model, *others]
