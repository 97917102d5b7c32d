"""What a run keeps for later commands, and what a job asks of its run."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

from benchmarks.fuzz.edits import edit_json
from coordinator.agents import mailbox
from coordinator.checkouts import last_run
from coordinator.checkouts.last_run import LastRun
from coordinator.processes.presence import Presence
from coordinator.render.json import live_run_json
from coordinator.render.runs import how_it_stands
from coordinator.sandbox.grants import Grants
from coordinator.service.operations import Service
from datalayer.registries.runs import About

LAST_RUN = LastRun("make", "make test", "sub", 60.0, "origin", Grants(["/a"], [], ["A"]))


def last_run_file(data):
    """It may be cut short, edited by hand, or written by another version."""
    repository = SimpleNamespace(common=Path.cwd(), branch="work")
    last_run.save(repository, LAST_RUN)
    [file] = Path("jetpack-runs").iterdir()
    file.write_bytes(data)
    run = last_run.read(repository)
    texts = [run.folder, *(it for it in (run.setup, run.verify, run.remote) if it is not None)]
    texts += [it for granted in run.grants or () for it in granted]
    assert all(isinstance(it, str) for it in texts), "a setting is no text"
    assert isinstance(run.timeout, int | float | None), "the timeout is no number"
    assert run.grants is not None or json.loads(data)["grants"] is None, "damage turns the sandbox off"
    assert isinstance(Presence(file).pid(), int | None)


def run_row(data):
    """The input is every text that a run tells the store."""
    text = data.decode(errors="surrogateescape")
    about = About(pid=1, log=data.decode(errors="replace").replace("\0", ""), tests=(text,))
    with Service.open(":memory:") as jetpack:
        jetpack.data.tasks.create("Dig")
        jetpack.record_run("a", "host", 1, [text], about)
        assert [(it.notices, it.about.tests) for it in jetpack.live_runs()] == [([text], (text,))], (
            "it reads differently"
        )
        jetpack.end_run("a", "broken", text)
        run = jetpack.last_run()
        assert (run.ending, jetpack.live_runs()) == ("broken", []), "the end is lost"
        json.dumps(live_run_json(run)), how_it_stands(run).encode()


def request(data):
    shutil.rmtree(folder := Path("mailbox").absolute(), ignore_errors=True)
    folder.mkdir()
    (folder / f"a{mailbox.REQUEST}").write_bytes(data)

    def answer(request):
        assert all(isinstance(it, str) for it in (request.arguments[0], *request.arguments, request.text))
        return mailbox.Reply(0, request.text, "")

    mailbox.answer_all(folder, answer)
    assert [it.name for it in folder.iterdir()] == [f"a{mailbox.REPLY}"], "the job would wait for ever"


TARGETS = {
    "last-run": (last_run_file, edit_json, lambda: [json.dumps(LAST_RUN._asdict()), '{"pid": 1}']),
    "run-row": (run_row, lambda text, rng: text + rng.choice('a\0\n\x1bé"\\'), lambda: ["a/run.log"]),
    "mailbox": (request, edit_json, lambda: ['[["done", "1"], "text"]']),
}
