"""The job of an attempt, if it is a preset's agent. Its stream is followed as it comes, and says how it went."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coordinator.agents import confinement, failures, versions
from coordinator.agents.adapter import Adapter, Invocation
from coordinator.agents.allowance import Allowance
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.jobs import TRY_LATER, Job, JobRequest, Silence
from coordinator.agents.model_option import with_model
from coordinator.agents.packages import package_commands
from coordinator.agents.registry import ADAPTERS
from coordinator.agents.relay import Relay
from coordinator.agents.stream_lines import new_lines, remaining_lines
from coordinator.agents.tally import Tally
from coordinator.processes.launcher import Ended
from coordinator.processes.logs import progress_of
from coordinator.processes.shell import RESULT_BYTES, Shell, end_of, plain_text, size_of
from coordinator.runner.model import Outcome, Result
from coordinator.runner.settings import Crew
from datalayer.model.records import Attempt, Usage

LINGER_SECONDS = 10
LINGERED = "did not exit after its last word"
OVER_SHARE = "has spent its share of the budget"
MOST_REFUSED = 20
INSTRUCTIONS = """
# How to finish

{judged}
Nobody is watching. Always end with one of:

    jetpack done {id} -r "what you did"
    jetpack ask {id} -r "a question"
    jetpack fail {id} -r "why"

Also: jetpack add TASK, note {plan} TIP, split --help.
"""
RESUMED = "You have worked on this task before. This is its brief as it is now.\n\n"
PAUSED = "You were paused, and may now go on. Finish what you were asked to do.\n"
# What is said of an agent that ended so, before its own words.
PROBLEMS = {
    "context": "ran out of context",
    "loop": "was stopped by its own loop detector",
    "cap": "reached its cap on turns or money",
    "spent": "reached its cap on turns or money",
    "error": "reported an error",
}


class Caps(NamedTuple):
    """The dollars that one start of an agent may spend."""

    share: float
    """By the run's budget."""
    own: float
    """By what is left of the user's own cap. To reach that is the task's failure."""

    @property
    def lower(self) -> float | None:
        """None if the run has no budget, and so leaves the user's arguments alone."""
        return min(self) if self.share < inf else None


class AgentJob(Job):
    grace_seconds = 20  # It reports its cost only once its model has had the last word.

    def __init__(
        self, crew: Crew, stall: timedelta | None, relay: Relay, stream: Path, most_said: int = RESULT_BYTES
    ) -> None:
        """What it prints goes to `stream`, and a readable account of that to the attempt's log. `most_said` is how much
        of the end of its reply is kept."""
        super().__init__(crew, relay.assignment.task, stall)
        self._adapter_type = ADAPTERS[str(crew.preset)]
        self._relay = relay
        self._stream = stream
        self._most_said = most_said
        self._tally = Tally(str(crew.preset))
        self._has_run = False
        self._began = False
        """Whether the model has done anything since the program was last started."""
        self._events = 0
        self._allowance = Allowance()
        self._untold_dollars = 0.0
        """What it must have spent to reach its caps, beyond what it has reported."""

    def spend_from(self, allowance: Allowance) -> None:
        self._allowance = allowance

    def go_on_from(self, earlier: Attempt) -> None:
        if earlier.preset == self.crew.preset:
            self._tally.session = earlier.session
            self._tally.session_usage = earlier.session_usage

    def session(self) -> dict[str, Any]:
        return self._tally.session_fields() if self._has_run else {}

    def instructions(self, judged: str) -> str:
        plan = self._relay.assignment.plan or self._task_id
        return INSTRUCTIONS.format(id=self._task_id, plan=plan, judged=judged)

    def run(self, request: JobRequest) -> Result:
        """An agent that has spent its share is started again in its session, for as long as the budget has more."""
        own_limit = self._dollars() + self._adapter_type.own_cap(self.crew.command[1:])
        words = request.reminder
        last_words = self._tally.last_words
        try:
            while True:
                share = self._allowance.wait(self._spent(), request.shell.launcher)
                if share is None:
                    return Result(Outcome.OUT_OF_BUDGET)
                result = self._start(request, words, Caps(share, own_limit - self._dollars()))
                if result.outcome is not Outcome.OUT_OF_BUDGET:
                    return result
                with suppress(OSError):
                    request.shell.log.write(f"--- The agent {OVER_SHARE}.\n".encode())
                words = PAUSED + request.reminder
        finally:
            self._allowance.give_back(self._spent())
            if request.is_aside:
                self._tally.last_words = last_words

    def _spent(self) -> Usage:
        if not self._untold_dollars:
            return self.usage
        return Usage.total([self.usage, Usage(self._untold_dollars)])

    def _dollars(self) -> float:
        return self._spent().cost_usd or 0

    def _start(self, request: JobRequest, words: str, caps: Caps) -> Result:
        """`words` are for a session that has been given the brief already."""
        self._has_run = True
        self._relay.open()
        prompt = self._relay.folder / "prompt.md"
        brief = request.brief.read_bytes()
        session, session_usage = self._tally.session, self._tally.session_usage
        if session:
            prompt.write_bytes(words.encode() or RESUMED.encode() + brief)
            result = self._invoke(request, prompt, caps)
            if self._began or result.outcome not in (Outcome.FAILED, Outcome.FAILED_AT_ONCE, Outcome.REFUSED):
                return result
            request.shell.log.write(b"--- The session cannot be resumed, so a new one begins.\n")
            self._tally.session = None
        prompt.write_bytes(brief + request.reminder.encode())
        result = self._invoke(request, prompt, caps)
        if result.outcome is Outcome.REFUSED:  # So the earlier session was not at fault, and this one is empty.
            self._tally.session, self._tally.session_usage = session, session_usage
        return result

    def _invoke(self, request: JobRequest, prompt: Path, caps: Caps) -> Result:
        adapter = self._adapter_type()
        self._began = False
        self._tally.begin()
        dollars_before = self._dollars()
        shell, invocation = self._invocation(adapter, request, prompt, caps)
        command = adapter.command(invocation)
        environment = {**invocation.environment, **command.environment}
        with self._stream.open("a+b", buffering=0) as output, self._stream.open("rb") as reader:
            start = reader.seek(size_of(output))
            self._tally.save(self._relay.folder, (str(self._stream), start))
            words = [request.program, *command.arguments]
            monitor = self._monitor(adapter, shell, output, reader)
            try:
                ended = shell.launch(
                    words, prompt, output, environment, monitor=monitor, supervised=True, follower=reader
                )
            finally:
                shell.carry_logins()
                self._follow(adapter, remaining_lines(reader), shell.log)
            if self._tally.has_ended and (ended.cut_short or ended.timed_out_after):
                ended = Ended(0, None, ended.seconds)  # It had given its result, and only failed to exit.
            result = adapter.result(ended.status)
            self._tally.end(result)
            with suppress(OSError):  # The copy that was saved before still serves.
                self._tally.save(self._relay.folder)
            said = result.text[-self._most_said :] or end_of(output, start, RESULT_BYTES)
        dollars = self._dollars() - dollars_before
        if result.kind == "spent" and max(caps.share, dollars) < caps.own:
            self._untold_dollars += max(caps.share - dollars, 0)
            return Result(Outcome.OUT_OF_BUDGET)
        if ended.cut_short == OVER_SHARE and dollars < caps.own:
            return Result(Outcome.OUT_OF_BUDGET)
        return self._outcome(ended, result, said)

    def _invocation(self, adapter: Adapter, request: JobRequest, prompt: Path, caps: Caps) -> tuple[Shell, Invocation]:
        """Also returns the shell to start it in, whose sandbox has what this agent needs."""
        relay = self._relay
        read_only = relay.assignment.token is None and not request.writes
        version = versions.of(self._adapter_type, self.crew.command[0])
        arguments = with_model(self.crew.command[1:], self.crew.model)
        # A model's name can earn the sandbox a provider's login, and a job may have written the one on a task.
        by_user = arguments if self.crew.model in self.crew.models else self.crew.command[1:]
        shell = request.shell.reading(relay.folder).writing(relay.mailbox)
        shell = confinement.for_agent(shell, adapter, by_user, version, read_only=read_only)
        allowed = [*request.allowed, *(f"jetpack {command}" for command in relay.assignment.commands)]
        if relay.assignment.token and not (shell.sandbox and shell.sandbox.is_whole):
            allowed += package_commands(shell.folder)
        return shell, Invocation(
            folder=shell.folder,
            writable=[relay.mailbox],
            private=relay.folder,
            prompt=prompt,
            allowed=allowed,
            arguments=arguments,
            environment={**shell.visible_environment(), **relay.variables},
            session=self._tally.session,
            read_only=read_only,
            most_dollars=caps.lower,
            version=version,
            sandbox=shell.sandbox,
        )

    def _monitor(self, adapter: Adapter, shell: Shell, output: BinaryIO, reader: BinaryIO) -> Callable[[], str | None]:
        """The launcher calls it again and again while the agent runs. It returns why to stop the agent, if at all."""
        since_output = Silence()
        since_event = Silence()

        def monitor() -> str | None:
            self._relay.answer_requests()
            shell.carry_logins()
            self._follow(adapter, new_lines(reader), shell.log)
            if not self._tally.has_ended and not self._allowance.covers(self._spent()):
                return OVER_SHARE
            silent_for = since_output.seconds(progress_of(output))
            # What it has left running may print for ever, so only its own events show that it is going on.
            lingered = since_event.seconds(self._events)
            if self._tally.has_ended and lingered >= LINGER_SECONDS:
                return LINGERED
            return self._stalled(silent_for)

        return monitor

    def _follow(self, adapter: Adapter, lines: Iterator[bytes], log: BinaryIO) -> None:
        for line in lines:
            if line.startswith((b"{", b"[{")):
                self._events += 1
            for event in adapter.read(line.decode(errors="replace").rstrip("\r\n")):
                said = self._note(event)
                text = plain_text(said or "").rstrip().replace("\n", "\n" + " " * 10)
                if text:
                    with suppress(OSError):  # A full disk must not end the watch over the agent.
                        log.write(f"{datetime.now():%T}  {text}\n".encode())

    def _note(self, event: AgentEvent) -> str | None:
        """Returns what the log should say of it."""
        self._tally.note(event)
        match event:
            case Activity(text, is_output):
                if not is_output:
                    self._began = True
                    self._note_activity(plain_text(text).strip().partition("\n")[0])
                return text
            case ToolRefused(tool):
                tool = plain_text(tool)[:200]
                if tool not in self.refused:
                    self.refused = [*self.refused, tool][:MOST_REFUSED]
                    return f"Refused: {tool}"
            case Usage():
                self.usage = self._tally.usage
                if event.output_tokens:
                    self._began = True
            case AgentResult(kind, text):
                return f"Ended ({kind}): {text}"
        return None

    def _outcome(self, ended: Ended, result: AgentResult, said: str) -> Result:
        said = said.strip()
        if result.kind in ("limit", "login") and ended.status != TRY_LATER:
            outcome = Outcome.LIMITED if result.kind == "limit" else Outcome.NO_LOGIN
            return Result(outcome, plain_text(said), resets_at=result.resets_at)
        if result.kind == "error" and not self._began and ended.status != TRY_LATER:
            if result.from_service:
                return Result(Outcome.REFUSED, plain_text(said))
            if complaint := next(filter(failures.BAD_OPTION.search, plain_text(said).splitlines()), None):
                return Result(Outcome.UNUSABLE, f"{complaint.strip()}. Check its version, and your arguments for it.")
        if result.kind in ("finished", "error", "limit", "login"):
            return self._by_status(ended, said, at_once=not self._began, problem=PROBLEMS.get(result.kind))
        self._began = True
        detail = f"The job {PROBLEMS[result.kind]}.\n\n{plain_text(said)}".strip()
        return Result(Outcome.LOOPED if result.kind == "loop" else Outcome.FAILED, detail)
