"""Comparing what moot prints now with what a release printed."""

import pytest

# Sentences for people may be reworded.
PROSE = {"reason", "notes", "advice", "warnings", "unsupported", "about", "sentence", "message", "description", "fix"}
# Release 0.1 gave a number that was many times too large. It must still be given just where it was.
CORRECTED = {"more_tasks"}


def _only_arm(name, protocol, accuracy, cost):
    design = {"name": name, "kind": "arm", "about": protocol, "accuracy": accuracy, "cost": cost}
    return {"choice": design, "best": design, "unproven": None, "most_lost": 0.0}


def _perfect_vote(name, cost, arm, yaml):
    design = {"name": name, "kind": "baseline", "accuracy": 1.0, "cost": cost, "difference": 0.0, "interval": None}
    return {"choice": design, "best": design, "arm": arm, "yaml": "\n  ".join([f"{name}:", *yaml])}


def _small_vote(name, cost, samples, protocol="vote"):
    arm = {"protocol": protocol, "agents": ["small"], "samples": samples}
    return _perfect_vote(name, cost, arm, [f"protocol: {protocol}", "agents: [small]", f"samples: {samples}"])


_VOTE_OF_5 = {
    "choice": {"name": "vote-x5", "kind": "baseline", "accuracy": 19 / 24, "cost": 325.0, "difference": -1 / 24},
    "most_lost": 0.7398650575991219,
    "arm": {"protocol": "vote", "agents": ["small"], "samples": 5},
    "yaml": "vote-x5:\n  protocol: vote\n  agents: [small]\n  samples: 5",
}
_MIXED_VOTE = _perfect_vote(
    "judge/vote:mixed-x5",
    0.000378,
    {"protocol": "vote", "agents": ["small", "large"], "samples": 5, "judge": "large"},
    ["protocol: vote", "agents: [small, large]", "samples: 5", "judge: large"],
)
_TOOLS = [{"function": "counting:successor"}, "calculator", "search", {"function": "counting:unlucky", "timeout": 300}]
_VOTE_WITH_TOOLS = _perfect_vote(
    "vote-x5",
    485.0,
    {"protocol": "vote", "agents": [{"model": "small", "tools": _TOOLS}], "samples": 5},
    [
        *("protocol: vote", "agents:", "- model: small", "  tools:", "  - {function: counting:successor}"),
        *("  - calculator", "  - search", "  - {function: counting:unlucky, timeout: 300.0}", "samples: 5"),
    ],
)
_LUCKY = "It chose {}, whose first samples scored 100%. Over the samples that were drawn, it scores {}%."
CORRECTED_RECOMMENDATIONS = {
    "0.1-judged": (_LUCKY.format("judge/vote:small-x5", 69), _MIXED_VOTE),
    "0.1-own-protocol": ("It chose vote-x9, which costs 80% more, for a lead that 3 tasks cannot show.", _VOTE_OF_5),
    "0.1-probes": ("A study of one design got no answer.", _only_arm("team", "debate", 2 / 3, 444.0)),
    "0.1-routed": (_LUCKY.format("gated-vote-x5", 78), _small_vote("gated-vote-x9", 294.0, 9, "gated-vote")),
    "0.1-signed": (_LUCKY.format("vote-x1", 83), _small_vote("vote-x3", 126.0, 3)),
    "0.1-tool-server": ("A study of one design got no answer.", _only_arm("alone", "cot", 0.5, 82.0)),
    "0.1-tools": (_LUCKY.format("vote-x1", 62.5), _VOTE_WITH_TOOLS | {"most_lost": 0.7104771353365908}),
    "0.1-workflows": (_LUCKY.format("role-play/vote-x5", 84), _small_vote("pipeline/vote", 378.0, 9)),
}
"""The only released recommendations that may differ. Each has its fault, and the fields that are right instead."""


def with_corrections(recorded, name):
    """The result that a release recorded under this name, as it should have been."""
    if name not in CORRECTED_RECOMMENDATIONS:
        return recorded
    _, fields = CORRECTED_RECOMMENDATIONS[name]
    return recorded | {"recommendation": (recorded["recommendation"] or {}) | fields}


def assert_holds(new, old, path="result"):
    """`new` may have further fields."""
    if isinstance(old, dict):
        for key in old.keys() & CORRECTED:
            assert (new[key] is None) == (old[key] is None), f"{path}.{key}"
        for key in old.keys() - PROSE - CORRECTED:
            assert_holds(new[key], old[key], f"{path}.{key}")
    elif isinstance(old, list):
        for number, (mine, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(mine, theirs, f"{path}.{number}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), path
