import json
import sys
import textwrap
from contextlib import asynccontextmanager
from types import SimpleNamespace

from moot.external.metering import RunMeter
from moot.external.proxy import Proxy
from moot.meter.call_keys import CallKeys
from moot.models.spec import ModelSpec
from moot.records.agent import Agent
from moot.schema import manifest as manifests
from moot.store.store import Store
from moot.study.run import Callbacks
from moot.table.context import open_context
from tests.support.studies import run

CLIENT = """
import http.client, json, os

def ask(messages, base_url=None, api_key=None, **fields):
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    connection = http.client.HTTPConnection((base_url or os.environ["OPENAI_BASE_URL"]).split("/")[2])
    key = {"Authorization": "Bearer " + (api_key or os.environ["OPENAI_API_KEY"])}
    body = {"model": "small", "messages": messages, **fields}
    connection.request("POST", "/v1/chat/completions", json.dumps(body), key)
    reply = json.load(connection.getresponse())
    connection.close()
    if "error" in reply:
        raise RuntimeError(reply["error"]["message"])
    return reply["choices"][0]["message"]["content"]
"""
PRELUDE = "import json, os, sys, time\nfrom client import ask\n"


def command(script="team.py", **options):
    return {"protocol": "external", "command": [sys.executable, "-S", script], **options}


class Project:
    """A folder with a user's programs and a study of them. The answer to every task is 4."""

    def __init__(self, folder):
        self.folder, self.notices = folder, []
        self.write("client.py", CLIENT)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def script(self, text, name="team.py"):
        self.write(name, PRELUDE + "task = json.load(sys.stdin)\n" + textwrap.dedent(text))

    def module(self, text, name="team.py"):
        self.write(name, PRELUDE + textwrap.dedent(text))

    def study(self, server, arm=None, *, tasks=1, model=None, **rest):
        rows = ({"id": f"t{n}", "question": f"What is {n + 14} less {n + 10}?", "answer": "4"} for n in range(tasks))
        self.write("tasks.jsonl", "\n".join(map(json.dumps, rows)))
        study = {
            "tasks": "tasks.jsonl",
            "models": {"small": {"model": "openai/real-name", "base_url": server.url, **(model or {})}},
            "arms": {"team": {"agents": ["small"], **(arm or command())}},
            "baselines": [],
        }
        self.write("study.yaml", json.dumps(study | rest))

    def run(self, **options):
        return run(self.folder / "study.yaml", self.folder / "out", callbacks=Callbacks(self.notices.append), **options)

    def outcomes(self):
        return outcomes_in(self.folder / "out")

    def lines(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []


def outcomes_in(folder):
    with Store(folder, write=False) as store:
        key = manifests.load(store)[0].arms["team"].key
        return [stored.outcome for stored in store.outcomes.for_arm(key, text=True)]


def totals(counts):
    return counts.calls, counts.input_tokens, counts.output_tokens


@asynccontextmanager
async def proxied(folder, models, *, seated=None, sample_id=0, **options):
    """Start a proxy, and yield one run's access to it."""
    specs = {name: ModelSpec.model_validate(model) for name, model in models.items()}
    agents = [
        Agent(seat=0, model=name, sample_id=sample_id, temperature=0.7, max_tokens=50) for name in seated or specs
    ]
    proxy, notices = Proxy(), []
    with Store(folder / "store") as store:
        async with open_context(store, specs, base=folder, notify=notices.append, **options) as context:
            await proxy.start()
            context.cleanup.push_async_callback(proxy.close)
            run_meter = RunMeter(context.meter, agents, CallKeys("task"), max_calls=50, warn=notices.append)
            async with proxy.register_run(run_meter) as key:
                access = {"base_url": proxy.url, "api_key": key}
                yield SimpleNamespace(access=access, run_meter=run_meter, store=store, notices=notices)
