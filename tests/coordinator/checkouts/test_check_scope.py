import pytest

from coordinator.checkouts.check_scope import scope_of
from datalayer.model.changes import Scope

READS = 'test -e "$JETPACK_TASK_ID"\n'
NPM = '{"scripts": {"test": "%s"}}'


@pytest.fixture
def scope(project, repository):
    project.git("config", "color.ui", "always")
    return lambda verify, files: scope_of(repository, project.commit(files), verify, str(project.bin))


@pytest.mark.parametrize(
    ("verify", "files"),
    [
        (READS, {}),
        ("./ci/check.sh --all", {"ci/check.sh": READS}),
        ("sh check.sh", {"check.sh": '. "$(dirname "$0")/lib/task.sh"', "lib/task.sh": READS}),
        ("make test", {"Makefile": "test:\n\ttest -e $(JETPACK_TASK_ID)"}),
        ("make", {"makefile": "test:\n\tsh ci/gate", "ci/gate": READS}),
        ("npm test", {"package.json": NPM % "test -e $JETPACK_TASK_ID"}),
        ("npm test", {"package.json": NPM % "node ci/gate", "ci/gate.js": "process.env.JETPACK_TASK_ID"}),
        ("python -m tools.gate", {"tools/gate.py": "environ['JETPACK_TASK_ID']"}),
        ("pytest", {"conftest.py": "environ['JETPACK_TASK_ID']"}),
        ("go test ./...", {"app/task_test.go": 'Getenv("JETPACK_TASK_ID")'}),
        ("cargo test", {"tests/task.rs": 'var("JETPACK_TASK_ID")'}),
    ],
)
def test_a_check_that_leads_to_the_variable_is_about_one_task(scope, verify, files):
    assert scope(verify, files) is Scope.TASK


@pytest.mark.parametrize("verify", ["gate", "~/bin/gate", "sh $HOME/bin/gate"])
def test_so_is_a_script_outside_the_repository(project, scope, verify):
    project.program("gate", READS)
    assert scope(verify, {}) is Scope.TASK


@pytest.mark.parametrize("verify", ["sh check.sh", "make test", "npm test", "pytest"])
def test_the_users_agent_and_prose_do_not_count(scope, verify):
    files = {
        "check.sh": "# See README.md\nsh check.sh --again",
        "Makefile": "test:\n\tsh check.sh",
        "package.json": NPM % "sh check.sh",
        **dict.fromkeys(["agent.sh", "tools/agent.py", "README.md", "tests/README.md"], READS),
    }
    assert scope(verify, files) is Scope.PROJECT
