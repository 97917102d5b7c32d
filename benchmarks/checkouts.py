"""What one more task costs in a large repository, in a C project, and with many packages. The sandbox is on.

python -m benchmarks.checkouts [files] [build] [packages]

Each figure is CPU time, with children: that of a run of many tasks less that of a run of few, for each task more.
A first run has made the checkouts. The tasks are a chain, and each adds a line to one file.
"""

import resource
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import JETPACK, environment, report

FEW, MANY = 2, 12
FILES, FILES_BESIDE_PACKAGES, PACKAGE_FILES, C_FILES, IN_A_FOLDER = 20_000, 2_000, 30_000, 200, 50
EDIT = "echo // $JETPACK_TASK_ID >> src/0/part1.{suffix}"
MAKEFILE = (
    "app: $(patsubst %.c,%.o,$(wildcard src/*/*.c)) main.o\n\t@$(CC) -o $@ $^\n%.o: %.c\n\t@$(CC) -O2 -c -o $@ $<\n"
)
C_SOURCE = '#include <stdio.h>\n#include <stdlib.h>\nint part{0}(int n) {{ return printf("%d", n * {0} + rand()); }}\n'


class Project:
    def __init__(self, home):
        self.folder = Path(home, "project")
        self.variables = {"PATH": environment()["PATH"], "HOME": home}
        self.plans = 0
        Path(home, ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")

    def write(self, folder, files, suffix, text="// Part {0}\n"):
        for number in range(files):
            file = self.folder / folder / str(number // IN_A_FOLDER) / f"part{number}.{suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.format(number))

    def cost(self, *command):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=self.folder, env=self.variables, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def commit(self):
        """The setting makes git write one pack, as a clone has."""
        self.cost("sh", "-ec", "git init -q; git -c core.bigFileThreshold=1 add -A; git commit -qm Begin")

    def run(self, tasks, job, verify):
        self.plans += 1
        plan = self.folder.with_name(f"plan{self.plans}.md")
        plan.write_text("".join(f"{number + 1}. Part {number} of plan {self.plans}\n" for number in range(tasks)))
        self.cost(JETPACK, "load", plan)
        return self.cost(JETPACK, "run", "--worktrees", "--sandbox", "--verify", verify, "--", "sh", "-c", job)

    def one_more_task(self, job, verify="true"):
        self.run(FEW, job, verify)
        few = self.run(FEW, job, verify)
        return (self.run(MANY, job, verify) - few) / (MANY - FEW)


@contextmanager
def new_project():
    with tempfile.TemporaryDirectory() as home:
        yield Project(home)


def files():
    with new_project() as project:
        project.write("src", FILES, "js")
        project.commit()
        task = project.one_more_task(EDIT.format(suffix="js"))
        commits = [project.cost("sh", "-c", "echo >> src/0/part2.js; git commit -qam Plain") for _ in range(MANY + 1)]
    plain = sum(commits[1:]) / MANY
    report("a task at 20,000 files, in plain commits", task / plain, at_most=10, detail=f"{task:.3f} s, {plain:.3f} s")


def build():
    with new_project() as project:
        project.write("src", C_FILES, "c", C_SOURCE)
        (project.folder / "main.c").write_text("int main(void) { return 0; }\n")
        (project.folder / "Makefile").write_text(MAKEFILE)
        (project.folder / ".gitignore").write_text("*.o\napp\n")
        project.commit()
        cold = project.cost("make")
        task = project.one_more_task(f"{EDIT.format(suffix='c')}; make", "make && ./app")
    report("a task with 200 C files, in cold builds", task / cold, at_most=0.2, detail=f"{task:.3f} s, {cold:.3f} s")


def packages():
    costs = []
    for package_files in (PACKAGE_FILES, 0):
        with new_project() as project:
            project.write("src", FILES_BESIDE_PACKAGES, "js")
            project.write("node_modules", package_files, "js")
            (project.folder / "package.json").write_text("{}\n")
            (project.folder / ".gitignore").write_text("node_modules\n")
            project.commit()
            costs.append(project.one_more_task(EDIT.format(suffix="js")))
    detail = f"{costs[0]:.3f} s, {costs[1]:.3f} s"
    report("a task with 30,000 files in node_modules, over none", costs[0] / costs[1], at_most=1.5, detail=detail)


if __name__ == "__main__":
    for part in (files, build, packages):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
