"""Blocks as Markdown in which no text can become a link, an image, a tag, a mention or a new line."""

import re
from collections.abc import Iterable, Iterator

from moot.report.blocks import Block, Bullets, Cell, Fold, Heading, Section, Table, Text, Tiles, cell, filled
from moot.util.text import escape_controls, replace_surrogates

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=](?:[\s=-]|$)|#))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub finds addresses, mentions and references after it has undone escapes, but not inside code.
_LINKED = re.compile(r"([^\s`|\\<>]*(?:://|www\.|@\w|#\d)[^\s`|\\<>]*)", re.IGNORECASE)


def escape(text: str) -> str:
    pieces = _LINKED.split(" ".join(escape_controls(replace_surrogates(text)).split()))
    return "".join(
        f"`{piece}`" if number % 2 else _MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES)
        for number, piece in enumerate(pieces)
    )


def _line(text: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\", escape(text))


def document(title: str, opening: Iterable[Block | None], sections: Iterable[Section] = (), *, level: int = 1) -> str:
    parts = [f"{'#' * level} {escape(title)}", *_blocks(opening, level + 1)]
    for section in sections:
        parts += [f"{'#' * (level + 1)} {escape(section.title)}", *_blocks(section.blocks, level + 2)]
    return "\n\n".join(parts) + "\n"


def _blocks(blocks: Iterable[Block | None], level: int) -> Iterator[str]:
    """Charts and listings are left out."""
    for block in filled(blocks):
        match block:
            case Heading():
                yield f"{'#' * level} {escape(block.text)}"
            case Text():
                yield f"**{escape(block.lead)}** {escape(block.text)}" if block.lead else _line(block.text)
            case Bullets():
                yield "\n".join(f"- {_line(item)}" for item in block.items)
            case Tiles():
                yield "\n".join(f"- {_line(title)}: {_cell(value)}" for title, value in block.items)
            case Table():
                yield _table(block)
                yield from [_line(block.caption)] if block.caption else []
            case Fold():
                title = " ".join(escape_controls(block.title).split()).translate(_ENTITIES)
                yield f"<details><summary>{title}</summary>"
                yield from _blocks(block.blocks, level)
                yield "</details>"


def _cell(value: str | Cell) -> str:
    value = cell(value)
    return escape(f"{value.text} ({value.note})" if value.note else value.text)


def _table(table: Table) -> str:
    rule = [":--" if number < table.left else "--:" for number in range(len(table.headings))]
    rows = [map(escape, table.headings), rule, *(map(_cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
