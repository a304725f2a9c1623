import csv

import openpyxl
import pytest

from moot.results.ratings.log import read_entries
from tests.ratings.studies import CRITERIA, exported, merit, pairs_of, rate, result_of, run_reports
from tests.support.cli import moot as cli


def filled(rows, count=20, words=("A", "B"), name="First Rater"):
    header, *rows = (list(row) for row in rows)
    for row in rows[:count]:
        row[1:3] = name, words[merit(row[5]) < merit(row[6])]
    return [header, *rows]


def save(file, rows, encoding="utf-8", delimiter=","):
    if file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file)
    else:
        with file.open("w", encoding=encoding, newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows(rows)
    return file


def choices(folder):
    return {(entry.rater, entry.pair, entry.choice) for entry in read_entries(folder)}


def test_the_sheet_is_blind_and_has_each_task_once(fooled):
    header, *rows = exported(fooled)
    assert header[:3] == ["pair", "rater", "better (A, B or same)"]
    assert len({row[3] for row in rows}) == len(rows) == 60
    assert all(row[4] == CRITERIA and "Source text" in row[7] for row in rows)
    assert not any(word in str(rows) for word in ("roundtable", "vote", "quill", "Verdict"))
    assert 20 <= sum(merit(row[5]) < merit(row[6]) for row in rows) <= 40
    assert "may hold ratings" in cli("rate", fooled, "--export", fooled.parent / "blank.csv").stderr


def test_sheets_as_people_save_them_all_give_the_same_ratings(fooled, tmp_path):
    rows = exported(fooled)
    named_once = filled(rows, name="")
    named_once[1][1] = " first  RATER"
    header, *body = filled(rows, words=(" a ", "Answer B."))
    sheets = [
        save(tmp_path / "plain.csv", filled(rows)),
        save(tmp_path / "book.xlsx", filled(rows, words=(1, 2))),
        save(tmp_path / "german.csv", named_once, "cp1252", ";"),
        save(tmp_path / "unicode.txt", [header, *sorted(body)], "utf-16", "\t"),
        save(tmp_path / "narrow.csv", [["My ratings"], ["Pair", "Rater", "Better"], *(row[:3] for row in body)]),
    ]
    rate(fooled, pairs_of(fooled)[:20])
    expected = choices(fooled)
    (fooled / "ratings/ratings.jsonl").unlink()
    assert "People" in cli("rate", fooled, "--import", sheets[0]).stdout
    for sheet in sheets[1:]:
        assert "Stored 0 ratings" in (said := cli("rate", fooled, "--import", sheet).stderr), said
        assert "20 were already stored" in said
    assert choices(fooled) == expected
    following = [row[0] for row in exported(fooled, "next.csv")[1:]]
    assert len(following) >= 40
    assert following == [pair.id for pair in pairs_of(fooled)[20 : 20 + len(following)]]


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (3, 2, "maybe A", "row 4: 'maybe A' is not A, B, same or skip"),
        (3, 2, "0", "row 4: '0' is not"),
        (3, 0, "p0123", "no such pair as in bad.csv, row 4"),
        (3, 1, "x" * 99, "row 4: A rater's name"),
        (0, 2, "remarks", "needs a column `pair` and one column `better`".replace("`", "'")),
    ],
)
def test_a_faulty_sheet_names_its_fault_and_stores_nothing(fooled, tmp_path, row, column, value, message):
    rows = filled(exported(fooled))
    rows[row][column] = value
    done = cli("rate", fooled, "--import", save(tmp_path / "bad.csv", rows))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not read_entries(fooled)


def test_a_sheet_must_say_who_rated_and_say_one_thing(fooled, tmp_path):
    rows = exported(fooled)
    twice = [*filled(rows), filled(rows, words="BA")[1]]
    for sheet, message in ((rows, "holds no rating"), (filled(rows, name=""), "has no name"), (twice, "two ratings")):
        assert message in cli("rate", fooled, "--import", save(tmp_path / "bad.csv", sheet)).stderr


def test_a_changed_rating_replaces_the_earlier_one(fooled, tmp_path):
    rows = exported(fooled)
    cli("rate", fooled, "--import", save(tmp_path / "one.csv", filled(rows)))
    done = cli("rate", fooled, "--import", save(tmp_path / "two.csv", filled(rows, words=("same", "tie"))))
    assert "20 of them replaced" in done.stderr
    ratings = result_of(fooled).ratings
    assert (ratings.ratings, [each.difference for each in ratings.comparisons]) == (20, [0, 0])


def test_no_cell_runs_as_a_formula_or_overflows(tmp_path):
    rows = [{"question": f'=HYPERLINK("x","{n}")', "context": "𝒳" * 20_000, "answer": "@SUM(1)"} for n in range(2)]
    folder = run_reports(tmp_path / "study", tasks={"rows": rows, "kind": "rubric"})
    for row in exported(folder)[1:]:
        assert (row[3][:2], row[4][:2]) == ("'=", "'@")
        assert row[7].endswith("[cut short]")
        assert len(row[7].encode("utf-16-le")) < 2 * 32_767


def test_a_sheet_whose_columns_were_moved_apart_stores_nothing(fooled, tmp_path):
    header, *body = filled(exported(fooled))
    ids_sorted = [[pair, *row[1:]] for pair, row in zip(sorted(row[0] for row in body), body, strict=True)]
    swapped = [[*row[:5], row[6], row[5], row[7]] for row in body]
    for rows in (ids_sorted, swapped):
        done = cli("rate", fooled, "--import", save(tmp_path / "bad.csv", [header, *rows]))
        assert (done.returncode, "The texts in bad.csv, row" in done.stderr) == (2, True), done.stderr
    assert not read_entries(fooled)
    annotated = [[*row[:5], f"{row[5]} (good)", *row[6:]] for row in body]
    assert "Stored 20" in cli("rate", fooled, "--import", save(tmp_path / "notes.csv", [header, *annotated])).stderr


@pytest.mark.parametrize(("cell", "message"), [("b", "'Second rater' seems to hold ratings"), (2, "Stored 20")])
def test_a_second_column_of_ratings_is_not_dropped_in_silence(fooled, tmp_path, cell, message):
    header, *body = filled(exported(fooled))
    rows = [[*header, "Second rater"], *([*row, cell] for row in body)]
    assert message in cli("rate", fooled, "--import", save(tmp_path / "two.csv", rows)).stderr
