"""From one command to a merged pull request, with the real gh, git and runner, and a mock GitHub."""

import json
import subprocess

import psutil
import pytest

from tests.support.github_pulls import Check

AGENT = """
[ "$JETPACK_ROLE" = work ] || finish '"result": "VERDICT: APPROVE"'
brief=$OUT/prompt$T.$N
env >>"$OUT/variables"
case $(head -1 "$brief") in
*"Write the help"*)
    echo begun >"$OUT/begun"
    until [ -e "$OUT/main-has-moved" ]; do sleep 0.05; done
    echo hlep >help.txt
    echo ours >shared.txt ;;
*"lint check"*) grep -q 'help.txt:1: a typo' "$brief" && echo help >help.txt ;;
*"review of help.txt:1"*) grep -q 'Add a FAQ' "$brief" && echo faq >faq.txt ;;
*"Write the news"*) echo news >news.txt ;;
*) echo 'ours and theirs' >shared.txt ;;
esac
finish
"""


@pytest.fixture
def evening(project):
    """Types the command, and gives a function that waits for the run's end and returns how it ended."""
    started = []

    def start(plan):
        command = ["jetpack", "run", "--plan", plan, "--pr", "--detach", "--json"]
        done = subprocess.run(command, cwd=project.repo, env=project.env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done
        said = json.loads(done.stdout)
        started.append(psutil.Process(said["pid"]))

        def ended():
            project.wait_until_dead(str(said["pid"]))
            return (project.repo / said["log"]).read_text()

        return ended

    yield start
    for process in filter(psutil.Process.is_running, started):
        process.terminate()


def test_one_command_leads_through_a_moved_main_a_red_check_and_a_comment_to_a_merge(hub, project, claude, evening):
    claude(AGENT)
    settings = '[run]\npreset = "claude"\nverify = "test -s shared.txt"\n'
    users_commit = project.commit({"jetpack.toml": settings, "plan.md": "# Help\n\n- [ ] Write the help\n"})
    project.git("push", "-q")
    repository = hub.repository
    hub.ci = lambda commit: [Check("lint", None)]

    ended = evening("plan.md")
    project.written("begun")
    repository.push("main", "echo theirs >shared.txt")
    (project.out / "main-has-moved").touch()

    project.until(lambda: hub.pulls and hub.pulls[0].head in hub.checks)
    with hub.lock:
        pull = hub.pulls[0]
        first = pull.head
        thread = pull.add_thread("help.txt", ("maintainer", "Add a FAQ"), ("passer-by", "STRANGER'S WISH"))
        hub.checks.clear()

        def lint(commit):
            if "help.txt" in repository.files(commit) and repository.git("show", f"{commit}:help.txt") != "help":
                return [Check("lint", "FAILURE", "\x1b[31mhelp.txt:1: a typo\x1b[0m\n")]
            return [Check("lint")]

        hub.ci = lint
    project.until(lambda: len(thread.comments) > 2)
    log = ended()

    assert f"{pull.url} is green, with nothing left to answer" in log
    assert (len(hub.pulls), pull.state, pull.is_draft) == (1, "OPEN", False)
    assert repository.git("merge-base", first, pull.head) == first
    assert repository.git("show", f"{pull.head}:shared.txt") == "ours and theirs"
    assert "[x] Write the help" in repository.git("show", f"{pull.head}:plan.md")
    [reply] = thread.comments[2:]
    assert repository.git("log", "--format=%H", pull.head, "--", "faq.txt") in reply.body
    assert "STRANGER'S WISH" in log
    assert not [brief for brief in project.out.glob("prompt*") if "STRANGER" in brief.read_text()]
    assert hub.env["GH_TOKEN"] not in (project.out / "variables").read_text()

    with hub.lock:
        pull.merge(squash=True)
    project.write({"second.md": "# News\n\n- [ ] Write the news\n"})
    log = evening("second.md")()

    second = hub.pulls[1]
    assert f"{second.url} is green" in log
    assert repository.git("log", "--format=%s", f"main..{second.head}") == "Write the news"
    assert repository.git("diff", "--name-only", "main", second.head) == "news.txt"
    assert project.git("rev-parse", "main") == users_commit

    project.add("One more")
    assert "Go on with 1 open task: jetpack run --pr" in project.sh("jetpack report")
