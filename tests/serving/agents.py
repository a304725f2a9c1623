"""Simulated agents whom discussion helps only on disputed tasks, and a server in this process."""

import random
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import openai

from moot.schema.study_file import default_folder, read_study
from moot.serving.deployment import deploy
from moot.serving.endpoint import listening
from moot.serving.service import Service, open_service
from tests.support.simulator import write_study

TEAM = [{"model": "small", "persona": f"You are analyst {seat}."} for seat in range(3)]


def question(number):
    return f"What is {number} plus one?"


class Disputes:
    """On `percent` of the tasks the three analysts differ and one is right; reading one another, all become right.

    On the rest everyone gives one answer and keeps it, which is wrong on one task in twenty.
    """

    def __init__(self, percent):
        self.percent = percent

    def __call__(self, body):
        messages, rng = body["messages"], random.Random(body["seed"])
        said = " ".join(message["content"] for message in messages)
        number = int(re.findall(r"What is (\d+) plus one", said)[-1])
        analyst = re.search(r"analyst (\d)", said)
        seat = int(analyst[1]) if analyst else rng.randrange(3)
        if number * 10 % 100 >= self.percent:
            error = 5 * (number % 20 == 19)
        else:
            error = 0 if "Other agents replied" in said else (seat + number) % 3
        return f"thought{rng.getrandbits(48):x} " + "so " * rng.randint(18, 22) + f"\nAnswer: {number + 1 + error}"


def disputed_study(folder, url, count=40, **keys):
    team = {"agents": TEAM, "rounds": 1, **keys.pop("team", {})}
    return write_study(folder, url, count, team=team, **{"baselines": ["vote"], **keys})


@dataclass
class RunningServer:
    url: str
    service: Service
    client: openai.AsyncOpenAI
    http: aiohttp.ClientSession
    log: list

    async def ask(self, text, **options):
        messages = [{"role": "user", "content": text}] if isinstance(text, str) else text
        return await self.client.chat.completions.create(model="any", messages=messages, **options)

    async def post(self, text, **fields):
        """The status and the JSON, without the official client's cost."""
        body = {"messages": [{"role": "user", "content": text}], **fields}
        async with self.http.post(f"{self.url}/chat/completions", json=body) as response:
            return response.status, await response.json()

    async def get(self, path, **options):
        async with self.http.get(self.url.removesuffix("/v1") + path, **options) as response:
            return response.status, await response.text()


@asynccontextmanager
async def serving(file, arm="team", *, key=None, decision=None):
    log = []
    deployment = await deploy(read_study(file), arm, default_folder(file), decision)
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        open_service(deployment, notify=log.append) as service,
        listening(service, "127.0.0.1", 0, key) as url,
        openai.AsyncOpenAI(base_url=url, api_key=key or "none", max_retries=0) as client,
    ):
        yield RunningServer(url, service, client, http, log)
