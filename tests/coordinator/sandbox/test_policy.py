"""The policy, and what goes into it. No process is started."""

import os
import random
from pathlib import Path

import pytest

from coordinator.sandbox import hints, home, places, seatbelt, variables
from coordinator.sandbox.policy import Access, Policy


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch(0o755)


def test_a_grant_takes_nothing_away_and_opens_nothing_that_is_hidden_further_down(tmp_path):
    make(tmp_path, "a/b/c/d/file", "a/bb/file")
    folders = [tmp_path / name for name in ("a", "a/b", "a/bb", "a/b/c", "a/b/c/d")]
    chance = random.Random(1)
    for _ in range(300):
        before = Policy({folder: chance.choice(list(Access)) for folder in chance.sample(folders, 3)})
        granted, access = chance.choice(folders), chance.choice([Access.READ, Access.WRITE])
        after = before.allowing(access, [granted])
        assert after.access(granted) >= access
        for folder in folders:
            assert after.access(folder) >= before.access(folder)
            is_hidden_further_down = before.rules.get(folder) is Access.NONE and folder != granted
            if is_hidden_further_down or not folder.is_relative_to(granted):
                assert after.access(folder) == before.access(folder)


def test_a_path_is_granted_with_the_links_that_lead_to_it(tmp_path):
    make(tmp_path, "real/v2/tool")
    (tmp_path / "alias").symlink_to("real")
    (tmp_path / "real/current").symlink_to("../alias/v2")
    policy = Policy().allowing(Access.READ, [tmp_path / "alias/current/tool"])
    assert policy.rules == {tmp_path / "real/v2/tool": Access.READ}
    assert policy.links == {tmp_path / "alias": "real", tmp_path / "real/current": "../alias/v2"}


def test_the_path_leads_to_installations_and_to_nothing_beside_them(tmp_path):
    wanted = [".local/bin/plain", "bin/mine", "pipx/tool/lib/x.py", "node/lib/node_modules/dep/x.js", "env/lib/x.py"]
    wanted += ["work/bin/own", "Documents/script.sh", ".local/share/agent/versions/1/index.js"]
    unwanted = ["notes", ".local/share/keyrings/login", "work/lib/x.rb", "Documents/letter", "repo/draft", "data"]
    targets = ["pipx/tool/bin/tool", "node/lib/node_modules/cli/main.js", ".local/share/agent/versions/1/agent"]
    make(tmp_path, *wanted, *unwanted, *targets, "work/.git/HEAD", ".local/lib/x", "env/bin/python")
    for name in unwanted:
        (tmp_path / name).chmod(0o644)
    for number, target in enumerate([*targets, "Documents/script.sh"]):
        (tmp_path / f".local/bin/link-{number}").symlink_to(tmp_path / target)
    (tmp_path / "bin/mine").write_text(f'#!/bin/sh\nexec "$HOME/env/bin/python" {tmp_path}/data\n')
    folders = [tmp_path / name for name in (".local/bin", "bin", "work/bin", "", "repo")]
    finder = places.Finder(tmp_path, [tmp_path / "repo"])
    finder.add_variables({"PATH": os.pathsep.join([*map(str, folders), "."]), "PYTHONPATH": str(tmp_path)})
    policy = Policy().allowing(Access.READ, finder.found)
    assert [name for name in wanted + unwanted if policy.access(tmp_path / name)] == wanted


@pytest.mark.parametrize(
    ("names", "is_hidden"),
    [
        ("AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GH_TOKEN PGPASSWORD MYSQL_PWD OPENAI_API_KEY stripe_key", True),
        ("SENTRY_DSN SSH_AUTH_SOCK DOCKER_HOST DBUS_SESSION_BUS_ADDRESS OP_SESSION_me JETPACK_DB_TOKEN", True),
        ("PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM MAX_OUTPUT_TOKENS KEYMAP JETPACK_TOKEN", False),
    ],
)
def test_which_names_are_hidden(names, is_hidden):
    assert [name for name in names.split() if variables.is_hidden(name, "x") != is_hidden] == []


def test_a_value_with_a_password_is_hidden_unless_it_is_the_way_to_the_network():
    hidden = [variables.is_hidden(name, "http://me:made-up@localhost") for name in ("BROKER", "https_proxy")]
    assert (hidden, variables.is_hidden("BROKER", "http://me@localhost:80")) == ([True, False], False)


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ("registry=http://localhost/\n//localhost:80/:_authToken=x\n_auth = x\n", "registry=http://localhost/\n"),
        ("[global]\nindex-url = http://me:x@localhost/s\n", "[global]\nindex-url = http://localhost/s\n"),
        ("nodeLinker: pnp\n  npmAuthToken: x\nnpmAuthIdent: x\n", "nodeLinker: pnp\n"),
        ("<server>\n <password>x</password>\n</server>\n", "<server>\n</server>\n"),
    ],
)
def test_the_settings_of_registries_lose_their_logins(settings, left):
    assert home.without_logins(settings) == left


def test_what_a_process_has_put_in_its_home_leads_no_link_out_of_it(tmp_path):
    make(tmp_path, "users/settings", "private/x")
    (tmp_path / "private/.agent").symlink_to(tmp_path / "users")
    home.link(tmp_path / "private", {".agent/settings": Path("/elsewhere"), ".agent/new": Path("/other")})
    assert (os.listdir(tmp_path / "users"), (tmp_path / "users/settings").is_symlink()) == (["settings"], False)
    assert sorted(os.listdir(tmp_path / "private/.agent")) == ["new", "settings"]


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("/bin/cat: {0}/data/file: No such file or directory", "--readable {0}/data/file"),
        ("PermissionError: [Errno 13] Permission denied: '{0}/my data'", "--readable '{0}/my data'"),
        ("Error: ENOENT: no such file or directory, open '{0}/private/data/file'", "--readable {0}/data/file"),
        ("OSError: [Errno 30] Read-only file system: '{0}/shelf/a/b'", "--writable {0}/shelf"),
        ("cat: {0}/data/missing: No such file or directory", None),
        ("cat: {0}/.git/config: Permission denied", None),
        ("touch: cannot touch '{0}/new': Permission denied", None),
        ("Reading {0}/data/file", None),
    ],
)
def test_what_a_line_of_output_suggests(tmp_path, line, option):
    make(tmp_path, "data/file", "my data", "shelf/book", ".git/config")
    policy = Policy({tmp_path / "shelf": Access.READ, tmp_path / ".git": Access.NONE})
    suggested = hints.for_paths(line.format(tmp_path), policy, tmp_path / "private", tmp_path)
    assert suggested == ([option.format(tmp_path)] if option else [])


def test_the_profile_for_macos_has_inner_rules_last_and_no_path_in_its_text():
    odd = Path('/Users/me/a")(allow default)')
    policy = Policy({odd / ".git": Access.NONE, odd: Access.WRITE})
    _, _, profile, *parameters, _ = seatbelt.prefix(policy, odd)
    assert parameters == [f"-DPATH_0={odd}", f"-DPATH_1={odd}/.git"]
    assert profile.endswith('(deny file-read-data file-write* (subpath (param "PATH_1")))')
    assert ("/Users" in profile, profile.count("(") - profile.count(")")) == (False, 0)


def test_the_systems_own_secrets_are_hidden(tmp_path, monkeypatch):
    make(tmp_path, "etc/hosts", "etc/ssh/key")
    monkeypatch.setattr(places, "SYSTEM", [tmp_path / "etc"])
    monkeypatch.setattr(places, "SYSTEM_SECRETS", [tmp_path / "etc/ssh"])
    policy = places.system.__wrapped__()
    assert [policy.access(tmp_path / name) for name in ("etc/hosts", "etc/ssh/key")] == [Access.READ, Access.NONE]
