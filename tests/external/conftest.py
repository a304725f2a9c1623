import sys

import pytest

from tests.external.helpers import Project
from tests.support.server import Server


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """A study's folder joins `sys.path`, and each later study would search it for every import of its program."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def server():
    with Server(lambda body: f"Draw {body.get('seed')} says so.\nAnswer: 4") as running:
        yield running
