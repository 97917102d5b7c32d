"""One suite for every store. Whatever a test has done, `doctor` must find the store sound afterwards."""

import contextlib
import gc
import io
import json
import os
import re
import signal
import textwrap
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from coordinator.cli import run
from coordinator.service.operations import Service
from datalayer.engine import drivers
from tests.support import postgres as postgres_support
from tests.support import ready_stores
from tests.support.sqld_stand_in import SqldStandIn

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the tests and their processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

REAL_LIBSQL = os.environ.get("JETPACK_TEST_LIBSQL_URL")
REAL_LIBSQL_TOKEN = os.environ.get("JETPACK_DB_TOKEN", "")
STORES = ["file", "postgres", "libsql-stand-in", *(["libsql-real"] if REAL_LIBSQL else [])]


def pytest_xdist_auto_num_workers():
    if REAL_LIBSQL:
        return 0  # The real server has one database, which each test empties.
    return min((os.cpu_count() or 1) + 1, 4)  # One more than the cores, since many tests wait for other processes.


LONG_ON = {
    "libsql-stand-in": r"tests/(coordinator/(?!runner/)|test_model)",
    "postgres": r"tests/coordinator/(cli|compat|plans|render|server)/",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The stand-in runs the file's SQL, so the code above the data layer has little more to show there. Nor have plans
    and the fronts on PostgreSQL, since they have no SQL of their own."""
    for item in items:
        parameters = item.name.partition("[")[2]
        for store, places in LONG_ON.items():
            if store in parameters and re.match(places, item.nodeid):
                item.add_marker("long")


def pytest_collection_finish():
    """What has been imported stays, and the garbage collector would go through all of it again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


class Clock:
    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **time):
        self.now += timedelta(**time)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("JETPACK_", "GIT_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # Installing git-lfs, for one, adds a filter there.
    monkeypatch.setenv("JETPACK_SANDBOX", "off")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="session")
def postgres():
    if not postgres_support.programs():
        message = "PostgreSQL's programs (initdb, pg_ctl) are not installed, so its tests did not run"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    with postgres_support.Postgres(fsync=False) as server:
        yield server


@pytest.fixture(scope="session")
def sqld(tmp_path_factory):
    with SqldStandIn(tmp_path_factory.mktemp("sqld")) as server:
        yield server


def emptied_real_libsql():
    driver = drivers.connect(REAL_LIBSQL)
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%sql%'"
    drops = [(f"DROP TABLE {name}", {}) for (name,) in driver.send([(tables, {})])]
    driver.send([*drops, *driver.set_version(0)])
    driver.close()
    return REAL_LIBSQL


@pytest.fixture(params=STORES)
def new_store(request, tmp_path, monkeypatch):
    """Makes the address of an empty store."""
    if request.param == "file":
        paths = (str(tmp_path / f"store-{number}" / "jetpack.db") for number in range(10**6))
        return lambda: next(paths)
    if request.param == "libsql-real":
        monkeypatch.setenv("JETPACK_DB_TOKEN", REAL_LIBSQL_TOKEN)
        return emptied_real_libsql
    return request.getfixturevalue("postgres" if request.param == "postgres" else "sqld").new_store


@pytest.fixture(scope="session")
def schema(postgres):
    with contextlib.closing(ready_stores.Schema(postgres)) as made:
        yield made


def ready_store(new_store, request):
    """A test that has a `new_store` of its own gets what that makes."""
    kind = request.node.callspec.params.get("new_store") if hasattr(request.node, "callspec") else None
    if kind == "postgres":
        return request.getfixturevalue("schema").emptied()
    address = new_store()
    if kind == "file":
        ready_stores.put_file(address)
    elif kind == "libsql-stand-in":
        ready_stores.put_file(request.getfixturevalue("sqld").folder / f"{address.rpartition('/')[2]}.db")
    return address


@pytest.fixture
def db(new_store, request):
    # The fixture `jetpack` would make the tables before the test could see that there are none.
    is_ready = "jetpack" in request.fixturenames and not re.search("/(engine|formats)/", request.node.nodeid)
    address = ready_store(new_store, request) if is_ready else new_store()
    yield address
    with Service.open(address, clock=Clock()) as jetpack:
        assert jetpack.data.doctor() == []


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def jetpack(db, clock):
    with Service.open(db, clock=clock, actor="person") as opened:
        yield opened


@pytest.fixture
def tasks(jetpack):
    return jetpack.data.tasks


@pytest.fixture
def load(jetpack, tmp_path):
    """Loads markdown as `plan.md`, and returns the ids of the plan's open or completed items by title."""

    def load_text(text, **options):
        (tmp_path / "plan.md").write_text(textwrap.dedent(text))
        load_text.report = report = jetpack.load(tmp_path / "plan.md", **options)
        return {task.title: task.id for task in report.tasks if task.status != "dropped"}

    return load_text


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch):
    """Runs the command line in this process. Unless `code` is None, the exit code must be that."""

    def invoke(*arguments, code=0, stdin=""):
        monkeypatch.setenv("JETPACK_DEBUG", "1")
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
            outcome = Outcome(run([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())
        assert code in (None, outcome.code), outcome
        return outcome

    return invoke
