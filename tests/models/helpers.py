import asyncio

from moot.records.call import Message, Request, ToolSpec

KEY = "sk-test-4f9a1c7e2b8d6053aa71"
ADD = ToolSpec("add", "Add two numbers.", {"type": "object", "properties": {"a": {"type": "integer"}}})
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}


def request(text="What is two and two?", **fields):
    return Request((Message("user", text),), **{"temperature": 0.7, "max_tokens": 50, **fields})


async def ask(client, text="What is two and two?", *, seed=1, priority=0, **fields):
    return await client.complete(request(text, **fields), seed=seed, priority=priority)


async def ask_many(client, count):
    """Replies or exceptions, for different prompts sent at once."""
    return await asyncio.gather(*(ask(client, f"q {n}", priority=n) for n in range(count)), return_exceptions=True)


def in_turn(*replies):
    """A `respond` function that gives these replies in order, and then repeats the last."""
    left = list(replies)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]


def prompt_of(body):
    return body["messages"][-1]["content"]
