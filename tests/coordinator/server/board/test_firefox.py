"""The board's scripts in Firefox, through WebDriver. They need `geckodriver` and `firefox` on the PATH."""

import shutil
import socket
import subprocess
from contextlib import suppress

import httpx2
import pytest

# Firefox is to talk to nothing but the board.
PREFERENCES = {"network.dns.forceResolve": "127.0.0.1", "network.captive-portal-service.enabled": False}


@pytest.fixture
def new_store(project):
    return lambda: str(project.repo / ".jetpack" / "jetpack.db")


@pytest.fixture
def firefox(project):
    """Gives a function that sends one WebDriver command."""
    if not ((driver := shutil.which("geckodriver")) and shutil.which("firefox")):
        pytest.skip("Firefox and geckodriver are not installed. conda-forge has both")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=100)

    def is_up():
        with suppress(httpx2.TransportError):
            return client.get("/status")

    def send(path, **body):
        return client.post(path, json=body).raise_for_status().json()["value"]

    with client, subprocess.Popen([driver, "--port", str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            project.until(is_up)
            options = {"moz:firefoxOptions": {"args": ["-headless"], "prefs": PREFERENCES}}
            session = f"/session/{send('/session', capabilities={'alwaysMatch': options})['sessionId']}"
            yield lambda command, **body: send(f"{session}/{command}", **body)
            client.delete(session)
        finally:
            process.terminate()


def test_a_question_appears_live_and_a_typed_answer_outlives_an_update(firefox, url, project, jetpack, tasks):
    def evaluate(script):
        return firefox("execute/sync", script=f"return {script}", args=[])

    def act(selector, action, **body):
        [element] = firefox("element", using="css selector", value=selector).values()
        firefox(f"element/{element}/{action}", **body)

    id = tasks.create("first").id
    firefox("url", url=f"{url}/?token={jetpack.data.tokens.create('sam', 'write')}")
    jetpack.ask(jetpack.next("ada"), "Which colour?")
    project.until(lambda: "Which colour?" in evaluate("document.body.innerText"))
    act("textarea[name=answer]", "value", text="Green")
    tasks.create("second")
    project.until(lambda: "second" in evaluate("document.body.innerText"))
    act(".reply button", "click")
    project.until(lambda: tasks.get(id).note == "Green")
