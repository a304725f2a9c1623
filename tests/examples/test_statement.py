from decimal import Decimal

import pytest

from examples.ledger.statement import Format, assign_ids, read_statement
from moot import MootError

EXPECTED = [("2026-01-05", Decimal("-3.40"), "Café"), ("2026-01-28", Decimal("2400.00"), "Pay")]
PLAIN = "Date,Description,Amount\n2026-01-05,Café,-3.40\n2026-01-28,Pay,2400.00\n"


@pytest.fixture
def read(tmp_path):
    def read(content, card=False, **options):
        (tmp_path / "bank.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_statement(tmp_path / "bank.csv", Format(**options), card=card)

    return read


def facts(rows):
    return [(str(row.date), row.amount, row.description) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t").replace("\n", "\r\n"),
        "sep=|\n" + PLAIN.replace(",", "|"),
        'Konto;"DE00 1"\nSaldo;1,00\n\nBuchungstag;Verwendungszweck;Betrag (€);\n28.01.26;Pay;2.400,00;\n'
        "05.01.26;Café;-3,40;\n;Summe;2.396,60;\n",
        'Posting Date,Memo,Amount\n1/5/2026,Café,($3.40),\n1/28/2026,Pay,"$2,400.00",\n',
        "Date,Details,Paid out,Paid in,Balance\n04 Jan 26,Balance brought forward,,9.00,9.00\n"
        "05 Jan 26,Café,£3.40,,5.60\n28 Jan 26,Pay,,2400.00,2405.60\n",
        "Date,Details,Debit,Credit\n05/01/26,Café,-3.40,0.00\n28/01/26,Pay,0.00,2400.00\n",
        "Datum;Omschrijving;Af Bij;Bedrag (EUR)\n20260105;Café;Af;3,40\n20260128;Pay;Bij;2400,00\n",
        "Date;Libellé;Montant\n5 janv. 2026;Café;−3,40 €\n28 janv. 2026;Pay;+2\u202f400,00 €\n",
        "Date;Text;Amount\nJan 5th, 2026;Café;3.40 DR\nJan 28th, 2026;Pay;2'400.00 CR\n",
        "Date,Text,Amount,State\n2026-01-05T08:00:00Z,Café,3.40-,done\n2026-01-28 09:00,Pay,2400,done\n"
        "2026-01-29,Shop,-1.00,PENDING\n",
    ],
)
def test_statements_as_banks_write_them(read, content):
    assert facts(read(content)[0]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "asked", "answer", "first"),
    [
        ("Date,Text,Amount\n05/01/2026,A,-1.00\n", "--dates mdy", {"dates": "mdy"}, ("2026-05-01", -1, "A")),
        ("Date;Text;Amount\n2026-01-05;A;-1.234\n", "--decimal ,", {"decimal": ","}, ("2026-01-05", -1234, "A")),
        ("Date,Text,Amount\n2026-01-05,A,4\n", "--spending", {"spending": "positive"}, ("2026-01-05", -4, "A")),
        (
            "2026-01-05,-4,*,A\n",
            "--column",
            {"columns": {"date": "1", "amount": "2", "text": "4"}},
            ("2026-01-05", -4, "A"),
        ),
        (
            "Date,Text,Amount,Fee,Total\n2026-01-05,A,-4,1,-5\n",
            "--column amount",
            {"columns": {"amount": "Total"}},
            ("2026-01-05", -5, "A"),
        ),
    ],
)
def test_what_is_ambiguous_is_asked(read, content, asked, answer, first):
    with pytest.raises(MootError, match=asked):
        read(content)
    assert facts(read(content, **answer)[0]) == [first]


@pytest.mark.parametrize(("text", "encoding"), [("Peña £5", "cp1252"), ("Оплата покупки в магазине", "cp1251")])
def test_a_code_page_is_detected_and_named(read, text, encoding):
    rows, (note,) = read((PLAIN.replace("Café", text) + "2026-01-29,FRESH MARKET,-2.00\n" * 60).encode(encoding))
    assert rows[0].text == text
    assert f"read as {encoding}." in note


def test_too_few_letters_to_tell_get_a_note_and_encoding_settles_it(read):
    content = "Date,Text,Amount\n2026-01-05,Кофе,-4\n".encode("cp1251")
    (row,), (note,) = read(content)
    assert f"If {row.text!r} looks wrong, give its --encoding." in note
    assert facts(read(content, encoding="cp1251")[0]) == [("2026-01-05", -4, "Кофе")]


def test_a_cards_sign_is_never_assumed(read):
    with pytest.raises(MootError, match="card issuers"):
        read(PLAIN, card=True)


def test_the_odd_sign_in_a_debit_column_is_a_reversal(read):
    rows, _ = read("Date,Text,Debit,Credit\n2026-01-05,A,4,\n2026-01-06,B,5,\n2026-01-07,A,-4,\n")
    assert [row.amount for row in rows] == [-4, -5, 4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2026-02-30,A,-1.00", "not a date"),
        (",A,-1.00", "not a date"),
        ("2026-02-01,A,-1,50", "more cells"),
        ('2026-02-01,A,"-1,50"', "another decimal mark"),
        ("2026-02-01,A,1e3", "not an amount"),
        ("2026-02-01,A,n/a", "not an amount"),
        ("2026-02-01,A", "cut short"),
        ('2026-02-01,"A,-1.00\n2026-02-02,B",-2.00', "left open"),
    ],
)
def test_a_broken_row_stops_the_import_at_its_line(read, line, message):
    with pytest.raises(MootError, match=f"bank.csv: line 4.*{message}"):
        read(PLAIN + line)


def test_each_line_left_out_gets_a_note(read):
    _, notes = read(PLAIN + "2026-01-29,Card check,0.00\n,Total,2396.60\nEnd of statement\n")
    assert sorted(note[:6] for note in notes) == ["Line 4", "Line 5", "Line 6"]


def test_a_rows_id_outlasts_the_files_format(read):
    other = "Datum;Text;Betrag\n28.01.2026;PAY;2.400\n05.01.2026;CAFE ;-3,4\n"
    assert list(assign_ids(read(PLAIN)[0], "Assets:A")) == list(assign_ids(read(other)[0], "Assets:A"))
    assert not set(assign_ids(read(PLAIN)[0], "Assets:A")) & set(assign_ids(read(PLAIN)[0], "Assets:B"))
