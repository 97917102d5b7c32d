"""Real servers on loopback: one in a thread, which can share a test's clock, and one in a process of its own."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2

from coordinator.server.http.listener import Server
from coordinator.server.store_pool import StorePool
from coordinator.service.operations import Service

JETPACK = [sys.executable, "-m", "coordinator"]


@contextmanager
def serving(db, clock=None, **options):
    """Yields the URL."""
    with StorePool(lambda: Service.open(db, clock=clock)) as pool:
        server = Server(pool, **options)
        thread = threading.Thread(target=server.run, args=([server.listener],))
        thread.start()
        try:
            yield server.url
        finally:
            server.handle_exit(0, None)
            thread.join()
            server.listener.close()


@contextmanager
def server_process(db, *arguments):
    """Yields the URL and the process."""
    command = [*JETPACK, "serve", "--db", db, "--port", "0", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"], process
        finally:
            process.terminate()


class Api(httpx2.Client):
    """Calling it with a method and a path gives the JSON of a reply whose status is `expect`, by default a success."""

    def __init__(self, url, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, **{"verify": False, **options})
        self.token = token

    def __call__(self, route, body=None, *, expect=None, **query):
        response = self.request(*route.split(" ", 1), json=body, params=query or None)
        assert response.status_code == expect if expect else response.is_success, response.text
        return response.json()

    def refused(self, route, body=None, **query):
        """The status and the code of a refusal."""
        response = self.request(*route.split(" ", 1), json=body, params=query or None)
        assert response.is_error, response.text
        return response.status_code, response.json()["error"]["code"]

    def add(self, title, **fields):
        return self("POST /api/tasks", {"title": title, **fields}, expect=201)["task"]["id"]

    def task(self, id):
        return self(f"GET /api/tasks/{id}")["task"]

    def titles(self, **query):
        return [task["title"] for task in self("GET /api/tasks", **query)["tasks"]]
