"""A model that says what it is told to, for tests."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from moot.models.identity import object_identity
from moot.records.call import Finish, Reply, Request, Usage
from moot.util.errors import MootError
from moot.util.hashing import fingerprint


class ScriptedModel:
    """Replies from a text, a list taken in turn and begun again at its end, or a function.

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
            said = self._script(request.messages, seed) if self._takes_seed else self._script(request.messages)
            if inspect.isawaitable(said):
                said = await said
        else:
            said = self._script[(len(self.requests) - 1) % len(self._script)]
        if isinstance(said, Reply):
            return said
        if not isinstance(said, str):
            raise TypeError(f"the script gave {type(said).__name__}, not text")
        words = said.split()
        finish: Finish = "stop"
        if request.max_tokens is not None and len(words) > request.max_tokens:
            words = words[: request.max_tokens]
            said, finish = " ".join(words), "length"
        read = sum(len(message.content.split()) for message in request.messages)
        return Reply(said, Usage(1, read, len(words), cost=None), finish)
