"""A file as people save it gives the same tasks as a clean one, or an error that names the place."""

import gzip
import json
import re

import openpyxl
import polars
import pytest

from moot.schema.study_file import read_study
from moot.tasks.formats import limits
from moot.util.errors import MootError

ROWS = [("Six café bills of 3?", 18), ("Half of 25?", 12.5), ("Three below zero?", -3)]
EXPECTED = [(question, str(gold)) for question, gold in ROWS]
OBJECTS = [{"question": question, "answer": float(gold)} for question, gold in ROWS]
CLEAN = "question,answer\n" + "".join(f"{question},{gold}\n" for question, gold in ROWS)


def read(loaded):
    assert {task.question.kind for task in loaded.tasks} == {"number"}
    return [(task.question.text, task.gold.answer) for task in loaded.tasks]


SAVED = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": CLEAN.encode("utf-16"),
    "utf-16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "semicolons.csv": CLEAN.replace(",", ";").replace("12.5", "12,5"),
    "excel-hint.csv": "sep=|\n" + CLEAN.replace(",", "|"),
    "title.csv": "Quiz, spring term\n\n" + CLEAN,
    "blank-rows.csv": CLEAN.replace("\n", "\n,\n\n"),
    "headers.csv": CLEAN.replace("question,answer", " QUESTION , Answer "),
    "floats.csv": CLEAN.replace(",18", ",18.0").replace("-3", "−3"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": OBJECTS,
    "lines.jsonl.gz": gzip.compress("\n".join(map(json.dumps, OBJECTS)).encode()),
    "misnamed.json": OBJECTS,
    "array.json": json.dumps(OBJECTS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "by-column.json": json.dumps({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_tasks(load, name):
    assert read(load(name, SAVED[name])) == EXPECTED


@pytest.mark.parametrize(
    ("question", "encoding"),
    [
        ("Café", "cp1252"),
        ("£5 × 4", "cp1252"),
        ("Сколько будет два плюс два", "cp1251"),
        ("日本の首都はどこですか", "cp932"),
        ("2026-01-05 12:00", "utf-16-be"),
        ("Café", "utf-16"),
    ],
)
def test_an_encoding_other_than_utf8_is_detected_and_named(load, question, encoding):
    content = f"question,answer\n{question},1\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(60))
    loaded = load("a.csv", content.encode(encoding))
    assert loaded.tasks[0].question.text == question
    assert [warning for warning in loaded.warnings if f"was read as {encoding}." in warning]
    assert not load("a.csv", encoding=encoding).warnings


@pytest.mark.parametrize(("question", "encoding"), [("Città è più", "cp1252"), ("Кофе", "cp1251")])
def test_too_few_letters_to_tell_get_a_warning_and_encoding_settles_it(load, question, encoding):
    (warning,) = load("a.csv", f"question,answer\n{question},1\n".encode(encoding)).warnings
    assert re.search(r"was read as \w+\. If '.+' looks wrong.*`encoding`", warning)
    assert load("a.csv", encoding=encoding).tasks[0].question.text == question


def test_damaged_utf8_gets_a_warning_and_encoding_finds_the_line(load):
    assert "is not UTF-8" in load("a.csv", CLEAN.encode() + b"Na\xefve?,1\n").warnings[0]
    with pytest.raises(MootError, match="line 5: this is not valid utf-8"):
        load("a.csv", encoding="utf-8")


@pytest.mark.parametrize("question", ["Two?", "£5", "中", "\x1b[1mTwo?", '<meta charset="windows-1251"> é'])
def test_utf8_is_read_without_a_warning(load, question):
    loaded = load("a.csv", f"question,answer\n{question},1\n".encode())
    assert (loaded.tasks[0].question.text, loaded.warnings) == (question, [])


def test_a_study_file_in_a_code_page_is_read_with_a_warning(tmp_path, capsys):
    text = "tasks: café.csv\nmodels: {m: openai/m}\narms: {team: {protocol: debate, agents: [m, m]}}\n"
    (tmp_path / "study.yaml").write_bytes(text.encode("cp1252"))
    assert read_study(tmp_path / "study.yaml").tasks[0].path == "café.csv"
    assert re.search(r"was read as cp125\d\. If 'café' looks wrong", capsys.readouterr().err)


def test_parquet_keeps_a_narrow_float_as_it_was_written(load, tmp_path):
    frame = polars.DataFrame([*OBJECTS, {"question": "A tenth?", "answer": 0.1}])
    frame.cast({"answer": polars.Float32}).write_parquet(tmp_path / "a.parquet")
    assert read(load("a.parquet")) == [*EXPECTED, ("A tenth?", "0.1")]


def test_a_workbook_with_notes_a_title_and_a_percentage(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Quiz")
    for row in [["Spring term"], [], ["Question", "Answer"], *ROWS, ["A quarter in percent?", 0.25]]:
        sheet.append(row)
    sheet["B7"].number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    loaded = load("a.xlsx")
    assert read(loaded) == [*EXPECTED, ("A quarter in percent?", "25%")]
    assert any("read the sheet 'Quiz'" in warning for warning in loaded.warnings)


def test_an_ambiguous_number_names_the_option_that_settles_it(load):
    text = "question;answer\nHow many?;1,234\nAnd now?;7\n"
    with pytest.raises(MootError, match=r"a.csv, row 2: '1,234' is ambiguous.*`decimal"):
        load("a.csv", text)
    assert [load("a.csv", decimal=mark).tasks[0].gold.answer for mark in ".,"] == ["1234", "1.234"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,answer\nOne?,1\nTwo?,\n", "a.csv, row 3: the gold answer is missing"),
        ("a.csv", "id,question,answer\nx,One?,1\nx,Two?,2\n", "row 3: the id 'x' is repeated from a.csv, row 2"),
        ("a.csv", "question,A,B,answer\nOne?,x,y,A\nTwo?,x,y,E\n", "row 3: the gold 'E' is not one of the options"),
        ("a.csv", "question,answer\nOne, or two?,1\n", "row 2 has 3 cells but the header has 2"),
        ("a.csv", 'question,answer\n"One?,1\nTwo?,2\n', "row 2: a double quote is not closed"),
        ("a.csv", "question,answer\nOne?,#REF!\n", "row 2: the gold is a spreadsheet error"),
        ("a.csv", CLEAN + "Four?,4\nFive?,about 5\n", "row 6: the gold 'about 5' is not a number"),
        ("a.csv", "question,answer\n", "a header but no rows"),
        ("a.csv", "x,y\n1,2\n", "has no question column among 'x', 'y'"),
        ("a.jsonl", '{"question": "One?", "answer": 1}\n{"question": "Tw', "a.jsonl, line 2: this is not valid JSON"),
        ("a.jsonl.gz", gzip.compress(CLEAN.encode())[:-9], "damaged or unfinished gzip"),
        ("a.xlsx", b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        ("a.parquet", b"PAR1 and no more", "not a readable Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_an_error_names_its_place(load, name, content, message):
    with pytest.raises(MootError, match=message):
        load(name, content)


def test_repeated_questions_are_kept_with_a_warning(load):
    loaded = load("a.csv", "question,answer\nOne?,1\none? ,1\nTwo?,2\nTwo?,3\n")
    assert len(loaded.tasks) == 4
    assert loaded.warnings == [
        "Repeated questions, each kept and counted: a.csv, row 3 repeats a.csv, row 2.",
        "Repeated questions whose golds differ: a.csv, row 5 repeats a.csv, row 4.",
    ]


def test_a_long_document_fits_and_the_limits_refuse(load, monkeypatch):
    assert len(load("a.csv", f"question,answer\n{'x' * 2_000_000},1\n").tasks[0].question.text) == 2_000_000
    with pytest.raises(MootError, match="row 2: a field is longer than 10,000,000"):
        load("a.csv", f"question,answer\n{'x' * (limits.FIELD_CHARACTERS + 1)},1\n")
    for depth in (limits.NESTING, 100_000):
        with pytest.raises(MootError, match="line 1: values are nested more than 64 deep"):
            load("a.jsonl", '{"question": "One?", "answer": 1, "notes": ' + "[" * depth + "]" * depth + "}")
    monkeypatch.setattr(limits, "FILE_BYTES", 1 << 20)
    with pytest.raises(MootError, match="holds more than 1 MB"):
        load("a.csv.gz", gzip.compress(b" " * (2 << 20)))
