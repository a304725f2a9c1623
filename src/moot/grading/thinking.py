"""Removing the thinking blocks that reasoning models put in their replies."""

import re

_TAG = re.compile(
    r"<(?P<closes>/)?(?i:(?:seed:)?(?:think|thinking|thought|scratchpad))>"
    r"|\[(?P<bracket>/)?THINK\]"
    r"|◁(?P<triangle>/)?think▷"
    r"|<\|(?:begin|(?P<end>end))_of_thought\|>"
    r"|<\|channel\|>(?:analysis|(?P<final>final))<\|message\|>"
    r"|<\|(?:START|(?P<cohere>END))_THINKING\|>"
    r"|<\|channel>thought\b|(?P<gemma><channel\|>)"
)
# gpt-oss names its channels between special tokens, which some servers strip.
_BARE_CHANNELS = re.compile(r"\s*analysis(?:.*assistantfinal|[A-Z][a-z']*,? [a-z\d].*)", re.DOTALL)
_BLANK_LINES = re.compile(r"\A\s*\n|\A (?! )")


def strip_thinking(reply: str) -> str:
    """The reply without its thinking blocks.

    A block that is never closed runs to the end. If the first tag is a closing one, the chat template opened the block,
    so everything before the tag is thinking.
    """
    if channels := _BARE_CHANNELS.match(reply):
        reply = reply[channels.end() :]
    if "<" not in reply and "THINK]" not in reply and "◁" not in reply:
        return reply
    tags = [tag for tag in _TAG.finditer(reply) if not _is_quoted(tag)]
    if not tags:
        return reply
    parts: list[str] = []
    start: int | None = 0
    for tag in tags:
        opens = tag.lastgroup is None
        if start is not None and (opens or start > 0):
            parts.append(reply[start : tag.start()])
        start = None if opens else tag.end()
    if start is not None:
        parts.append(reply[start:])
    # The first line of a program may be indented, so the start is not simply stripped.
    return _BLANK_LINES.sub("", "\n".join(part for part in parts if part)).rstrip()


def _is_quoted(tag: re.Match[str]) -> bool:
    """Whether the tag is in quotes or backticks, as when a reply talks about it or a program has it in a string."""
    before, after = tag.string[tag.start() - 1 : tag.start()], tag.string[tag.end() : tag.end() + 1]
    return before == after and before in ("`", '"', "'")
