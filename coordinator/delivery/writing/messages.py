"""Says what each delivered commit is about, and whose it is. Nothing here runs git."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coordinator.git import commits, inert
from coordinator.git.commits import Commit

WIDTH = 72
KEPT_TRAILERS = (commits.TASK, commits.INCLUDES, commits.REVERTS, commits.ATTEMPT)
CO_AUTHOR = "Co-authored-by: "
PREFIX = re.compile(r"(?:\[[^\]]+\]:? |[A-Z][A-Z0-9]+-\d+:? |[\w/-]+(?:\([^)]*\))?!?: |:\w+: )+")
"""What conventions put before a subject: a type and a scope, a ticket, or the name of an emoji."""


class Draft(NamedTuple):
    """A commit that is still to be written."""

    tree: str
    subjects: Sequence[str]
    """The first that the project's hook accepts is used."""
    body: str = ""
    trailers: Sequence[str] = ()
    author: str = ""
    """A person, as in `Commit`. Without one it is the user, now."""
    merges: Sequence[str] = ()
    """Its parents after the first."""
    prefixes: Sequence[str] | None = None
    """If the subject is jetpack's own, what to try before it, ahead of what the project's history suggests."""
    verbatim: str = ""
    """A person's own message, which is kept as it is."""


def of_work(group: Sequence[Commit], tree: str, title: str | None = None) -> Draft:
    """For all the landed commits of one task, oldest first, or for one commit of a person's."""
    last = group[-1]
    if not _is_of_task(last):
        return Draft(tree, [last.subject], author=last.author, verbatim=last.message)
    trailers = _trailers(group, KEPT_TRAILERS)
    if last.trailers(commits.REVERTS):
        return Draft(tree, [last.subject], last.result, trailers, prefixes=["revert: "])
    standing = _since_last_revert(group)
    own = _trailers(standing, [commits.JOB_COMMIT])
    subjects = [title or "", *map(_subject, standing)]
    subjects += agents_subjects(_values(standing, commits.JOB_COMMIT), [it.result for it in standing])
    body = commits.as_a_whole([commit.result for commit in standing])
    # What was reverted and done again within the commit is of no interest to its reader.
    trailers = [it for it in trailers if not it.startswith(commits.REVERTS)]
    return Draft(tree, list(filter(None, subjects)), body, [*own, *trailers])


def of_squash(title: str, groups: Sequence[Sequence[Commit]], tree: str) -> Draft:
    everything = [commit for group in groups for commit in group]
    subjects = [_subject((_since_last_revert(group) or group[-1:])[0]) for group in groups]
    people = dict.fromkeys(commits.person_of(commit.author) for commit in everything if not _is_of_task(commit))
    trailers = [*(CO_AUTHOR + it for it in people if it), *_trailers(everything, [commits.TASK, commits.ATTEMPT])]
    # Tools that make releases read the type, so the one that means most to them comes first.
    prefixes = sorted(prefixes_of(subjects), key=lambda it: ("!" not in it, "feat" not in it, "fix" not in it))
    return Draft(tree, [title], "\n".join(f"- {it}" for it in subjects), trailers, prefixes=prefixes)


def of_own(
    subject: str, tree: str, trailers: Sequence[str] = (), merges: Sequence[str] = (), author: str = ""
) -> Draft:
    """For a commit that stands for no task, such as a merge."""
    return Draft(tree, [subject], "", trailers, author, merges, prefixes=())


def agents_subjects(of_commits: Iterable[str], results: Iterable[str]) -> list[str]:
    """Those of an agent's own commits, and the first line of a result if it is written as a subject."""
    first_lines = (result.strip().partition("\n")[0] for result in results)
    return [*(it for it in of_commits if " " in it), *filter(PREFIX.match, first_lines)]


def prefixes_of(subjects: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(found[0] for found in map(PREFIX.match, subjects) if found))


def wrapped(body: str) -> str:
    """Code and tables are left as they are."""
    lines = []
    for line in inert.text(body).split("\n"):
        if len(line) <= WIDTH or line.startswith(("    ", "\t", "|")):
            lines.append(line)
            continue
        indent = "  " if line.startswith(("- ", "* ")) else ""
        lines += textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines)


def _is_of_task(commit: Commit) -> bool:
    return bool(commit.trailers(commits.ATTEMPT))


def _since_last_revert(group: Sequence[Commit]) -> Sequence[Commit]:
    reverts = [position for position, commit in enumerate(group) if commit.trailers(commits.REVERTS)]
    return group[reverts[-1] + 1 :] if reverts else group


def _subject(commit: Commit) -> str:
    """Versions up to 0.2 put the task's id before its title."""
    return re.sub(r"\A(Merge )?bd-\d+(\.\d+)*: ", "", commit.subject)


def _values(group: Sequence[Commit], key: str) -> list[str]:
    return list(dict.fromkeys(value for commit in group for value in commit.trailers(key)))


def _trailers(group: Sequence[Commit], keys: Sequence[str]) -> list[str]:
    return [key + value for key in keys for value in _values(group, key)]
