import contextlib
import dataclasses

import pytest

from moot.models import retries
from moot.models.client import Client
from moot.models.providers import NATIVE_APIS, OPENAI_COMPATIBLE
from moot.models.spec import ModelSpec
from tests.support.server import Server


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name in ("BEFORE_FIRST_REPLY", "AFTER_FIRST_REPLY"):
        usual = getattr(retries, name)
        quick = dataclasses.replace(usual, first_pause=0.001, unreachable_seconds=usual.unreachable_seconds / 20)
        monkeypatch.setattr(retries, name, quick)


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for provider in (*OPENAI_COMPATIBLE.values(), *NATIVE_APIS.values()):
        for variable in filter(None, (provider.key_env, provider.url_env)):
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def notes():
    return []


@pytest.fixture
async def connect(notes, tmp_path):
    """Makes clients, whose warnings go to `notes`."""
    clients = []

    def make(model="openai/test", **settings):
        clients.append(Client(ModelSpec(model=model, **settings), base=tmp_path, notify=notes.append))
        return clients[-1]

    yield make
    for client in clients:
        await client.close()


@pytest.fixture
def serve(connect):
    """Makes a server and a client of it."""
    with contextlib.ExitStack() as servers:

        def make(respond, model="openai/test", **settings):
            server = servers.enter_context(Server(respond))
            return server, connect(model, base_url=server.url, **settings)

        yield make
