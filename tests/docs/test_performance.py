"""The benchmarks behind docs/performance.md still run, at a size too small to measure anything."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "against_inspect.py"


def test_the_study_passes_its_first_check_and_its_store_can_be_copied():
    # The larger study has 15 tasks, and the first check comes after 10.
    options = ["--only", "store", "report", "--scale", "0.005", "--runs", "1"]
    done = subprocess.run([sys.executable, SCRIPT, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| Bytes of store for a byte of reply |" in done.stdout
    assert "| `moot report` on " in done.stdout
