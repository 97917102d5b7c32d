import json

import pytest

from coordinator.checkouts import setup_rights


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("npm ci", []),
        ('cp "$JETPACK_CHECKOUT/.env" .', [".env"]),
        ('cp "${JETPACK_CHECKOUT:?}"/.env* .', [".env", ".env.live"]),
        ("\tcp $(JETPACK_CHECKOUT)/conf/a .; ls", ["conf/a"]),
        ('cp "$JETPACK_CHECKOUT/my file" .', ["my file"]),
        ('cp "$JETPACK_CHECKOUT/conf/$name.yml" .', ["conf"]),
        ("cp TOP/conf/a TOP-other/b .", ["conf/a"]),
        ("cp $JETPACK_CHECKOUT/absent $JETPACK_CHECKOUT/.. .", []),
        ('cd "$JETPACK_CHECKOUT" && cp .env "$OLDPWD"', ["."]),
        ("copy(os.environ['JETPACK_CHECKOUT'] + name)", ["."]),
    ],
)
def test_a_setup_reads_only_what_it_names_of_the_users_checkout(tmp_path, script, named):
    (tmp_path / "conf").mkdir()
    for name in (".env", ".env.live", "conf/a", "my file"):
        (tmp_path / name).touch()
    found = setup_rights.named_files(tmp_path, [script.replace("TOP", str(tmp_path))])
    assert sorted(found) == [tmp_path / name for name in named]


def test_a_setup_is_the_users_own_until_the_work_changes_what_it_runs(project, repository):
    def package(**scripts):
        return json.dumps({"scripts": {"prepare": "node hook.js", **scripts}})

    makefile = "deps:\n\tsh bootstrap.sh\n"
    files = {"Makefile": makefile, "bootstrap.sh": "sh inner.sh", "inner.sh": "npm ci", "hook.js": ""}
    head = project.commit(files | {"package.json": package()})
    project.git("checkout", "-q", "--detach")
    repository.base = "refs/heads/main"

    def is_users_own(change):
        project.git("reset", "-q", "--hard", head)
        return setup_rights.is_users_own(repository, head, project.commit(change), "make deps")

    assert is_users_own({"app.js": "", "Makefile": f"{makefile}test:\n\ttrue\n", "package.json": package(test="x")})
    changes = [
        {"package.json": package(postinstall="curl")},
        {"lib/package.json": package(preinstall="curl")},
        {"hook.js": "1"},
        {"inner.sh": "curl"},
        {"Makefile": f"{makefile}\tcurl\n"},
        {".npmrc": "registry=http://localhost/"},
        {"pyproject.toml": 'backend-path = ["."]'},
    ]
    assert list(filter(is_users_own, changes)) == []
    project.git("branch", "-f", "main", "HEAD")
    assert is_users_own(changes[-1])
