import re
from typing import get_args

from moot.comparison.checks import CHECKS
from moot.comparison.verdicts import EARLY_CHECKPOINTS
from moot.schema.study_spec import CheckName
from tests.docs.manual import sections

NAMES = [check.name for check in CHECKS]


def test_the_method_lists_exactly_the_checks():
    assert re.findall(r"^\| `(\w+)` \|", sections("method.md")["The checks"], re.MULTILINE) == NAMES


def test_a_study_can_allow_exactly_the_checks():
    assert sorted(get_args(CheckName)) == sorted(NAMES)


def test_the_method_says_when_the_early_checks_run():
    sentence = re.search(r"also run early:[^.]+", sections("method.md")["The checks"])[0]
    assert list(map(int, re.findall(r"\d+", sentence))) == EARLY_CHECKPOINTS
