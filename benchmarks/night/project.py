"""The repository, the loaded plan and the scratch home that a night runs in."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.night import plan

HERE = Path(__file__).parent
JETPACK = [sys.executable, "-m", "coordinator"]


class Project:
    def __init__(self, folder, store, tasks):
        """All that the runs write is under `disk`, but for the store and what they print."""
        self.folder, self.store, self.disk = folder, store, folder / "disk"
        self.repository, self.notes = self.disk / "repository", folder / "notes"
        for made in ("bin", "scripts", "flaky", "output", "disk/tmp", "disk/home", "disk/repository"):
            (folder / made).mkdir(parents=True)
        self.notes.touch()
        shutil.copy(HERE / "agent.sh", folder / "bin" / "claude")
        self.environment = {
            "PATH": f"{folder / 'bin'}:{Path(shutil.which('git')).parent}:/usr/bin:/bin",
            "HOME": str(self.disk / "home"),
            "JETPACK_SANDBOX": "off",  # The stand-ins write their notes outside, and name their sessions by pid.
            "TMPDIR": str(self.disk / "tmp"),
            "PYTHONPATH": str(HERE.parents[1]),
            "JETPACK_DB": store,
            "NIGHT": str(folder),
        }
        self._make_repository()
        (folder / "plan.md").write_text(plan.markdown(tasks))
        self.ask("load", folder / "plan.md")
        self.scripts = {}
        """By the id that the store gave the task."""
        for task in (task for task in self.ask("list", "--all") if task["claimable"]):
            self._write_script(task["id"], task["title"], tasks[task["title"]])

    def _make_repository(self):
        (self.disk / "home" / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
        shutil.copy(HERE / "check.sh", self.repository)
        for name in ("parts", "shared"):
            (self.repository / name).mkdir()
            (self.repository / name / "README").write_text("Tasks add files here.\n")
        self._run("sh", "-c", "git init -q -b main && git add . && git commit -qm Begin").check_returncode()

    def _write_script(self, id, name, script):
        self.scripts[id] = script
        values = {"name": name, "steps": " ".join(script.steps), "after": " ".join(script.after)}
        text = "".join(f"{key}='{value}'\n" for key, value in (values | {"collision": script.collision}).items())
        (self.folder / "scripts" / id).write_text(text)
        if script.flaky:
            (self.folder / "flaky" / id).touch()

    def _run(self, *command):
        return subprocess.run(command, cwd=self.repository, env=self.environment, stdout=subprocess.PIPE)

    def ask(self, *arguments):
        return json.loads(self._run(*JETPACK, *arguments, "--json").stdout)

    def note(self, *facts):
        with self.notes.open("a") as file:
            file.write(":".join(map(str, facts)) + "\n")
