"""Finding which earlier replies a prompt quotes, however the team has wrapped, indented or escaped them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_WORD = re.compile(r"-?\w+(?:[.,/]\w+)*")
_GAP = " \0 "


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text)


@lru_cache(maxsize=256)
def words(text: str) -> str:
    """A text's words alone, each with a space of its own on either side, so that only whole words match."""
    return "".join(f" {word} " for word in _WORD.findall(_unescaped(text)))


def quotations(replies: Iterable[str], texts: Iterable[str], given: Iterable[str]) -> Counter[str]:
    """How often the texts hold each reply, by its `words`. What lies inside a `given` text, such as the task, is none.

    Longer replies go first, so that one is not found again inside another.
    """
    texts, wanted = list(texts), {words(reply) for reply in replies} - {""}
    rest = _GAP.join(map(words, texts))
    found: Counter[str] = Counter()
    for sought in sorted(wanted | {words(text) for text in given} - {""}, key=lambda text: (-len(text), text)):
        count = rest.count(sought)
        if sought in wanted and count:
            found[sought] = count if len(sought.split()) > 1 else min(count, _standing_alone(sought.strip(), texts))
        rest = rest.replace(sought, _GAP)
    return +found


def _standing_alone(word: str, texts: list[str]) -> int:
    """One word turns up by chance, so it counts only as a line, as an item of a list, or after a label."""
    pattern = re.compile(rf"""(?m)(?:^|[:,>\["'])[ *-]{{0,4}}{re.escape(word)}[.* ]{{0,3}}(?=$|[,<\]"'])""")
    return sum(len(pattern.findall(_unescaped(text))) for text in texts)
