"""A former name, kept until its importer has moved."""

from moot.report.sections.safety import safety_tables
from moot.schema.result import StudyResult


def sheets(result: StudyResult) -> list[object]:
    return [table.rows for table in safety_tables(result)]
