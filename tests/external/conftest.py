import pytest

from tests.external.helpers import Project
from tests.support.server import Server


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def server():
    with Server(lambda body: f"Draw {body.get('seed')} says so.\nAnswer: 4") as running:
        yield running
