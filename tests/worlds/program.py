"""A user's own program. It imports little, since moot reads all that a program imports before each run."""

import asyncio
from dataclasses import dataclass
from typing import ClassVar

import aiohttp


def difficulty_of(task):
    """Spread evenly from 0 to 1 in every 20 tasks, so that a world's truth is exact."""
    return (task * 7 % 20 + 0.5) / 20


@dataclass(frozen=True)
class Program:
    """One agent answers; and if it `talks`, a second reads that answer and gives its own."""

    talks: bool = False
    model: str = "small"
    system: str = ""
    tools: bool = False
    sends: tuple = ()
    """Further fields of each request, as pairs."""
    route: str = "chat/completions"
    crashes: float = 0
    """It crashes on the tasks that are easier than this."""
    sleeps: float = 0
    prints: str = ""
    """What it prints in place of its answer."""
    catches: bool = False
    """Whether it answers by itself when a request fails, or when a reply holds no answer."""
    reads_fields: bool = False
    own_client: bool = False
    """Whether it calls the provider itself, round the proxy."""
    provider_url: ClassVar[str] = ""

    async def __call__(self, task, base_url, api_key):
        await asyncio.sleep(self.sleeps)
        url = self.provider_url if self.own_client else base_url
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {api_key}"}) as session:
            try:
                reply = await self._ask(session, url, task["question"])
                if self.talks:
                    hint = f"Hint: {task['fields']['hint']}\n" if self.reads_fields else ""
                    reply = await self._ask(session, url, f"{hint}Other agents replied:\n{reply}\n\n{task['question']}")
            except aiohttp.ClientResponseError:
                if not self.catches:
                    raise
                reply = ""
        if self.catches and "Answer:" not in reply:
            reply = "Answer: 0"
        if difficulty_of(int(task["question"].split()[2])) < self.crashes:
            raise KeyError("result")
        return self.prints or reply

    async def _ask(self, session, url, prompt):
        messages = [{"role": "system", "content": self.system}] * bool(self.system)
        messages.append({"role": "user", "content": prompt})
        body = {"model": self.model, "input" if self.route == "responses" else "messages": messages, **dict(self.sends)}
        if self.tools:
            body["tools"] = [{"type": "function", "function": {"name": "calculator", "parameters": {"type": "object"}}}]
        while True:
            async with session.post(f"{url}/{self.route}", json=body, raise_for_status=True) as response:
                reply = await response.json()
            if self.route == "responses":
                return reply["output"][-1]["content"][0]["text"]
            message = reply["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            messages += [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "2"}]
