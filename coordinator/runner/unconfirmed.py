"""Tells of plans that a run leaves alone, because they came with doubts about their tasks after it had started."""

from shlex import quote

from coordinator.runner.context import Run


class UnconfirmedPlans:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._told: set[tuple[str, ...]] = set()

    def look(self) -> None:
        settings = self._run.settings
        if not settings.has_agent:
            return
        for plan in self._run.jetpack.unconfirmed(settings.plan, [crew.lane for crew in settings.crews]):
            reading = plan.plan_id, *plan.keys
            if reading in self._told:
                continue
            self._told.add(reading)
            file = quote(plan.path) if plan.path else f"FILE --into {plan.plan_id}"
            self._run.journal.announce(
                "needs_you",
                f"No agent starts on {plan.plan_id}, since its tasks are a guess. See why with: jetpack load {file} "
                f"--dry-run   Confirm them with: jetpack load {file} --yes   Or have them worked out by: jetpack plan",
            )
