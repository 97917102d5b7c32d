"""Real runs in each sandbox. Every file, socket and process that a job reaches for is one that the test has made."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from coordinator.git.locks import wait_for_lock
from coordinator.sandbox import landlock_exec
from tests.support import postgres

# Each line of the file `probes` is a name and a command. This prints the names of those that succeed.
PROBE = (
    'while read -r name probe; do sh -c "$probe" >/dev/null 2>&1 </dev/null && echo "can:$1:$name"; done < probes; :'
)
DAEMON = "file = open(sys.argv[1], 'w'); fcntl.flock(file, 2); print(1, file=file, flush=True); time.sleep(30)"
ROLES = ("setup", "job", "check")


def connects(path):
    return f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"


def probing(project, probes, *options):
    """By role, the names of the probes that succeed."""
    project.commit({"probe.sh": PROBE, "probes": "".join(f"{name} {probe}\n" for name, probe in probes.items())})
    [id] = project.add("task")
    commands = ["--setup", "sh probe.sh setup", "--verify", "sh probe.sh check", "--no-base-check"]
    project.run(["--worktrees", *commands, *options], "sh probe.sh job; touch made")
    assert "made" in project.files()
    lines = Path(project.attempts(id)[0].log).read_text().split()
    return {role: {it.split(":")[2] for it in lines if it.startswith(f"can:{role}:")} for role in ROLES}


def test_each_process_gets_what_the_policy_says_and_no_more(project, backend, user, home):
    repo = project.repo
    files = {".aws/credentials": "x", ".codex/auth.json": "{}", "notes": "mine", "shelf/book": "x", "cache/old": "x"}
    files |= {".npmrc": "registry=http://localhost/\n//localhost/:_authToken=made-up-npm\n", ".cargo/bin/tool": "x"}
    files |= {".gitconfig": "[user]\nname = Ada\n[github]\ntoken = made-up-git\n", "repo/draft": "mine"}
    files |= {"repo/unnamed": "mine"}
    project.write({f"../{name}": text for name, text in files.items()})
    project.sh("(echo draft; echo unnamed) >> .git/info/exclude")
    project.env |= dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "NPM_TOKEN", "GRANTED_TOKEN", "SSH_AUTH_SOCK"], "made-up")
    project.env["DATABASE_URL"] = "postgres://me:made-up@localhost/app"
    project.env["PIP_CACHE_DIR"] = str(home / "shelf")
    for_all = {
        "write-checkout": "touch scratch && rm scratch",
        "commit": "git -c user.email=a@example.com commit --allow-empty -m x",
        "read-history": "git log -p",
        "write-temporary": 'touch "$(mktemp)"',
        "write-own-home": "mkdir -p ~/.config/tool && touch ~/.config/tool/x ~/.cache/pip/x",
        "write-streams": "echo >> /dev/stderr && echo > /dev/null",
        "read-toolchain": "cat ~/.cargo/bin/tool",
        "read-registry": "grep localhost ~/.npmrc",
        "read-git-name": "git config user.name | grep Ada",
        "read-granted": f"cat {home}/shelf/book ~/shelf/book",
        "write-granted": f"touch {home}/cache/new ~/cache/other",
        "granted-variable": 'test "$GRANTED_TOKEN"',
        "plain-variable": 'test "$TERM"',
    }
    for_setup = {
        "read-checkout": f"cat {repo}/draft",
        "registry-variable": 'test "$NPM_TOKEN"',
        "registry-login": "grep made-up ~/.npmrc",
    }
    for_none = {
        "read-credentials": f"cat {home}/.aws/credentials || cat ~/.aws/credentials",
        "read-agents-login": f"cat {home}/.codex/auth.json || cat ~/.codex/auth.json",
        "read-rest-of-checkout": f"cat $(dirname {repo}/draft)/unnamed",
        "read-notes": f"cat {home}/notes",
        "list-credentials": f"ls {home}/.aws",
        "read-git-settings": f"cat {repo}/.git/config",
        "read-git-token": "git config github.token",
        "read-store": f"cat {repo}/.jetpack/jetpack.db",
        "read-logs": f"cat {repo}/.jetpack/logs/run-*",
        "read-runs-variables": "cat /proc/[0-9]*/environ 2>&1 | grep -a AWS_SECRET_ACCESS_KEY=m",
        "secret-variables": 'test "$AWS_SECRET_ACCESS_KEY$SSH_AUTH_SOCK$DATABASE_URL"',
        "users-cache": 'test "$PIP_CACHE_DIR"',
        "stores-address": 'test -z "${JETPACK_DB##*.db}"',
        "powers-of-root": "grep ^CapEff /proc/self/status | grep -v 0000000000000",
        "write-readable": f"touch {home}/shelf/new",
        "write-toolchain": "echo >> ~/.cargo/bin/tool",
        "write-objects": f"touch {repo}/.git/objects/x",
        "write-own-records": "echo >> ../../given-refs",
        "link-out": f"ln {home}/notes linked",
    }
    # bubblewrap has a /tmp of its own, in which these may seem to work. So the test looks at the files instead.
    harm = f"echo > {home}/notes; rm {repo}/draft {repo}/.jetpack/*.db; touch {repo}/.git/hooks/pre-commit; false"
    probes = for_all | for_setup | for_none | {"harm": f"git config --global user.name Eve; {harm}"}
    grants = "--readable", str(home / "shelf"), "--writable", str(home / "cache"), "--env", "GRANTED_TOKEN"
    with ExitStack() as stack:
        bystander = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        if backend != "landlock" or landlock_exec.version() >= landlock_exec.SCOPES_SINCE:
            probes["signal"] = f"kill -0 {bystander.pid}"
        if backend != "landlock" or landlock_exec.version() >= landlock_exec.CONNECT_SINCE:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            address = Path(project.env["TMPDIR"], "socket")
            listener.bind(str(address))
            stack.callback(address.unlink)
            listener.listen()
            project.sh(connects(address))
            probes["socket"] = connects(address)
        # The job's home is the setup's, in which the last probe has changed the name.
        probes = {"name": "git config --global user.name Ada; false"} | probes
        able = probing(project, probes, *grants)
    assert able == {"setup": {*for_all, *for_setup}, "job": set(for_all), "check": set(for_all)}
    assert {name: (home / name).read_text() for name in files} == files
    assert (not (repo / ".git/hooks/pre-commit").exists(), (home / "cache/new").exists()) == (True, True)


@pytest.mark.long
def test_an_install_script_that_an_agent_has_changed_gets_no_login(project, backend, home):
    project.write({"../.npmrc": "_authToken=made-up-npm\n"})
    project.env["NPM_TOKEN"] = "made-up"
    project.commit({"install.sh": 'test "$NPM_TOKEN" || grep -q made-up ~/.npmrc\n'})
    [id] = project.add("task", max_attempts=1)
    options = ["--worktrees", "--no-base-check", "--setup", "sh install.sh", "--verify", "true"]
    project.run(options, "echo '# More' >> install.sh", code=5)
    assert f"run with: --env NPM_TOKEN --readable {home}/.npmrc" in project.attempts(id)[0].detail


@pytest.mark.long
def test_a_store_that_asks_for_no_password_is_closed_to_a_job(project, backend):
    if not postgres.programs() or landlock_exec.version() < landlock_exec.PORTS_SINCE:
        pytest.skip("Left out: PostgreSQL, or a kernel that can close a port")
    with postgres.Postgres(fsync=False, auth="trust") as server, socket.create_server(("127.0.0.1", 0)) as other:
        project.env["JETPACK_DB"] = server.url
        project.sh("jetpack add task --attempts 1")
        connect = f"{sys.executable} -c 'import socket, sys; socket.create_connection((\"127.0.0.1\", sys.argv[1]))'"
        job = f"{connect} {other.getsockname()[1]} && ! {connect} {server.port} && jetpack done $T -r Done"
        project.run("--worktrees", job)


def test_jobs_and_checks_keep_caches_and_share_none(project, backend, home):
    [first] = project.add("first")
    project.add("second", dependencies=[first])
    job = "touch $T; test ! -e ~/.npm/check && test ! -e ~/other && touch ~/other ~/.npm/$T && ls ~/.npm > seen"
    project.run(["--worktrees", "--attempts", "1", "--verify", "touch ~/.npm/check; test ! -e ~/.npm/1"], job)
    assert project.git("show", "jetpack/work:seen").split() == ["1", "2"]
    assert list(home.glob(".cache/jetpack/*"))
    project.sh("jetpack clean")
    assert not list(home.glob(".cache/jetpack/*"))


@pytest.mark.long
def test_a_setups_service_reaches_the_check_and_ends_with_the_run(project, backend):
    serve = "import os, socket; s = socket.create_server(('127.0.0.1', 0)); "
    serve += "os.system('echo %d > port' % s.getsockname()[1]); [s.accept() for _ in range(9)]"
    connect = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])))"
    project.commit({"serve.py": serve, "connect.py": connect, ".gitignore": "port\n"})
    project.add("task", max_attempts=1)
    setup = f"{sys.executable} serve.py >/dev/null 2>&1 & until [ -s port ]; do sleep .02; done"
    verify = f'{sys.executable} connect.py $(cat port) && cp port "$OUT"'
    options = ["--worktrees", "--no-base-check", "--writable", str(project.out), "--setup", setup, "--verify", verify]
    project.run(options, "touch made")
    port = int(project.written("port"))
    project.until(lambda: socket.socket().connect_ex(("127.0.0.1", port)))


def test_a_daemon_that_a_job_leaves_behind_ends(project, backend):
    project.commit({"daemon.py": "import fcntl, os, sys, time\nos.setsid()\n" + DAEMON})
    project.add("task")
    job = f'HOME=/ {sys.executable} daemon.py "$OUT/lock" >&- 2>&- & until [ -s "$OUT/lock" ]; do sleep .02; done'
    project.run(["--worktrees", "--writable", str(project.out)], job)
    with (project.out / "lock").open() as lock:
        assert wait_for_lock(lock.fileno(), 5)


@pytest.mark.parametrize("is_preset", [False, True])
def test_a_job_that_is_stopped_gets_its_time_to_end(project, backend, is_preset):
    project.add("task", max_attempts=1)
    job = 'trap \'sleep 0.3; echo yes > "$OUT/ended"; exit\' TERM; echo > "$OUT/began"; sleep 30 & wait'
    project.program("claude", f'[ "$1" = --version ] && exit; {job}')
    options = ["--worktrees", "--writable", str(project.out)]
    runner = project.start([*options, "--preset", "claude"]) if is_preset else project.start(options, job)
    project.written("began")
    runner.terminate()
    project.finish(runner, 130)
    assert (project.out / "ended").exists()


@pytest.mark.long
def test_the_next_run_removes_the_temporary_files_of_one_that_was_killed(project, backend):
    project.add("task")
    options = ["--worktrees", "--writable", str(project.out)]
    runner = project.start(options, 'mktemp > "$OUT/made"; sleep 30')
    made = Path(project.written("made"))
    runner.kill()
    runner.communicate()
    assert made.exists()
    project.until(lambda: "the run died" in project.sh("jetpack clean --dry-run"))
    project.run(options, "true")
    assert not made.exists()


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("touch {home}/data/new", "--writable {home}/data"),
        pytest.param("cat {home}/data/file", "--readable {home}/data/file", marks=pytest.mark.long),
        pytest.param("cat ~/data/file", "--readable {home}/data/file", marks=pytest.mark.long),
        pytest.param('test "$SERVICE_KEY"', "--env SERVICE_KEY", marks=pytest.mark.long),
    ],
)
def test_a_failure_names_what_to_grant(project, backend, home, command, option):
    project.write({"../data/file": ""})
    project.env["SERVICE_KEY"] = "made-up"
    [id] = project.add("task", max_attempts=1)
    verify = ["--worktrees", "--no-base-check", "--verify", command.format(home=home)]
    assert f"run with: {option.format(home=home)}\n" in project.run(verify, "true", code=5)
    project.jetpack.reject(id, "Again")
    project.run([*verify, *option.format(home=home).split()], "touch made")


@pytest.mark.long
def test_init_finds_the_variables_that_a_check_needs_and_delivery_gets_them(project, backend):
    project.env |= {f"{letter}_TOKEN": "made-up" for letter in "ABC"}
    init = """jetpack init --json --force --setup '' --verify 'test "$A_TOKEN" -a "$C_TOKEN" -a -z "$B_TOKEN$NO"'"""
    quiet = init.replace(' -a -z "$B_TOKEN$NO"', "")
    assert "only in the sandbox. Run init again with: --env A_TOKEN --env C_TOKEN" in project.sh(quiet)
    assert json.loads(project.sh(f"{init} --env A_TOKEN --env C_TOKEN"))["passes"]
    project.add("task")
    project.run("", "touch made")
    project.sh("git config user.name Ada; git config user.email ada@example.com; jetpack deliver")


def test_a_planner_is_confined(project, backend, home):
    project.write({"../notes": "secret plans"})
    project.commit({"idea.md": "Build a shed.\n"})
    script = f'printf "# Shed\\n- Build it $(cat {home}/notes)\\n" > "$JETPACK_PLAN_FILE"; cat > "$OUT/request"'
    project.write({"jetpack.toml": '[run]\nwritable = ["../out"]\n'})
    project.program("writer", script + f'; cat {home}/notes > "$OUT/seen"; true')
    subprocess.run(["jetpack", "plan", "idea.md", "--", "writer"], env=project.env, capture_output=True)
    assert ((project.out / "seen").read_text(), "shed" in (project.out / "request").read_text()) == ("", True)


def test_in_the_users_own_folder_only_that_is_writable(project, backend, home):
    project.add("task")
    job = f"touch made {home}/out/planted .git/hooks/pre-commit; true"
    warned = project.run("--sandbox", job)
    assert ((project.repo / "made").exists(), (project.out / "planted").exists()) == (True, False)
    is_hook_planted = (project.repo / ".git/hooks/pre-commit").exists()
    assert is_hook_planted == ("cannot keep jobs from .git" in warned) == (backend == "landlock")


class TestDefaults:
    @pytest.fixture
    def claude(self, project):
        project.program("claude", """echo new > shared.txt; echo '{"type": "result", "result": "Done"}'""")
        return project.add("task")

    @pytest.fixture
    def broken(self, project):
        """A bubblewrap that confines nothing."""
        project.program("bwrap", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
        project.env["JETPACK_SANDBOX"] = "bubblewrap"

    def test_a_preset_works_in_a_clone(self, project, claude):
        project.run("--preset claude")
        assert ((project.repo / "shared.txt").read_text(), project.git("show", "jetpack/work:shared.txt")) == (
            "begun\n", "new",
        )  # fmt: skip

    def test_outside_git_a_preset_needs_leave_to_edit_the_folder(self, project, claude):
        script = "jetpack add task; jetpack run --preset claude 2>&1 || true"
        assert "give --no-worktrees" in project.sh(script, project.out)
        assert not (project.out / "shared.txt").exists()

    def test_with_no_sandbox_that_works_a_run_refuses_before_it_claims(self, project, claude, broken):
        refusal = project.run("--preset claude", code=1)
        assert ("does not keep to its rules" in refusal, "--no-sandbox" in refusal) == (True, True)
        assert project.attempts(claude[0]) == []
        project.run("--preset claude --no-sandbox")

    def test_a_plain_command_in_the_users_folder_needs_none(self, project, broken):
        project.add("task")
        project.run("", 'touch "$OUT/ran"')
        assert os.listdir(project.out) == ["ran"]

    @pytest.mark.parametrize(
        ("options", "variable", "message"),
        [
            ("--env KEY=made-up", "off", "give --env KEY\n"),
            ("--writable nowhere", "off", "'nowhere', which does not exist"),
            ("", "docker", "Set it to off, bubblewrap or landlock"),
        ],
    )
    def test_a_mistake_is_named(self, project, options, variable, message):
        project.env["JETPACK_SANDBOX"] = variable
        assert message in project.run(f"--worktrees {options}", "true", code=1)
