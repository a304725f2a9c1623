"""A mistake in a study file is named, with its line, before any call."""

import re

import pytest

from moot import Prompt, ScriptedModel, Study
from moot.design.build import make_design
from moot.schema.study_file import read_study
from moot.util.errors import MootError
from tests.support.simulator import write_tasks

GOOD = """\
tasks: tasks.jsonl
models:
  small:
    model: openai/small
    base_url: http://127.0.0.1:9/v1
    temperature: 0.7
arms:
  team:
    protocol: debate
    agents: [small, small, small]
    rounds: 2
baselines: [vote]
match: total_tokens
"""


def designed(folder, text, encoding="utf-8"):
    write_tasks(folder / "tasks.jsonl", 3)
    (folder / "study.yaml").write_bytes(text.encode(encoding))
    return make_design(read_study(folder / "study.yaml"))


@pytest.mark.parametrize(
    ("right", "wrong", "line", "told"),
    [
        ("models:", "modles:", 2, "Did you mean 'models'?"),
        ("temperature:", "temprature:", 6, "Did you mean 'temperature'?"),
        ("0.7", "hot", 6, "should be a number"),
        ("openai/small", "small", 4, "provider/name"),
        ("debate", "debat", 9, "Did you mean 'debate'?"),
        ("small]", "smal]", 10, "Did you mean 'small'?"),
        ("[small, small, small]", "[small]", 10, "at least 2"),
        ("rounds: 2", "round: 2", 11, "Did you mean 'rounds'?"),
        ("rounds: 2", "rounds: -1", 11, "greater than or equal to 0"),
        ("rounds: 2", "selector: verifier", 11, "public tests"),
        ("rounds: 2", "evidence: partitioned", 11, "these tasks have none"),
        ("    rounds: 2", "\trounds: 2", 11, "not tabs"),
        ("[vote]", "[debate]", 12, "no baseline"),
        ("[vote]", "[{protocol: vote, samples: 5}]", 12, "budget sets"),
        ("total_tokens", "total_token", 13, "Did you mean 'total_tokens'?"),
        ("match: total_tokens", "tasks: other.csv", 13, "duplicate key"),
        ("match: total_tokens", "margin: 3", 13, "less than 1"),
        ("match: total_tokens", "cap: {}", 13, "`tokens`, `cost` or both"),
        ("match: total_tokens", "contrasts: {c: [team, teem]}", 13, "Did you mean 'team'?"),
        ("match: total_tokens", "stop_early: true", 13, "just 3"),
        ("match: total_tokens", "prompt: {templates: {cot: Solve it.}}", 13, "must keep the field {task}"),
        ("match: total_tokens", "prompt: {templates: {debate.reconsder: x}}", 13, "'debate.reconsider'"),
        ("tasks.jsonl", "task.jsonl", 1, "task.jsonl"),
    ],
)
def test_a_mistake_gives_the_file_the_line_and_what_was_meant(tmp_path, right, wrong, line, told):
    with pytest.raises(MootError, match=rf"study\.yaml, line {line}: .*{re.escape(told)}"):
        designed(tmp_path, GOOD.replace(right, wrong))


def test_a_key_pasted_into_the_file_is_never_repeated(tmp_path):
    for key in ("api_key", "api_key_env"):
        with pytest.raises(MootError) as raised:
            designed(tmp_path, GOOD.replace("temperature: 0.7", f"{key}: sk-made-up-0123456789"))
        assert "api_key_env" in str(raised.value)
        assert "sk-made-up" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_study(tmp_path, encoding):
    assert designed(tmp_path, GOOD.replace("\n", "\r\n"), encoding).arms["team"].record == (
        designed(tmp_path, GOOD).arms["team"].record
    )


@pytest.mark.parametrize("text", ["", "- a list", "a: &a [*a]", "[" * 600])
def test_what_is_no_study_is_refused(tmp_path, text):
    with pytest.raises(MootError, match=r"study\.yaml"):
        designed(tmp_path, text)


def test_a_users_prompt_cannot_take_the_place_of_a_built_in_one():
    Prompt("debate.reconsider", "{task}")
    study = Study(
        tasks={"rows": [{"question": "1 + 1?", "answer": 2}]},
        models={"small": ScriptedModel("Answer: 2")},
        arms={"team": {"protocol": "debate", "agents": ["small"] * 2}},
        prompt={"templates": {"debate.reconsider": "{task}"}},
    )
    with pytest.raises(MootError, match=r"must keep the field \{peers\}"):
        make_design(study)
