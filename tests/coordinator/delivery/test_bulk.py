"""A large delivery starts few git processes."""

import pytest

from coordinator.git import commits
from coordinator.service.operations import Service
from datalayer.model.changes import Change, Kind, State, text_digest

TASKS = 500
MOST_PROCESSES = 50


def land_all(project):
    """As a run would, but with one git process. Each task adds a file, and a line to one that all share."""
    tasks = project.jetpack.data.tasks.list(leaves_only=True)
    stream = ""
    shared = (project.repo / "shared.txt").read_text()
    for task in tasks:
        shared += f"{task.id}\n"
        text = commits.message(task.title, "Done", [commits.TASK + task.id, f"{commits.ATTEMPT}{task.id}-1"])
        stream += f"commit refs/heads/jetpack/work\ncommitter A <a@b> 0 +0000\ndata {len(text)}\n{text}"
        stream += "from refs/heads/main^0\n" if task is tasks[0] else ""
        stream += f"M 644 inline {task.id}\ndata 0\nM 644 inline shared.txt\ndata {len(shared)}\n{shared}\n"
    (project.out / "stream").write_text(stream)
    landed = project.sh("git fast-import --quiet < $OUT/stream; git rev-list --reverse main..jetpack/work").split()
    with Service.open(project.repo / ".jetpack" / "jetpack.db") as service:
        for task, commit in zip(tasks, landed, strict=True):
            claim = service.claim(task.id, "worker")
            draft = Change(0, task.id, 1, f"{task.id}-1", Kind.WORK, State.PROPOSED, "jetpack/work", "", commit)
            service.record_landing(service.add_change(claim, draft._replace(answers=text_digest(task))), commit)
            service.complete_with_commit(claim, "Done", commit)


@pytest.mark.long
@pytest.mark.parametrize(("has_moved", "is_checked"), [(False, True), (True, False)])
def test_500_tasks(project, land, cli, has_moved, is_checked):
    plan = "# Large\n" + "".join(f"- [ ] Task {number}\n" for number in range(TASKS))
    project.commit({"plan.md": plan, "shared.txt": "1\n2\n3\n4\n"})
    project.jetpack.load(project.repo / "plan.md")
    land("true", "--until 0s", code=None, **({"verify": "true"} if is_checked else {}))
    land_all(project)
    if has_moved:
        project.commit({"shared.txt": "0\n2\n3\n4\n"})
    project.program("git", f'echo "$*" | tr "\\n" " " >> $OUT/calls; echo >> $OUT/calls; exec {project.real_git} "$@"')
    for command in (["deliver"], ["diff", "1"]):
        (project.out / "calls").write_text("")
        cli(*command)
        calls = (project.out / "calls").read_text().splitlines()
        assert len(calls) <= MOST_PROCESSES, "\n".join(
            call.partition(" -C ")[2].partition(" ")[2][:90] for call in calls
        )
    assert project.git("rev-list", "--count", "--no-merges", "main..jetpack/large") == str(TASKS)
    assert project.git("diff", "--name-only", "jetpack/work", "jetpack/large") == "plan.md"
