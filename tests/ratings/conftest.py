import shutil

import pytest

from tests.ratings.studies import run_reports


@pytest.fixture(scope="session")
def _fooled(tmp_path_factory):
    return run_reports(tmp_path_factory.mktemp("fooled") / "study", merit=-1.5)


@pytest.fixture
def fooled(_fooled, tmp_path):
    """A study whose judge is sure that the team wins, where people would prefer the baseline."""
    return shutil.copytree(_fooled, tmp_path / "study")
