"""Intercepting a request on its way to whatever answers it, as HTTP middleware does."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

Request = TypeVar("Request")
Response = TypeVar("Response")

Handler = Callable[[Request], Awaitable[Response]]
Hook = Callable[[Request, Handler[Request, Response]], Awaitable[Response]]
"""Given a request and the next handler, a hook may change the request, watch its response, or answer it itself."""


def through_hooks(
    hooks: Sequence[Hook[Request, Response]], handler: Handler[Request, Response], request: Request
) -> Awaitable[Response]:
    """The response to a request that passes through each hook in order, and then to the handler."""
    if not hooks:
        return handler(request)
    return hooks[0](request, partial(through_hooks, hooks[1:], handler))
