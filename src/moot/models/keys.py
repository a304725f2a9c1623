"""Finding a model's key, and keeping it out of all that is shown."""

import os
import re
from urllib.parse import parse_qsl, quote, urlsplit

from moot.models.errors import ModelUnusable
from moot.models.providers import Provider
from moot.models.spec import ModelSpec
from moot.util.text import escape_controls, replace_surrogates

_LONGEST_LINE = 400
_PIECE = 8


def read_key(spec: ModelSpec, provider: Provider) -> tuple[str | None, str | None]:
    """The key's variable and the key. The provider's usual key is for its own host, so never for a base_url."""
    variable = spec.api_key_env or (None if spec.base_url else provider.key_env)
    if variable is None:
        return None, None
    elsewhere = os.environ.get(provider.url_env or "")
    if elsewhere and not spec.api_key_env and not f"{elsewhere}/".startswith(f"{provider.url}/"):
        raise ModelUnusable(
            f"{spec.label}: {provider.url_env} is set, so {variable} may not be meant for {provider.url}. "
            f"Give that server as base_url (--base-url) with api_key_env, or unset {provider.url_env}."
        )
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ModelUnusable(f"{spec.label} needs a key. Set the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise ModelUnusable(f"The key in {variable} holds a line break or another stray character. Set it again.")
    return variable, key


def keys_in(url: str) -> list[str]:
    """Whatever in an address's query may be a key."""
    return [value for name, value in parse_qsl(urlsplit(url).query) if "version" not in name]


class Secrets:
    """The keys that one model's server has been given, and so may echo."""

    def __init__(self, base_url: str | None) -> None:
        self._keys: list[str] = []
        for key in keys_in(base_url or ""):
            self.add(key)

    def add(self, key: str | None) -> None:
        if key:
            self._keys += {key, quote(key, safe=""), key.replace("/", "\\/")}

    def hide(self, text: str) -> str:
        """Hides parts of a key too, since servers echo them cut short or starred."""
        for key in self._keys:
            size = min(len(key), _PIECE)
            pieces = "|".join(re.escape(key[at : at + size]) for at in range(len(key) - size + 1))
            if size == _PIECE:
                text = re.sub(rf"[\w*-]{{0,200}}?(?:{pieces})[\w*/+=%-]*", "[key]", text.replace(key, "[key]"))
            else:
                text = re.sub(rf"(?<!\w){pieces}(?!\w)", "[key]", text)
        return text

    def line(self, text: str) -> str:
        """A server's words as one short, safe line."""
        line = escape_controls(" ".join(self.hide(replace_surrogates(text[:8000])).split()))
        return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
