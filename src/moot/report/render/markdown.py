"""Render blocks as Markdown in which no text can become a link, an image, a tag, a mention or a new line."""

import re
from collections.abc import Iterable, Iterator

from moot.report.blocks import (
    Block,
    Bullets,
    CodeBlock,
    DataTable,
    Fold,
    Heading,
    Paragraph,
    ReportSection,
    TableCell,
    as_cell,
    drop_empty,
)
from moot.report.formatting import printable
from moot.util.text import escape_controls

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=](?:[\s=-]|$)|#))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub finds addresses, mentions and references after it has undone escapes, but not inside code.
_LINKED = re.compile(r"([^\s`|\\<>]*(?:://|www\.|@\w|#\d)[^\s`|\\<>]*)", re.IGNORECASE)
_CODE = re.compile(r"(?<!\S)(`(?! )[^`|\\<>]+(?<! )`)(?=[.,;:)]*(?:\s|$))")


def escape(text: str) -> str:
    """Words between backticks stay code, unless they could end a table's cell or open a tag."""
    pieces = _CODE.split(" ".join(printable(text).split()))
    return "".join(piece if number % 2 else _escape_prose(piece) for number, piece in enumerate(pieces))


def _escape_prose(text: str) -> str:
    pieces = _LINKED.split(text)
    return "".join(
        f"`{piece}`" if number % 2 else _MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES)
        for number, piece in enumerate(pieces)
    )


def _escape_line(text: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\", escape(text))


def render_markdown(
    title: str, opening: Iterable[Block], sections: Iterable[ReportSection] = (), *, level: int = 1, code: bool = False
) -> str:
    """Code blocks are left out, except those of the sections if `code` is set."""
    parts = [f"{'#' * level} {escape(title)}", *_render(opening, level + 1)]
    for section in sections:
        parts += [f"{'#' * (level + 1)} {escape(section.title)}", *_render(section.blocks, level + 2, code)]
    return "\n\n".join(parts) + "\n"


def _render(blocks: Iterable[Block], level: int, code: bool = False) -> Iterator[str]:
    """Charts and tiles are left out."""
    for block in drop_empty(blocks):
        match block:
            case Heading():
                yield f"{'#' * level} {escape(block.text)}"
            case Paragraph():
                yield f"**{escape(block.lead)}** {escape(block.text)}" if block.lead else _escape_line(block.text)
            case Bullets():
                yield "\n".join(f"- {_escape_line(item)}" for item in block.items)
            case CodeBlock() if code:
                fence = "```" + max(re.findall("`+", block.text), key=len, default="")
                yield f"{fence}\n{escape_controls(block.text)}\n{fence}"
            case DataTable():
                yield _render_table(block)
                yield from [_escape_line(block.full_caption)] if block.full_caption else []
            case Fold():
                title = " ".join(escape_controls(block.title).split()).translate(_ENTITIES)
                yield f"<details><summary>{title}</summary>"
                yield from _render(block.blocks, level)
                yield "</details>"


def _render_cell(value: str | TableCell) -> str:
    cell = as_cell(value)
    return escape(("↳ " if cell.nested else "") + cell.text_with_note)


def _render_table(table: DataTable) -> str:
    rule = [":--" if number < table.text_columns else "--:" for number in range(len(table.headings))]
    rows = [map(escape, table.headings), rule, *(map(_render_cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
