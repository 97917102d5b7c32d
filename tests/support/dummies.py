"""Made-up secrets. They are computed, so that no scanner finds one in these sources."""

import base64
import hashlib
import textwrap


def letters(length, seed=""):
    encoded = base64.b64encode(hashlib.shake_128(seed.encode()).digest(2 * length)).decode()
    return "".join(filter(str.isalnum, encoded))[:length]


def token(seed=""):
    return "ghp_" + letters(36, seed)


def private_key(seed=""):
    """Like real ones, all begin alike."""
    lines = textwrap.wrap(letters(100, "format") + letters(240, seed), 64)
    return "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----", ""])
