"""An image in which the project is installed would show agents another version of it."""

import os
import subprocess
import sys
from pathlib import Path

import pluggy
import pytest

from moot.records.repair import Repository
from moot.sandbox.workspaces import Workspaces, container
from moot.sandbox.workspaces.command import CommandResult
from moot.util.errors import MootError


@pytest.fixture(autouse=True)
def image_with_this_interpreter(monkeypatch):
    def run(self, command, stop):
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
        done = subprocess.run(command.text, shell=True, cwd=command.folder / "files", env=path, capture_output=True)
        return CommandResult(status=done.returncode, output=(done.stdout + done.stderr).decode())

    monkeypatch.setattr(container.ContainerEngine, "program", "docker")
    monkeypatch.setattr(container.ContainerEngine, "image", lambda *_: container.ContainerImage("sha256:1"))
    monkeypatch.setattr(container.Container, "run", run)


@pytest.mark.parametrize("file", ["pluggy/__init__.py", "src/pluggy/__init__.py", "pluggy.py"])
async def test_it_is_refused_with_the_place_of_the_copy(file):
    async with Workspaces() as workspaces:
        with pytest.raises(MootError, match="has the project itself") as raised:
            await workspaces.checkout(Repository(files={file: ""}, image="mine"))
    assert pluggy.__file__ in str(raised.value)


async def test_the_copy_that_agents_work_on_does_not_count():
    files = {"cart/__init__.py": "PRICE = 1\n", "tests/__init__.py": "", "json.py": "", "my-script.py": ""}
    async with Workspaces() as workspaces:
        checkout = await workspaces.checkout(Repository(files=files, image="mine"))
        assert checkout.read("cart/__init__.py") == b"PRICE = 1\n"
