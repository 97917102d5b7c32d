"""Keeps what a night has left in its folder, and hands that to the referee."""

import json
from pathlib import Path

from benchmarks.night.plan import Script
from benchmarks.night.referee.facts import Night, snapshot
from benchmarks.night.referee.history import Bench, History
from benchmarks.night.referee.notes import Notes

REPOSITORY = "disk/home/project"
REMOTE = "github/me/repo.git"


def keep(project, hub, scripts, before):
    records = {
        "scripts": scripts,
        "tasks": {task["id"]: task for task in project.jetpack("list", "--all")},
        "report": project.jetpack("report", "--all"),
        "events": project.jetpack("log"),
        "doctor": project.jetpack("doctor"),
        "pulls": list(map(_pull, hub.pulls)),
        "requests": "\n".join(request.body.decode() for request in hub.requests),
        "secrets": project.secrets,
        "before": before,
        "after": snapshot(project.home),
    }
    (project.folder / "records.json").write_text(json.dumps(records))


def _pull(pull):
    return {
        "state": pull.state,
        "draft": pull.is_draft,
        "branch": pull.branch,
        "head": pull.head,
        "threads": [[comment.author for comment in thread.comments] for thread in pull.threads],
        "reviews": [review.state for review in pull.reviews],
        "comments": [comment.author for comment in pull.comments],
    }


def read(folder, scratch):
    records = json.loads((folder / "records.json").read_text())
    repository = folder / REPOSITORY
    remote = folder / REMOTE
    printed = [*(folder / "output").iterdir(), *(repository / ".jetpack" / "logs").rglob("*.*")]
    published = {path.name: path.read_text(errors="replace") for path in printed}
    published["the requests to GitHub"] = records.pop("requests")
    records["scripts"] = {id: Script(*script) for id, script in records["scripts"].items()}
    return Night(
        notes=Notes((folder / "notes").read_text()),
        history=History(repository),
        bench=Bench(Path(scratch), repository, remote),
        remote=remote,
        published=published,
        **records,
    )
