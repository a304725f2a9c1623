"""A study that is run from Python, with models that do not depend on the version of Python."""

import moot


class Guess:
    def __call__(self, messages, seed):
        return f"Draw {seed}.\nAnswer: {2 + seed % 2}"


class Stubborn(moot.ScriptedModel):
    pass


def study():
    return moot.Study(
        tasks={"path": "generated/arithmetic", "limit": 2},
        models={
            "text": moot.ScriptedModel("Answer: 2"),
            "list": moot.ScriptedModel(["Answer: 2", "Answer: 3"]),
            "object": moot.ScriptedModel(Guess()),
            "subclass": Stubborn("Answer: 3"),
        },
        arms={
            "team": {"protocol": "debate", "agents": ["object", "object"], "rounds": 1},
            "mixed": {"protocol": "debate", "agents": ["text", "list", "subclass"], "rounds": 1, "baselines": []},
        },
        baselines=["vote"],
    )
