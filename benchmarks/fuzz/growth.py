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
    if _seconds(read, short) < NOISE_SECONDS:
        return
    growth = min(_seconds(read, long) / _seconds(read, short) for _ in range(2))
    assert growth < 2.5 * TIMES, f"{TIMES} times the text takes {growth:.0f} times as long: {before[-40:]!r} {piece!r}"
