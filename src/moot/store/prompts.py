"""Reading stored prompts without their texts, since each call of a long conversation repeats all the earlier ones."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from moot.records.call import RawRequest, Usage
from moot.records.image import Image
from moot.store.database import Database
from moot.store.texts import Pieces, Texts

_TOKENS_IN_A_HASH = 16


class _Request(Struct, array_like=True):
    """The first fields of a stored request."""

    messages: Raw
    temperature: Any
    max_tokens: Any
    schema_and_tools: Raw = Raw(b"[]")
    raw: RawRequest | None = None


class StoredPrompt(NamedTuple):
    records: bytes
    """The tools and then each message, in the order in which a provider reads them. A comma ends each."""
    usage: Usage
    raw: RawRequest | None


class Prompts:
    def __init__(self, database: Database, texts: Texts) -> None:
        self._database, self._texts = database, texts

    def get(self, key: str) -> StoredPrompt | None:
        sql = "SELECT request, calls, input_tokens, output_tokens FROM calls WHERE key = ?"
        if (row := self._database.one(sql, (bytes.fromhex(key),))) is None:
            return None
        request = self._database.decode(row[0], _Request)
        messages = bytes(request.messages)[1:-1]
        records = b'["tools",%b],%b' % (bytes(request.schema_and_tools), messages and messages + b",")
        return StoredPrompt(records, Usage(*row[1:]), request.raw)

    def split(self, records: bytes) -> list[bytes]:
        return list(map(bytes, self._database.decode(b"[%b]" % records[:-1], list[Raw])))

    def text_of(self, record: bytes) -> str:
        """A message's role, its images, its content, and anything else that it carries, such as tool calls.

        An image becomes a text of about as many tokens, since a prompt's tokens are shared out by length.
        """
        role, content, *rest = self._database.decode(record, list[Any])
        images = msgspec.convert(rest.pop(2), list[Image]) if len(rest) > 2 else []
        seen = "".join(image.sha256 * (image.typical_tokens // _TOKENS_IN_A_HASH) for image in images)
        return f"{role}\n{seen}{self._texts.get(msgspec.convert(content, Pieces))}{rest if any(rest) else ''}"
