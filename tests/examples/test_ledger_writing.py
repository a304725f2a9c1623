import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROWS = ("2026-01-05,CORNER CAFE,-3.40",) * 2
ENTRY = ("2026-01-05", "CORNER CAFE", "-3.40", "Expenses:Coffee")
ROOT = Path(__file__).parents[2]


def test_the_rest_of_the_file_is_kept_byte_for_byte(home):
    content = home.entries.read_bytes().replace(b"\n", b"\r\n") + "; caf\u00e9 \t \r\n; no ending".encode()
    real = home.folder / "real.beancount"
    real.write_bytes(content)
    real.chmod(0o640)
    home.entries.unlink()
    home.entries.symlink_to(real)
    main, names = home.ledger.read_bytes(), set(os.listdir(home.folder))
    home.statement(*ROWS)
    home.run()
    assert home.imported() == [ENTRY] * 2
    assert real.read_bytes().startswith(content + b"\r\n\r\n2026-01-05")
    assert b"\n" not in real.read_bytes().replace(b"\r\n", b"")
    assert (home.ledger.read_bytes(), home.entries.is_symlink(), real.stat().st_mode & 0o777) == (main, True, 0o640)
    assert set(os.listdir(home.folder)) - names == {home.docket.name}


def test_the_ledgers_own_options_and_globs_count(home):
    (home.folder / "years").mkdir()
    year = home.folder / "years" / "2026.beancount"
    year.touch()
    extra = 'option "name_liabilities" "Debts"\n2025-01-01 open Debts:Loan\ninclude "years/*.beancount"\n'
    home.ledger.write_text(extra + home.ledger.read_text())
    home.statement(*ROWS)
    home.run("--into", year)
    assert (home.imported(), year.read_text().count("import-id")) == ([ENTRY] * 2, 2)


@pytest.mark.parametrize(
    ("edit", "times", "entries"),
    [("; saved meanwhile\n", 1, 1), ("; saved meanwhile\n", 9, 0), ("2026-01-01 close Expenses:Coffee\n", 1, 0)],
)
def test_an_edit_made_during_a_write_is_kept_and_the_entry_checked_again(home, monkeypatch, edit, times, entries):
    edits, copymode = [], shutil.copymode

    def saving(*files):
        if len(edits) < times:
            edits.append(edit)
            home.append(edit)
        copymode(*files)

    home.statement(ROWS[0])
    monkeypatch.setattr(shutil, "copymode", saving)
    assert ("held 1" in home.run().err) == (not entries)
    assert (home.imported(), home.entries.read_text().count(edit)) == ([ENTRY] * entries, len(edits))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_any_step_the_ledger_is_whole_and_a_rerun_completes_it(home, tmp_path):
    home.statement(*ROWS)
    original = home.entries.read_bytes()
    command = [sys.executable, "-m", "tests.examples.killing", home.folder, tmp_path / "killed", *home.arguments()]
    killed = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert killed.returncode == 0, killed.stderr
    home.run()
    whole = home.entries.read_bytes()

    found = []
    for step in sorted((tmp_path / "killed").iterdir()):
        shutil.rmtree(home.folder)
        step.rename(home.folder)
        found.append(len(home.imported()))
        assert home.entries.read_bytes() in (original, whole[: whole.rindex(b"\n2026-01-05 *")])
        assert "held" not in home.run().err
        assert home.entries.read_bytes() == whole
        assert not list(home.folder.glob(".*"))
    assert found == sorted(found)
    assert min(found.count(0), found.count(1)) >= 3
    assert home.imported() == [ENTRY] * 2
    assert subprocess.run([sys.executable, "-m", "beancount.scripts.check", home.ledger]).returncode == 0
