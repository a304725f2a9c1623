import dataclasses
import inspect
import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from moot import run
from moot.design.registry import BUILTIN_PROMPTS, PROTOCOLS
from moot.design.teams import TEAMS
from moot.protocols import user_prompts
from moot.protocols.methods.debate import debate
from moot.protocols.protocol import protocol as as_protocol
from moot.protocols.registry import METHODS
from moot.protocols.selection.registry import BUILTIN_SELECTORS
from moot.records.call import Reply, Thinking, Usage
from moot.table.prompts import Prompt, PromptSet, fields_of
from moot.table.table import TABLE_PROMPTS
from tests.study.scripted import rows, study
from tests.support.cli import moot
from tests.support.table import play_at_table

CASES = [pytest.param(protocol, {}, id=protocol.name) for protocol in METHODS]
CASES.append(pytest.param(debate, {"peers": 2, "summarise": True, "history": "last"}, id="sparse-debate"))
every = pytest.mark.parametrize(("protocol", "options"), CASES)

FORM = {"reason": "weak", "winner": "undecided", "correct": "no", "first": 1, "second": 3, "best": 1}
FORM |= {f"expert {number}": "vet" for number in range(1, 5)}


def seats(protocol):
    return max(protocol.seats[0], min(4, protocol.seats[1] or 4))


def varied(call):
    """A reply that depends only on the call. A structured reply is malformed until it is asked for as JSON."""
    mark, draw = call.key.hex()[:8], call.key[5]
    if call.request.schema:
        return json.dumps({"mark": mark, **FORM, "better": 1 + draw % 2, "position": 1 + draw % 2})
    return f"<{mark}> Confidence: {draw % 100}%\nAnswer: {draw % 5}"


@every
@pytest.mark.parametrize("reply", ["", '{"a": [{{ {question} \\ \x00', Reply("", Usage(1), "overflow")], ids=range(3))
async def test_garbage_is_no_answer(protocol, options, reply):
    result = await play_at_table(protocol, reply, agents=seats(protocol), **options)
    assert result.outcome.status == "no answer"
    assert result.outcome.cause
    assert result.outcome.usage.calls == len(result.calls)


@every
async def test_timing_changes_nothing(protocol, options):
    outcomes = []
    for timing in range(3):
        outcome = (await play_at_table(protocol, varied, agents=seats(protocol), timing=timing, **options)).outcome
        outcomes.append(replace(outcome, turns=tuple(replace(turn, seconds=0) for turn in outcome.turns)))
    assert outcomes[0] == outcomes[1] == outcomes[2]


@every
async def test_a_turn_reads_nothing_that_its_record_hides_and_no_field_is_left_unfilled(protocol, options):
    result = await play_at_table(protocol, varied, agents=seats(protocol), **options)
    fields = {field for prompt in BUILTIN_PROMPTS.values() for field in fields_of(prompt.text)}
    known = {}
    for turn in result.outcome.turns:
        known[turn.id] = set(turn.saw).union(*(known[name] for name in turn.saw))
        call = result.call(turn.id)
        assert {other.id for other in result.outcome.turns if other.text in call.read} <= known[turn.id]
        assert not fields_of(call.read) & fields


@every
@pytest.mark.parametrize("form", ["<think>secret</think>{}", "secret</think>{}", "analysisA secret.assistantfinal{}"])
async def test_no_prompt_holds_thinking(protocol, options, form):
    result = await play_at_table(protocol, lambda call: form.format(varied(call)), agents=seats(protocol), **options)
    assert any(turn.answer for turn in result.outcome.turns)
    assert [call.read for call in result.calls.values() if "secret" in call.read] == []


def test_an_agent_that_continues_a_peers_conversation_gets_none_of_its_thinking(tmp_path):
    given_thinking = []

    def model(request, seed):
        given_thinking.append(any(message.thinking for message in request.messages))
        return Reply("Answer: 7", Usage(1, 1, 1), thinking=Thinking("{}"))

    async def relay(table):
        first = await table.ask(table.agents[0], "Begin.")
        await table.ask(table.agents[0], "Go on.", after=first)
        return await table.ask(table.agents[1], "Go on.", after=first)

    arm = {"protocol": relay, "agents": [{"model": "small", "tools": "calculator"}] * 2}
    run(study(model=model, arms={"team": arm}, baselines=[], tasks={"rows": rows(1)}), out=tmp_path)
    assert given_thinking == [False, True, False]


def test_the_command_and_the_manual_list_them_all():
    listed = {entry["name"]: entry for entry in json.loads(moot("protocols", "--json").stdout)}
    assert list(listed) == list(PROTOCOLS)
    assert listed["debate"]["options"][0] == {"name": "rounds", "required": False, "default": 2, "choices": None}
    assert "oversight.rule" in listed["consultancy"]["prompts"]
    manual = (Path(__file__).parents[2] / "docs/reference/protocols.md").read_text(encoding="utf-8")
    assert [name for name in listed if f"| `{name}` |" not in manual] == []


def test_the_command_shows_one_protocol_or_suggests_a_name():
    shown = moot("protocols", "debate").stdout
    assert "history: full (or last)" in shown
    assert "Other agents replied" in shown
    mistyped = moot("protocols", "debat")
    assert (mistyped.returncode, "Did you mean 'debate'?" in mistyped.stderr) == (2, True)


async def test_the_manuals_own_protocol_runs():
    manual, names = (Path(__file__).parents[2] / "docs/reference/protocols.md").read_text(encoding="utf-8"), {}
    exec(manual.split("```python\n")[1].split("```")[0], names)
    result = await play_at_table(
        as_protocol(names["second_opinion"]), lambda call: f"Answer: {call.sample_id}", label="View"
    )
    assert (result.outcome.usage.calls, result.saw["0.1"]) == (4, {"0.0", "1.0", "2.0"})


@every
async def test_it_uses_only_the_prompts_that_it_declares(protocol, options, monkeypatch):
    used, fill = set(), PromptSet.fill

    def noting(self, prompt, /, *rest, **fields):
        used.add(prompt)
        return fill(self, prompt, *rest, **fields)

    monkeypatch.setattr(PromptSet, "fill", noting)
    await play_at_table(protocol, varied, agents=seats(protocol), **options)
    assert used
    assert used <= {*protocol.prompts, *BUILTIN_SELECTORS[protocol.selector].prompts, *TABLE_PROMPTS}


@pytest.mark.parametrize("protocol", TEAMS.values(), ids=TEAMS)
def test_it_declares_the_prompts_of_branches_that_no_test_takes(protocol, monkeypatch):
    monkeypatch.setattr(user_prompts, "is_builtin", lambda _: False)
    named = set(user_prompts.find_prompts(dataclasses.replace(protocol, prompts=())))
    assert named <= {*protocol.prompts, *TABLE_PROMPTS}


def test_every_prompt_in_the_source_is_declared_by_something():
    source = "".join(file.read_text("utf-8") for file in Path(inspect.getfile(Prompt)).parents[1].rglob("*.py"))
    assert set(re.findall(r'= Prompt(?:WithVariants)?\(\s*"([^"]+)"', source)) == set(BUILTIN_PROMPTS)
