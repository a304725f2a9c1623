"""The parts that worlds are made of: agents whose skill is known, their quirks, and a study."""

import asyncio
import random
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import moot
from moot.records.call import Reply, Usage
from tests.support.server import Server, completion, count_tokens, error
from tests.worlds.program import Program, difficulty_of

_TASK = re.compile(r"What is (\d+) plus one\?")
_ANSWER = re.compile(r"Answer: (\d+)")


@dataclass(frozen=True)
class Call:
    """What a quirk can tell about a request."""

    body: dict
    number: int
    """How many requests the provider has had before."""

    @property
    def text(self):
        return "\n".join(str(message.get("content")) for message in self.body["messages"])

    @property
    def task(self):
        return int(_TASK.findall(self.text)[-1])

    @property
    def difficulty(self):
        return difficulty_of(self.task)

    @property
    def talked(self):
        return "Other agents replied" in self.text

    @property
    def heard_an_answer(self):
        return bool(_ANSWER.search(self.body["messages"][-1]["content"]))

    @property
    def first(self):
        return not self.talked and "Check your reply" not in self.text


@dataclass(frozen=True)
class Quirk:
    """How the replies differ when `when(call)` holds. None leaves that part alone."""

    when: Callable[[Call], bool]
    skill: float | None = None
    words: int | None = None
    text: str | None = None
    finish: str | None = None
    seed: int | None = None
    served: str | None = None
    fingerprint: str | None = None
    usage: bool | None = None
    error: tuple | None = None
    """A status, a message and a code. Only for a server."""


@dataclass(frozen=True)
class Agents:
    """They solve the easiest `alone` of the tasks alone, and the easiest `together` after reading a peer.

    If `guessing`, each answer given alone is a draw that is right with chance `alone`, so that more samples help. With
    no `together`, agents keep their answers. Wrong answers all differ, unless there is a `trap`.
    """

    alone: float
    together: float | None
    guessing: bool = False
    trap: bool = False


class Provider:
    """The agents and their quirks, as a Python model or behind a server."""

    identity = "simulated"

    def __init__(self, setup):
        self.setup, self.requests = setup, 0

    def reply(self, body):
        call, agents = Call(body, self.requests), self.setup.agents
        self.requests += 1
        said = {"words": 12, "finish": "stop", "seed": body.get("seed"), "usage": True}
        for quirk in self.setup.quirks:
            if quirk.when(call):
                said |= {name: value for name, value in vars(quirk).items() if value is not None}
        rng = random.Random(f"{said['seed']} {call.task}")
        skill = said.get("skill", agents.together if call.talked else agents.alone)
        own = [_ANSWER.findall(str(m.get("content"))) for m in body["messages"] if m["role"] == "assistant"]
        if skill is None and own and own[-1]:
            answer = own[-1][-1]
        else:
            hurdle = rng.random() if agents.guessing and not call.talked else call.difficulty
            answer = call.task + 1 if hurdle < skill else 9999 if agents.trap else rng.randrange(1000, 9999)
        words = [f"w{rng.getrandbits(24):x}" for _ in range(said["words"])]
        text, limit = " ".join(words) + f"\nAnswer: {answer}", body.get("max_tokens") or body.get("max_output_tokens")
        if limit and len(words) + 2 > limit:
            text, said["finish"] = " ".join(words[:limit]), "length"
        return {"text": text} | said

    async def __call__(self, request, seed):
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        await asyncio.sleep(0)
        said = self.reply({"messages": messages, "seed": seed, "max_tokens": request.max_tokens})
        usage = Usage(1, count_tokens(messages), len(said["text"].split()), cost=None)
        return Reply(said["text"], usage, said["finish"])

    def respond(self, body):
        if "input" in body:
            return self._responses_api(body)
        said = self.reply(body)
        if "error" in said:
            status, message, code = said["error"]
            return error(status, message, code=code)
        counts = {"input_tokens": count_tokens(body["messages"]), "output_tokens": len(said["text"].split())}
        reply = completion(said["text"], finish=said["finish"], model=said.get("served", body["model"]), **counts)
        if body.get("tools") and body["messages"][-1]["role"] != "tool" and self.setup.template_has_tools:
            function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"expression": "1 + 1"}'}
            calls = [{"id": "call", "type": "function", "function": function}]
            reply = completion(None, finish="tool_calls", model=reply["model"], tool_calls=calls, **counts)
        return reply | {
            "system_fingerprint": said.get("fingerprint"),
            "usage": reply["usage"] if said["usage"] else None,
        }

    def _responses_api(self, body):
        said = self.reply(body | {"messages": body["input"]})
        content = [{"type": "output_text", "text": said["text"]}]
        return {
            "id": "resp",
            "object": "response",
            "status": "completed",
            "model": body["model"],
            "output": [{"id": "msg", "type": "message", "role": "assistant", "content": content}],
            "usage": {"input_tokens": count_tokens(body["input"]), "output_tokens": len(said["text"].split())},
        }


def debate(**keys):
    return {"protocol": "debate", "agents": ["small", "small"], "rounds": 1, **keys}


def outside_team(keys=None, **program):
    return {"protocol": "external", "agents": ["small"], "function": Program(talks=True, **program), **(keys or {})}


def outside_baseline(**program):
    return [{"protocol": "external", "function": Program(**program)}]


@dataclass(frozen=True)
class Setup:
    """A study and the world that it runs in. With a `rival` arm it is a contrast."""

    agents: Agents
    quirks: tuple[Quirk, ...] = ()
    team: dict = field(default_factory=debate)
    baselines: list = field(default_factory=lambda: ["vote"])
    rival: dict | None = None
    questions: int = 20
    copies: int = 1
    server: bool = False
    template_has_tools: bool = True
    model: dict = field(default_factory=dict)
    """Further keys of each model."""
    keys: dict = field(default_factory=lambda: {"match": "calls"})
    """Further keys of the study."""


class Lab:
    """`with Lab(setup, folder) as lab:` keeps a world's provider up, so that its study can be run and run again."""

    def __init__(self, setup, folder):
        self.provider, self.folder = Provider(setup), folder

    def __enter__(self):
        setup = self.provider.setup
        self._stack = ExitStack()
        if setup.server or setup.team["protocol"] == "external":
            caps = {"supports_tools": setup.template_has_tools}
            server = Server(self.provider.respond, record=False, pages={"/props": {"chat_template_caps": caps}})
            url = Program.provider_url = self._stack.enter_context(server).url
            self._models = {name: {"model": f"openai/{name}", "base_url": url} for name in ("small", "large")}
        else:
            self._models = {"small": {"model": self.provider}}
        return self

    def __exit__(self, *_):
        self._stack.close()

    def change(self, **changes):
        self.provider.setup = replace(self.provider.setup, **changes)

    def run(self, **keys):
        setup = self.provider.setup
        rows = [
            {"id": f"{n}-{copy}", "question": f"What is {n} plus one?", "answer": n + 1, "hint": f"after-{n}"}
            for n in range(setup.questions)
            for copy in range(setup.copies)
        ]
        study = {
            "tasks": {"rows": rows, "fields": ["hint"]},
            "models": {name: {"max_tokens": 200, **model, **setup.model} for name, model in self._models.items()},
            "arms": {"team": setup.team},
            "baselines": setup.baselines,
        }
        if setup.rival:
            study["arms"]["rival"] = setup.rival
            study |= {"baselines": [], "contrasts": {"contrast": ["team", "rival"]}}
        return moot.run(moot.Study(**study | setup.keys | keys), out=self.folder)


def comparison(result):
    (only,) = (*result.comparisons, *result.contrasts)
    return only


def failed_checks(result):
    return {check.name: check for check in comparison(result).checks if not check.passed}
