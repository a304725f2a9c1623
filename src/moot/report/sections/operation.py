"""Safety as the study measured it, and live traffic beside the study."""

from collections.abc import Iterator, Sequence

from moot.report.blocks import Block, Bullets, Heading, Table, Text
from moot.report.governance import sheets
from moot.report.traffic import traffic_rows, traffic_sentence
from moot.schema.result import StudyResult
from moot.schema.traffic_result import Traffic
from moot.util.words import pluralise


def safety(result: StudyResult) -> list[Block]:
    return [Table([first.capitalize(), *arms], rows, caption=legend) for (first, *arms), rows, legend in sheets(result)]


def live_traffic(served: Sequence[Traffic]) -> Iterator[Block]:
    for traffic in served:
        yield Heading(f"{traffic.arm}, configuration {traffic.fingerprint[:12]}")
        yield Text(traffic_sentence(traffic))
        yield Bullets(traffic.warnings)
        studied = traffic.studied.runs if traffic.studied else 0
        headings = ["Figure", f"Live ({pluralise(traffic.live.runs, 'run')})", f"In the study ({studied:,})"]
        yield Table(headings, traffic_rows(traffic))
