"""Results may change only together with a declared version. Otherwise users' folders would keep stale grades."""

import json
from pathlib import Path

import pytest

from moot.grading import grader
from moot.records.question import Gold, Task
from moot.sandbox import executors
from moot.sandbox.algebra import AlgebraClient
from moot.sandbox.sandbox import Job, Sandbox
from moot.util.hashing import fingerprint

# For each version and set of cases: the number of cases, a hash of the cases, and a hash of their results.
GRADING_RECORDS = {
    1: {
        "answer_cases": (76, "b354948a036e4772", "e5fde60e86077576"),
        "variations": (979, "139fc49d4289a928", "c6cd186f6fd76988"),
        "other_kinds": (7, "d6b8c8a8d14f2b52", "05833cf29868b14a"),
        "chess": (4, "019eb42d3fa01c22", "342c026bfc21370d"),
        "code": (4, "32326b4c6991e136", "e89c80aaf69cec5a"),
    },
    2: {
        "answer_cases": (76, "b354948a036e4772", "e5fde60e86077576"),
        "chess": (4, "019eb42d3fa01c22", "342c026bfc21370d"),
        "code": (4, "32326b4c6991e136", "e89c80aaf69cec5a"),
        "misread_cases": (42, "afbe528a3981db0c", "137a46f6ced18833"),
        "other_kinds": (9, "117713859f203275", "4b6accdd61eed1dc"),
        "variations": (979, "139fc49d4289a928", "7fb16a00fd33ab7d"),
    },
    3: {
        "answer_cases": (76, "b354948a036e4772", "e5fde60e86077576"),
        "chess": (4, "019eb42d3fa01c22", "342c026bfc21370d"),
        "code": (4, "32326b4c6991e136", "e89c80aaf69cec5a"),
        "misread_cases": (53, "90ee5dffc837ff7f", "d6ac846fa466cf1e"),
        "other_kinds": (10, "9d3073e0876a0cea", "8598600bdc93a332"),
        "variations": (979, "139fc49d4289a928", "7fb16a00fd33ab7d"),
    },
    4: {
        "answer_cases": (76, "b354948a036e4772", "e5fde60e86077576"),
        "chess": (4, "019eb42d3fa01c22", "342c026bfc21370d"),
        "code": (4, "32326b4c6991e136", "e89c80aaf69cec5a"),
        "misread_cases": (53, "90ee5dffc837ff7f", "d6ac846fa466cf1e"),
        "other_kinds": (12, "7845d51eb4a9af41", "da027132c6c3a2d6"),
        "variations": (979, "139fc49d4289a928", "7fb16a00fd33ab7d"),
    },
}
SANDBOX_RECORDS = {
    1: {
        "programs": (7, "e8b446d71c1cd99d", "9d553c0f89792b06"),
        "algebra": (10, "2c09536c94bfb7cf", "643c2613ea2a2dcc"),
    },
}
GRADING_VERSION = "VERSION in src/moot/grading/grader.py"
SANDBOX_VERSION = "_VERSION in src/moot/sandbox/executors.py"

LABELS = ("billing", "spam", "not spam")
DOUBLE = "def double(x):\n    return 2 * x"
SQUARE = "def double(x):\n    return x * x"
TESTS = ("assert double(2) == 4", "assert double(3) == 6")
STARTER = 'def double(x):\n    """Twice x."""\n'


def case(kind, reply, gold, *, cut_off=False, **question):
    return {"kind": kind, "reply": reply, "gold": gold, "cut_off": cut_off, "question": question}


def read_cases(name):
    """The cases in a file, without their labels: a corrected label must not hide a changed result."""
    rows = map(json.loads, Path(__file__).with_name(name).read_bytes().splitlines())
    return [
        case(row["kind"], row["reply"], row["gold"], cut_off=row.get("cut_off", False), choices=row.get("choices", ()))
        for row in rows
    ]


def code_case(reply):
    return case("code", reply, Gold("", tests=TESTS), starter=STARTER, entry_point="double")


GRADING_CASES = {
    "answer_cases": read_cases("answer_cases.jsonl"),
    "variations": read_cases("variations.jsonl"),
    "misread_cases": read_cases("misread_cases.jsonl"),
    "other_kinds": [
        case("label", "It mentions billing, but I classify it as spam.", "spam", choices=LABELS),
        case("label", "Answer: Not spam", "spam", choices=LABELS),
        case("label", "Answer: billing or spam", "spam", choices=LABELS),
        case("choice", "A and C are correct.", "A,C", choices=LABELS, several=True),
        case("rubric", "Agent 2 is right.\nAnswer:\nRain.\nConfidence: 90%", "Names a cause.", text="Why is it wet?"),
        case("rubric", "Answer:\nBecause of", "Names a cause.", cut_off=True),
        case("facts", "A poet, born in 1900.", Gold("", facts=("Born in 1900.", "Was a chemist."))),
        case("exact", "Answer: `'Ab'`", "'Ab'"),
        case("number", "Answer: 3.14", Gold("3.1416", tolerance="0.1%")),
        case("text", "Answer: $4.50", "4.5", answer_forms=("number",)),
        case("choice", "Answer: B oder C", "B", choices=LABELS),
        case("math", "Answer: 2600 kPa", "2600"),
    ],
    "chess": [
        case("chess", "I play Ng1-f3.", "Nf3", text="1. e4 e5"),
        case("chess", "Answer: Nf3 or Bc4", "Nf3", text="1. e4 e5"),
        case("chess", "Answer: O-O", "legal", text="1. e4 e5"),
        case("chess", "Answer: g1f3", "legal", text="e2e4 e7e5 g1"),
    ],
    "code": [
        code_case(f"```python\n{DOUBLE}\n```\nAgent 2 wrote:\n```python\n{SQUARE}\n```"),
        code_case(f"Here it is:\n{SQUARE}\nThis doubles its argument."),
        code_case("    return x / 0"),
        code_case("I cannot write that."),
    ],
}
JOBS = [
    Job(DOUBLE, tests=TESTS),
    Job("return x + x", STARTER, "double", TESTS),
    Job(SQUARE, tests=TESTS, explain=True),
    Job("raise ValueError('no')", tests=TESTS),
    Job("import os\nos._exit(0)", tests=TESTS),
    Job("import random\nprint(__name__)\nrandom.random()", script=True),
    Job("print('x' * 10_000)", script=True),
]
EXPRESSIONS = [
    r"\frac{2}{4}",
    r"\sqrt{8}",
    "(x+1)^{2}",
    "|x|",
    "(1+i)^{2}",
    r"\sqrt[3]{-8}",
    "2^{5000}",
    "7^{7^{7^{7}}}",
    r"\infty",
    r"\frac{1}{0}",
]


def record_problem(records, version, version_place, name, cases, results):
    """What to do if the results are not the ones recorded for this version. None if they are."""
    current = (len(cases), fingerprint(cases)[:16], fingerprint(results)[:16])
    entry = f'"{name}": {json.dumps(current).replace("[", "(").replace("]", ")")}'
    if name not in records.get(version, {}):
        return f"Version {version} has no record of these cases. In this file, add under version {version}: {entry}"
    count, cases_hash, results_hash = recorded = records[version][name]
    if current == recorded:
        return None
    if fingerprint(cases[:count])[:16] != cases_hash:
        change = "Cases were edited, removed or reordered, so their results cannot be compared. Add cases at the end."
    elif fingerprint(results[:count])[:16] != results_hash:
        return (
            f"The same cases now give different results. If that is intended, raise {version_place} to {version + 1}, "
            f"so that users' stored results are not reused. Keep the record of version {version} as it is, and add "
            f"under version {version + 1}: {entry}"
        )
    else:
        change = "There are new cases. The recorded ones give the same results as before."
    return (
        f"{change} If you also changed any result, such as that of a new case, raise {version_place}. "
        f"Then record under the current version: {entry}"
    )


def grading_result(grading, case):
    """The answer, its vote key and its grade, with the prompts that the grading model was sent."""
    fields = case["question"] | {"choices": tuple(case["question"].get("choices", ()))}
    gold = Gold(case["gold"]) if isinstance(case["gold"], str) else case["gold"]
    task, prompts = Task(grading.question(case["kind"], **fields), gold), []

    async def ask(prompt):
        prompts.append(prompt)
        return "Verdict: " + ("partial" if "<rubric>" in prompt else "agrees" if "Born" in prompt else "unsure")

    parsed = grading.run(grading.grader.read(case["reply"], task.question, cut_off=case["cut_off"]))
    if parsed.answer is None:
        return None
    grade = grading.run(grading.grader.score(parsed.answer, task, ask))
    return parsed.answer, parsed.vote, grade.score, grade.detail, sorted(prompts)


def check_sandbox_record(name, cases, results):
    if problem := record_problem(SANDBOX_RECORDS, executors._VERSION, SANDBOX_VERSION, name, cases, results):
        pytest.fail(problem, pytrace=False)


@pytest.mark.parametrize("name", GRADING_CASES)
def test_grades_change_only_with_the_grading_version(grading, request, name):
    if name == "chess":
        pytest.importorskip("chess")
    if name == "code":
        request.getfixturevalue("sandboxed")
    cases = GRADING_CASES[name]
    results = [grading_result(grading, case) for case in cases]
    if problem := record_problem(GRADING_RECORDS, grader.VERSION, GRADING_VERSION, name, cases, results):
        pytest.fail(problem, pytrace=False)


@pytest.mark.usefixtures("sandboxed")
async def test_what_programs_return_changes_only_with_the_sandbox_version():
    sandbox = Sandbox(unsafe=False)
    try:
        check_sandbox_record("programs", JOBS, [await sandbox.run(job) for job in JOBS])
    finally:
        sandbox.close()


async def test_what_expressions_evaluate_to_changes_only_with_the_sandbox_version():
    algebra = AlgebraClient()
    try:
        check_sandbox_record("algebra", EXPRESSIONS, [await algebra.evaluate(latex) for latex in EXPRESSIONS])
    finally:
        algebra.close()


@pytest.mark.parametrize(
    ("version", "cases", "results", "advice"),
    [
        (1, ["a"], [0], "raise VERSION to 2"),
        (1, ["a", "b"], [0, 1], "raise VERSION to 2"),
        (1, ["a", "b"], [1, 1], "There are new cases"),
        (1, ["b"], [1], "Cases were edited"),
        (2, ["a"], [1], "add under version 2"),
    ],
)
def test_each_kind_of_change_gets_its_own_advice(version, cases, results, advice):
    records = {1: {"set": (1, fingerprint(["a"])[:16], fingerprint([1])[:16])}}
    assert record_problem(records, 1, "VERSION", "set", ["a"], [1]) is None
    assert advice in record_problem(records, version, "VERSION", "set", cases, results)
