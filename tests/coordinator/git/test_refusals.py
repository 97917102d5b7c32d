"""Which faults of a remote are waited for. A remote helper on the PATH plays the remote."""

import pytest

from coordinator.git.mirror import Mirror
from coordinator.git.remote import Remote
from coordinator.git.repository import BranchUnusable

FOR_GOOD = [
    "ERROR: Permission to team/app.git denied to ada.",
    "git@git.example: Permission denied (publickey).",
    "remote: Write access to repository not granted.",
    "error: insufficient permission for adding an object to repository database",
    "remote: You need the Contribute permission to do that.",
    "fatal: unable to access 'https://git.example/app/': The requested URL returned error: 403",
    "ERROR: The team has enabled SAML SSO. Authorize this key.",
    "remote: Sign in through single sign-on, and try again.",
    "fatal: unable to access 'https://git.example/app/': SSL certificate problem: self-signed certificate",
    "fatal: unable to access 'https://git.example/app/': server verification failed: CAfile: none",
    "Welcome to this server. " * 40 + "Permission denied (publickey).",
]
PASSING = [
    "fatal: unable to access 'https://git.example/app/': The requested URL returned error: 503",
    "fatal: unable to access 'https://git.example/sso/certificates/': Empty reply from server",
    "ssh: connect to host sso.example port 22: Connection refused",
    "fatal: unable to access 'https://sso.example/app/': Could not resolve host: sso.example",
]


class Waited(Exception):
    pass


@pytest.fixture
def mirror(project, inside):
    """Its remote can be read. A push gets the message in the file `fault`, if there is one."""
    project.program(
        "git-remote-play",
        """read asked; printf 'connect\\n\\n'; read asked service
        if [ $service = git-receive-pack ] && [ -e "$OUT/fault" ]; then cat "$OUT/fault" >&2; exit 1; fi
        echo; unset GIT_CONFIG_PARAMETERS; exec git ${service#git-} "$2" """,
    )
    project.sh('git init -q --bare "$OUT/origin"; git remote add origin "play::$OUT/origin"')
    made = Mirror(project.repo, "jetpack/work", "origin")
    made.prepare()
    return made


@pytest.fixture
def pauses(monkeypatch):
    """Nothing sleeps, and a fourth pause counts as waiting."""
    made = []

    def pause(remote, tries):
        made.append(tries)
        if len(made) > 3:
            raise Waited

    monkeypatch.setattr(Remote, "pause", pause)
    return made


@pytest.mark.parametrize("fault", FOR_GOOD, ids=lambda fault: fault[-40:])
def test_a_refusal_is_not_waited_for(project, mirror, pauses, fault):
    (project.out / "fault").write_text(fault + "\n")
    with pytest.raises(BranchUnusable, match="the remote origin refuses") as raised:
        mirror.advance(mirror.tip(), project.commit({}))
    assert (fault[-25:] in str(raised.value), pauses) == (True, [])


@pytest.mark.parametrize("fault", PASSING)
def test_an_outage_is_waited_for_whatever_the_address_says(project, mirror, pauses, fault):
    (project.out / "fault").write_text(fault + "\n")
    with pytest.raises(Waited):
        mirror.advance(mirror.tip(), project.commit({}))


@pytest.mark.parametrize("end", ["exit 1", "sleep 0.1; kill $PPID"], ids=["rejects", "hangs up"])
def test_a_refusal_that_a_dry_run_does_not_meet_is_not_waited_for(project, mirror, pauses, end):
    project.program("refuse", f"echo 'Authorize this key for SSO.' >&2; {end}")
    project.sh('mkdir -p "$OUT/origin/hooks"; cp "$HOME/bin/refuse" "$OUT/origin/hooks/pre-receive"')
    with pytest.raises(BranchUnusable, match="Authorize this key"):
        mirror.share("jetpack-attempt/one", project.commit({}))
