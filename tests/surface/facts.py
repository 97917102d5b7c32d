"""A surface is a set of facts, each a subject and a claim, such as ("Tasks.get item_id", "at position 0").

A record has a line for each subject. The last word of a subject names a part of whatever comes before it.
"""

import re
from collections import defaultdict


def default(subject, value):
    if callable(value) or type(value) is object:
        shown = "..."
    elif isinstance(value, set | frozenset):
        shown = f"{{{', '.join(sorted(map(repr, value)))}}}"
    else:
        shown = repr(value).replace(";", r"\x3b")
    return [(subject, "optional"), (subject, f"defaults to {shown}")]


def parent(subject):
    return re.sub(r"(^|[ .])[^ .]*$", "", subject)


def breaks(recorded, now):
    """What a program that relies on `recorded` would trip over."""
    # A field that has only now learnt to take an object may require what it likes of that object.
    widened = {subject for subject, claim in now - recorded if claim == "accepts object"}
    widened &= {subject for subject, claim in recorded if claim.startswith("accepts")}
    known = {subject for subject, _ in recorded} - widened
    lost = {(subject, f"no longer {claim}") for subject, claim in recorded - now if not relaxed(subject, claim, now)}
    demanded = {subject for subject, claim in now - recorded if claim == "required" and parent(subject) in known}
    return lost | {(subject, "newly required") for subject in demanded}


def relaxed(subject, claim, now):
    """Whether a claim has given way to one that asks less of the caller."""
    if claim == "required":
        return (subject, "optional") in now
    return claim.startswith("accepts '") and (subject, "accepts string") in now


def unrecorded(recorded, now):
    """The additions, other than optional arguments, options and fields."""

    def optional(subject):
        return subject and ((subject, "optional") in now or optional(parent(subject)))

    return {(subject, claim) for subject, claim in now - recorded if not optional(subject)}


def dump(facts):
    claims = defaultdict(list)
    for subject, claim in sorted(facts):
        claims[subject].append(claim)
    return "".join(f"{subject}: {'; '.join(each)}\n" for subject, each in claims.items())


def parse(text):
    lines = (line.split(": ", 1) for line in text.splitlines() if line)
    return {(subject, claim) for subject, claims in lines for claim in claims.split("; ")}
