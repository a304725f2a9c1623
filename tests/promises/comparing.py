"""Comparing what moot prints now with what a release printed."""

import pytest

# Sentences for people may be reworded.
PROSE = {"reason", "notes", "advice", "warnings", "unsupported", "about", "sentence"}
# Release 0.1 gave a number that was many times too large. It must still be given just where it was.
CORRECTED = {"more_tasks"}


def assert_holds(new, old, path="result"):
    """`new` may have further fields."""
    if isinstance(old, dict):
        for key in old.keys() & CORRECTED:
            assert (new[key] is None) == (old[key] is None), f"{path}.{key}"
        for key in old.keys() - PROSE - CORRECTED:
            assert_holds(new[key], old[key], f"{path}.{key}")
    elif isinstance(old, list):
        for number, (mine, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(mine, theirs, f"{path}.{number}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), path
