"""Text that is being masked, and the files that secrets are learnt from. In an input, `{3}` stands for a secret."""

import json
import random
import re
from pathlib import Path
from unittest.mock import patch

from benchmarks.fuzz.edits import edit_lines
from benchmarks.fuzz.growth import require_linear
from coordinator.sandbox.home import without_logins
from coordinator.secrets import masking, project, values
from coordinator.secrets.scanner import MASK, Scanner
from coordinator.secrets.shapes import SHAPES
from coordinator.secrets.stream import MOST_HELD, StreamMasker
from tests.support.dummies import letters, private_key, token

KEY_LINES = private_key().split("\n")[1:-2]
KNOWN = {"A_TOKEN": letters(20, "a"), "B_TOKEN": f"{letters(12, 'b')}\r{letters(12, 'c')}", "C_KEY": letters(3000, "d")}
SCANNER = Scanner(values.in_variables(KNOWN))
# Each is a text, and the parts of it that must be masked.
SECRETS = [
    (token(), [token()]),
    (f"https://me:{letters(12, 'e')}@host", [letters(12, "e")]),
    (f"aws_secret_access_key = {letters(40, 'f')}", [letters(40, "f")]),
    (f"https://hooks.slack.com/services/T01/B02/{letters(24, 'g')}", [letters(24, "g")]),
    (private_key(), KEY_LINES),
    (json.dumps(private_key()), KEY_LINES),
    (private_key().replace("\n", "\r\n"), KEY_LINES),
    *((value, value.split()) for value in KNOWN.values()),
]
PLACE = re.compile(r"\{(\d)\}")
TEXTS = ["a {0} b\n{1}\r{2}", "é {3} {4}\n{5} done\n", "{6}{7}\n{8} {9}", "{1} {1} {2} {3} {5}"]
PIECES = [
    *" \t\r\\\"':@/-=.%é\0",
    *(f"{{{number}}}" for number in range(len(SECRETS))),
    *(mark for shape in SHAPES for mark in shape.marks.split()),
    *("-----BEGIN PRIVATE KEY-----", "-----END", "\x1b[31m", "\x1b]", "eyJ", "[masked]", "EXAMPLE", letters(45, "h")),
]


def planted(text):
    """The text with its secrets, and their parts."""
    parts = [part for number in PLACE.findall(text) for part in SECRETS[int(number)][1]]
    return PLACE.sub(lambda it: f" {SECRETS[int(it[1])][0]} ", text), parts


def survivors(parts, text):
    return [part for part in set(parts) if part[:12] in text or part[-12:] in text]


def streamed(data, rng):
    masker, written, start = StreamMasker(SCANNER), [], 0
    most = max(rng.choice([1, 10, 100, 5000, 2**18]), len(data) // 200)
    while start < len(data):
        size = rng.randint(1, most)
        written.append(masker.feed(data[start : start + size]))
        start += size
    return b"".join([*written, masker.flush()])


def _between_masks(data):
    return re.sub(rb"(\[masked\])+", MASK, data)


def being_masked(data):
    rng = random.Random(data)
    around = data.decode(errors="replace")
    text, parts = planted(around)
    if survivors(parts, around):
        return
    expected = text
    for part in set(parts):
        expected = expected.replace(part, MASK.decode())
    has_no_others = "PRIVATE KEY" not in around and not SCANNER.find(expected.encode())
    # A line that is too long to hold is written in pieces.
    times = 2 * MOST_HELD // len(text) if text and rng.random() < 0.1 else 1
    given, expected = (f"{it} ".encode() * max(times, 1) for it in (text, expected))
    for how, masked in {"whole": SCANNER.mask(given), "streamed": streamed(given, rng)}.items():
        assert not survivors(parts, masked.decode()), f"a secret survives, {how}"
        if has_no_others:
            assert _between_masks(masked) == _between_masks(expected), f"other text has changed, {how}"
    require_linear(lambda text: streamed(text.encode(), random.Random(0)), around)


def _edit(known_lines, pieces):
    return lambda text, rng: edit_lines(text, rng, known_lines, pieces)


VALUE = letters(16, "value")
# Each is a way to write a setting, and the value that it gives.
SETTINGS = {
    f"API_KEY={VALUE}": VALUE,
    f"export API_KEY = '{VALUE}' # why": VALUE,
    f'API_KEY="{VALUE}\\"{VALUE[::-1]}"': f'{VALUE}"{VALUE[::-1]}',
    f"API_KEY=`{VALUE}`": VALUE,
    f"API_KEY: {VALUE}": VALUE,
    f'API_KEY="{VALUE[::-1]}\n{VALUE}"': VALUE,
    f"URL=postgres://me:{VALUE}@db/app": VALUE,
}
OTHER_SETTINGS = [
    "A=b",
    "# A=b",
    'B_KEY={"a": "b"}',
    "C_KEY=a://b:c@d/e?sig=f",
    "D_KEY=a; pwd=b",
    "<password>a</password>",
]


def env_file(data):
    """The input is the rest of the file."""
    rng = random.Random(data)
    setting, value = rng.choice(list(SETTINGS.items()))
    start, line_end = rng.choice(["", "\ufeff"]), rng.choice(["\n", "\r\n"])
    rest = data.decode(errors="replace")

    def learnt(rest):
        Path(".env").write_text(f"{start}{setting}\n{rest}", newline=line_end)
        with patch.object(project, "_git", return_value=None), patch.object(masking, "learn") as learn:
            project.learn(Path.cwd())
        return Scanner(learn.call_args.args[0])

    assert VALUE.encode() not in learnt(rest).mask(value.encode()), "a secret is not learnt"
    for login in (f"//registry/:_authToken={VALUE}", f"index-url = https://me:{VALUE}@host"):
        assert VALUE not in without_logins(f"{rest}\n{login}\n"), "the sandbox gets a login"
    require_linear(learnt, rest)


TARGETS = {
    "masking": (being_masked, _edit(TEXTS, PIECES), lambda: TEXTS),
    "env-file": (env_file, _edit(OTHER_SETTINGS, [*PIECES[:14], "API_KEY=", "#", "{", "\\n"]), lambda: OTHER_SETTINGS),
}
