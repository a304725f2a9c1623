"""Model-labelled cases of reading and comparing numbers."""

import pytest

SPELLINGS = [
    *[
        ("1234567", form)
        for form in ("1,234,567", "1 234 567", "1\u202f234\u202f567", "1'234'567", "12,34,567", "1.234.567")
    ],
    *[
        ("1234", form)
        for form in (r"1{,}234", r"1,\!234", r"1\,234", "１，２３４", "$1,234.00", r"\$1,234", "1234 €", "USD 1234")
    ],
    *[
        ("-6", form)
        for form in ("−6", "–6", "-$6", "$-6", "$-6$", "negative 6", "minus six", "**-6**", "－６", "-6°C", r"-6^\circ")
    ],
    *[
        ("0.75", form)
        for form in (".75", "3/4", "¾", r"\frac{3}{4}", r"$\dfrac34$", "0,75", "0.750", "three quarters", "7.5e-1")
    ],
    *[("2.5", form) for form in ("2 1/2", "2½", r"2\frac{1}{2}", "two and a half", "5 / 2", "2 and 1/2")],
    *[
        ("2400000", form)
        for form in ("2.4 million", "$2.4M", "2.4e6", "2.4 x 10^6", r"2.4 \times 10^{6}", "240万", "2.4*10**6")
    ],
    *[
        ("12", form)
        for form in (
            "twelve",
            "12 apples",
            "12cm",
            "12 m²",
            "x = 12",
            "`12`",
            "(12)",
            "[12]",
            "<12>",
            '"12"',
            "١٢",
            "+12",
        )
    ],
    *[
        ("12", form)
        for form in (
            "12!",
            "about 12",
            "≈ 12",
            "3 * 4 = 12",
            "20 - 8 = 12 eggs",
            "12 km/h",
            r"\(12\)",
            r"12 \text{ days}",
        )
    ],
    *[("1/3", form) for form in (r"0.\overline{3}", "2/6", "one third", "1/3 ≈ 0.33")],
    ("1234.56", "1.234,56"),
    ("105", "one hundred and five"),
    ("42", "forty-two"),
    ("0.00025", "2.5 × 10⁻⁴"),
    ("35000", "3万5千"),
    ("45%", "45 per cent"),
    ("-0.5", r"-\frac{1}{2}"),
    ("-0.5", r"\frac{-1}{2}"),
    ("1024", "2^{10}"),
]

REPLIES = [
    ("18", "Final Answer:\n\n$$\n18\n$$"),
    ("18", "**Final Answer**\n\n18"),
    ("18", "<answer>18</answer>"),
    ("18", "<answer>\n18\n</answer>"),
    ("18", "ANSWER = 18"),
    ("18", "La respuesta es 18."),
    ("18", "The answer to this question is 18, as 9 * 2 shows."),
    ("18", "The final answer is $\\boxed{18}$. I hope it is correct."),
    ("18", "The answer is 18. Check: 18 / 2 = 9."),
    ("18", "The answer is 18. Wait, let me check: 9 * 2 = 18 and 16 - 7 = 9. Yes."),
    ("18", "The answer is 18. If she ate none, the answer would be 32."),
    ("18", "The answer is 18. Without the muffins the answer is 26."),
    ("18", "The answer is 18.\nLet me see whether the answer is 20. It is not."),
    ("18", "Answer: 18\n\nA common wrong answer is 26."),
    ("18", "Answer: 18, not 26."),
    ("18", "The answer is not 26; it is 18."),
    ("18", "The answer is 18, and 3 eggs are left."),
    ("18", "Answer: 18 (9 x 2)"),
    ("18", "Final answer: Janet makes $18 from 9 eggs."),
    ("18", "Answer: She makes $18.\n\nExplanation: 16 - 3 - 4 = 9 eggs."),
    ("18", "Answer: First she has 16 eggs. She uses 7.\n\nSo she makes 9 * 2 = 18 dollars."),
    ("18", "Answer: 16 - 7 = 9 eggs\n9 * 2 = 18 dollars"),
    ("18", "Answer:\n1. She has 9 eggs left.\n2. She makes $18."),
    ("18", "#### 1. Eggs left\n9\n#### 2. Money made\nShe makes $18."),
    ("18", "#### 18\n\nThat took 3 steps."),
    ("18", "She makes **$18** selling 9 eggs."),
    ("18", "She makes 18 dollars in 1 day."),
    ("18", "She makes $18 (9 eggs at $2)."),
    ("18", "She makes $18, because 9 eggs are left."),
    ("18", "She makes $18. Let me know if step 2 is unclear."),
    ("18", "I can't be sure, but it is 18."),
    ("18", "Answer: 18\n\nQuestion: What is 2 + 2?\nAnswer: 4"),
    ("18", "Question: How much?\nAnswer: 18"),
    ("18", "Answer: 18<|im_end|>\n<|im_start|>user\nThe answer is 5"),
    ("18", 'I must end with a line "Answer: N". She makes 18 dollars.'),
    ("18", "\\boxed{18}\n\nPut it in \\boxed{}."),
    ("18", "\\boxed{18 \\text{ dollars}}"),
    ("18", "\\boxed{\\textbf{18}}"),
    ("18", "\\boxed{18} and so \\boxed{18}"),
    ("18", "9 * 2\n\n> **Answer: 18**"),
    ("18", "Answer: 18\nConfidence: 80%"),
    ("18", "She makes 18.\n**Confidence:** 0.9"),
    ("18", "She makes 18. Confidence: 8/10"),
    ("18", "She makes 18.\nConfidence:\n90"),
    ("18", "She makes 18 and I am 95% sure."),
    ("18", "Confidence in my answer: 90\nShe makes 18."),
    ("18", '{"reasoning": "The answer is 26? No.", "answer": 18, "confidence": 0.7}'),
    ("18", '```json\n{"final_answer": "18", "note": "Agent 2 said the answer is 26"}\n```'),
    ("18", '{"answer": 18, "peers": [{"answer": 26}]}'),
    ("18", '{"result": {"answer": {"value": 18, "unit": "USD"}}}'),
    ("18", "{'answer': 18, 'confidence': 0.5}"),
    ("18", '{"answer": 18, "steps": 3,}'),
    ("18", "Perhaps 26.</think>It is 18."),
    ("18", "Answer: 18\n<think>or is the answer 26"),
    ("18", "Answer: 26\nWait, no, I forgot the muffins. That leaves 9 * 2 = 18."),
    ("18", "The answer is 26. Actually, it's 18."),
    ("18", "The answer is 26. Correction: 18."),
    ("18", "\\boxed{26}. Hmm, that is wrong. \\boxed{18}"),
    ("18", "Answer: 18. Oops, I made a mistake earlier when I said 26."),
    ("18", "I change my answer from 26 to 18, having counted 3 times."),
    ("18", "The answer is 18. My previous answer was 26."),
    ("18", "The answer is 18. Initially I thought the answer is 26."),
    ("18", "Answer: 18\n\nAgent 2's answer is 26, which ignores the muffins."),
    ("18", "I get 18. Agent 2 got 26."),
    ("18", "I get 18, while the other agents got 26."),
    ("18", "Agent 2 says the answer is 26, but I get 18."),
    ("18", "Agent 2 got 26 but the correct answer is 18."),
    ("18", "The answer is 18. According to Agent 3, the answer is 26."),
    ("18", "The answer is 18. Alice claims that the answer is 26."),
    ("18", "The answer is 18. Some might say the answer is 26."),
    ("18", "Answer: 18\n\n> The answer is 26."),
    ("18", "My answer is 18.\n\nAgent 2 wrote:\nAnswer: 26"),
    ("18", "My answer is 18.\n\n### Agent 2\nAnswer: 26"),
    ("18", "Answer: 18\n- Agent 1: 9 eggs. Answer: 26\n- Agent 2: Answer: 20"),
    ("18", "Agent 1 wrote:\nThe answer is 26\n\nThat misses the muffins, so she makes 18."),
    ("18", "I agree with Agent 2 that the answer is 18."),
    ("18", "As Agent 2 said, the answer is 18."),
    ("18", "Agent 2 correctly found that the answer is 18."),
    ("18", "Agent 2 says the answer is 18, and I agree."),
    ("18", "Agent 2 got 18. I agree."),
    ("18", "Agent 1 says 18 and Agent 2 says 26. I agree with Agent 1."),
    ("18", "Agent 2's answer of 18 is correct."),
    ("18", "After reading the other agents' solutions, the answer is 18."),
    ("18", "Based on the other agents' answers, she makes $18."),
    ("18", "Agent 1: 9 eggs at $2. Answer: 18"),
    ("18", "The travel agent said it costs $9, and twice that is $18."),
    ("18", "My previous answer of 18 still stands."),
    ("240", "The answer is 240 minutes or 4 hours."),
    ("240", "The answer is 240 minutes = 4 hours."),
    ("240", "It takes 240 minutes, or 4 hours."),
    ("0.5", "The answer is 1/2 or 0.5."),
    ("50%", "The answer is 50% or 0.5."),
    ("-3", "The temperature falls to -3 degrees."),
    ("-7", "So 13-20=-7"),
    ("2400000", "\\boxed{2.4} million"),
    ("3", "She has three apples."),
    ("7", "7"),
    ("7", "7."),
]

NO_ANSWER = [
    "",
    "Answer:",
    "Answer: N",
    "Answer: 16 or 20",
    "Answer: 16 apples or 20 apples",
    "Answer: $16 or $20",
    "Answer: 16 (or maybe 20)",
    "Answer: 16, 20",
    "Answer: 16-20",
    "Answer: 16 to 20",
    "The answer is between 16 and 20.",
    "The answer is 16 if he walks, or 20 if he runs.",
    "The answer is 16. Or maybe 20.",
    "\\boxed{16} or \\boxed{20}",
    "$\\boxed{16}$ or $\\boxed{20}$",
    "\\boxed{16 \\text{ or } 20}",
    "It could be 16 or 20.",
    "It might be 16. It might be 20.",
    "答案是16或20。",
    "The answer is not 16.",
    "Is the answer 16?",
    "Answer: 16\nWait, that's wrong.",
    "Answer: 16\n\nFinal answer: I don't know.",
    "3 + 4 = 7.\nAnswer: cannot be determined",
    "There is not enough information about the 3 boxes.",
    "I cannot solve this. It gives only 3 prices.",
    "I'm sorry, but I can't help with question 4.",
    "As an AI, I am unable to count the 3 boxes, so please try again.",
    "Step 1: read the problem.",
    "Agent 2 says the answer is 16.",
    "Agent 2 says the answer is 16. I disagree.",
    "Agent 2 says the answer is 16. I agree with the method but not the result.",
    "Confidence: 80%",
    '{"answer": null, "confidence": 0.2}',
    '{"answer": [16, 20]}',
    "<think>The answer is 16.</think>",
    "<thinking>Answer: 16",
    "No one knows.",
]


@pytest.mark.parametrize(("answer", "form"), SPELLINGS)
def test_a_number_has_one_spelling(grading, answer, form):
    assert grading.read("number", f"Answer: {form}").answer == answer


@pytest.mark.parametrize(("answer", "reply"), REPLIES)
def test_the_speakers_own_final_number_is_read(grading, answer, reply):
    assert grading.read("number", reply).answer == answer


@pytest.mark.parametrize("reply", NO_ANSWER)
def test_a_hedge_a_refusal_or_a_quotation_is_no_answer(grading, reply):
    assert grading.read("number", reply).answer is None


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("She has 9 eggs, so she makes 18", None),
        ("Answer: 18", None),
        ("Answer: 18.", None),
        ("\\boxed{18", None),
        ("If so, the answer would be 18.\nBut", None),
        ("Answer: 18\n", "18"),
        ("The answer is 18. To check it we", "18"),
        ("\\boxed{18}", "18"),
        ("Answer: 18\nAnswer: 18\nAnswer: 1", "18"),
        ("Answer: 18\nWait, no, it is 2", None),
    ],
)
def test_a_reply_that_was_cut_off_must_have_finished_its_answer(grading, reply, answer):
    assert grading.read("number", reply, cut_off=True).answer == answer


@pytest.mark.parametrize(
    ("gold", "actual", "right"),
    [
        ("0.25", "25%", True),
        ("80%", "0.8", True),
        ("5", "500%", False),
        ("0.25", "25", False),
        ("1/3", "0.333333", True),
        ("1/3", "0.33", False),
        ("0.3333333333", "1/3", True),
        ("3244047.0999999996", "3244047.1", True),
        ("17.000000000000004", "17", True),
        ("2287720.6666666665", "2287720.67", True),
        ("1000001", "1000000", False),
        ("1234567.5", "1234568", False),
        ("1e-20", "2e-20", False),
        ("1e-20", "0", False),
        ("1e21", "1,000,000,000,000,000,000,000", True),
        ("2", "2\\sqrt{3}", False),
        ("3", "3π", False),
        ("3", "3:45", False),
        ("2", "2x + 1", False),
        ("1", "1/0", False),
        ("1", "1e999999999", False),
        ("1", "1" * 5000, False),
    ],
)
def test_numbers_are_compared_exactly(grading, gold, actual, right):
    assert grading.right("number", f"Answer: {actual}", gold) is right


def test_a_scale_that_the_question_names_is_a_unit(grading):
    assert grading.right("number", "Answer: 2.4 million", "2.4", text="What is the cost, in millions of dollars?")


def test_a_number_that_the_question_gave_is_not_the_conclusion(grading):
    assert grading.read("number", "She needs 5 bags to hold 40 apples.", text="She has 40 apples.").answer == "5"


def test_votes_agree_just_when_numbers_do(grading):
    votes = [grading.read("number", f"Answer: {actual}").vote for actual in ("0.5", "1/2", "$0.50", "0.50001")]
    assert votes[0] == votes[1] == votes[2] != votes[3]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("So the result of 26+3*2-10*4 is 4.", "4"),
        ("So 26 + 3 * 2 - 10 * 4 is -8.", "-8"),
        ("Answer: 26+3*2-10*4 = 7", "7"),
        ("Answer: 26+3*2-10*4", None),
        ("We need 10*4.", None),
        ("Answer: 3×10^5", "300000"),
        ("Answer: 3/4", "0.75"),
    ],
)
def test_a_sum_copied_from_the_question_is_not_worked_out_for_the_speaker(grading, reply, answer):
    assert grading.read("number", reply, text="What is 26+3*2-10*4? Is it nearer 3×10^5 or 3/4?").answer == answer
