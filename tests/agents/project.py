"""A project for a real agent to work on."""

import json
import subprocess
import sys
from pathlib import Path

from coordinator import Coordinator
from tests.agents.model import Run, Say, Write
from tests.agents.programs import write
from tests.support.agent_streams import preset_of

JETPACK = Path(sys.executable).with_name("jetpack")


class Project:
    """A repository with a plan of one task. The runner's `jetpack` is not on the PATH that it starts with."""

    def __init__(self, folder, agent, environment):
        self.folder, self.agent, self.environment, self.runner = folder, agent, environment, None
        self.preset = preset_of(agent)
        write(folder / "plan.md", "# Plan\n- [ ] Write a greeting\n")
        write(folder / "test.sh", 'grep hello greeting.txt && echo "passed for $JETPACK_TASK_ID"\n')
        self.command("git", "init", "-q", "-b", "main")
        self.commit()
        self.command(JETPACK, "load", "plan.md")
        self.jetpack = Coordinator.open(folder / ".jetpack" / "jetpack.db", actor="person")
        self.id = self.json("list", "--status", "ready")[0]["id"]

    def command(self, *words):
        return subprocess.run(words, cwd=self.folder, env=self.environment, check=True, stdout=subprocess.PIPE).stdout

    def commit(self):
        self.command("git", "add", ".")
        self.command("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "A commit")

    def json(self, *words):
        return json.loads(self.command(JETPACK, *words, "--json"))

    def start(self, *options):
        words = [JETPACK, "run", "--worktrees", "--preset", self.preset, "--verify", "sh test.sh", "--no-base-check"]
        if not {"--review", "--audit"}.intersection(options):  # The model's script is then only the author's.
            words += ["--review", "none", "--no-audit"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.runner = subprocess.Popen([*words, *options], cwd=self.folder, env=self.environment, **streams)

    def finish(self, code):
        output = self.runner.communicate()[0]
        print(output, *(log.read_text() for log in self.folder.glob(".jetpack/logs/*.log")), sep="\n")
        assert self.runner.returncode == code
        return output

    def run(self, *options, code=0):
        self.start(*options)
        return self.finish(code)

    @property
    def task(self):
        return self.jetpack.data.tasks.get(self.id)

    @property
    def landed(self):
        return self.command("git", "show", f"{self.task.commit}:greeting.txt").decode()

    def work(self):
        return [Write("greeting.txt", "hello\n"), Run(f'jetpack done {self.id} -r "Wrote it"'), Say("Finished.")]
