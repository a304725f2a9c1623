"""Model-labelled cases for the kinds whose answer is in words: choice, label, boolean and text."""

import pytest

from moot.records.question import Document, Gold

PLANETS = ("Mercury", "Venus", "Mars", "Jupiter")
TEN = ("Lisbon", "Madrid", "Paris", "Rome", "Vienna", "Prague", "Warsaw", "Oslo", "Helsinki", "Dublin")
LABELS = ("billing", "bug_report", "spam", "not spam")


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "C",
            "c",
            "(C)",
            "C.",
            "C)",
            "**C**",
            "[C]",
            "Ｃ",
            "C. Mars",
            "C) Mars",
            "Mars",
            "mars.",
            "Option C",
            "c) mars",
        ),
        *(
            "Answer: $C$",
            "Answer: \\boxed{\\text{(C) Mars}}",
            "ANSWER: [C]",
            "Answer - C",
            "Answer: option c",
            "Answer:C",
        ),
        *(
            "答案：C",
            "故选C。",
            "正解はCです。",
            "Answer: Mars (C)",
            "Answer: (X) Mars",
            "\\boxed{C}",
            "\\textbf{Answer:} C",
        ),
        "The correct option is C.",
        "The best choice is (C), not (A).",
        "The answer is C because A and B are too hot.",
        "The answer is C, and D is a gas giant.",
        "The answer is C, A is too hot.",
        "The answer is not A but C.",
        "The answer isn't A. It's C.",
        "The answer is a red planet, Mars.",
        "The answer is Mars, since Venus is too hot.",
        "The answer is the planet Mars.",
        "C is correct.",
        "C is the correct answer. A is too hot.",
        "Option C is correct, while option D is a gas giant.",
        "A is wrong, B is wrong, D is wrong, so C.",
        "Options A and B are wrong, which leaves C.",
        "(A) Mercury is too hot.\n(B) Venus is too hot.\n(C) Mars is correct.\n(D) Jupiter is gas.",
        "Mercury (A) is too hot and Jupiter (D) is gas. (C)",
        "C\n\nA is too hot.",
        "C. Mars is red, unlike option B.",
        "It is red.\n\nC",
        "The red planet is Mars.",
        "Mars is the red planet, not Venus.",
        "I think it's C.",
        "I'll go with C.",
        "Answer: A\nOn reflection I choose C.",
        "The answer is A. No wait, C.",
        "The answer is A. Actually, it's C.",
        "Agent A chose B. Agent B chose D. I pick C.",
        "I pick C. Agent 2 picked D.",
        "Answer: C\nAgent B's answer: D",
        "The answer is C. If it were hotter, the answer would be B.",
        '{"answer": "C", "why": "not A"}',
        '{"choice": "Mars"}',
        "Answer: C\nConfidence: high",
    ],
)
def test_the_chosen_option_is_read(grading, reply):
    assert grading.read("choice", reply, choices=PLANETS).answer == "C"


@pytest.mark.parametrize(
    "reply",
    [
        *("Answer: A or C", "Answer: A/C", "Answer: A, C", "Answer: (A) and (C)", "Answer: either B or C", "B or C"),
        *(
            "Answer: (A) Mercury or (C) Mars",
            "Answer: Mars or Venus",
            "It is either (B) or (C).",
            "\\boxed{A} or \\boxed{B}",
        ),
        *("Answer: E", "Answer: X", "Answer: none of the above", "The answer is not A.", "Answer: Pluto"),
        "The answer is a matter of opinion.",
        "A planet is a large body.",
        "It could be B or C, I am not sure.",
        "Both B and C are correct.",
        "(A) Mercury\n(B) Venus\n(C) Mars\n(D) Jupiter",
        "Option A is wrong.",
        "Agent 2 says the answer is C.",
        "Plan B failed, and vitamin C did not help.",
        "I cannot tell whether Mars qualifies.",
    ],
)
def test_no_option_is_guessed(grading, reply):
    assert grading.read("choice", reply, choices=PLANETS).answer is None


@pytest.mark.parametrize(
    ("choices", "reply", "answer"),
    [
        (TEN, "Answer: I", "I"),
        (TEN, "The answer is I because it is Finnish.", "I"),
        (TEN, "Answer: I think it is B", "B"),
        (TEN, "Answer: I'm not sure.", None),
        (TEN, "Answer: I don't know", None),
        (TEN, "The answer is B, I think.", "B"),
        (TEN, "The answer is, I believe, C.", "C"),
        (TEN, "The answer is e.g. a city.", None),
        (("T cells", "A cells", "B cells"), "Answer: B cells", "C"),
        (("I only", "II only", "I and II only"), "The answer is I and II only.", "C"),
        (("x", "y", "A and B", "z"), "Answer: (C) A and B", "C"),
        (("x", "y", "Both A and B", "z"), "Answer: Both A and B", "C"),
        (("x", "y", "None of the above"), "Answer: None of the above", "C"),
        (("x", "y", "It cannot be determined"), "Answer: it cannot be determined.", "C"),
        (("Void", "Void and illegal"), "The answer is void and illegal.", "B"),
        (("C", "C++", "C#", "Go"), "Answer: C++", "B"),
        (("2", "24", "2.4", "-24"), "The answer is -24.", "D"),
        (("2", "24", "2.4", "-24"), "The answer is 2.40 metres.", "C"),
        (("2", "24", "2.4", "-24"), "The answer is 240.", None),
        (("$1,000", "$2,000"), "Answer: 2000", "B"),
        (("1/2", "1/4"), "\\boxed{\\frac{1}{4}}", "B"),
        (("x - y", "x + y", "x * y", "x / y"), "Answer: x - y, as shown", "A"),
        (("True, True", "True, False", "False, True"), "The answer is True, False.", "B"),
    ],
)
def test_letters_are_told_from_words(grading, choices, reply, answer):
    assert grading.read("choice", reply, choices=choices).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: A, C",
        "Answer: CA",
        "答案是A、C。",
        "Answer: (A)(C)",
        "A and C are correct.",
        '{"answer": ["C", "A"]}',
        "AC",
    ],
)
def test_several_options_are_one_answer(grading, reply):
    assert grading.read("choice", reply, choices=PLANETS, several=True).vote == "A,C"
    assert grading.right("choice", reply, "A,C", choices=PLANETS, several=True)
    assert not grading.right("choice", reply, "A", choices=PLANETS, several=True)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: Bug report", "bug_report"),
        ("Label: **BILLING**", "billing"),
        ("Answer: not spam", "not spam"),
        ("It mentions billing, but I classify it as spam.", "spam"),
        ("This is a bug report, not billing.", "bug_report"),
        ("spam\n\nIt is nothing to do with billing.", "spam"),
        ('{"label": "spam", "confidence": 0.9}', "spam"),
        ("Answer: billing or spam", None),
        ("Answer: billing, spam", None),
        ("Answer: billing/spam", None),
        ("Answer: spammy", None),
        ("It is not billing.", None),
        ("billing\nspam", None),
    ],
)
def test_labels(grading, reply, answer):
    assert grading.read("label", reply, choices=LABELS).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *[
            (reply, "yes")
            for reply in ("True", "YES!", "Yes, there is no exception.", "The statement is true.", "答案：是")
        ],
        *[
            (reply, "no")
            for reply in ("No.", "Answer: FALSE", "That is not true.", '{"answer": false}', "\\boxed{\\text{No}}")
        ],
        ("Nine has a factor, so no.", "no"),
        ("No, although the converse is true.", "no"),
        ("Yes. The opposite claim is false.", "yes"),
        ("Answer: no\nThe answer is correct.", "no"),
        ("Answer: No it is not", "no"),
        ("Agent 2 says yes, but the answer is no.", "no"),
        ("Answer: yes or no", None),
        ("Answer: yes and no", None),
        ("Answer: True/False", None),
        ("It could be true or false.", None),
        ("No one knows.", None),
        ("No idea.", None),
        ("The answer is no longer known.", None),
        ("I cannot say whether it is true.", None),
    ],
)
def test_booleans(grading, reply, answer):
    assert grading.read("boolean", reply).answer == answer


@pytest.mark.parametrize(
    ("gold", "reply", "right"),
    [
        ("The Beatles", "Answer: beatles.", True),
        ("São Paulo", "Answer: Sao Paulo", True),
        ("St. Louis", "The answer is St. Louis. It lies on a river.", True),
        ("J. K. Rowling", "Answer: J.K. Rowling", True),
        ("USA", "Answer: the U.S.A.", True),
        ("Jean-Paul Sartre", "Answer: **Jean Paul Sartre**", True),
        ("Oslo", "The answer is Oslo, which is in Norway.", True),
        ("Oslo", "The answer is **Oslo** in Norway.", True),
        ("Oslo", "Answer: Oslo (Norway)", True),
        ("Oslo", "Answer: Oslo\nThe answer is based on the second passage.", True),
        ("Oslo", "Oslo", True),
        ("Oslo", "The capital of Norway is Oslo.", True),
        ("Oslo", "\\boxed{\\text{Oslo}}", True),
        ("Oslo", '{"answer": "Oslo"}', True),
        ("Oslo", "{'answer': 'Oslo', 'why': 'x'}", True),
        ("Oslo", "The answer is Bergen. Sorry, I meant Oslo.", True),
        ("Oslo", "Answer: Oslo (confidence: 90%)", True),
        ("Portland, Oregon", "Answer: Portland, Oregon", True),
        ("Truth or Dare", 'Answer: "Truth or Dare"', True),
        ("3", "Answer: three", True),
        ("1,000", "Answer: 1000", True),
        ("yes", "Yes, both are American.", True),
        ("東京", "答えは東京です。", True),
        ("C", "Answer: C++", False),
        ("1.5", "Answer: 15", False),
        ("5", "Answer: -5", False),
        ("A+", "Answer: A-", False),
        ("Vitamin A", "Answer: Vitamin", False),
        ("Oslo", "Answer: not Oslo", False),
        ("Oslo", "Answer: Oslo and Bergen", False),
        ("Mercury (planet)", "Answer: Mercury (element)", False),
        ("かき", "Answer: かぎ", False),
        ("कल", "Answer: काल", False),
        ("!!!", "Answer: ???", False),
    ],
)
def test_text_must_match_as_a_whole(grading, gold, reply, right):
    assert grading.right("text", reply, gold) is right


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: Oslo or Bergen",
        "Answer: **Oslo** or **Bergen**",
        "I don't know.",
        "Answer: unknown",
        "Sorry, I cannot tell.",
    ],
)
def test_text_that_wavers_is_no_answer(grading, reply):
    assert grading.read("text", reply).answer is None


def test_a_title_in_the_evidence_is_no_hedge(grading):
    evidence = (Document("1", "Truth or Dare is a film."),)
    assert grading.right("text", "Answer: Truth or Dare", "Truth or Dare", evidence=evidence)


def test_an_alias_is_right(grading):
    assert grading.right("text", "Answer: NYC", Gold("New York", aliases=("NYC",)))


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *((f"Answer: A{link}D", "A,D") for link in ("と", " et ", " und ", " y ", " и ", " 및 ", "、")),
        ("正解はbとdです。", "B,D"),
        *((f"Answer: B{link}D", None) for link in ("または", " 또는 ", " oder ", " ou ", " или ", " veya ", " na ")),
        *((f"Answer: A, B {link} D", "A,B,D") for link in ("und", "et", "i")),
        *((f"Answer: {hedge}", None) for hedge in ("A, B oder C", "B, ou bien C", "B ODER C ist richtig", "B या C")),
        ("Answer: B) Venus oder C) Mars", None),
        ("Answer: B und C sind falsch", None),
        *(
            (f"Answer: {hedge}", None)
            for hedge in ("A, B ed D", "B ou peut-être C", "B bzw. C", "B oder Option C", "B এবং C")
        ),
        ("Answer: B over D", "B"),
        ("Answer: B rather than D", "B"),
        ("Answer: B only, unlike D", "B"),
        ("Answer: B not D", "B"),
        ("Answer: B, d", "B,D"),
        ("پاسخ: B", "B"),
    ],
)
def test_the_first_of_two_letters_is_not_taken_in_any_language(grading, reply, answer):
    assert grading.read("choice", reply, choices=PLANETS, several=True).answer == answer
