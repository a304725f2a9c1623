"""What holds for every reply, tried on seeded random ones."""

import random
import sys
from fractions import Fraction

import pytest

from benchmarks.grading_growth import FRAGMENTS, QUESTIONS, repeated
from moot.grading.confidence import stated_confidence
from moot.grading.kinds import format_answer
from moot.records.question import Gold, Task

PIECES = (
    *FRAGMENTS,
    *(
        "0",
        "/0",
        "-",
        "%",
        "}",
        ")",
        "=",
        "e999",
        "^",
        "!",
        "million",
        "ſix",
        "İ",
        "٣",
        "①",
        "½",
        "\ud800",
        "\x00",
        "\r",
    ),
    *("red", "B", "true", "O-O", "and", "|", "\\overline{3}", "万", "<|im_end|>", "<answer>", "\n\n", "Answer: ", "**"),
)
GOLDS = {"number": "1", "choice": "A", "label": "red", "boolean": "yes", "text": "red", "math": "1", "chess": "e4"}


def noise(rng):
    return "".join(
        rng.choice(PIECES) if rng.random() < 0.9 else chr(rng.randrange(0x3000)) for _ in range(rng.randrange(12))
    )


@pytest.mark.parametrize("kind", QUESTIONS)
def test_any_text_can_be_read_and_its_answer_scored(grading, kind):
    rng, question = random.Random(kind), QUESTIONS[kind]
    for _ in range(100 if kind == "math" else 400):
        reply = noise(rng)
        parsed = grading.run(grading.grader.read(reply, question, cut_off=rng.random() < 0.2))
        assert (parsed.answer is None) == (parsed.vote is None), reply
        assert 0 <= (stated_confidence(reply) or 0) <= 1, reply
        if parsed.answer is not None:
            assert parsed.answer.encode(), reply
            if kind in GOLDS:
                assert grading.run(grading.grader.score(parsed.answer, Task(question, Gold(GOLDS[kind])))).score in (
                    0,
                    1,
                )


@pytest.mark.parametrize("kind", GOLDS)
def test_a_closing_answer_stands_whatever_was_thought_or_quoted(grading, kind):
    rng, question = random.Random(kind), QUESTIONS[kind]
    for _ in range(100):
        thought, quoted = (noise(rng).replace("<", "").replace("\r", "") for _ in range(2))
        quoted = quoted.replace("\n", "\n> ")
        reply = f"<think>{thought}</think>\n> {quoted}\n\nI have checked it.\n{format_answer(GOLDS[kind], question)}"
        assert grading.run(grading.grader.read(reply, question)).answer == GOLDS[kind], reply


def test_a_number_keeps_its_sign_and_every_digit(grading):
    rng = random.Random(0)
    for _ in range(500):
        whole, cents, sign = rng.randrange(10 ** rng.randrange(1, 25)), rng.randrange(100), rng.choice(["", "-", "−"])
        written = f"{sign}{rng.choice(['', '$'])}{whole:{rng.choice(['', ','])}}.{cents:02}"
        frame = rng.choice(
            ["Answer: {}", "It comes to {}.", "#### {}", "\\boxed{{{}}}", "The answer is **{}** in all."]
        )
        answer = grading.read("number", frame.format(written)).answer
        assert Fraction(answer) == (whole + Fraction(cents, 100)) * (-1 if sign else 1), frame.format(written)


def count_calls(grading, reply, question):
    """How many functions, in Python or in C, reading calls. Work inside one call is left to the benchmark."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        grading.run(grading.grader.read(reply, question))
    finally:
        sys.setprofile(before)
    return count


@pytest.mark.parametrize("kind", QUESTIONS)
def test_work_grows_no_faster_than_the_reply(grading, kind):
    for fragment in random.Random(kind).sample(FRAGMENTS, 10):
        short, long = (count_calls(grading, repeated(fragment, length), QUESTIONS[kind]) for length in (1500, 6000))
        assert long <= 5 * short + 1000, fragment


@pytest.mark.timeout(300)
@pytest.mark.parametrize("fragment", [" ", "1", "(", "$", "\\boxed{", '{"a":'])
def test_a_huge_reply_does_not_hang(grading, fragment):
    """At this length one pattern that backtracks quadratically would run for many minutes."""
    reply = repeated(fragment, 300_000) + "\n\nAnswer: 7\nThat is all."
    assert grading.read("number", reply).answer == "7"
