"""Writes delivered commits as the user's own would be: through their hook, signed off and signed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

from coordinator.checkouts import commit_hook, last_run
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.commit_hook import CommitHook, HookBroken
from coordinator.checkouts.workspace import Workspace
from coordinator.delivery.writing import conventions, fitting, signing
from coordinator.delivery.writing.fitting import Fitter
from coordinator.delivery.writing.messages import Draft
from coordinator.git import commits, inert, replay
from coordinator.git.commits import Commit
from coordinator.git.replay import NewCommit
from coordinator.git.repository import Repository, environment
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.sandbox import choice
from coordinator.sandbox.temporary import temporary_folder
from datalayer.engine import location
from datalayer.model.flags import named

RECENT_SUBJECTS = 20
MOST_MISSES = 3
"""After the hook has refused every subject of so many commits in a row, it is offered only each one's first."""


@contextmanager
def writing(repository: Repository, note: Callable[[str], None]) -> Iterator["Writer"]:
    """`note` is told of whatever does not fit the project."""
    with ExitStack() as stack:
        yield Writer(repository, note, stack)


class Writer:
    def __init__(self, repository: Repository, note: Callable[[str], None], stack: ExitStack) -> None:
        self._repository = repository
        self._note = note
        self._stack = stack
        self._misses = 0

    @cached_property
    def _conventions(self) -> conventions.Conventions:
        found = conventions.read(self._repository)
        if found.lacks_key:
            self._note("The project asks for signed commits, and these are not. Set user.signingKey in your git.")
        return found

    @cached_property
    def _committer(self) -> str:
        return self._repository.git("var", "GIT_COMMITTER_IDENT")

    @cached_property
    def _fitter(self) -> Fitter:
        return self._new_fitter(self._open_hook() if commit_hook.exists(self._repository) else None)

    def _new_fitter(self, hook: CommitHook | None) -> Fitter:
        return Fitter(hook, commits.person_of(self._committer), signs_off=self._conventions.signs_off)

    def write(self, onto: str, drafts: Sequence[Draft]) -> list[Commit]:
        """Each commit is on the one before, and the first is on `onto`. Raises `CannotSign`."""
        if not drafts:
            return []
        texts = self._messages(onto, drafts)
        if self._conventions.signs:
            ids = self._write_signed(onto, drafts, texts)
        else:
            ids = self._write_at_once(onto, drafts, texts)
        made = zip(ids, [onto, *ids], drafts, texts, strict=False)
        self._repository.trees.update((id, draft.tree) for id, draft in zip(ids, drafts, strict=True))
        return [Commit(id, parent, draft.tree, text, draft.author) for id, parent, draft, text in made]

    def _messages(self, onto: str, drafts: Sequence[Draft]) -> list[str]:
        try:
            return self._fitted(onto, drafts)
        except HookBroken as error:
            self._note(f"Your commit-msg hook has not seen the messages, since {inert.line(str(error), 400)}")
            self._fitter = self._new_fitter(None)
            return self._fitted(onto, drafts)

    def _fitted(self, onto: str, drafts: Sequence[Draft]) -> list[str]:
        texts: list[str] = []
        guessed = []
        refused = []
        said = ""
        for draft in drafts:
            found = None
            if not draft.verbatim:
                found = self._fit(draft, onto, texts)
                if not found:
                    refused.append(_name(draft))
                    said = said or self._fitter.refusal
                elif draft.prefixes is None and found.subject not in draft.subjects:
                    guessed.append(_name(draft))
            texts.append(found.message if found else self._fitter.plain(draft, draft.subjects[0]))
        if guessed:
            self._note(f"jetpack made up a subject that your commit-msg hook accepts for: {named(guessed)}.")
        if refused:
            its_words = f" It said: {inert.line(said, 300)}" if said else ""
            self._note(f"Your commit-msg hook refuses the message of: {named(refused)}.{its_words}")
        return texts

    def _fit(self, draft: Draft, onto: str, earlier: Sequence[str]) -> fitting.Fitted | None:
        is_hopeless = self._misses >= MOST_MISSES
        found = self._fitter.fit(draft, draft.subjects[: 1 if is_hopeless else fitting.MOST_SUBJECTS])
        if not (found or is_hopeless):
            history = self._repository.git("log", f"-{RECENT_SUBJECTS}", "--format=%s", onto, "--").split("\n")
            found = self._fitter.fit(draft, list(fitting.guesses(draft, [*reversed(earlier), *history])))
        self._misses = 0 if found else self._misses + 1
        return found

    def _open_hook(self) -> CommitHook:
        repository = self._repository
        enter = self._stack.enter_context
        last = last_run.read(repository)
        variables = environment() | {"JETPACK_CHECKOUT": str(repository.top)}
        source = CheckoutSource(repository, "", variables, [last.verify or ""], choice.unless_off(last.grants))
        scratch = enter(temporary_folder())
        own = location.own_folder()
        workspace = enter(closing(Workspace("", "", home=own if own.is_dir() else scratch)))
        watchdog = enter(closing(Watchdog(workspace.lock)))
        log = enter((scratch / "log").open("a+b", buffering=0))
        return enter(commit_hook.opened(source, workspace, watchdog, Launcher(watchdog, None, lambda: False), log))

    def _write_signed(self, onto: str, drafts: Sequence[Draft], texts: Sequence[str]) -> list[str]:
        ids = [onto]
        for draft, text in zip(drafts, texts, strict=True):
            author = commits.author_variables(draft.author)
            ids.append(signing.commit(self._repository, draft.tree, [ids[-1], *draft.merges], text, author))
        return ids[1:]

    def _write_at_once(self, onto: str, drafts: Sequence[Draft], texts: Sequence[str]) -> list[str]:
        user = self._repository.git("var", "GIT_AUTHOR_IDENT")
        new = [NewCommit(it.tree, text, it.author or user, it.merges) for it, text in zip(drafts, texts, strict=True)]
        return replay.write_commits(self._repository, onto, new, self._committer)


def _name(draft: Draft) -> str:
    tasks = [it.removeprefix(commits.TASK) for it in draft.trailers if it.startswith(commits.TASK)]
    return tasks[0] if len(tasks) == 1 else f'"{inert.line(draft.subjects[0], 60)}"'
