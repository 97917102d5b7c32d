"""Edits that know the shape of the input, and so get further than edits to its bytes."""

import json
from pathlib import Path

CASES = [case.read_text() for case in sorted(Path(__file__).parents[2].glob("tests/planloader/cases/*.md"))]
LINES = sorted({line for case in CASES for line in case.splitlines()})
PIECES = [
    *"[]()`*~\\|#:,&<>-_. \t\r\xa0\x0b\x85\u2028\ufeffé任✅²٣İßſ",
    *("[ ] ", "[x] ", "[P] ", "**", "```", "---", "<!--", "-->", "&#1;", "&#10;", "&#32;", "\x1b[1m", "1.1 ", "T001 "),
    *("Phase 1", "Task 2: ", "Step 1: ", "Dependencies: ", "Skills: ", " (depends on T001)", "Files: a.py", "Done"),
    *(f" [{name}: a]" for name in ("id", "after", "skills", "files", "lane")),
    *(" [optional]", " [estimate: 1h]", " [kind: group]", " [after: 1]", "x" * 250, "9" * 5000),
]
ODD_VALUES = [
    *(None, True, 0, -1, 1, 2**63, 10**18, 1.5, float("nan"), [], {}, [[]]),
    *("", " ", "x", "x" * 3000, "\0", "\ud800", "a\nb", "[]", "{}", "1,1", "²", "bd-0001", "bd-0001.1"),
    *("0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "1969-01-01"),
]


def edit_lines(text, rng, known_lines=LINES, pieces=PIECES):
    """Coverage does not show what a regular expression wants, so whole lines and known words are tried too."""
    lines = text.split("\n")
    at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    cut = rng.choice([rng.randint(0, len(lines[at])), len(lines[at])])
    lines[at : at + 1] = rng.choice(
        [
            [],
            [lines[at], rng.choice(known_lines)],
            [lines[at], lines[other]],
            ["  " + lines[at]],
            [lines[at].lstrip()],
            [lines[at][:cut]],
            *[[lines[at][:cut] + rng.choice(pieces) + lines[at][cut:]]] * 4,
        ]
    )
    return "\n".join(lines)


def edit_json(text, rng, odd_values=ODD_VALUES):
    """Give one place in the JSON Lines an odd value, or the value of another place, or none."""
    rows = [json.loads(line) for line in text.splitlines()]
    places, holders = [], [rows]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = rng.choice(places)
    alike = [json.dumps(other[name]) for other, name in places if name == key or rng.random() < 0.01]
    holder[key] = rng.choice([rng.choice(odd_values), json.loads(rng.choice(alike))])
    if rng.random() < 0.05:
        del holder[key]
    return "\n".join(map(json.dumps, rows))
