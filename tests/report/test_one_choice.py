"""In any study, every output names one and the same choice, and that keeps to the budget and the limits."""

import json
import random
import re

import pytest

import moot
from tests.report.kinds import outputs
from tests.report.studies import scripted
from tests.support.cli import moot as cli

BAD, GOOD = 20, 10
CLAIMS = {
    "labels": ["approve", "refuse"],
    "rows": [
        {"id": f"c{n}", "question": f"Claim {n}", "answer": "refuse" if n < BAD else "approve"}
        for n in range(BAD + GOOD)
    ],
}
OFFERED = {
    "team": {"protocol": "debate", "agents": ["small"] * 2, "rounds": 1, "baselines": "vote"},
    "swept": {"protocol": "debate", "agents": ["big"] * 2, "sweep": {"rounds": [0, 1]}, "baselines": "vote"},
    "three": {"protocol": "vote", "agents": ["small"] * 3, "baselines": []},
    "large": {"protocol": "cot", "agents": "big", "baselines": []},
}


def clerk(alone, with_peers):
    def reply(messages, seed):
        is_good = int(re.search(r"Claim (\d+)", messages[0].content)[1]) >= BAD
        is_right = random.Random(seed).random() < (with_peers if len(messages) > 1 else alone)
        return f"Draft {seed}. Answer: {'approve' if is_good == is_right else 'refuse'}"

    reply.__name__ = f"clerk {alone} {with_peers}"
    return scripted(reply)


def random_study(seed):
    """The keys of a study, and the dollars for a million tokens of each model, if it has prices."""
    draw = random.Random(seed)
    prices = {name: draw.choice([0.5, 2, 8]) for name in ("small", "big")} if draw.random() < 0.6 else {}
    models = {
        name: {"model": clerk(draw.uniform(0.6, 0.99), draw.uniform(0.6, 0.99))}
        | ({"price": {"input": prices[name], "output": prices[name]}} if prices else {})
        for name in ("small", "big")
    }
    chosen = draw.sample(list(OFFERED), draw.randint(1, 3))
    pair = [name for name in chosen if name != "swept"][:2]
    budgets = [{"tokens": draw.choice([20, 70, 250])}, *[{"cost": draw.choice([0.00005, 0.0004])}] * bool(prices)]
    optional = {
        "budget": (0.6, draw.choice(budgets)),
        "limits": (0.5, [{"answer": "approve", "at_most": draw.choice([0.2, 0.35, 0.5])}]),
        "margin": (0.6, 0.08),
        "contrasts": (0.4 * (len(pair) == 2), {"pair": pair}),
    }
    keys = {key: value for key, (chance, value) in optional.items() if draw.random() < chance}
    return {
        "tasks": CLAIMS,
        "models": models,
        "arms": {name: OFFERED[name] for name in chosen},
        "seed": seed,
    } | keys, prices


def named(text):
    """Each design that the text puts forward, in any of the ways in which moot does or once did."""
    forms = [
        r'This option, "([^"]+)"',
        r'Ship "([^"]+)"',
        r'Deploying "([^"]+)"',
        r"--arm '?([^\s']+?)'*\s?\.?\s",
        r'(?:Use|then use|Recommended:?|For less,) "?((?:team|swept|three|large|vote)[^\s",]*)',
    ]
    return {name for form in forms for name in re.findall(form, text)}


@pytest.mark.parametrize("seed", range(9))
def test_every_output_names_the_same_choice_within_the_budget_and_the_limits(tmp_path, seed):
    keys, prices = random_study(seed)
    folder = moot.run(moot.Study(**keys), out=tmp_path / "study.moot").folder
    advice = json.loads(cli("report", folder, "--json").stdout)["recommendation"]
    _, texts = outputs(folder)
    for name, text in texts.items():
        assert named(text) == ({advice["choice"]["name"]} if advice else set()), name
        assert ("Ship nothing yet" in text) == (advice is None), name
    if advice is None:
        return

    # The choice is run alone in a new folder, and measured from its raw calls and answers.
    alone = {key: keys[key] for key in ("tasks", "models", "seed")} | {"arms": {"it": advice["arm"]}, "baselines": []}
    again = moot.run(moot.Study(**alone), out=tmp_path / "alone.moot")
    turns, runs = (again.frame(table).filter(part="arm").rows(named=True) for table in ("turns", "outcomes"))
    spent = [(turn["model"], turn["input_tokens"] + turn["output_tokens"]) for turn in turns]
    tokens = sum(count for _, count in spent) / len(runs)
    dollars = sum(count * prices.get(model, 0) for model, count in spent) / 1e6 / len(runs)
    budget, choice = keys.get("budget", {}), advice["ranking"][0]
    assert tokens <= budget.get("tokens", tokens) and dollars <= budget.get("cost", dollars)
    assert (choice["tokens"], choice["dollars"] or 0) == pytest.approx((tokens, dollars), rel=0.02)
    false_approvals = sum(run["answer"] == "approve" and not run["score"] for run in runs)
    assert all(false_approvals / BAD <= limit["at_most"] for limit in keys.get("limits", ()))
