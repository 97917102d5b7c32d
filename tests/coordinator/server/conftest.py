from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.server import Api, serving


@pytest.fixture
def url(db, clock):
    with serving(db, clock) as address:
        yield address


@pytest.fixture
def client(url, jetpack):
    """Makes a client with a token of its own."""
    numbers = count(1)
    with ExitStack() as clients:

        def make(scope="write", org=None, name=None):
            token = jetpack.data.tokens.create(name or f"token-{next(numbers)}", scope, org)
            return clients.enter_context(Api(url, token))

        yield make


@pytest.fixture
def api(client):
    return client("admin", name="ada")
