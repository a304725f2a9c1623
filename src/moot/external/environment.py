"""A command's environment: the way to the proxy, and no key that would take it past the proxy."""

import os
from collections.abc import Collection

from moot.external.program import Access
from moot.models.keys import Secrets
from moot.models.providers import OPENAI_WIRE, OWN_WIRE
from moot.models.spec import ModelSpec

_USUAL_KEYS = {
    *(provider.key_env for provider in (*OPENAI_WIRE.values(), *OWN_WIRE.values()) if provider.key_env),
    "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY", "AZURE_ANTHROPIC_API_KEY", "CO_API_KEY",
    "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS",
    "TOGETHERAI_API_KEY", "FIREWORKS_AI_API_KEY",
}  # fmt: skip
_GOOGLE = ("GOOGLE_APPLICATION_CREDENTIALS",)
_AZURE = ("AZURE_CLIENT_SECRET",)
_CLOUD_KEYS = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    **dict.fromkeys(("vertexai", "vertexaianthropic"), _GOOGLE),
    **dict.fromkeys(("azureopenai", "azureanthropic"), _AZURE),
}
"""A team's tools may need these, so they go only where the study's models use them."""
_SHORTEST_KEY = 16
"""Anything shorter is a placeholder, such as `lm-studio`, that other text may hold by chance."""


class Environment:
    def __init__(self, models: Collection[ModelSpec]) -> None:
        own = {model.api_key_env for model in models if model.api_key_env}
        names = _USUAL_KEYS | own | {name for model in models for name in _CLOUD_KEYS.get(model.provider, ())}
        given = {os.environ.get(name, "").strip() for name in names}
        self._keys = {key for key in given if len(key) >= _SHORTEST_KEY}
        self._kept = {
            name: value
            for name, value in os.environ.items()
            if name not in names
            and not any(key in value for key in self._keys)
            and not (value in given and len(value) >= _SHORTEST_KEY // 2)
        }

    def for_run(self, access: Access) -> dict[str, str]:
        spared = ",".join(filter(None, [self._kept.get("no_proxy") or self._kept.get("NO_PROXY"), "127.0.0.1"]))
        return {
            **self._kept,
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), access.base_url),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), access.base_url.removesuffix("/v1")),
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), access.api_key),
            **dict.fromkeys(("OPENAI_MODEL", "ANTHROPIC_MODEL"), access.model),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if spared.startswith("*,") else spared),
            "PYTHONIOENCODING": "utf-8",
        }

    def without_keys(self, reply: str, own: str) -> str:
        """A function, or a command with a .env file, may have come by a real key."""
        for key in (own, *self._keys):
            reply = reply.replace(key, "[key]")
        return reply

    def hidden(self, log: str, own: str) -> str:
        """Also hides parts of keys, as errors quote them."""
        secrets = Secrets(None)
        for key in (own, *self._keys):
            secrets.add(key)
        return secrets.hide(log)
