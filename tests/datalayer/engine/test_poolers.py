"""PostgreSQL behind a real pgbouncer."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from coordinator import Coordinator
from datalayer import StoreError
from tests.support.postgres import PASSWORD, free_port


@pytest.fixture
def pooled(postgres):
    """Gives the address of a new store behind a pooler with these settings."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")

    def start(**settings):
        (folder := Path(stack.enter_context(tempfile.TemporaryDirectory()))).chmod(0o755)
        settings |= {"listen_addr": "127.0.0.1", "listen_port": (port := free_port()), "unix_socket_dir": ""}
        lines = ["[databases]", f"postgres = host=127.0.0.1 port={postgres.port} user=jetpack password={PASSWORD}"]
        lines += ["[pgbouncer]", "auth_type = any", *(f"{name} = {value}" for name, value in settings.items())]
        (folder / "pool.ini").write_text("\n".join(lines))
        user = "nobody" if os.geteuid() == 0 else None
        process = stack.enter_context(
            subprocess.Popen([program, folder / "pool.ini"], user=user, stderr=subprocess.PIPE)
        )
        stack.callback(process.kill)
        assert any(b"process up" in line for line in process.stderr)
        return postgres.new_store().replace(f":{postgres.port}/", f":{port}/")

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("size", [1, 5])
def test_session_mode_works_with_a_schema(pooled, postgres, size):
    address = pooled(pool_mode="session", default_pool_size=size)
    with Coordinator.open(address) as jetpack:
        jetpack.data.tasks.create("task")
    with Coordinator.open(f"{postgres.url}?{address.partition('?')[2]}") as directly:
        assert [task.title for task in directly.list()] == ["task"]


@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_mode_is_refused_and_leaves_nothing_set(pooled, round_robin):
    address = pooled(pool_mode="transaction", server_round_robin=round_robin)
    for _ in range(3):
        with pytest.raises(StoreError, match="session mode"), Coordinator.open(address) as jetpack:
            jetpack.list()
    with psycopg.connect(address.partition("?")[0], autocommit=True) as other:
        assert {other.execute("SHOW enable_seqscan", prepare=False).fetchone() for _ in range(5)} == {("on",)}
