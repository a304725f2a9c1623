"""Finds which earlier replies a prompt quotes, however the program has wrapped, indented or escaped them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_WORD = re.compile(r"-?\w+(?:[.,/]\w+)*")
_GAP = " \0 "


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text)


@lru_cache(maxsize=256)
def normalise(text: str) -> str:
    """Return only the text's words, each with its own space on both sides, so that only whole words match."""
    return "".join(f" {word} " for word in _WORD.findall(_unescape(text)))


def count_quotes(replies: Iterable[str], texts: Iterable[str], ignored: Iterable[str]) -> Counter[str]:
    """Count how often the texts quote each reply, keyed by the normalised reply.

    A match inside an `ignored` text, such as the task, does not count. Longer replies are matched first, so that a
    short reply is not found again inside a longer one.
    """
    texts, reply_keys = list(texts), {normalise(reply) for reply in replies} - {""}
    remaining = _GAP.join(map(normalise, texts))
    found: Counter[str] = Counter()
    for key in sorted(reply_keys | {normalise(text) for text in ignored} - {""}, key=lambda text: (-len(text), text)):
        count = remaining.count(key)
        if key in reply_keys and count:
            found[key] = count if len(key.split()) > 1 else min(count, _count_lone_word(key.strip(), texts))
        remaining = remaining.replace(key, _GAP)
    return +found


def _count_lone_word(word: str, texts: list[str]) -> int:
    """Count a one-word reply only as a whole line, as a list item or after a label, since it can occur by chance."""
    pattern = re.compile(rf"""(?m)(?:^|[:,>\["'])[ *-]{{0,4}}{re.escape(word)}[.* ]{{0,3}}(?=$|[,<\]"'])""")
    return sum(len(pattern.findall(_unescape(text))) for text in texts)
