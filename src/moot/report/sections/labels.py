"""Which labels are taken for which."""

from moot.analysis.labels import Confusion
from moot.report.blocks import Block, Cell, Fold, Row, Table, Text
from moot.report.sections.figures import figure_cell, value
from moot.schema.result import StudyResult

_MOST_IN_A_MATRIX = 20
_MOST_ROWS = 200


def confusions(result: StudyResult) -> list[Block]:
    found = {name: arm.confusion for name, arm in result.arms.items() if arm.confusion}
    return [
        Fold(f"{name}: macro-F1 {confusion.macro_f1:.3f}", _blocks(confusion), open=not number)
        for number, (name, confusion) in enumerate(found.items())
    ]


def _blocks(confusion: Confusion) -> list[Block]:
    rows: list[Row] = [
        [figures.label, figure_cell(figures.precision), figure_cell(figures.recall), value(figures.f1, "number")]
        for figures in confusion.by_label[:_MOST_ROWS]
    ]
    cut = f"The first {_MOST_ROWS} labels; the JSON result has them all." * (len(confusion.labels) > _MOST_ROWS)
    small = len(confusion.labels) <= _MOST_IN_A_MATRIX
    return [
        _matrix(confusion) if small else _commonest_mistakes(confusion),
        Table(["Label", "Precision", "Recall", "F1"], rows, caption=cut),
        Text("Macro-F1 is the mean F1 of the labels. No answer lowers recall, and no label's precision.", quiet=True),
    ]


def _matrix(confusion: Confusion) -> Table:
    rows: list[Row] = [
        [label, *(Cell(f"{count:,}", shade=count / max(sum(counts), 1)) for count in counts)]
        for label, counts in zip(confusion.labels, confusion.counts, strict=True)
    ]
    caption = "A row for each gold label, a column for each answer. Shading is the share of the row."
    return Table(["Gold ↓ Answer →", *confusion.labels, "No answer"], rows, caption=caption)


def _commonest_mistakes(confusion: Confusion) -> Table:
    answers = [*confusion.labels, "No answer"]
    mistakes = [
        (count, answers[gold], answers[given])
        for gold, counts in enumerate(confusion.counts)
        for given, count in enumerate(counts)
        if count and given != gold
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    rows = [[gold, given, f"{count:,}"] for count, gold, given in mistakes[:_MOST_IN_A_MATRIX]]
    caption = f"The commonest mistakes, since {len(confusion.labels):,} labels are too many for a matrix."
    return Table(["Gold", "Answer", "Runs"], rows, left=2, caption=caption)
