"""Any gold, given back as the answer, is right. The golds are seeded and random, and the cases model-labelled."""

import json
import random
import re

import pytest

import moot
from moot.grading.kinds import KINDS, format_answer, gold_problem, with_answer_forms
from moot.records.question import Gold, Question, Task
from tests.support.cli import moot as command

WORDS = (
    *("Sink", "sail", "or", "and", "either", "maybe", "not", "The", "a", "I", "It", "is", "because", "which", "yes"),
    *("Mfg.", "Rev.", "unknown", "cannot say", "N/A", "none", "answer", "Answer:", "wait, no", "Agent 2 says", "X"),
    *("Confidence: 9", "1812", "3.10", "-4", "½", "x²", "é", "東京", "或", "नमस्ते", "\\boxed{1}", '{"answer": 1}', "🙂"),
    *"()[]{}<>!?.,;:—-+*/\\|&^%$#@=~_'\"`",
)
NUMBERS = ("{}", "-{}", "{}.50", "${:,}", "{}%", "{}/7", "{} 1/2", "{}e-3", "{} km", "{} million", "0.00{}", "{} or so")
FORMULAS = (
    *("{}", "\\frac{{{}}}{{7}}", "x^{{{}}}+1", "{}\\sqrt{{2}}", "({}, \\infty]", "{} or 0", "\\text{{unknown {}}}"),
    *("x = {}", "\\{{1, {}\\}}", "{}^\\circ", "{}_{{9}}", "1-2^{{-{}}}", "\\nosuch{{{}}}", "{}!", "\\text{{none}}"),
)
FRAMES = (
    "{}",
    "Answer: {}",
    "Let me see.\n\nFinal answer: {}\n",
    "<think>Answer: 0</think>\nAnswer: {}\nConfidence: 80%",
)
NOT_ANSWERS = {"rubric", "facts", "preference", "state", "repair", "custom"}
"""The kinds whose gold is no answer, or that moot does not compare itself."""


def phrase(rng):
    return "".join(rng.choice(WORDS) + rng.choice(("", " ", " ")) for _ in range(rng.randint(1, 6))).strip()


def random_task(kind, rng):
    options = tuple(dict.fromkeys(phrase(rng) for _ in range(rng.randint(2, 26))))
    letters = sorted(rng.sample("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[: len(options)], min(len(options), rng.randint(1, 3))))
    gold, fields = {
        "number": (rng.choice(NUMBERS).format(rng.randrange(10 ** rng.randint(1, 20))), {}),
        "math": (rng.choice(FORMULAS).format(rng.randrange(90)), {}),
        "choice": (",".join(letters), {"choices": options, "several": len(letters) > 1}),
        "label": (options[0], {"choices": options}),
        "boolean": (rng.choice(("yes", "No", "TRUE", "false", "1", "0", "y", "F", "correct", "是")), {}),
        "text": (phrase(rng), {}),
        "exact": ("\n".join(phrase(rng) for _ in range(rng.choice((1, 1, 3)))), {}),
        "chess": (rng.choice(("", "N", "Qx", "e2")) + rng.choice("abcdefgh") + rng.choice("12345678"), {}),
    }[kind]
    return Task(Question(id="t", kind=kind, text="", **fields), Gold(gold))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - NOT_ANSWERS - {"code"}))
def test_any_gold_given_back_is_right(grading, kind):
    rng, wrong = random.Random(kind), []
    tasks = [random_task(kind, rng) for _ in range(60 if kind == "math" else 400)]
    tasks = [task for task in tasks if not gold_problem(task)]
    assert len(tasks) >= 50
    for task in tasks:
        gold = task.gold.answer
        replies = [frame.format(gold) for frame in FRAMES]
        for reply in (*replies, json.dumps({"answer": gold}), format_answer(gold, task.question)):
            if grading.run(grading.grader.grade(reply, task))[1].score != 1:
                wrong.append((gold, reply))
    assert wrong == []


@pytest.mark.parametrize("kind", ["text", "exact"])
def test_any_gold_casts_a_vote_in_its_own_source(grading, kind):
    """A gold that holds a marker, such as "answer" or a quoted peer, is right all the same, but may cast none."""
    rng, words = (
        random.Random(kind),
        [word for word in WORDS if not re.search("(?i)answer|agent|confid|wait|box", word)],
    )
    golds = [" ".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(400)]
    tasks = [
        with_answer_forms([Task(grading.question(kind), Gold(gold))])[0] for gold in golds if re.search(r"\w", gold)
    ]
    read = [grading.run(grading.grader.read(f"Answer: {task.gold.answer}", task.question)) for task in tasks]
    assert [task.gold.answer for task, parsed in zip(tasks, read, strict=True) if parsed.vote is None] == []


def test_a_gold_with_or_does_not_make_answers_of_doubts_and_refusals(grading):
    (task,) = with_answer_forms([Task(grading.question("text"), Gold("Sink or Sail"))])
    replies = ("Answer: Rise or Fall", "Answer: either Oslo or Bergen", "Answer: unknown")
    read = [grading.run(grading.grader.read(reply, task.question)).answer for reply in replies]
    assert read == ["Rise or Fall", None, None]


def test_a_reference_program_given_back_is_right(sandboxed):
    rng = random.Random(0)
    for _ in range(5):
        text = phrase(rng)
        gold = Gold(f"def f():\n    return {text!r}", tests=(f"assert f() == {text!r}",))
        reply = format_answer(gold.answer, sandboxed.question("code", entry_point="f"))
        assert sandboxed.right("code", reply, gold, entry_point="f"), text


@pytest.mark.parametrize("kind", ["text", "exact"])
@pytest.mark.parametrize(
    "reply",
    [
        "<think>\nAnswer: Sink or Sail\n</think>\nAnswer: Low Tide",
        "Answer: Sink or Sail\nFinal answer: Low Tide",
        "Answer: Low Tide\n\nAgent 2 wrote:\nAnswer: Sink or Sail",
        "Answer: Low Tide\nQuestion: And the sequel?\nAnswer: Sink or Sail",
        "Answer: not Sink or Sail",
        "Answer: Low Tide or Sink or Sail",
        "I cannot say whether it is Sink or Sail",
    ],
)
def test_a_gold_that_is_only_mentioned_is_not_right(grading, kind, reply):
    grade = grading.grade(kind, reply, "Sink or Sail")
    assert grade is None or grade.score == 0


def test_a_rule_for_chess_is_no_answer(grading):
    pytest.importorskip("chess")
    assert grading.grade("chess", "Answer: legal", "legal", text="1. e4 e5") is None


GOLDS = (
    "Sink or Sail",
    "unanswerable",
    '"Low Tide" by Mara Quill',
    "} ] ]",
    "Oslo, which is small",
    "['a', 'b']",
    "<div>",
    "either, or both",
)


def test_a_team_and_its_baselines_that_repeat_the_gold_are_always_right(tmp_path):
    rows = [{"question": f"Riddle {number}?", "answer": gold} for number, gold in enumerate(GOLDS)]

    def repeat_gold(messages, seed):
        row = next(row for row in rows if row["question"] in messages[0].content)
        return f"Draft {seed}.\nAnswer: {row['answer']}"

    study = moot.Study(
        tasks={"rows": rows},
        models={"m": moot.ScriptedModel(repeat_gold)},
        arms={
            "team": {"protocol": "debate", "agents": ["m"] * 3, "rounds": 1},
            "one": {"protocol": "cot", "agents": ["m"]},
        },
    )
    result = moot.run(study, out=tmp_path)
    assert [arm.accuracy for arm in result.arms.values()] == [1, 1]
    assert {comparison.difference for comparison in result.comparisons} == {0}


def loaded(tmp_path, name, text, *flags):
    (tmp_path / name).write_text(text, encoding="utf-8")
    done = command("tasks", tmp_path / name, "--json", *flags)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_a_version_keeps_its_last_zero(tmp_path, grading):
    tasks, said = loaded(tmp_path, "t.csv", "question,answer\nWhich version added match?,3.10\nAnd zoneinfo?,3.9\n")
    assert [(task["kind"], task["gold"]) for task in tasks] == [("text", "3.10"), ("text", "3.9")]
    assert "is a version" in said
    assert [grading.right("text", f"Answer: {answer}", "3.10") for answer in ("3.10", "3.1")] == [True, False]


@pytest.mark.parametrize(("other", "warned"), [("4.25", False), ("3.9", True)])
def test_an_amount_with_a_last_zero_stays_a_number(tmp_path, other, warned):
    tasks, said = loaded(tmp_path, "t.csv", f"question,answer\nWhat does tea cost?,3.10\nAnd cake?,{other}\n")
    assert (tasks[0]["kind"], tasks[0]["gold"], "last zero" in said) == ("number", "3.1", warned)


def test_a_json_string_that_spells_a_list_is_one_answer(tmp_path):
    golds = ["['x', 'y']", "['']", "'AB'"]
    lines = [json.dumps({"question": f"What does call {n} return?", "answer": gold}) for n, gold in enumerate(golds)]
    assert [task["gold"] for task in loaded(tmp_path, "t.jsonl", "\n".join(lines))[0]] == golds
