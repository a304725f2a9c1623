"""Samples in the shapes that lm-evaluation-harness writes."""

import json

import pytest

from moot.results.tables import read_table
from moot.util.errors import MootError

DATE = "2025-01-02T03-04-05.678901"


def sample(number, target, requests, results, doc=None, **scores):
    arguments = {f"gen_args_{n}": {"arg_0": a, "arg_1": b} for n, (a, b) in enumerate(requests)}
    cells = {"doc_id": number, "doc": doc or {}, "target": str(target), "arguments": arguments, "resps": results}
    return cells | {"filter": "none", "metrics": list(scores)} | scores


def generated(number, replies, score=1.0):
    question = f"What is {number} plus one?"
    prompt = f"Q: What is 5 plus 5?\nA: 10\n\nQ: {question}\nA:"
    doc = {"question": question, "answer": f"Add.\n#### {number + 1}"}
    return sample(number, doc["answer"], [(prompt, {"until": ["Q:"]})], [replies], doc, exact_match=score)


def scored(number, target, requests, likelihoods, acc, doc=None):
    return sample(number, target, requests, [[[str(value), "False"]] for value in likelihoods], doc, acc=acc)


def test_filters_share_their_calls_and_repeats_are_a_pool(imported, folder):
    replies = ["The answer is 1.", "The answer is 1.", "The answer is 2."]
    rows = [generated(n, replies, s) | {"filter": name} for name, s in [("strict", 0), ("maj@3", 1)] for n in range(2)]
    result = imported(rows)
    assert (result.tasks, result.paid.calls, result.paid.input_tokens, result.arms["a"].accuracy) == (2, 6, None, 0.5)
    assert "exact_match (strict) 0.0%; exact_match (maj@3) 100.0%" in result.warnings[0]
    assert sorted(read_table(folder, "tasks")["question"]) == ["What is 0 plus one?", "What is 1 plus one?"]


def test_an_output_folder_has_an_arm_for_each_model_and_a_slice_for_each_task(imported, folder, tmp_path):
    for model, reply in [("small", "1"), ("large", "9")]:
        (run := tmp_path / "out" / model).mkdir(parents=True)
        (run / f"results_{DATE}.json").write_text(json.dumps({"results": {}, "model_name": f"lab/{model}"}))
        for number, task in enumerate(["sums", "more_sums"]):
            (run / f"samples_{task}_{DATE}.jsonl").write_text(json.dumps(generated(number, [reply]) | {"doc_id": 0}))
    result = imported(tmp_path / "out")
    assert {name: arm.accuracy for name, arm in result.arms.items()} == {"lab/small": 0.5, "lab/large": 0}
    assert sorted(read_table(folder, "tasks")["slice"]) == ["more_sums", "sums"]


@pytest.mark.parametrize(
    ("options", "target", "extra"),
    [
        ([" red", " green", " blue"], 1, []),
        ([" red", " green", " blue"], "green", []),
        ([" 1", " 2", " 3"], 1, []),
        ([" 1", " 2", " 3"], "2", []),
        ([" red", " green", " blue"], 1, [0, -9, -9]),
    ],
    ids=["position", "text", "position among numbers", "text among numbers", "mutual information"],
)
def test_the_likeliest_option_is_the_answer(imported, folder, options, target, extra):
    unconditional = [("", option) for option in options] if extra else []
    rows = [
        scored(n, target, [(f"Question {n}?", option) for option in options] + unconditional, likelihoods + extra, acc)
        for n, (likelihoods, acc) in enumerate([([-3, -1, -2], 1.0), ([-1, -3, -2], 0.0)])
    ]
    arm = imported(rows).arms["a"]
    assert (arm.accuracy, arm.charged.calls) == (0.5, 3 + len(extra))
    assert read_table(folder, "tasks")["gold"].to_list() == ["B", "B"]


def test_options_that_differ_in_their_context(imported):
    requests = [("The cup fell off the table, and the cup", " broke."), ("The cup fell, and the table", " broke.")]
    assert imported([scored(0, "broke.", requests, [-2, -1], 0.0)]).arms["a"].accuracy == 0


def test_the_older_layout_with_lists_and_numbers(imported):
    doc = {"question": "Which is hot?", "choices": ["ice", "fire"]}
    prompt = "Which is hot?\nA. ice\nB. fire\nAnswer:"
    row = {"doc_id": 0, "doc": doc, "target": 1, "arguments": [[prompt, " A"], [prompt, " B"]], "acc": 1.0}
    assert imported([[row | {"resps": [[[-2.0, False]], [[-0.5, True]]]}]]).arms["a"].accuracy == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([scored(0, " end", [("The", " end")], [-1], 1.0)], "perplexity and LAMBADA"),
        ([scored(0, 0, [("Which?", f" {o}") for o in "xyz"], [-3, -1, -2], 1.0)], "accounts for the recorded `acc`"),
        ([sample(0, 0, [("Write a poem.", {})], [["Roses."]], prompt_level_strict_acc=True)], "--column answer=target"),
        ([generated(0, ["1"]), generated(0, ["2"])], "line 2: document 0 is not as in a.jsonl, line 1"),
        ([sample(0, "A", [], [["-1.5"]]) | {"arguments": [["A"]]}], "perplexity and LAMBADA"),
        ([generated(0, [])], "holds no reply"),
    ],
)
def test_what_cannot_be_graded_is_refused(imported, rows, message):
    with pytest.raises(MootError, match=message):
        imported(rows)
