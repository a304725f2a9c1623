import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.examples import models

SAMPLE = Path(__file__).parents[2] / "examples" / "ledger" / "sample"


class Household:
    """A copy of the sample books, and the importer run on them in this process."""

    def __init__(self, folder, capfd):
        self.folder = folder
        self.ledger, self.entries = folder / "main.beancount", folder / "entries.beancount"
        self.docket = folder / "main.beancount.moot"
        self._capfd = capfd

    def at(self, folder):
        """The books in another folder, to which they were copied or moved."""
        return Household(folder, self._capfd)

    def statement(self, *rows):
        (self.folder / "statement.csv").write_text("\n".join(["Date,Description,Amount", *rows, ""]), "utf-8")

    def arguments(self, *more, writer="writer"):
        files = [self.ledger, self.folder / "statement.csv", "--settings", self.folder / "settings.toml"]
        model = f"python/{models.__name__}:{writer}"
        return [str(word) for word in ("import", *files, "--account", "Assets:Checking", "--model", model, *more)]

    def command(self, *arguments):
        from examples.ledger.command import main

        status = main([str(word) for word in arguments])
        printed = self._capfd.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    def run(self, *more, writer="writer"):
        return self.command(*self.arguments(*more, writer=writer))

    def append(self, text):
        with self.entries.open("a", encoding="utf-8") as file:
            file.write(text)

    def imported(self):
        """What bean-check's loader finds, which must be no error."""
        from beancount import loader
        from beancount.ops.validation import HARDCORE_VALIDATIONS

        # Beancount would keep `extra_validations`, and run them once more at each later load.
        entries, errors, options = loader.load_file(self.ledger)
        assert errors + [error for validate in HARDCORE_VALIDATIONS for error in validate(entries, options)] == []
        ours = [entry for entry in entries if hasattr(entry, "postings") and "import-id" in entry.postings[0].meta]
        return [(str(e.date), e.narration, str(e.postings[0].units.number), e.postings[1].account) for e in ours]


@pytest.fixture
def home(tmp_path, capfd):
    pytest.importorskip("beancount")
    models.PROMPTS.clear()
    return Household(shutil.copytree(SAMPLE, tmp_path / "books"), capfd)
