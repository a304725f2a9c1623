"""A result as a notebook shows it: a fragment of HTML with no script, in the notebook's own colours."""

from moot.report.blocks import Heading
from moot.report.page import templates
from moot.report.sections.verdict import headline
from moot.report.summary import brief
from moot.schema.result import StudyResult


def fragment(result: StudyResult) -> str:
    blocks = [Heading(f"{result.name}: {headline(result)}"), *brief(result)]
    return templates().get_template("notebook.html").render(blocks=blocks)
