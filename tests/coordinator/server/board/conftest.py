import os
import shutil
from contextlib import ExitStack
from itertools import count

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import serving

TIMEOUT_MILLIS = 20_000


@pytest.fixture
def url(db, clock):
    with serving(db, clock) as address:
        yield address


@pytest.fixture
def visitor(url, jetpack):
    """Makes a client that has signed in, and sends what a browser would from the board's own pages."""
    numbers = count(1)
    with ExitStack() as clients:

        def make(scope="write", org=None):
            client = httpx2.Client(
                base_url=url, headers={"Origin": url}, follow_redirects=True, trust_env=False, verify=False
            )
            client.token = jetpack.data.tokens.create(f"visitor-{next(numbers)}", scope, org)
            clients.enter_context(client).get("/", params={"token": client.token}).raise_for_status()
            return client

        yield make


# Not session-scoped: while Playwright runs, no other test in its thread can start an event loop.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        message = "Chromium is not installed, so the board's browser tests did not run"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    expect.set_options(timeout=TIMEOUT_MILLIS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """A browser tab. The test fails on a script error, a dialog or a Content-Security-Policy violation."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(TIMEOUT_MILLIS)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []


@pytest.fixture
def visit(url, tab, jetpack):
    """Opens a page of the board, and waits until it is live."""
    token = jetpack.data.tokens.create("sam", "write")

    def open_page(path):
        tab.goto(f"{url}{path}{'&' if '?' in path else '?'}token={token}")
        expect(tab.locator(".link-state .online")).to_be_visible()
        return tab

    return open_page
