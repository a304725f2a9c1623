"""Record what a release promises, into a new folder that is never edited again.

python -m tests.promises.record 0.2
"""

import asyncio
import json
import sys
from contextlib import chdir
from pathlib import Path

from moot.governance import Claim, Docket, Effect, Quote, Role, Source
from tests.promises.folders import RELEASES
from tests.promises.record_folders import record_folders, tidy
from tests.promises.surface import surface
from tests.serving.agents import serving
from tests.support.cli import moot
from tests.support.server import Server
from tests.support.simulator import Agents, write_tasks

STUDY = """\
tasks: {path: tasks.jsonl, kind: number}
models:
  small: {model: openai/simulated, base_url: "URL", max_tokens: 100, price: {input: 1, output: 4}}
prompt: {system: Be brief.}
arms:
  team: {protocol: debate, agents: [small, small, {model: small, persona: You doubt.}], rounds: 1}
  judged: {protocol: vote, agents: small, samples: 3, selector: judge, baselines: []}
baselines: [vote, self-revision]
contrasts: {talking: [team, judged]}
match: output_tokens
cap: {cost: 5}
margin: 0.05
seed: 7
probes:
  planted-peers: {limit: 2, source: peers, reasoning: false}
predictions:
  - {figure: arms.team.accuracy, comparison: ">", value: 0.5}
decision: {owner: analyst}
serve: {retention_days: 0}
"""


async def govern():
    async with Docket(
        "docket",
        roles=[Role(name="clerk", owner="support", reads={"order": "*"}, actions=["refund"])],
        policy='permit (principal == Role::"clerk", action, resource) when { context.verified > 0 };',
        effects=[Effect(name="refund", arguments={"cents": int}, run=lambda _: "Paid.", done=lambda _: False)],
    ) as docket:
        case = docket.open("17", task="Refund?", sources=[Source("order", "Price: 8.00", trust="authoritative")])
        price = case.post("clerk", Claim("It cost 8.00.", quotes=[Quote("order", "Price: 8.00")]))
        case.propose("clerk", "refund", {"cents": 800}, purpose="Refund.", preconditions=[price])
        assert case.execute() == "done"


async def serve():
    async with serving(Path("study.yaml")) as running:
        await running.ask("What is 41 plus one?")


def record(folder):
    folder.mkdir(parents=True)
    with chdir(folder), Server(Agents(0.7, 0.8, words=(2, 6))) as server:
        write_tasks("tasks.jsonl", 6)
        Path("study.yaml").write_text(STUDY.replace("URL", f"http://localhost:{server.port}/v1"))
        assert moot("register", "study.yaml").returncode == 0
        Path("result.json").write_text(json.dumps(json.loads(moot("run", "study.yaml", "--json").stdout)))
        asyncio.run(serve())
        asyncio.run(govern())
    (folder / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface())))
    tidy(folder)
    record_folders(folder)


if __name__ == "__main__":
    record(RELEASES / sys.argv[1])
