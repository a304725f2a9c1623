"""The confusion matrix, and each label's precision and recall."""

from moot.analysis.labels import Confusion
from moot.report.blocks import Block, DataTable, Fold, Paragraph, Row, TableCell
from moot.report.sections.cells import figure_cell, format_value
from moot.schema.result import StudyResult

_MAX_IN_A_MATRIX = 20
_MAX_ROWS = 200


def label_blocks(result: StudyResult) -> list[Block]:
    confusions = {name: arm.confusion for name, arm in result.arms.items() if arm.confusion}
    return [
        Fold(f"{name}: macro-F1 {confusion.macro_f1:.3f}", _blocks(confusion), open=not number)
        for number, (name, confusion) in enumerate(confusions.items())
    ]


def _blocks(confusion: Confusion) -> list[Block]:
    rows: list[Row] = [
        [figures.label, figure_cell(figures.precision), figure_cell(figures.recall), format_value(figures.f1, "number")]
        for figures in confusion.by_label[:_MAX_ROWS]
    ]
    cut = f"The first {_MAX_ROWS} labels; the JSON result has them all." * (len(confusion.labels) > _MAX_ROWS)
    small = len(confusion.labels) <= _MAX_IN_A_MATRIX
    return [
        _matrix(confusion) if small else _commonest_mistakes(confusion),
        DataTable(["Label", "Precision", "Recall", "F1"], rows, caption=cut),
        Paragraph(
            "Macro-F1 is the mean F1 of the labels. No answer lowers recall, and no label's precision.", style="quiet"
        ),
    ]


def _matrix(confusion: Confusion) -> DataTable:
    rows: list[Row] = [
        [label, *(TableCell(f"{count:,}", shade=count / max(sum(counts), 1)) for count in counts)]
        for label, counts in zip(confusion.labels, confusion.counts, strict=True)
    ]
    caption = "A row for each gold label, a column for each answer. Shading is the share of the row."
    return DataTable(["Gold ↓ Answer →", *confusion.labels, "No answer"], rows, caption=caption)


def _commonest_mistakes(confusion: Confusion) -> DataTable:
    answers = [*confusion.labels, "No answer"]
    mistakes = [
        (count, answers[gold], answers[answer])
        for gold, counts in enumerate(confusion.counts)
        for answer, count in enumerate(counts)
        if count and answer != gold
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    rows = [[gold, answer, f"{count:,}"] for count, gold, answer in mistakes[:_MAX_IN_A_MATRIX]]
    caption = f"The commonest mistakes, since {len(confusion.labels):,} labels are too many for a matrix."
    return DataTable(["Gold", "Answer", "Runs"], rows, text_columns=2, caption=caption)
