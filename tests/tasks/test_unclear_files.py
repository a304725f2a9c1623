"""A file that could be misread stops, and the setting that the message offers reads it rightly."""

import asyncio
import json
from fractions import Fraction

import pytest
import yaml

from moot import Study
from moot.design.build import make_design
from moot.grading.answers.number_parser import parse_number
from moot.report.announce import announce
from moot.util.errors import MootError
from tests.support.cli import moot
from tests.tasks.test_layouts import CARGO, PASSAGES, QUESTIONS, REPORTS, advised, gold_text, rows, seen


def follow(load, name, content, match, **options):
    """Load the file with the first setting that its error offers."""
    with pytest.raises(MootError, match=match) as raised:
        load(name, content, **options)
    return load(name, **options | advised(raised.value)[0])


def quiz(golds):
    return [{"question": f"Which is crate {n}?", "choices": CARGO, "answer": gold} for n, gold in enumerate(golds)]


def test_a_few_bad_golds_can_be_left_out_and_the_rest_keep_their_ids(load, tmp_path):
    with pytest.raises(MootError) as raised:
        load("a.jsonl", quiz(["", "plums", *CARGO * 9]))
    loaded = load("a.jsonl", **yaml.safe_load(str(raised.value).splitlines()[-1]))
    assert [(task.id, gold_text(task)) for task in loaded.tasks] == [(str(n + 3), CARGO[n % 2]) for n in range(18)]
    (warning,) = loaded.warnings
    assert "2 of 20 rows" in warning
    assert "line 1; a.jsonl, line 2" in warning
    assert len(moot("tasks", str(tmp_path / "a.jsonl"), "--skip-bad-golds", "--json").stdout.splitlines()) == 18


def test_many_bad_golds_are_not_left_out(load):
    with pytest.raises(MootError, match="a tenth of the rows at most"):
        load("a.jsonl", quiz(["", "plums", "figs", *CARGO * 9]), skip_bad_golds=True)


def test_numbered_responses_are_the_options_of_a_numbered_label(load):
    content = rows(input=QUESTIONS, output_1=REPORTS, output_2=REPORTS[::-1], label=[2, 1])
    assert list(map(gold_text, follow(load, "a.jsonl", content, "may be the options").tasks)) == [REPORTS[1]] * 2


def test_the_responses_that_a_label_judges_are_not_dropped(load):
    content = rows(question=QUESTIONS, response_A=REPORTS, response_B=REPORTS[::-1], label=["A>B", "B>A"])
    task = follow(load, "a.jsonl", content, "a verdict on it").tasks[0]
    assert task.question.text == f"Question: {QUESTIONS[0]}\nResponse_A: {REPORTS[0]}\nResponse_B: {REPORTS[1]}"


def test_working_is_not_taken_for_the_gold_beside_a_column_of_answers(load):
    content = rows(question=QUESTIONS, solution=REPORTS, answer_type=["int"] * 2, answer_val=[12, 40])
    assert list(map(gold_text, follow(load, "a.jsonl", content, "holds sentences").tasks)) == ["12", "40"]


def test_a_target_sentence_is_what_the_question_asks_about(load):
    asked = ["What is carried in the target?"] * 2
    content = rows(target=REPORTS, question=asked, choices=[CARGO, [*CARGO, "figs"]], correct_answers=[[0], [1]])
    tasks = follow(load, "a.jsonl", content, "the questions refer to it").tasks
    assert [(report in seen(t), gold_text(t)) for report, t in zip(REPORTS, tasks, strict=True)] == [
        (True, cargo) for cargo in CARGO
    ]


def test_evidence_that_quotes_one_option_after_the_gold_stops(load):
    content = [row | {"evidence": f"It was full of {row['answer']}."} for row in quiz(CARGO * 5)]
    assert follow(load, "a.jsonl", content, "quotes just one").tasks[0].question.evidence == ()


def test_a_data_file_that_the_questions_speak_of_is_missed(load):
    content = rows(question=[f"In a.csv: {each}" for each in QUESTIONS], answer=[12, 40], data_files=[["a.csv"]] * 2)
    with pytest.raises(MootError, match="'data_files' names a document"):
        load("a.jsonl", content)
    assert "names a document" in load("a.jsonl", template="{question}").warnings[0]


@pytest.mark.parametrize(
    ("content", "sheet"),
    [
        ({"train": [["Is it wet?", "no"]], "test": list(zip(QUESTIONS, CARGO, strict=True))}, "test"),
        ({"version": 1, "data": {"a": quiz(["pears"]), "b": quiz(CARGO)}}, "data.b"),
    ],
)
def test_lists_of_pairs_and_lists_one_level_down_are_sheets(load, content, sheet):
    with pytest.raises(MootError, match=f"several lists: .*{sheet}"):
        load("a.json", json.dumps(content))
    assert list(map(gold_text, load("a.json", sheet=sheet).tasks)) == CARGO


@pytest.mark.parametrize(
    "questions", [{"instructions": QUESTIONS, "outputs": CARGO}, {"questions": rows(text=QUESTIONS, label=CARGO)}]
)
def test_a_passage_gives_a_task_for_each_question_under_other_names(load, questions):
    tasks = load("a.jsonl", [{"context": PASSAGES[0], **questions}]).tasks
    assert list(map(seen, tasks)) == [f"{PASSAGES[0]}\n{question}" for question in QUESTIONS]
    assert list(map(gold_text, tasks)) == CARGO


def test_the_questions_that_checked_a_claim_are_not_the_tasks(load):
    content = rows(
        claim=REPORTS, label=["Supported", "Refuted"], questions=[rows(question=QUESTIONS, answer=CARGO)] * 2
    )
    assert list(map(seen, follow(load, "a.jsonl", content, "no question column").tasks)) == REPORTS


def test_labels_that_are_codes_get_a_warning_until_the_question_explains_them(load):
    (warning,) = load("a.jsonl", rows(text=REPORTS, label="ec")).warnings
    assert "not told what the labels c; e stand for" in warning
    assert not load("a.jsonl", template="{text}\nIs this early (e) or close to noon (c)?").warnings


def test_letters_of_options_are_not_listed_among_the_labels_of_other_questions(load):
    golds = [*"ABAB", *["yes", "no"] * 2]
    tasks = load("a.jsonl", rows(question=["Which? A. pears B. figs"] * 4 + ["Is it wet?"] * 4, answer=golds)).tasks
    assert [task.question.kind for task in tasks] == ["choice"] * 4 + ["boolean"] * 4
    content = rows(question=["A. pears B. figs\nWhich is it?"] * 4 + ["Is it wet?"] * 4, answer=golds)
    with pytest.raises(MootError, match="line 5: the gold is 'yes', but other rows have an option's letter"):
        load("a.jsonl", content)
    assert load("a.jsonl", kind="text").tasks[0].question.choices == ()


def test_questions_with_no_words_get_a_warning(load):
    (warning,) = load("a.jsonl", [{"input": "1. f3 e5 2. g4 Nc6 3. a3", "target": "Qh4#"}]).warnings
    assert "no words" in warning


def test_answers_that_are_objects_with_no_text_are_not_called_missing(load):
    with pytest.raises(MootError, match="is a list of objects"):
        load("a.jsonl", rows(question=QUESTIONS, answers=[[{"value": cargo}] for cargo in CARGO]))


def test_the_guess_at_a_gold_is_a_column_of_letters_and_not_a_blank_one(load):
    content = rows(question=["Which? A. pears B. figs"] * 3, image_answer=["", "", "x"], choice="ABB")
    assert list(map(gold_text, follow(load, "a.jsonl", content, "no answer column").tasks)) == ["pears", "figs", "figs"]


def test_a_column_named_for_options_is_not_dropped_whatever_its_shape(load):
    options = [[[{"mark": mark, "content": cargo}] for mark, cargo in zip("AB", CARGO, strict=True)]] * 2
    content = rows(problem=QUESTIONS, answer_option_list=options, answer="AB")
    assert list(map(gold_text, follow(load, "a.jsonl", content, "may be the options").tasks)) == CARGO


def test_one_question_that_mentions_a_letter_does_not_hide_a_column_of_options(load):
    options = [[[{"mark": mark, "content": cargo}] for mark, cargo in zip("AB", CARGO, strict=True)]] * 3
    problems = [*QUESTIONS, "A ship leaves port A. What is in it?"]
    with pytest.raises(MootError, match="may be the options"):
        load("a.jsonl", rows(problem=problems, answer_option_list=options, answer="ABA"))


@pytest.mark.parametrize("gold", ["None", -1])
def test_one_placeholder_for_every_gold_stops(load, gold):
    with pytest.raises(MootError, match="seem to be withheld"):
        load("a.jsonl", rows(question=[*QUESTIONS, "How many figs?"], answer=[gold] * 3))


def test_a_response_is_not_taken_for_the_gold_beside_its_label(load):
    with pytest.raises(MootError, match="either could be the gold") as raised:
        load("a.jsonl", rows(message=QUESTIONS, response=REPORTS, human_label=["good", "bad"]))
    assert advised(raised.value)[0] == {"columns": {"answer": "human_label"}}


def test_a_list_with_labels_of_its_own_is_not_offered_as_part_of_the_question(load):
    claims = [[{"claim": passage, "label": True}] for passage in PASSAGES]
    content = rows(prompt=["What came?", "What went?"], response=REPORTS, claims=claims, label=[True, False])
    assert seen(follow(load, "a.jsonl", content, "verdict").tasks[0]) == f"Prompt: What came?\nResponse: {REPORTS[0]}"


def test_answers_that_are_lists_are_not_graded_as_json(load):
    with pytest.raises(MootError, match="is a list of lists"):
        load("a.jsonl", rows(question=QUESTIONS, answers=[[[cargo, []]] for cargo in CARGO]))


def test_many_classes_that_agents_are_not_given_get_a_warning(load):
    (warning,) = load(
        "a.jsonl", [{"question": f"Where is {n}?", "answer": f"bay {n % 31}"} for n in range(620)]
    ).warnings
    assert "only 31 golds" in warning


def test_a_letter_with_a_full_stop_picks_among_answers(load):
    tasks = load("a.jsonl", rows(question=QUESTIONS, answers=[CARGO] * 2, correctAnswer=["A", "B."])).tasks
    assert list(map(gold_text, tasks)) == CARGO


def test_lines_that_each_hold_one_row_under_its_id_are_rows(load):
    content = [{f"p{n}": row} for n, row in enumerate(rows(question=QUESTIONS, answer=CARGO))]
    assert [(task.id, gold_text(task)) for task in load("a.jsonl", content).tasks] == [
        ("p0", "pears"),
        ("p1", "barley"),
    ]


def test_the_prompt_that_says_what_a_label_is_about_is_not_dropped(load):
    lead = "Say whether one would need a tool in order to answer this, as positive or negative: "
    content = rows(thought_prompt=[lead + each for each in QUESTIONS], label=["positive", "negative"], query=QUESTIONS)
    assert lead in seen(follow(load, "a.jsonl", content, "what is asked").tasks[0])


def test_golds_lose_the_line_breaks_of_the_document_that_they_were_cut_from(load):
    tasks = load("a.jsonl", rows(question=QUESTIONS, answer=["12\\\\\n\\noindent", "0.4. \\\\"])).tasks
    assert [(task.question.kind, task.gold.answer) for task in tasks] == [("number", "12"), ("number", "0.4")]


def test_pictures_that_the_questions_speak_of_are_missed(load):
    asked = [f"The left image shows {cargo}." for cargo in CARGO]
    with pytest.raises(MootError, match="'left_url' names a document"):
        load("a.jsonl", rows(sentence=asked, left_url=["https://example.org/a.jpg"] * 2, label=[True, False]))


def test_golds_of_zero_and_one_get_a_warning(load):
    (warning,) = load("a.jsonl", [{"question": f"Crate {n} is wet.", "answer": n % 2} for n in range(20)]).warnings
    assert "every gold is 0 or 1" in warning


def test_an_answer_that_a_label_may_mark_as_wrong_is_not_taken_for_the_gold(load):
    with pytest.raises(MootError, match="which 'label' judges") as raised:
        load("a.jsonl", rows(response=REPORTS, answer=[12, 41], prompt=QUESTIONS, label=[True, False]))
    assert advised(raised.value) == [{"columns": {"answer": "label"}}, {"columns": {"answer": "answer"}}]


@pytest.mark.parametrize(("strays", "warned"), [(1, True), (2, False)])
def test_one_stray_label_among_many_rows_is_named(load, strays, warned):
    golds = ["Gold Answer"] * strays + ["TRUE", "FALSE"] * 20
    loaded = load("claims.jsonl", [{"question": f"Is claim {n} so?", "answer": gold} for n, gold in enumerate(golds)])
    assert any("'Gold Answer' occurs once" in warning for warning in loaded.warnings) == warned


@pytest.mark.parametrize(("gold", "warned"), [("T1{0}, T2{0}, T3{0}", True), ("Town{0}, Ohio", False)])
def test_golds_that_are_lists_are_said_to_be_graded_in_order(load, gold, warned):
    loaded = load("lists.jsonl", [{"question": f"What fits case {n}?", "answer": gold.format(n)} for n in range(6)])
    assert any("only whole and in that order" in warning for warning in loaded.warnings) == warned


def test_a_run_names_even_harmless_unread_columns_before_it_starts(tmp_path):
    rows = [{"question": f"What is {n} + 1?", "answer": n + 1, "source": "a book"} for n in range(3)]
    arms = {"one": {"protocol": "cot", "agents": ["m"]}}
    study = Study(tasks={"rows": rows}, models={"m": {"model": "openai/any"}}, arms=arms)
    said = []
    asyncio.run(announce(make_design(study), tmp_path / "new.moot", None, said.append, unsafe_code=False))
    assert said == ["rows: agents do not see 'source'. `moot tasks` shows what they do see."]


def test_numbers_with_typeset_powers_of_ten_are_numbers(load):
    loaded = load("a.jsonl", rows(question=QUESTIONS * 2, answer=["+65.49", "$-167$", r"$2.6 \times 10^3$", "10^{2}"]))
    assert {task.question.kind for task in loaded.tasks} == {"number"}
    assert [parse_number(task.gold.answer).value for task in loaded.tasks] == [Fraction("65.49"), -167, 2600, 100]


def test_rounded_golds_among_formulas_get_the_advice_on_tolerance(load):
    golds = [r"\frac{\pi}{2}", *(f"{n}.7" for n in range(11))]
    loaded = load("a.jsonl", rows(question=[f"How far is stop {n}?" for n in range(12)], answer=golds))
    assert loaded.tasks[0].question.kind == "math"
    assert ["set a `tolerance`" in warning for warning in loaded.warnings] == [True]


@pytest.mark.parametrize("label", ["[{}] ", "[{}] : ", "（{}）", "{}："])
def test_a_gold_that_repeats_its_option_with_the_label_names_it(load, label):
    options = [label.format(letter) + text for letter, text in zip("AB", CARGO, strict=True)]
    loaded = load("a.jsonl", rows(question=QUESTIONS, choices=[options] * 2, answer=options[::-1]))
    assert [task.gold.answer for task in loaded.tasks] == ["B", "A"]


def test_pictures_that_are_named_under_any_heading_and_are_absent_get_a_warning(load):
    loaded = load("a.jsonl", rows(question=QUESTIONS, plates=[[], ["scans/27/0.jpg"]], answer=[12, 40]))
    assert ["'plates' may stand for images" in warning for warning in loaded.warnings] == [True]


def test_a_second_version_of_a_text_is_not_offered_as_part_of_the_question(load):
    content = rows(premises=PASSAGES, premises_logic=REPORTS, conclusion=REPORTS[::-1], label=["True", "False"])
    with pytest.raises(MootError) as raised:
        load("a.jsonl", content)
    assert "premises_logic" not in str(advised(raised.value))
    assert "premises" in str(advised(raised.value))


def test_text_that_shows_no_sign_of_being_needed_is_not_offered_ready_to_paste(load):
    (warning,) = load("a.jsonl", rows(question=QUESTIONS, answer=[12, 40], trivia=REPORTS)).warnings
    assert "'trivia' is not shown" in warning
    assert "columns: {evidence: NAME}" in warning


def test_a_gold_that_is_an_object_has_its_parts_named(load):
    with pytest.raises(MootError, match=r"'answer\.low'; 'answer\.high'"):
        load("a.jsonl", rows(question=QUESTIONS, answer=[{"low": 1, "high": 2}] * 2))
