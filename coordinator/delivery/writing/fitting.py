"""Finds the message for a commit that the project's hook accepts."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coordinator.checkouts.commit_hook import CommitHook
from coordinator.delivery.writing import messages
from coordinator.delivery.writing.conventions import SIGN_OFF
from coordinator.delivery.writing.messages import Draft
from coordinator.git import commits

MOST_SUBJECTS, MOST_PREFIXES = 8, 4
NO_TYPE = "chore: "
"""The type that claims least, in the most usual convention."""
SHORTEST_LIMIT = 50
TRAILER = re.compile(r"[\w-]+: ")


class Fitted(NamedTuple):
    subject: str
    """As it was offered."""
    message: str
    """As the hook has left it."""


class Fitter:
    def __init__(self, hook: CommitHook | None, committer: str, *, signs_off: bool) -> None:
        """`committer` is the user's name and address."""
        self._hook = hook
        self._sign_off = SIGN_OFF + committer
        self._signs_off = signs_off
        self.refusal = ""
        """What the hook said about the first subject of the last search."""

    def fit(self, draft: Draft, subjects: Sequence[str]) -> Fitted | None:
        """With the first subject that passes. Raises `HookBroken`."""
        if not self._hook:
            return Fitted(subjects[0], self.plain(draft, subjects[0]))
        self.refusal = ""
        subjects = list(dict.fromkeys(subjects))
        found = self._first(self._hook, draft, subjects, signs_off=self._signs_off)
        if found or self._signs_off:
            return found
        # A hook that accepts a message only once it is signed off is how some projects ask for that.
        found = self._first(self._hook, draft, subjects, signs_off=True)
        self._signs_off = bool(found)
        return found

    def plain(self, draft: Draft, subject: str) -> str:
        """The message as no hook has seen it."""
        if draft.verbatim:
            return self._signed_off(draft.verbatim) if self._signs_off else draft.verbatim
        return self._message(draft, subject, signs_off=self._signs_off)

    def _first(self, hook: CommitHook, draft: Draft, subjects: Sequence[str], *, signs_off: bool) -> Fitted | None:
        # The hook's rule may be about the rest of the message, such as the length of its lines.
        needed = [it for it in draft.trailers if not it.startswith(commits.JOB_COMMIT)]
        bare = draft._replace(body="", trailers=needed)
        for subject in subjects:
            for message in dict.fromkeys(self._message(it, subject, signs_off=signs_off) for it in (draft, bare)):
                answer = hook.judge(message)
                if answer.message:
                    return Fitted(subject, _with_trailers(answer.message, needed))
                self.refusal = self.refusal or answer.said
        return None

    def _message(self, draft: Draft, subject: str, *, signs_off: bool) -> str:
        message = commits.message(subject, messages.wrapped(draft.body), draft.trailers)
        return self._signed_off(message) if signs_off else message

    def _signed_off(self, message: str) -> str:
        return _with_trailers(message, [self._sign_off])


def guesses(draft: Draft, recent: Sequence[str]) -> Iterator[str]:
    """Subjects for when none of a draft's own passes. `recent` are subjects that the project has accepted."""
    subject = draft.subjects[0]
    prefixes = [NO_TYPE]
    if draft.prefixes is not None:  # A task's commit is given no other commit's ticket or type.
        prefixes = [*draft.prefixes[:MOST_PREFIXES], NO_TYPE, *messages.prefixes_of(recent)[:MOST_PREFIXES]]
    words = subject.rstrip(".")
    if words[1:2].islower():
        words = words[0].lower() + words[1:]
    for prefix in prefixes:
        yield prefix + words
    for text in (subject, NO_TYPE + words):
        for width in (messages.WIDTH, SHORTEST_LIMIT):
            yield textwrap.shorten(text, width, placeholder="") or text[:width]


def _with_trailers(message: str, trailers: Sequence[str]) -> str:
    """git reads trailers only in the last paragraph, and a hook may have put one of its own after ours."""
    rest, _, last = message.strip().rpartition("\n\n")
    if rest and set(trailers).issubset(last.split("\n")):
        return f"{rest}\n\n{last}\n"
    kept = "\n".join(line for line in message.split("\n") if line not in trailers)
    kept = re.sub(r"\n{3,}", "\n\n", kept).strip()
    rest, _, last = kept.rpartition("\n\n")
    ends_in_trailers = rest and all(map(TRAILER.match, last.split("\n")))
    separator = "\n" if ends_in_trailers else "\n\n"
    return (kept + separator + "\n".join(trailers)).rstrip() + "\n"
