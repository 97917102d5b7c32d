"""Has an agent write a plan in a scratch copy of the project, and sends its faults back until it passes."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from coordinator.agents import relay
from coordinator.agents.agent_job import AgentJob
from coordinator.agents.jobs import Job, JobRequest
from coordinator.agents.relay import Assignment, Relay
from coordinator.checkouts import confinement
from coordinator.checkouts.folders import remove
from coordinator.checkouts.scratch import CLONE, copy_project, find_repository
from coordinator.checkouts.workspace import Workspace
from coordinator.git.repository import environment
from coordinator.plans.derived import original, request
from coordinator.plans.derived.check import Judgement
from coordinator.plans.derived.commission import Commission
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import Shell
from coordinator.render.durations import format_clock
from coordinator.render.words import count, ending
from coordinator.runner.model import Outcome, Result
from coordinator.runner.settings import DEFAULT_STALL, Crew
from coordinator.sandbox.grants import Grants
from coordinator.sandbox.temporary import temporary_folder
from coordinator.secrets import project
from datalayer import Invalid, JetpackError, NotFound
from datalayer.model.records import Usage
from planloader import Note

MOST_REPAIRS = 3
MOST_SAID = 600
TASK = "the plan"


class AgentFailed(JetpackError):
    code = "agent_failed"


class Planner:
    def __init__(
        self,
        commission: Commission,
        crew: Crew,
        store: str,
        org: str,
        tell: Callable[[str], None],
        grants: Grants | None,
    ) -> None:
        self._grants = grants
        self._commission = commission
        self._crew = crew
        self._store = store
        self._org = org
        self._tell = tell
        self._job = Job(crew, TASK, None)
        self.draft: str | None = None
        """Its last answer, also if it failed afterwards."""
        self.rounds = 0

    @property
    def usage(self) -> Usage:
        return self._job.usage

    def run(self, judge: Callable[[str], Judgement], timeout: float | None, halted: Callable[[], bool]) -> Judgement:
        """Raises `Stopped` once `halted`."""
        with self._scratch(timeout, halted) as (asked, file):
            first = request.request(self._commission, str(file))
            while True:
                # An agent is given the reminder apart, since it may still know the request.
                asked.brief.write_text(first if self._crew.preset else first + asked.reminder, "utf-8")
                self.rounds += 1
                try:
                    ended = self._job.run(asked)
                except OSError as error:
                    raise AgentFailed(f"cannot start {asked.program}: {error.strerror}") from None
                finally:
                    unreadable = self._take_answer(file)
                if ended.outcome is not Outcome.COMPLETED:
                    raise AgentFailed(self._why(ended))
                if unreadable:
                    if self.rounds > MOST_REPAIRS:
                        unreadable += f". The agent said: {ending(ended.detail, MOST_SAID)}"
                    judgement = Judgement([Note(0, unreadable)])
                else:
                    judgement = judge(self.draft or "")
                if not judgement.faults or self.rounds > MOST_REPAIRS:
                    return judgement
                faults = count(len(judgement.faults), "fault")
                self._tell(f"Its plan has {faults}, and goes back ({self.rounds} of {MOST_REPAIRS}).")
                asked = asked._replace(reminder=request.again(judgement.faults, str(file)))

    @contextmanager
    def _scratch(self, timeout: float | None, halted: Callable[[], bool]) -> Iterator[tuple[JobRequest, Path]]:
        with ExitStack() as stack:
            scratch = stack.enter_context(temporary_folder()).resolve()
            stack.callback(remove, scratch)
            workspace = stack.enter_context(closing(Workspace("", "", home=scratch / "own")))
            watchdog = stack.enter_context(closing(Watchdog(workspace.lock)))
            log = stack.enter_context((scratch / "log").open("a+b", buffering=0))
            project.learn(Path.cwd(), self._store, self._grants.variables if self._grants else ())
            folder = copy_project(scratch / "copy")
            # The file is in the agent's own folder, which is the one place where every agent's sandbox lets it write.
            file = folder / f"plan-{os.urandom(3).hex()}.md"
            variables = environment() | {"JETPACK_PLAN_FILE": str(file), "JETPACK_ROLE": "plan"}
            if self._crew.preset:
                variables |= {"JETPACK_DB": self._store, "JETPACK_ORG": self._org}
                private = scratch / "job"
                private.mkdir()
                assignment = Assignment(TASK, None, None, self._store, self._org, relay.READING)
                to_us = Relay(private, assignment, workspace.jetpack, variables)
                self._job = AgentJob(self._crew, DEFAULT_STALL, to_us, scratch / "stream.jsonl")
            enclosure = None
            if sandbox := confinement.open_sandbox(self._grants, find_repository(), variables, self._crew.command):
                stack.callback(confinement.discard, scratch)
                enclosure = sandbox.enclose(scratch, [folder, scratch / "copy" / CLONE / "git"], is_check=False)
            shell = Shell(Launcher(watchdog, timeout, halted), folder, variables, log, enclosure)
            shell = workspace.with_jetpack(shell)
            yield JobRequest(shell, self._crew.command[0], scratch / "request.md", [], writes=True), file

    def _take_answer(self, file: Path) -> str | None:
        """Returns why there is none."""
        try:
            text = original.text_of(original.read(file, ""), "the plan")
        except NotFound:
            text = ""
        except Invalid as error:
            return str(error)
        if not text.strip():
            return "no plan was written to the file that JETPACK_PLAN_FILE names"
        self.draft = self._commission.stamped(text)
        with suppress(OSError):  # The faults name lines of the stamped text, so the agent's file must match.
            file.unlink()
            file.write_text(self.draft, "utf-8")
        return None

    def _why(self, ended: Result) -> str:
        who = self._crew.preset or "the command"
        said = ending(" ".join(ended.detail.split()), MOST_SAID)
        if ended.outcome is Outcome.NO_LOGIN:
            return f"{who} has no login or no credit. Mend that, and try again. It said: {said}"
        if ended.outcome in (Outcome.LIMITED, Outcome.POSTPONED):
            when = f"after {format_clock(ended.resets_at)}" if ended.resets_at else "later"
            return f"{who} has reached a usage limit. Try again {when}, or with another --preset. It said: {said}"
        return f"{who} did not finish the plan. {said}"
