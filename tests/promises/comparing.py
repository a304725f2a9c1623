"""Comparing what moot prints now with what a release printed."""

import pytest

# Sentences for people may be reworded.
PROSE = {"reason", "notes", "advice", "warnings", "unsupported", "about", "sentence"}


def assert_holds(new, old, path="result"):
    """`new` may have further fields."""
    if isinstance(old, dict):
        for key in old.keys() - PROSE:
            assert_holds(new[key], old[key], f"{path}.{key}")
    elif isinstance(old, list):
        for number, (mine, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(mine, theirs, f"{path}.{number}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), path
