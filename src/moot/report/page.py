"""The HTML report: one file that loads nothing, and runs no script or style but its own."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import jinja2

from moot.report import blocks
from moot.report.blocks import Section, filled
from moot.report.explorer import Explorer
from moot.report.sections import verdict
from moot.report.sections.diagnosis import diagnoses
from moot.report.sections.differences import paired, slices
from moot.report.sections.labels import confusions
from moot.report.sections.operation import live_traffic, safety
from moot.report.sections.probes import probes
from moot.report.sections.registration import plan_kept, tuning_effort
from moot.report.sections.routing import deployment
from moot.report.sections.setup import setup
from moot.report.sections.spend import accuracy_against_spend, baseline_seconds, budget
from moot.report.subject import Subject
from moot.util.text import escape_controls, replace_surrogates

MARK = '<meta name="generator" content="moot'


def _asset(name: str) -> str:
    return (files("moot.report") / "assets" / name).read_text(encoding="utf-8")


def _harmless(value: object) -> object:
    """Exactly `str`: markup that a template has marked as safe is a subclass."""
    return escape_controls(replace_surrogates(value)) if type(value) is str else value


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_harmless,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"filled": filled, "cell": blocks.cell, "kind": lambda block: type(block).__name__}
    return environment


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _sections(subject: Subject) -> list[Section]:
    result = subject.result
    parts = {
        "Accuracy and spend": accuracy_against_spend(subject),
        "Differences": paired(result),
        "Diagnosis": diagnoses(result),
        "Safety": safety(result),
        "Probes": probes(result.probes),
        "Slices": slices(result),
        "Labels": confusions(result),
        "Budget": [*budget(result, baseline_seconds(subject)), *tuning_effort(result.tuning)],
        "Deployment": deployment(result),
        "Live traffic": list(live_traffic(result.traffic)),
        "Predictions": plan_kept(result.registration),
        "Setup": setup(subject),
    }
    return [Section(title, kept) for title, content in parts.items() if (kept := filled(content))]


def page(subject: Subject) -> Iterator[str]:
    """In pieces, so that the transcripts are never all in memory."""
    style = _asset("report.css")
    script = "\n".join(map(_asset, ("page.js", "transcript.js", "explorer.js")))
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    result, first = subject.result, verdict.leading(subject.result)
    return (
        templates()
        .get_template("report.html")
        .generate(
            subject=subject,
            result=result,
            headline=verdict.headline(result),
            tone=first.verdict.replace(" ", "-")
            if first and result.complete and not verdict.unsafe(result, first)
            else "",
            statement=verdict.statement(result, subject.grader),
            figures=verdict.figures(result),
            sections=_sections(subject),
            explorer=Explorer(subject),
            policy=policy,
            style=style,
            script=script,
            version=version("moot"),
        )
    )
