"""Studies of prose with a judge that can be fooled, and simulated raters who cannot."""

import csv
import re
from contextlib import contextmanager
from random import Random

import moot
from moot.results.ratings.log import Rating, append_entries
from moot.serving.rating.load import load_pairs
from moot.serving.rating.server import ComparisonSite
from moot.study.result import load_result
from moot.util.blocking import run_blocking
from tests.support.browser import in_thread
from tests.support.cli import moot as cli

TEAM = {"protocol": "debate", "agents": ["quill"] * 3, "rounds": 1}
CRITERIA = "It must be clear and true."


def _model(reply, *identity):
    model = moot.ScriptedModel(reply)
    model.identity = repr((reply.__name__, *identity))
    return model


def run_reports(folder, *, count=60, merit=0.0, polish=1.5, extra="", **keys):
    """Debate adds `polish`, which is all that the judge sees, and `merit`, which is all that people see."""

    def write(messages, seed):
        prompt, rng = messages[-1].content, Random(seed)
        if "Best: candidate N" in prompt:
            return f"Best: candidate {rng.randint(1, prompt.count('merit'))}"
        debated = len(messages) > 1 and "merit" in prompt
        shine, worth = rng.gauss(10 + polish * debated, 1), rng.gauss(10 + merit * debated, 1)
        return f"Answer:\nmerit {worth:06.3f} polish {shine:06.3f}{extra}"

    def grade(messages, seed):
        shine = float(re.search(r"polish (\d+\.\d+)", messages[-1].content)[1])
        return f"Verdict: {'pass' if shine > 11 else 'partial' if shine > 10 else 'fail'}"

    rows = [
        {"question": f"Write a report on topic {n}.", "context": f"Source text {n}.", "answer": CRITERIA}
        for n in range(count)
    ]
    study = {
        "tasks": {"rows": rows, "kind": "rubric"},
        "models": {"quill": _model(write, merit, polish, extra), "marker": _model(grade)},
        "grader": "marker",
        "arms": {"roundtable": TEAM},
        "baselines": ["vote"],
    }
    moot.run(moot.Study(**study | keys), out=folder)
    return folder


def result_of(folder):
    return run_blocking(load_result(folder))


def pairs_of(folder):
    return run_blocking(load_pairs(folder, lambda _: None))[0]


def merit(text):
    return float(re.search(r"merit (\d+\.\d+)", text)[1])


def rate(folder, pairs, rater="first rater"):
    """Store this rater's choice of the answer with more merit."""
    better = ("first" if merit(p.contents[0][0].text) > merit(p.contents[1][0].text) else "second" for p in pairs)
    append_entries(folder, [Rating(rater=rater, pair=p.id, choice=c) for p, c in zip(pairs, better, strict=True)])


def exported(folder, name="blank.csv"):
    file = folder.parent / name
    done = cli("rate", folder, "--export", file)
    assert done.returncode == 0, done.stderr
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


@contextmanager
def serving(folder, site_class=ComparisonSite, port=0, pairs=None):
    """The page's address and secret."""
    site = site_class(folder, pairs or pairs_of(folder), 0)
    with in_thread(site.serve("127.0.0.1", port)) as address:
        yield address, site.secret
