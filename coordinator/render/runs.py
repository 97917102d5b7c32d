"""A stored run in words, for the terminal and the board."""

from coordinator.render.durations import format_clock
from datalayer.registries.runs import DIED, StoredRun

ENDINGS = {
    "drained": "finished its work",
    "stuck": "ended with work that it could not do",
    "bounded": "reached a limit",
    "interrupted": "was stopped",
    "broken": "broke down",
}


def how_it_stands(run: StoredRun) -> str:
    began = f"The run that began at {format_clock(run.started_at)}"
    if not (run.ending and run.ended_at):
        return f"{began} is under way on {run.host}."
    ended = format_clock(run.ended_at)
    if run.ending == DIED:
        return f"{began} died: it was last heard of at {ended}, on {run.host}. The next run takes up its work."
    how = ENDINGS.get(run.ending, f"ended as {run.ending}")
    return f"The run from {format_clock(run.started_at)} to {ended} {how}. {run.detail or ''}".rstrip()


def went_wrong(run: StoredRun) -> bool:
    return run.ending in (DIED, "broken")
