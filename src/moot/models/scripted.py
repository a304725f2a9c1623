"""A model with scripted replies, for tests."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from moot.models.identity import object_identity
from moot.records.call import Finish, Reply, Request, Usage
from moot.util.errors import MootError
from moot.util.hashing import fingerprint


class ScriptedModel:
    """A model that replies with a fixed text, the items of a list in a cycle, or the result of a function.

    The function, plain or async, takes the messages and perhaps the call's seed. Calls made at once take a list's
    replies in no fixed order, so use a function where it matters who says what. A token is a word, and a reply is cut
    at `max_tokens`. A `Reply` in place of a text is returned as it is.
    """

    _VERSION = 1
    """Part of the key of every call to this model. Raise it if a script would give other replies."""

    def __init__(self, replies: str | Sequence[str | Reply] | Callable[..., Any]) -> None:
        self.requests: list[Request] = []
        self._script = replies if callable(replies) else [replies] if isinstance(replies, str) else list(replies)
        if not self._script:
            raise MootError("A ScriptedModel needs at least one reply.")
        self._takes_seed = callable(replies) and len(inspect.signature(replies).parameters) > 1
        self.identity = object_identity(replies) if callable(replies) else fingerprint(self._script)

    async def __call__(self, request: Request, seed: int) -> Reply:
        self.requests.append(request)
        if callable(self._script):
            reply = self._script(request.messages, seed) if self._takes_seed else self._script(request.messages)
            if inspect.isawaitable(reply):
                reply = await reply
        else:
            reply = self._script[(len(self.requests) - 1) % len(self._script)]
        if isinstance(reply, Reply):
            return reply
        if not isinstance(reply, str):
            raise TypeError(f"the script gave {type(reply).__name__}, not text")
        words = reply.split()
        finish: Finish = "stop"
        if request.max_tokens is not None and len(words) > request.max_tokens:
            words = words[: request.max_tokens]
            reply, finish = " ".join(words), "length"
        input_tokens = sum(len(message.content.split()) for message in request.messages)
        input_tokens += sum(image.typical_tokens for image in request.images)
        return Reply(reply, Usage(1, input_tokens, len(words), cost=None), finish)
