import json
import random
from collections import Counter
from statistics import fmean

import pytest
from pydantic import TypeAdapter, ValidationError

from moot.records.question import Document, Question
from moot.schema.manifest import load
from moot.store.store import Store
from moot.table.assign_evidence import EvidenceSelection, EvidenceSpec, assign_documents, check_assignment
from moot.util.errors import MootError
from tests.support.cli import moot
from tests.support.shared import shared

QUESTION = Question(
    id="q", kind="text", text="?", evidence=tuple(Document(f"d{n}", f"Text {n}.", f"Title {n}") for n in range(10))
)
ALL = list(range(10))


def hands(evidence, selections, seed=0):
    dealt = assign_documents(QUESTION, EvidenceSpec.model_validate(evidence), selections, random.Random(seed))
    return [[int(document.id[1:]) for document in hand] for hand in dealt]


def test_evidence_is_shared_unless_the_arm_says_otherwise():
    assert hands("shared", [None, None]) == [ALL, ALL]
    assert EvidenceSpec() == EvidenceSpec.model_validate("shared") == EvidenceSpec.model_validate({"overlap": 1})


@pytest.mark.parametrize("seats", [1, 2, 3, 12])
def test_a_partition_deals_each_document_once_evenly_and_in_order(seats):
    dealt = hands("partitioned", [None] * seats)
    assert sorted(place for hand in dealt for place in hand) == ALL
    assert max(map(len, dealt)) - min(map(len, dealt)) <= 1
    assert all(hand == sorted(hand) for hand in dealt)


def test_no_seat_is_favoured():
    deals = [hands("partitioned", [None] * 3, seed) for seed in range(600)]
    for favour in (lambda hand: 0 in hand, lambda hand: len(hand) == 4):
        counts = Counter(seat for dealt in deals for seat, hand in enumerate(dealt) if favour(hand))
        assert all(160 < counts[seat] < 240 for seat in range(3))


def test_overlap_is_the_share_of_the_others_documents_and_only_adds_to_a_hand():
    sizes = []
    for seed in range(300):
        bare, some, more = (hands({"overlap": overlap}, [None] * 2, seed) for overlap in (0, 0.3, 0.7))
        assert all(set(a) <= set(b) <= set(c) for a, b, c in zip(bare, some, more, strict=True))
        sizes += map(len, some)
    assert fmean(sizes) == pytest.approx(5 + 0.3 * 5, abs=0.1)


def test_a_wish_overrules_the_arm_and_the_others_divide_the_rest():
    named, everything, nothing, *rest = hands("partitioned", [["Title 4", 1, "d2"], "all", "none", None, None])
    assert (named, everything, nothing) == ([0, 2, 4], ALL, [])
    assert sorted(rest[0] + rest[1]) == [1, 3, 5, 6, 7, 8, 9]


@pytest.mark.parametrize(("wish", "message"), [([11], "task 'q' has 10"), (["Titel 4"], "Did you mean 'Title 4'")])
def test_a_document_that_is_not_there_is_an_error(wish, message):
    with pytest.raises(MootError, match=message):
        check_assignment([QUESTION], EvidenceSpec(), [wish])


def test_a_partition_of_nothing_is_an_error():
    with pytest.raises(MootError, match="these tasks have none"):
        check_assignment([Question(id="q", kind="text", text="?")], EvidenceSpec(overlap=0), [None, None])


@pytest.mark.parametrize(
    ("shape", "value"),
    [
        (EvidenceSpec, "split"),
        (EvidenceSpec, {"overlap": 2}),
        (EvidenceSelection, "d1"),
        (EvidenceSelection, [0]),
        (EvidenceSelection, [True]),
    ],
)
def test_bad_settings_are_refused(shape, value):
    with pytest.raises(ValidationError):
        TypeAdapter(shape).validate_python(value)


READER = """
def reply(messages):
    return {"text": "Answer: unknown", "input_tokens": len(str(messages)) // 4, "output_tokens": 2}
"""


@pytest.mark.parametrize("source", ["hotpotqa/hotpot_train_100.json", "musique/musique_ans_train_75.jsonl"])
def test_a_team_divides_real_evidence_and_its_baseline_gets_the_union(source, tmp_path):
    (tmp_path / "reader.py").write_text(READER)
    study = {
        "tasks": {"path": str(shared(f"tasks/{source}")), "limit": 3},
        "models": {"m": "python/reader:reply"},
        "arms": {"team": {"protocol": "debate", "agents": ["m"] * 3, "rounds": 1, "evidence": "partitioned"}},
        "baselines": ["vote"],
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    done = moot("run", "study.yaml", "--out", "out", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with Store(tmp_path / "out", write=False) as store:
        manifest, entries = load(store)
        documents = {entry.key: sorted(document.id for document in entry.task.question.evidence) for entry in entries}
        team = list(store.outcomes.for_arm(manifest.arms["team"].key))
        pool = list(store.outcomes.for_arm(manifest.matches[0].rivals[0].pool.key))
    assert len(team) == 3 and len(pool) >= 3
    for stored in team:
        first, second = ([turn.evidence for turn in stored.outcome.turns if turn.round == n] for n in (0, 1))
        assert first == second and all(first)
        assert sorted(name for hand in first for name in hand) == documents[stored.task]
    assert all(sorted(stored.outcome.turns[0].evidence) == documents[stored.task] for stored in pool)
