"""Keeps the secrets of a URL out of messages."""

import re
from urllib.parse import unquote

# Allows only the "@" that ends the credentials. With another, part of the password could be read as the host.
PLAIN_URL = re.compile(r"(?P<scheme>[a-z]+://)(?:[^@/?#]*@)?(?P<place>[^@?#]*)(?:[?#][^@]*)?", re.IGNORECASE)


def public_name(url: str) -> str:
    match = PLAIN_URL.fullmatch(url)
    return match["scheme"] + match["place"] if match else url.partition("://")[0] + "://…"


def public_reason(error: BaseException, url: str, *secrets: str | None) -> str:
    """The first line of what a library said, without the URL's password, the values in its query, or `secrets`."""
    if not PLAIN_URL.fullmatch(url):
        return "its URL has a stray @, / or ?; percent-encode the user and the password"
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    found = re.findall(r"://[^:@/]*:([^@]+)@|(?i:password|token)=([^&]+)", url)
    for secret in filter(None, (*secrets, *map("".join, found))):
        reason = reason.replace(secret, "…").replace(unquote(secret), "…")
    return " ".join(reason.split()).rstrip(".")
