"""`jetpack plan` with an agent. The agent is a stand-in."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

SOURCE = "# Shelf\n- [ ] T001 Model a loan\n- [ ] T002 Model a deposit\n"
HALF = 'echo "- [ ] Loan [id: loan] [from: 2] [estimate: 20m]" > "$JETPACK_PLAN_FILE"'
WHOLE = f'{HALF}; echo "- [ ] Deposit [from: 3] [estimate: 20m]" >> "$JETPACK_PLAN_FILE"'
PLAN = Path("tasks.jetpack.md")


@pytest.fixture(autouse=True)
def source(project, inside):
    project.commit({"tasks.md": SOURCE})


def test_a_command_sees_the_files_as_they_are_and_changes_none_of_the_users(project, cli):
    project.write({"new.txt": "uncommitted", ".gitignore": "secret\n", "secret": "x"})
    os.symlink(project.repo / "shared.txt", "link")
    script = f"""cat > $OUT/request; pwd > $OUT/folder; test -f new.txt; test ! -e secret
        echo x > link; git branch theirs; git config a.b c; rm tasks.md; {WHOLE}"""
    made = cli("plan", "tasks.md", "-o", "plans/out.md", "--json", "--", "sh", "-ec", script).json
    assert "   2| - [ ] T001 Model a loan\n" in project.written("request")
    assert (made["before"]["criticalPath"]["length"], made["after"]["forecast"]["minutes"]) == (2, 20)
    assert (made["usage"]["costUsd"], made["next"]) == (None, ["jetpack load plans/out.md"])
    assert project.git("status", "--porcelain").split()[1::2] == [".gitignore", "link", "new.txt", "plans/"]
    assert ("theirs" in project.git("branch"), "a.b" in project.git("config", "-l")) == (False, False)
    assert not Path(project.written("folder")).exists()
    project.write({"tasks.md": "\n" + SOURCE})
    assert "../tasks.md has changed" in cli("load", "plans/out.md").err


def test_faults_go_back_to_the_same_session_of_the_projects_preset(project, claude, cli):
    project.write({"jetpack.toml": '[run]\npreset = "claude"\ncommand = "--model small"\n'})
    claude(f'{HALF}; [ $N = 1 ] && finish "$(spent 0.10)"; {WHOLE}; finish "$(spent 0.25)"')
    outcome = cli("plan", "tasks.md")
    assert project.written("resumed").split() == ["fresh", "session--1"]
    assert ("no task covers line 3" in project.written("prompt.2"), "# Write" in project.written("prompt.2")) == (
        True,
        False,
    )
    assert ("$0.25, 200 tokens in" in outcome.err, "small" in project.written("arguments")) == (True, True)
    assert "jetpack load tasks.jetpack.md" in outcome.out


def test_after_three_repairs_it_fails_and_keeps_the_draft_beside_the_earlier_plan(project, cli):
    cli("plan", "tasks.md", "--", "sh", "-c", WHOLE)
    earlier = PLAN.read_text()
    failed = cli("plan", "tasks.md", "--json", "--", "sh", "-c", f"cat >> $OUT/requests; {HALF}", code=1).json
    requests = project.written("requests")
    assert [requests.count(it) for it in (earlier, "no task covers line 3")] == [4, 3]
    assert (PLAN.read_text(), "Loan" in Path(failed["draft"]).read_text()) == (earlier, True)
    assert (
        failed["error"]["problems"]
        == cli("plan", "tasks.md", "--check", failed["draft"], "--json", code=1).json["faults"]
    )


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("limit 3600", "usage limit. Try again after"),
        ("""error '"api_error_status": 401, "result": "Invalid API key"'""", "no login"),
        ("exit 3", "status 3"),
    ],
)
def test_an_agent_that_cannot_work_is_not_asked_again(project, claude, cli, script, said):
    claude(f"{HALF}; {script}")
    assert said in cli("plan", "tasks.md", "--preset", "claude", code=1).err
    assert (project.written("resumed"), PLAN.exists(), Path("tasks.jetpack.draft.md").exists()) == (
        "fresh",
        False,
        True,
    )


@pytest.mark.parametrize("output", ["tasks.md", "alias.md", "shared.txt", "other.md", "."])
def test_only_an_earlier_plan_of_the_same_source_is_overwritten(project, cli, output):
    os.symlink("tasks.md", "alias.md")
    project.write({"other.md": "---\nsource: shared.txt\n---\n- a [from: 1]\n"})
    refused = cli("plan", "tasks.md", "-o", output, "--", "sh", "-c", f"touch $OUT/ran; {WHOLE}", code=1)
    assert ("Name another file" in refused.err, (project.out / "ran").exists()) == (True, False)


def test_an_edit_made_while_the_agent_worked_is_kept(project, cli):
    cli("plan", "tasks.md", "--", "sh", "-c", WHOLE)
    cli("plan", "tasks.md", "--", "sh", "-c", f"echo mine >> {PLAN.resolve()}; {WHOLE}", code=1)
    assert PLAN.read_text().endswith("mine\n")


def test_a_goal_outside_git_can_be_planned_twice(project, cli):
    os.chdir(project.out)
    Path("notes.txt").write_text("x"), Path(".env").write_text("x")
    for _ in range(2):
        cli("plan", "--goal", "Lend: tools", "--", "sh", "-ec", f"test -f notes.txt; test ! -e .env; {WHOLE}")
    assert sorted(os.listdir()) == [".env", "lend-tools.jetpack.md", "notes.txt"]
    assert [task["title"] for task in cli("load", "lend-tools.jetpack.md", "--json").json["tasks"]] == [
        "Loan",
        "Deposit",
    ]


def test_an_interrupt_ends_the_agent_and_removes_its_copy(project):
    words = ["jetpack", "plan", "tasks.md", "--", "sh", "-c", 'echo "$$ $PWD" > $OUT/agent; exec tail -f /dev/null']
    project.started.append(planning := subprocess.Popen(words, stderr=subprocess.PIPE))
    pid, folder = project.written("agent").split()
    planning.send_signal(signal.SIGTERM)
    planning.communicate(timeout=30)
    project.wait_until_dead(pid)
    assert (planning.returncode, Path(folder).exists()) == (130, False)
