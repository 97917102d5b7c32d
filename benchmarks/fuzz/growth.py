"""The time that reading takes must grow as the text does. Inputs are too short to show that, so a part is repeated."""

import random
import time

SHORT, TIMES = 8000, 4
NOISE_SECONDS = 0.02


def _seconds(read, text):
    start = time.process_time()
    read(text)
    return time.process_time() - start


def require_linear(read, text):
    """The text decides which part that is, so a failure can be repeated."""
    rng = random.Random(text.encode(errors="surrogatepass"))
    start = rng.randint(0, len(text))
    piece = text[start : start + rng.choice([1, 1, 2, 3, 5, 8, 20, 60])] or " "
    before, after = text[:start][-200:], text[start:][:200]
    short, long = (before + piece * (size // len(piece)) + after for size in (SHORT, TIMES * SHORT))
    for _ in range(3):  # One slow measurement may be the machine's fault.
        seconds = _seconds(read, short)
        if seconds < NOISE_SECONDS or _seconds(read, long) < 2.5 * TIMES * seconds:
            return
    raise AssertionError(f"time grows faster than the text, with {piece!r} after {before[-40:]!r}")
