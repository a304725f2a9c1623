"""Keeping what a server adds to each call, or every new run would pass the cap while it learnt that again."""

import json

from moot.models.apis.relay import caller_for
from moot.models.client import Client, Extras
from moot.store.store import Store

_CALLS_TO_LEARN_FROM = 32


def _key(identity: str) -> str:
    return f"extras:{identity}"


def stored_extras(store: Store, identity: str) -> Extras | None:
    return Extras(*json.loads(text)) if (text := store.recall(_key(identity))) else None


def recall_extras(store: Store, identity: str, client: Client) -> None:
    """Raise the client's bounds by what the store knows. Release 0.1 kept no note, so its latest calls are read."""
    if extras := stored_extras(store, identity):
        client.allow_for(extras)
        return
    for key in store.calls.latest_keys(identity, _CALLS_TO_LEARN_FROM):
        if call := store.calls.get(key.hex()):
            client.raise_bounds(caller_for(client, call.request).bound(call.request), call.reply.usage)


def remember_extras(store: Store, identity: str, client: Client) -> None:
    if (extras := json.dumps(client.extras)) != store.recall(_key(identity)):
        store.remember(_key(identity), extras)
