"""The secrets that this process knows. They are kept here, so that no writer of text can be left without them."""

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coordinator.secrets.scanner import Scanner

_learnt: dict[str, str] = {}


def learn(known: Mapping[str, str]) -> None:
    _learnt.update(known)
    scanner.cache_clear()


@cache
def scanner() -> "Scanner":
    # `jetpack next` imports this file, and has nothing to mask.
    from coordinator.secrets import values
    from coordinator.secrets.scanner import Scanner

    return Scanner(values.in_variables(os.environ) | _learnt)


def mask(text: str) -> str:
    return scanner().mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")
