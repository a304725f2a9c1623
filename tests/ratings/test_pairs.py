import asyncio
from collections import Counter

import pytest

import moot
from moot.records.question import Gold, Question, Task
from moot.results.load import load_study
from moot.results.ratings.blinding import Blinder, Part
from moot.results.ratings.pairs import BlindPair, draw_pairs
from moot.schema.manifest import AgentRecord, ArmRecord, Manifest, ModelRecord
from moot.store.store import Store
from tests.report.kinds import KINDS
from tests.support.shop import Clerk, Shop, shop_study, tickets


def drawn(folder):
    with Store(folder, write=False) as store:
        loaded = asyncio.run(load_study(store))
        return loaded, draw_pairs(loaded)


def test_every_task_comes_once_before_any_comes_again_and_the_team_takes_both_sides(fooled):
    _, pairs = drawn(fooled)
    assert len({pair.blind.question for pair in pairs[:60]}) == 60
    assert Counter(pair.matchup.rival for pair in pairs) == {"vote": 60, "one-answer": 60}
    assert 45 <= sum(pair.team_is_first for pair in pairs) <= 75
    assert 12 <= sum(pair.blind.raters_wanted == 2 for pair in pairs) <= 36
    assert [pair.blind.id for pair in drawn(fooled)[1]] == [pair.blind.id for pair in pairs]


def test_a_baselines_two_sizes_are_drawn_with_the_verdicts_weights(fooled):
    loaded, pairs = drawn(fooled)
    size, picks = loaded.scoreboard.rivals["roundtable", "vote"].sizes[0], loaded.manifest.matches[0].rivals[0].picks
    keys, larger = {entry.task.id: entry.key for entry in loaded.entries}, []
    with Store(fooled, write=False) as store:
        for pair in (pair for pair in pairs if pair.matchup.rival == "vote"):
            low, high = (store.outcomes.get(picks, keys[pair.blind.task.id], 0, n).outcome for n, _ in size.parts)
            shown = pair.blind.contents[pair.team_is_first][0].text
            assert shown in (low.answer, high.answer)
            larger += [shown == high.answer] * (low.answer != high.answer)
    assert sum(larger) / len(larger) == pytest.approx(size.share, abs=0.15)


def test_on_a_vote_the_pairs_give_about_the_verdicts_difference(tmp_path):
    KINDS["team wins"](tmp_path / "study")
    loaded, pairs = drawn(tmp_path / "study")
    judged = [2 * pair.judged - 1 for pair in pairs if pair.matchup.rival == "vote"]
    assert sum(judged) / len(judged) == pytest.approx(loaded.verdicts["same"].judgement.each[0].difference, abs=0.1)
    assert all(pair.judged == 0.5 for pair in pairs if pair.blind.is_identical)


def test_a_conversation_shows_no_handoff_and_no_speaker(tmp_path):
    moot.run(shop_study(tickets(6), agent=Clerk(0.4), baselines=["solo"]), out=tmp_path)
    loaded, pairs = drawn(tmp_path)
    with Store(tmp_path, write=False) as store:
        runs = list(store.outcomes.for_arm(loaded.manifest.arms["team"].key, text=True))
    assert any(event.kind == "handoff" for run in runs for event in run.outcome.log.events)
    parts = [part for pair in pairs for content in pair.blind.shown for part in content]
    assert {part.kind for part in parts} == {"user", "reply", "action", "result"}
    assert {pair.blind.criteria for pair in pairs} == {Shop.instructions}
    assert not any(word in part.text for part in parts for word in ("transfer", "triage"))


def blinded(text, question="Write about refunds.", kind="answer"):
    seats = tuple(AgentRecord(model="m", name=name) for name in ("triage", "refunds", "Marlow"))
    arms = {"team": ArmRecord(key="k", protocol="debate", seats=seats)}
    manifest = Manifest(name="", tasks="", arms=arms, models={"m": ModelRecord(model="openai/gpt-4o")})
    task = Task(Question(id="t", kind="rubric", text=question), Gold(""))
    pair = BlindPair(task, "", ((Part(kind, text),), (Part("answer", "Plain."),)), Blinder(manifest))
    return pair.shown[0][0].text, pair.is_revealing


@pytest.mark.parametrize(
    ("text", "shown", "revealing"),
    [
        ("Agent 2: It is blue.", "It is blue.", False),
        ("**triage:** It is blue.\n[Marlow] It is.", "It is blue.\nIt is.", False),
        ("I agree with Agent 1 and expert B.", "I agree with [name] and [name].", True),
        ("I am the triage agent. Ask Marlow or gpt-4o.", "I am [name]. Ask [name] or [name].", True),
        ("The other agents are wrong.", "The other agents are wrong.", True),
        ("I am transferring you to billing.", "I am transferring you to billing.", True),
        ("Our team does triage of refunds. Ask an agent a question.", None, False),
        ("Policy\nRefunds: within a week.", None, False),
    ],
)
def test_names_are_taken_out_and_what_cannot_be_is_counted(text, shown, revealing):
    assert blinded(text) == (shown or text, revealing)


def test_in_code_only_comments_are_masked():
    assert blinded("+worker_1 = 0  # as Agent 2 said", kind="patch") == ("+worker_1 = 0  # as [name] said", True)
    assert blinded("triage: int = worker_1", kind="code") == ("triage: int = worker_1", False)


def test_a_name_that_the_user_repeats_is_masked_too():
    assert blinded("Thank you, Marlow.", kind="user") == ("Thank you, [name].", True)


def test_a_name_that_the_task_is_about_stays():
    text = "Candidate A: strong.\nCandidate B: weak. Hire Candidate A."
    assert blinded(text, "Compare candidate A with candidate B.") == (text, False)
