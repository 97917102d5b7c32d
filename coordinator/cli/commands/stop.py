"""`jetpack stop`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from typer import Option

from coordinator.cli.render.layout import wrap
from coordinator.cli.running.stopping import stop_and_wait
from coordinator.cli.session import Session, say
from coordinator.processes import presence
from coordinator.processes.presence import Request
from coordinator.render.json import live_run_json, run_json
from coordinator.render.runs import how_it_stands
from coordinator.render.words import count
from datalayer import Refused, StoreError
from datalayer.registries.runs import StoredRun

# Every job, setup, check and reviewer has at least one of these.
OF_JOBS = ("JETPACK_TASK_ID", "JETPACK_JOB", "JETPACK_ROLE", "JETPACK_SLOT")


def stop(
    session: Session,
    now: Annotated[bool, Option("--now", help="Stop the running jobs too. Their work so far is kept.")] = False,
) -> None:
    """End this repository's runs, and wait until they have ended.

    Running jobs may finish, as after one Ctrl-C. With --now they are stopped, as after two.

    \b
    Examples:
      jetpack stop
      jetpack stop --now
    """
    if any(map(os.environ.get, OF_JOBS)):
        raise Refused("a job of a run cannot stop runs. That is for a person")
    runs = [run for run in presence.everyone() if run.is_alive()]
    if runs and not now:
        say(f"Waiting for the jobs of {count(len(runs), 'run')} to finish. To stop them too: jetpack stop --now")
    stop_and_wait(runs, Request.NOW if now else Request.FINISH)
    ended: list[StoredRun] = []
    elsewhere: list[StoredRun] = []
    with suppress(StoreError):  # The runs have ended, whether or not the store can say how.
        jetpack = session.open()
        ended = [stored for run in runs if (stored := jetpack.stored_run(run.id))]
        here = {run.id for run in presence.everyone()}
        elsewhere = [run for run in jetpack.live_runs() if run.id not in here]

    def lines() -> Iterator[str]:
        if runs:
            yield f"Stopped {count(len(runs), 'run')}. See what was done: jetpack report"
        else:
            yield "No run is under way in this repository."
        for run in ended:
            yield from wrap(how_it_stands(run), lead=(("  ", ""),))
        for run in elsewhere:
            yield from wrap(f"A run on {run.host} uses this store from another checkout. Stop it there.")

    data = {"stopped": len(runs), "runs": list(map(run_json, ended)), "elsewhere": list(map(live_run_json, elsewhere))}
    session.answer(data, lines)
