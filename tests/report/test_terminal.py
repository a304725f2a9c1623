import io

from msgspec.structs import replace
from rich.console import Console

from moot.report.blocks import Bullets, CodeBlock, DataTable, Heading, Paragraph, TableCell
from moot.report.render.terminal import print_blocks
from moot.report.summary import render_notebook, render_summary
from moot.report.terminal import _tables, print_report
from moot.schema.result import ranking_of
from tests.report.studies import HOSTILE


def printed(print_to, value, width=120):
    text = io.StringIO()
    print_to(value, Console(file=text, width=width, color_system=None))
    return text.getvalue()


def test_a_table_of_many_arms_goes_on_below_and_keeps_every_cell_whole():
    arms = [f"team[rounds={n}]" for n in range(30)]
    table = DataTable(["slice", *arms], [["algebra", *(f"{n}.5% (+1.0)" for n in range(30))]])
    shown = printed(print_blocks, [[table]])
    assert all(arm in shown for arm in arms)
    assert all(f"{n}.5% (+1.0)" in shown for n in range(30))
    assert shown.count("algebra") == shown.count("slice") > 1


def test_headings_wrap_before_a_table_is_split():
    table = DataTable(["Arm", "Input tokens", "Output tokens"], [["team", "4,061", "275"]])
    assert printed(print_blocks, [[table]], width=24).splitlines()[-1].split() == ["team", "4,061", "275"]


def test_no_block_passes_on_control_codes_or_markup():
    text = f"[red]{HOSTILE}"
    table = DataTable([text], [[TableCell(text, text)]], caption=text)
    blocks = [Heading(text), Paragraph(text, lead=text), Bullets([text]), CodeBlock(text), table]
    shown = printed(print_blocks, [blocks], width=1000)
    assert "\x1b" not in shown and "\u202e" not in shown
    assert shown.count("[red]") == shown.count("\\x1b[31m") == 9


def test_a_legend_is_dropped_with_its_column():
    table = DataTable(["Arm", "Time"], [["team", "1 s"]], caption="Means.", legends={"Time": "In seconds."})
    assert (table.full_caption, table.without_columns("Time").full_caption) == ("Means. In seconds.", "Means.")


def test_a_note_on_a_verdict_reaches_the_terminal_the_summary_and_the_notebook(debate):
    result = replace(debate.result, comparisons=[replace(debate.result.comparisons[0], notes=["Take care."])])
    for shown in (printed(print_report, result), render_summary(result), render_notebook(result)):
        assert shown.count("Take care.") == 1


def test_the_smallest_table_keeps_the_choice_although_the_text_names_only_others(debate):
    choice, *others = ranking_of(debate.result)
    tables = list(_tables(debate.result, [Paragraph(" ".join(f'"{design.name}"' for design in others))]))
    assert len(tables[-1].rows) < len(others)
    assert {table.rows[0][0] for table in tables} == {choice.name}
