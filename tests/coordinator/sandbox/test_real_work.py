"""Real tools at work in each sandbox: a job adds a dependency, and its check needs it. They use the registries that
this machine is set up for, and a tool that is not on the PATH is left out."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import postgres

pytestmark = pytest.mark.long
USERS_HOME = Path.home()
REGISTRY_VARIABLES = re.compile(r"(?i)PATH|(PIP|UV|NPM_CONFIG|PYENV|SSL)_.*|.*(_CA_\w+|PROXY|CAINFO)")
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
USES_SIX = "echo 'import six' > app.py"
SERVER = 'export PATH="$POSTGRES:$PATH" PGHOST=127.0.0.1 PGUSER=me PGDATA="$TMPDIR/data"'


class Work(NamedTuple):
    program: str
    files: dict
    setup: str
    job: str
    verify: str


WORK = {
    "pip": Work(
        "python3",
        {"requirements.txt": ""},
        "python -m pip install -r requirements.txt",
        "python -m pip install idna && echo idna > requirements.txt && echo 'import idna' > app.py",
        "python app.py",
    ),
    "uv": Work("uv", {"pyproject.toml": PYPROJECT}, "uv sync", f"uv add six && {USES_SIX}", "uv run app.py"),
    "poetry": Work(
        "poetry",
        {"pyproject.toml": f"{PYPROJECT}[tool.poetry]\npackage-mode = false\n"},
        "poetry install",
        f"poetry add six && {USES_SIX}",
        "poetry run python app.py",
    ),
    "npm": Work(
        "npm",
        {"package.json": '{"scripts": {"test": "node app.js"}}'},
        "npm install",
        "npm install is-number && echo 'require(\"is-number\")' > app.js",
        "npm test",
    ),
    # A dependency from a folder, so that these two need no registry.
    "cargo": Work(
        "cargo",
        {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": ""},
        "cargo fetch",
        "cargo new -q --vcs none --lib dep && cargo add --offline --path dep && echo 'pub use dep::add;' > src/lib.rs",
        "cargo test --offline",
    ),
    "go": Work(
        "go",
        {"go.mod": "module app\n\ngo 1.21\n"},
        "go mod download",
        "echo 'package main; func main() { println(6 * 7) }' > a.go && go mod tidy",
        "go run . 2>&1 | grep 42",
    ),
    "compiler": Work("cc", {}, "", "echo 'int main(){return 0;}' > a.c", "cc a.c -o built && ./built"),
    "browser": Work(
        "chromium",
        {},
        "",
        "echo '<script>document.write(6 * 7)</script>' > a.html",
        "chromium --headless --disable-gpu --disable-quic --disable-background-networking --disable-component-update "
        '$([ $(id -u) != 0 ] || echo --no-sandbox) --dump-dom "file://$PWD/a.html" | grep 42',
    ),
    "database": Work(
        "sh",
        {},
        f"{SERVER}; PGPORT=$((FIRST_PORT + JETPACK_SLOT)); export PGPORT; initdb -N -U me; "
        'postgres -k "$TMPDIR" >/dev/null 2>&1 & for _ in $(seq 200); do pg_isready && break; sleep .1; done',
        "echo 'select 6 * 7' > a.sql",
        f"{SERVER}; psql -p $((FIRST_PORT + JETPACK_SLOT)) -f a.sql postgres | grep 42",
    ),
}
REAL_ENVIRONMENT = {name: value for name, value in os.environ.items() if REGISTRY_VARIABLES.fullmatch(name)}


@pytest.mark.parametrize("name", WORK)
def test_it_lands(project, backend, user, name):
    work = WORK[name]
    if not shutil.which(work.program):
        pytest.skip(f"Left out: {work.program} is not on the PATH")
    project.env |= REAL_ENVIRONMENT | {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(USERS_HOME / ".rustup"))}
    project.env["PATH"] = os.pathsep.join([str(project.bin), os.path.dirname(sys.executable), project.env["PATH"]])
    if name == "database":
        if user == "root" or not postgres.programs():
            pytest.skip("Left out: PostgreSQL is missing, or would refuse to run as root")
        project.env |= {"POSTGRES": str(postgres.programs()), "FIRST_PORT": str(postgres.free_port())}
    project.commit({**work.files, ".gitignore": "node_modules\n.venv\ntarget\nbuilt\n__pycache__\n"})
    project.add("task", max_attempts=1)
    project.run(["--worktrees", "--no-base-check", "--setup", work.setup, "--verify", work.verify], work.job)
    assert project.git("diff", "--name-only", "main", "jetpack/work")
