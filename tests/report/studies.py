"""Small studies on scripted models, and their reports."""

import html
import random
import re
from pathlib import Path
from xml.etree import ElementTree

from moot.design.build import make_design
from moot.models.scripted import ScriptedModel
from moot.report.files import write_report
from moot.schema.source_location import StudySource
from moot.schema.study_file import validate_study
from moot.study.run import run_study
from moot.util.blocking import run_blocking

SECRET = "zebrafish"
HOSTILE = (
    f"{SECRET}</script><!--<script><img src=x onerror=window.hit=1></title></svg><svg onload=window.hit=1>"
    "\"'&amp;{{7*7}} ![i](data:,i) [l](javascript:window.hit=1) | `x` \x1b[31m\u202e\uffff"
)


def _counting(messages, seed):
    """Right 60% of the time, whatever it has heard: so debate breaks some tasks and fixes others."""
    rng = random.Random(seed)
    gold = int(re.findall(r"What is (\d+) plus one", " ".join(message.content for message in messages))[-1]) + 1
    return f"thought{rng.getrandbits(32):x}\nAnswer: {gold + (rng.random() > 0.6)}"


def _hostile(_, seed):
    rng = random.Random(seed)
    return f"{HOSTILE} {rng.random()}\n" + rng.choice([f"Answer: {SECRET} yes", f"Answer: {SECRET} no", "Well."])


def scripted(script):
    """Seeds derive from the identity, which would otherwise change with this file."""
    model = ScriptedModel(script)
    model.identity = script.__name__
    return model


def run(folder: Path, count=24, **keys):
    rows = [{"id": f"t{n}", "question": f"What is {n} plus one?", "answer": n + 1} for n in range(count)]
    study = {
        "tasks": {"rows": rows},
        "models": {"small": scripted(_counting)},
        "arms": {"team": {"protocol": "debate", "agents": ["small"] * 3}},
        "baselines": ["vote"],
        "match": "calls",
    }
    return run_blocking(run_study(make_design(validate_study(study | keys, StudySource(folder.parent))), folder))


def run_hostile(folder: Path, name="team"):
    """Every text that comes from a task or a model holds SECRET."""
    rows = [
        {
            "id": f"{n} {HOSTILE}",
            "question": f"{n % 11} {HOSTILE}",
            "answer": f"{SECRET} {'yes' if n % 2 else 'no'}",
            "slice": f"{n % 3} {HOSTILE}",
            "evidence": [f"A document. {HOSTILE}"],
        }
        for n in range(12)
    ]
    return run(
        folder,
        tasks={"rows": rows, "kind": "label", "name": "cases"},
        models={"small": scripted(_hostile)},
        arms={name: {"protocol": "debate", "agents": [{"model": "small", "persona": SECRET}] * 3, "rounds": 1}},
        limits=[{"answer": f"{SECRET} yes", "at_most": 0.01}],
    )


def report(folder: Path, **options):
    return run_blocking(write_report(folder, **options))


def read(page):
    """What a reader sees, once every chart is known to be sound."""
    body = re.sub(r"<(script|style).*?</\1>", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for chart in re.findall(r"<svg.*?</svg>", body):
        assert ElementTree.fromstring(chart).get("viewBox")
    assert not re.search(r"\b(nan|inf)\b|>None\b", body)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
