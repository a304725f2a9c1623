"""Studies of many kinds on scripted models, for reading what opens their reports."""

import html
import io
import json
import random
import re

from markdown_it import MarkdownIt
from rich.console import Console

import moot
from moot.report.terminal import print_report
from tests.report.studies import read, report, scripted
from tests.support.cli import moot as cli
from tests.support.coders import BREAK, Coder, Script, without_pytest
from tests.support.repositories import copies, make_cart
from tests.support.shop import Clerk, shop_study, tickets


def agent(right, price=None, *, after_peers=None, words=5, **settings):
    """A model that is right so often, or as often as `after_peers` once it has read others' replies."""

    def reply(messages, seed):
        rng, text = random.Random(seed), " ".join(message.content for message in messages)
        chance = after_peers if after_peers is not None and "thought" in text else right
        gold = int(re.findall(r"What is (\d+) plus one", text)[-1]) + 1
        return f"thought{rng.getrandbits(32):x}{' so' * words}\nAnswer: {gold + (rng.random() > chance)}"

    reply.__name__ = f"agent {right} {after_peers} {words}"
    return {"model": scripted(reply), **({"price": {"input": price, "output": price}} if price else {}), **settings}


def sums(count=40, **keys):
    """A function that runs this study in a folder."""
    rows = [{"id": f"t{n}", "question": f"What is {n} plus one?", "answer": n + 1} for n in range(count)]
    study = {"tasks": {"rows": rows}, "models": {"small": agent(0.6, 1)}, "arms": {"same": TEAM}, "baselines": ["vote"]}
    given = {key: value for key, value in (study | keys).items() if value is not None}
    return lambda folder: moot.run(moot.Study(**given), out=folder)


def imported(folder):
    turns = [
        {"task": task, "question": f"Q{task}", "gold": 1, "arm": "theirs", "agent": seat, "round": number}
        | {"reply": f"Answer: {(task + seat + number) % 2}"}
        for task in range(6)
        for seat in range(3)
        for number in range(2)
    ]
    file = folder.with_suffix(".jsonl")
    file.write_text("".join(json.dumps(turn) + "\n" for turn in turns))
    assert cli("import", file, "--out", folder).returncode == 0


def with_state(folder):
    moot.run(shop_study(tickets(12, dialogue=False), agent=Clerk(0.2), repeats=2), out=folder)


def repair(folder):
    (repository := folder.with_suffix(".git")).mkdir()
    *sound, last = copies(make_cart(repository), 3)
    arms = {
        "team": {"protocol": "maker-checker", "agents": ["small", "small"]},
        "careless": {"protocol": "solo", "agents": ["careless"], "baselines": []},
    }
    models = {"small": Coder(0.0, insight=True), "careless": Script(BREAK)}
    rows = [*sound, last | {"base_commit": "f" * 40}]
    with without_pytest():
        moot.run(moot.Study(tasks={"rows": rows}, models=models, arms=arms, baselines=["solo"]), out=folder)


TEAM = {"protocol": "debate", "agents": ["small"] * 3, "rounds": 1}
ONCE = {"protocol": "cot", "agents": "small", "baselines": []}
PERSUASIVE = {"small": agent(0.3, 1, after_peers=0.95)}
WITH_BIG = {
    "count": 20,
    "models": PERSUASIVE | {"big": agent(1, 400)},
    "arms": {"same": TEAM, "big": ONCE | {"agents": "big"}},
}
NEVER_ALONE = {"small": agent(0, 1, after_peers=0.95)}
TWO_MODELS = {"small": agent(0.7, 1), "big": agent(0.9, 20)}
OPTIONS = {
    f"{model}-{count}": ONCE | {"protocol": "vote", "agents": [model] * count}
    for model in TWO_MODELS
    for count in (1, 3, 9)
}
KINDS = {
    "team wins": sums(models=PERSUASIVE),
    "team loses": sums(12, models={"small": agent(0.9, after_peers=0.2)}),
    "tie": sums(20, models={"small": agent(1, 1)}, margin=0.4),
    "undecided": sums(30),
    "one call wins": sums(**WITH_BIG | {"models": PERSUASIVE | {"big": agent(1, 2)}}),
    "sweep": sums(4, arms={"team": TEAM | {"sweep": {"agents": [2, 3, 5], "rounds": [1, 2, 3]}}}),
    "plain options": sums(12, models=TWO_MODELS, arms=OPTIONS),
    "one option": sums(12, arms={"a": ONCE}),
    "no rival": sums(12, baselines=[]),
    "contrast": sums(12, baselines=[], arms={"a": TEAM, "b": ONCE}, contrasts={"talk": ["a", "b"]}),
    "search": sums(60, models=TWO_MODELS, arms=None, baselines=None, budget={"cost": 0.0005}),
    "best over budget": sums(**WITH_BIG, budget={"cost": 0.002}),
    "nothing fits": sums(6, budget={"cost": 0.000001}),
    "broken limit": sums(
        **WITH_BIG, limits=[{"figure": "arms.same.diagnosis.right_to_wrong", "at_most": 0.01, "label": "Spoilt"}]
    ),
    "no limit kept": sums(12, limits=[{"figure": "arms.same.accuracy", "at_least": 0.99}]),
    "withheld": sums(12, models=NEVER_ALONE),
    "allowed": sums(12, models=NEVER_ALONE, allow=["zero_score"]),
    "capped": sums(models=PERSUASIVE, cap={"tokens": 20_000}),
    "nothing finished": sums(cap={"tokens": 1}),
    "import": imported,
    "state": with_state,
    "repair": repair,
}


def printed(result, *, verbose=False):
    text = io.StringIO()
    print_report(result, Console(file=text, width=80, color_system=None), verbose=verbose)
    return text.getvalue()


def outputs(folder, **options):
    """The result, and each output as a reader sees it, on one line."""
    written = report(folder, **options)

    def rendered(file):
        markup = MarkdownIt("commonmark").enable("table").render(file.read_text(encoding="utf-8"))
        return html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?code>", "", markup)))

    texts = {
        "terminal": printed(written.result),
        "verbose": printed(written.result, verbose=True),
        "page": read(written.page),
        "summary": rendered(written.summary),
        "record": rendered(written.record),
    }
    return written.result, {name: " ".join(text.split()) for name, text in texts.items()}
