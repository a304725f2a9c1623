"""Reads a task's documents, so that neither their ids nor their order show which ones support the answer."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from moot.records.question import Document
from moot.tasks.cells import as_identifier, as_list, as_text, is_blank, parse_collection
from moot.tasks.column_names import name_words
from moot.tasks.formats.sheet import join_first
from moot.tasks.prose import MIN_WORDS, usual_length
from moot.tasks.tables import format_table, is_grid
from moot.util.errors import MootError
from moot.util.hashing import digest

_TEXT_KEYS = ("text", "paragraph_text", "sentences", "content", "page_content", "passage", "body")
_FLAG_KEYS = ("is_supporting", "supporting", "is_gold", "is_selected", "relevant")


class _RawDocument(Struct):
    text: str
    title: str = ""
    id: str = ""
    flagged: bool = False
    private: bool = False


def _text(value: Any) -> str:
    return " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def holds_references(cell: Any) -> bool:
    """Check for lists of lists of lists, which point to documents that are kept elsewhere and hold no text."""
    value = parse_collection(cell)
    return isinstance(value, list) and any(
        isinstance(item, list) and item and isinstance(item[0], list) and usual_length(item[0]) <= MIN_WORDS
        for item in value
    )


def _split_documents(cell: Any) -> list[Any]:
    value = parse_collection(cell)
    if is_grid(value):
        return [format_table(value)]
    if isinstance(value, dict):
        if not value.keys() & _TEXT_KEYS:
            return [[title, text] for title, text in value.items()]
        if isinstance(value.get("title"), list):
            # The hub stores a list of objects as an object of lists.
            lists = {key: part for key, part in value.items() if isinstance(part, list)}
            return [dict(zip(lists, parts, strict=False)) for parts in zip(*lists.values(), strict=False)]
    return value if isinstance(value, list) else [value]


def _parse_document(item: Any, place: str) -> _RawDocument:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        return _RawDocument(_text(item[1]), as_text(item[0]))
    if not isinstance(item, dict):
        return _RawDocument(_text(item))
    key = next((key for key in _TEXT_KEYS if key in item), None)
    key = key or next((key for key in item if "text" in name_words(str(key)) and isinstance(item[key], str)), None)
    if key is None:
        raise MootError(
            f'{place}: a document should be text, or an object such as {{"title": ..., "text": ...}}, but has the keys '
            f"{join_first(list(map(repr, item)))}. Rename one, or set `columns: {{evidence: null}}` to show none."
        )
    flagged = any(as_text(item.get(flag)).lower() in ("true", "1", "yes") for flag in _FLAG_KEYS)
    own_id = as_identifier(item.get("id", item.get("idx")))
    return _RawDocument(_text(item[key]), as_text(item.get("title")), own_id, flagged)


def _parse_documents(cells: Sequence[Any], place: str) -> list[_RawDocument]:
    found = [_parse_document(item, place) for cell in cells if not is_blank(cell) for item in _split_documents(cell)]
    return [document for document in found if document.text or document.title]


def _parse_references(cell: Any) -> set[str]:
    value = parse_collection(cell)
    items = as_list(value.get("title") if isinstance(value, dict) else value)
    return {as_identifier(item[0] if isinstance(item, list) and item else item) for item in items}


def read_evidence(
    cells: Sequence[Any], private: Sequence[Any], supporting: Any, place: str
) -> tuple[tuple[Document, ...], tuple[str, ...], bool]:
    """Return the documents, the ids of the supporting ones, and whether every supporting reference was found."""
    found, dealt = _parse_documents(cells, place), _parse_documents(private, place)
    found += [replace(document, private=True) for document in dealt]
    references = _parse_references(supporting)
    known = {name for document in found for name in (document.id, document.title, document.text) if name}
    references = {part.strip() for name in references for part in ([name] if name in known else name.split(","))} - {""}
    for document in found:
        document.flagged = document.flagged or bool(references & {document.id, document.title, document.text})
    marked = any(document.flagged or document.private for document in found)
    if marked:
        salt = digest(sorted(document.text for document in found))
        found.sort(key=lambda document: digest(salt, document.title, document.text))
    own_ids = not marked and len({document.id for document in found} - {""}) == len(found)
    ids = [document.id if own_ids else f"d{number}" for number, document in enumerate(found, 1)]
    pairs = list(zip(ids, found, strict=True))
    documents = tuple(Document(name, document.text, document.title, document.private) for name, document in pairs)
    return documents, tuple(name for name, document in pairs if document.flagged), references <= known
