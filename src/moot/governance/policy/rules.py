"""Splits a document of written rules into single rules, so that a policy can be shown beside them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from msgspec import Struct

from moot.tasks.formats.sheet import Sheet
from moot.tasks.rows import read_text
from moot.util.errors import MootError
from moot.util.limits import MAX_POLICY_CHARACTERS

_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_BLOCKS = ("paragraph_open", "blockquote_open", "fence", "code_block", "html_block")


class Rule(Struct, frozen=True):
    label: str
    """The document's own number for it where that is unique, and otherwise one such as `p2`."""
    text: str
    context: str = ""
    """The heading, lead-in or table header that it stands under."""


def read_document(path: Path, warnings: list[str]) -> str:
    """Return a text file's content, whatever its encoding."""
    sheet = Sheet(file=path.name, format="text")
    if path.is_file() and path.stat().st_size > 4 * MAX_POLICY_CHARACTERS:
        raise _too_long(path)
    text = read_text(path, sheet)
    warnings += sheet.warnings
    if text is None or "\0" in text:
        raise MootError(f"{path} is not text. Save it as plain text.")
    if len(text) > MAX_POLICY_CHARACTERS:
        raise _too_long(path)
    return text


def _too_long(path: Path) -> MootError:
    return MootError(f"{path} is longer than the limit of {MAX_POLICY_CHARACTERS:,} characters.")


def split_rules(document: str, name: str) -> list[Rule]:
    """Return each list item, table row and paragraph as a rule."""
    found = [rule for rule in _blocks(document) if rule.text]
    if not found:
        raise MootError(f"{name} holds no rules. Write each as a list item or a paragraph, and not as a heading.")
    numbers = [rule.label for rule in found if rule.label]
    if not numbers or len(set(numbers)) < len(numbers):
        return [Rule(str(number), rule.text, rule.context) for number, rule in enumerate(found, 1)]
    others = (f"p{number}" for number in range(1, len(found) + 1))
    return [Rule(rule.label or next(others), rule.text, rule.context) for rule in found]


def _blocks(document: str) -> Iterator[Rule]:
    lines, tokens = document.split("\n"), MarkdownIt("commonmark").enable("table").parse(document)
    blocks = [token for token in tokens if token.level == 0 and token.map]
    leads = {one.map[0] for one, after in pairwise(blocks) if one.map and "list" in after.type}
    heading = lead = header = ""
    for token in tokens:
        source = lines[slice(*token.map)] if token.map else []
        text = " ".join(" ".join(source).split())
        if token.type == "heading_open" and token.level == 0:
            heading, lead = source[0].strip("# "), ""
        elif token.type == "list_item_open" and token.level == 1:
            yield Rule(token.info, _MARKER.sub("", f"{text} ", count=1).strip(), f"{heading}\n{lead}".strip())
        elif token.type == "thead_open" and token.level == 1:
            header = text
        elif token.type == "tr_open" and token.level == 2 and text != header:
            yield Rule("", text, f"{heading}\n{header}".strip())
        elif token.type in _BLOCKS and token.level == 0 and token.map:
            lead = text if token.map[0] in leads and text.endswith(":") else ""
            # Plain text often has a rule on each line. A paragraph that was wrapped seldom ends each with a stop.
            by_line = all(line.rstrip().endswith(".") for line in source)
            for part in [] if lead else source if by_line else [text]:
                yield Rule("", " ".join(part.split()), heading)
