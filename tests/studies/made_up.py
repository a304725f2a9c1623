"""Tiny tasks in each publisher's own shape, under the names that the hub's cache gives them."""

import json

import polars

from moot.tasks.benchmarks import BENCHMARKS
from tests.support.images import draw

COMMIT = "a" * 40
SUBJECTS = [f"high_school_{name}" for name in ("biology", "geography", "macroeconomics", "psychology")]
PROGRAM = "def double(n):\n    return 2 * n\n"
GAME = (
    "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7 6. Re1 b5 7. Bb3 d6 8. c3 O-O 9. h3 Na5 10. Bc2 c5 "
    "11. d4 Qc7 12. Nbd2 Nc6 13. d5 Nd8"
)
BIOGRAPHIES = {f"The author of compiler {n}": f"- Wrote compiler {n}.\n- Taught logic." for n in (1, 2)}

_OPTIONS = ["three", "four", "five", "six"]
_LETTERED = {"choices": {"text": _OPTIONS, "label": list("ABCD")}, "answerKey": "B"}
_PLACES = {"Mill": "The mill stands on the Wend.", "Wend": "The Wend flows to Harbour.", "Barn": "The barn is red."}
_DOUBLES = {"task_id": 1, "code": PROGRAM, "test_list": ["assert double(1) == 2", "assert double(3) == 6"]}

ROWS = {
    "gsm8k": [{"question": "A hen lays 2 eggs a day. How many in 2 days?", "answer": "2 * 2 = 4\n#### 4"}],
    "gsm-hard": [{"input": "What is 1000004 less 1000000?", "code": "def solution():\n    return 4", "target": 4.0}],
    "mmlu": [
        {"question": f"How many terms has a year of {subject}?", "subject": subject, "choices": _OPTIONS, "answer": 1}
        for subject in SUBJECTS
    ],
    "mmlu-pro": [
        {"question_id": 1, "question": "How many sides has a square?", "options": _OPTIONS, "answer": "B",
         "answer_index": 1, "cot_content": "", "category": "math", "src": "made up"}
    ],
    "arc-challenge": [{"id": "a1", "question": "How many legs has a dog?", **_LETTERED}],
    "commonsenseqa": [{"id": "c1", "question": "How many wheels has a car?", "question_concept": "car", **_LETTERED}],
    "math": [{"problem": "Find $2^2$.", "level": "Level 1", "type": "Algebra", "solution": "It is $\\boxed{4}$."}],
    "humaneval": [
        {"task_id": "HumanEval/0", "prompt": 'def double(n):\n    """Twice n.\n    >>> double(1)\n    2\n    """\n',
         "canonical_solution": "    return 2 * n\n", "entry_point": "double",
         "test": "def check(candidate):\n    assert candidate(3) == 6\n"}
    ],
    "mbpp": [{"text": "Write a function to double a number.", "test_setup_code": "", **_DOUBLES}],
    "mbpp-sanitized": [{"prompt": "Write a function to double a number.", **_DOUBLES}],
    "hotpotqa": [
        {"id": "h1", "question": "Where does the mill's river end?", "answer": "Harbour", "type": "bridge",
         "supporting_facts": {"title": ["Mill", "Wend"], "sent_id": [0, 0]},
         "context": {"title": list(_PLACES), "sentences": [[text] for text in _PLACES.values()]}}
    ],
    "musique": [
        {"id": f"2hop__{n}", "question": question, "answer": "Harbour", "answer_aliases": [], "answerable": True,
         "paragraphs": [
             {"idx": index, "title": title, "paragraph_text": text, "is_supporting": title != "Barn"}
             for index, (title, text) in enumerate(_PLACES.items())
         ]}
        for n, question in enumerate(["Where does the mill's river end?", "Where does the mill's water go?"])
    ],
    "bigbench-chess": [
        {"idx": 0, "inputs": "Give the square on which the last move ends:\n\ne2e4 e7e5 g1",
         "targets": ["f3", "h3", "e2"], "multiple_choice_targets": [], "multiple_choice_scores": []}
    ],
}  # fmt: skip


def fill_hub(cache):
    for name, rows in ROWS.items():
        for subject in BENCHMARKS[name].folders or [""]:
            _put(cache, BENCHMARKS[name], "", rows, subject)
    for part in BENCHMARKS["agieval"].parts:
        choices = [f"({letter}){option}" for letter, option in zip("ABCD", _OPTIONS, strict=True)]
        query = f"Q: How many parts has the {part} paper? Answer Choices: {' '.join(choices)}\nA: Among A through D"
        _put(cache, BENCHMARKS["agieval"], part, [{"query": query, "choices": choices, "gold": [1]}])


def _put(cache, benchmark, part, rows, subject=""):
    folder = cache / f"datasets--{benchmark.repository.format(part=part).replace('/', '--')}"
    pattern = benchmark.files.format(split=benchmark.splits[0]).replace("*/", f"{subject or 0}/")
    file = folder / "snapshots" / COMMIT / pattern.replace("*", "0")
    for parent in (file.parent, folder / "refs"):
        parent.mkdir(parents=True, exist_ok=True)
    (folder / "refs" / "main").write_text(COMMIT)
    if file.suffix == ".parquet":
        polars.DataFrame(rows).write_parquet(file)
    else:
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_m3mad(folder):
    """A file for each of M3MAD-Bench's data sets, in the forms that its own script writes."""
    options = "What is 2 + 2?\n\nChoose the correct answer from the following options:\n(A) three\n(B) four\n(C) five"
    lettered, plain = (options, "(B)"), ("What is two plus two?", "4")
    in_image = ("Which of the four is it? Choose the correct answer from the image.", "(B)")
    text = {
        "MMLU": [lettered],
        "MMLU-Pro": [(options, "The answer is (B) four")],
        "MATH": [plain],
        "GSM-Hard": [(plain[0], "4.0")],
        "MedQA": [(options, "The correct answer is: (B) four")],
        "MedMCQA": [(options, "The correct answer is: (B) four")],
        "GPQA": [("What is two and two?\n(A) four\n(B) three\n(C) five", "(A) four")],
    }
    with_images = {
        "MME": [("Is it red? Please answer yes or no.", "Yes")],
        "MathVista": [plain, ("Question: What is 2 + 2?\nChoices:\n(A) three\n(B) four", "(B)")],
        "MathVision": [plain, lettered, in_image],
        "PathVQA": [("is it red?", "yes"), ("where is the mill's wheel?", "harbour")],
        "MME-reasoning": [plain, (in_image[0], "B"), ("Fill in the grid.", "[[1, 2], [2, 1]]")],
        "VisualPuzzles": [lettered, in_image],
    }
    folder.mkdir()
    (folder / "1.png").write_bytes(draw())
    for name, pairs in (text | with_images).items():
        image = {"image_path": str(folder / "1.png")} if name in with_images else {}
        rows = [image | {"query": f"{name}: {q}", "gt": gt, "tag": [name, "math"], "source": name} for q, gt in pairs]
        (folder / f"{name}.json").write_text(json.dumps(rows))
