"""Finds the columns that hold a task's images, and reads their cells: paths, data URLs, base64 and bytes."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from moot.records.image import (
    MAX_IMAGES,
    BadImage,
    Image,
    check_image_size,
    decode_base64,
    is_data_url,
    read_image,
    starts_as_image,
)
from moot.records.question import Task
from moot.tasks import column_names
from moot.tasks.cells import as_code, is_blank, parse_collection
from moot.tasks.formats.sheet import Row, Sheet, is_one_of, normalise_name, quote_cell
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError

_IMAGE_COLUMN = re.compile(
    r"(decoded|question|input|query)?(image|img|picture|photo|figure|screenshot)s?"
    r"(path|file|filename|name|url|bytes|data|base64)?s?\d*"
)
_SHOWN_COLUMNS = (*column_names.BY_ROLE["question"], *column_names.BY_ROLE["evidence"])
_FILE_COLUMN = re.compile(r"file(name|path)?s?|paths?|attachments?")
_IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|webp|gif|bmp|tiff?|heic|avif|svg)\Z", re.IGNORECASE)
_FILE_OR_DATA = re.compile(r"\.[a-z]{2,5}\Z|\A(data:|[a-z0-9]+://|[a-z0-9+/]{64})", re.IGNORECASE)
_LISTED_DATA_URL = re.compile(r"""\s*\[\s*["']data:image/""")
_WEB_ADDRESS = re.compile(r"(https?|s3|gs|hf)://", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]{256,}=*")
_BASE64_IMAGE = re.compile(r"(iVBORw0KGg|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/\s]{24}")
_IMAGE_LINK = re.compile(
    r"""(!\[[^\]\n]{0,200}\]\(|<img src=["']?)(data:image/|[^()<>\n]{1,500}\.(png|jpe?g|gif|webp))"""
)
_CITED_FIGURE = re.compile(r"\b[Ii]n (?:Figures? [A-Z\d]\b|the (?:figure|diagram|picture|image|photo)\b)")
_NEXT_PATH = re.compile(r"(?<=\.(?:png|jpg|gif))\s*[\n|;,]\s*|(?<=\.(?:jpeg|webp))\s*[\n|;,]\s*", re.IGNORECASE)


def find_image_columns(sheet: Sheet, source: TaskSource, free: Sequence[str]) -> list[str]:
    """Return the columns that hold images, among those in `free`, which have no other role.

    Images that a task cannot be given are refused, so that none is dropped.
    """
    acts = bool(source.environment or source.is_repair)
    free = [] if "image" in source.columns else [column for column in free if column not in source.fields]
    found = columns_with_images(sheet, free, strictly=acts)
    if acts and (found or source.columns.get("image")):
        kind = "repair tasks" if source.is_repair else "tasks with state"
        raise MootError(
            f"{sheet.file} has images, and {kind} cannot have them yet. "
            "To run the tasks without them, set `columns: {image: null}`."
        )
    for column in found:
        if not _is_usual_name(column):
            raise MootError(
                f"{sheet.file}: the column {sheet.original_name(column)!r} holds images. List the columns that agents "
                f"should see, as in `columns: {{image: [{', '.join(found)}]}}`, or set `columns: {{image: null}}`."
            )
    if not (acts or found or "image" in source.columns):
        sheet.warnings += islice(_signs_of_images(sheet, free), 1)
    return found


def _signs_of_images(sheet: Sheet, free: Sequence[str]) -> Iterator[str]:
    """Yield a warning for each column of images' ids or names, and for each text with a link to an image."""
    for name in free:
        holds_ids = _IMAGE_COLUMN.fullmatch(_last_name(name).removesuffix("s").removesuffix("id"))
        if holds_ids or _first_image_name(sheet, name):
            yield (
                f"{sheet.file}: {sheet.original_name(name)!r} may stand for images, and agents are shown none. If they "
                f"need them, make it hold their paths and set `columns: {{image: {name}}}`. If not, set "
                "`columns: {image: null}`."
            )
    shown = [column for column in sheet.columns if is_one_of(column, _SHOWN_COLUMNS)]
    for row, name in product(sheet.rows, shown):
        if isinstance(cell := row.cells.get(name), str) and _IMAGE_LINK.search(cell):
            yield (
                f"{row.place}: {sheet.original_name(name)!r} links to an image, and agents are shown none. If they "
                "need it, put its path in a column called `image`. If not, set `columns: {image: null}`."
            )
    citing = [row for row in sheet.rows if any(_cites_figure(row.cells.get(name)) for name in shown[:1])]
    if len(citing) > len(sheet.rows) / 10:
        yield (
            f"{citing[0].place}: {len(citing):,} of {len(sheet.rows):,} tasks refer to a figure, and agents are shown "
            "none. If they need it, put its path in a column called `image`. If not, set `columns: {image: null}`."
        )


def _cites_figure(cell: Any) -> bool:
    return isinstance(cell, str) and _CITED_FIGURE.search(cell) is not None and "[asy]" not in cell


def warn_of_outside_paths(sheet: Sheet, columns: Sequence[str]) -> None:
    """Say so if a task file names images outside its own folder, since they are sent to models and shown in reports."""
    if not columns or sheet.format == "rows":
        return
    home = (sheet.folder or Path()).resolve()
    named = ((row, item) for row in sheet.rows for column in columns for item in _items(row.cells.get(column)))
    paths = ((row, _path(item, sheet)) for row, item in named if _is_name(item))
    found = ((row, path.resolve()) for row, path in paths if os.path.isfile(path))
    if outside := [(row, path) for row, path in found if not path.is_relative_to(home)]:
        row, path = outside[0]
        sheet.warnings.append(
            f"{row.place}: the image {path.name!r} is outside the task file's folder, in {str(path.parent)!r} "
            f"({len(outside):,} in all). It is sent to the models and shown in the report, so check that it is meant."
        )


def columns_with_images(sheet: Sheet, columns: Sequence[str], *, strictly: bool = False) -> list[str]:
    """Return those that hold or name images. With `strictly`, a name needs an image's extension."""
    columns = [column for column in columns if _is_whole(column, sheet)]
    embedded = [column for column in columns if any(_embeds(row.cells.get(column)) for row in sheet.rows)]
    # Some files give each image twice: as bytes, and as the path that it once had.
    given = set(map(_number_in, embedded))
    return [c for c in columns if c in embedded or (_number_in(c) not in given and _names_images(sheet, c, strictly))]


def is_image_value(keys: Sequence[str], value: object) -> bool:
    """Check whether a value is an image, or names one under a usual name. `keys` lead to it in a record."""
    is_named = isinstance(value, str) and _IMAGE_SUFFIX.search(value[-6:]) and any(map(_is_usual_name, keys))
    return bool(is_named) or _is_embedded(value)


def _last_name(column: str) -> str:
    return normalise_name(column.rpartition(".")[2])


def _number_in(column: str) -> str:
    return "".join(filter(str.isdigit, _last_name(column)))


def _is_usual_name(column: str) -> bool:
    return bool(_IMAGE_COLUMN.fullmatch(_last_name(column)) or _FILE_COLUMN.fullmatch(_last_name(column)))


def _is_whole(column: str, sheet: Sheet) -> bool:
    """False for a part of one image, such as "image.path", and for another object whose keys have columns too."""

    def is_image_object(name: str) -> bool:
        cells = (row.cells.get(name) for row in sheet.rows)
        return any(isinstance(cell, dict) and ("bytes" in cell or _is_usual_name(name)) for cell in cells)

    if column in sheet.nested and is_image_object(column.rpartition(".")[0]):
        return False
    return not any(inner.startswith(f"{column}.") for inner in sheet.nested) or is_image_object(column)


def _embeds(cell: object) -> bool:
    """Check whether an image is anywhere in a cell. Every cell is checked, so none is parsed."""
    if isinstance(cell, list | tuple | dict):
        return any(map(_embeds, cell.values() if isinstance(cell, dict) else cell))
    return _is_embedded(cell) or (isinstance(cell, str) and _LISTED_DATA_URL.match(cell) is not None)


def _first_image_name(sheet: Sheet, column: str) -> str | list[Any] | None:
    """Return the column's first cell that is not blank, if it ends as the name of an image does."""
    first = next((cell for row in sheet.rows if not is_blank(cell := row.cells.get(column))), None)
    return first if isinstance(first, str | list) and _IMAGE_SUFFIX.search(str(first).rstrip("'\"]")) else None


def _names_images(sheet: Sheet, column: str, strictly: bool) -> bool:
    """Check whether a column is meant for images. One called `image` may also name containers, or say "yes"."""
    if not _is_usual_name(column):
        first = None if strictly else _first_image_name(sheet, column)
        return bool(first) and any(_is_name(item) and os.path.isfile(_path(item, sheet)) for item in _items(first))
    strictly = strictly or not _IMAGE_COLUMN.fullmatch(_last_name(column))

    def is_meant(item: object) -> bool:
        if not isinstance(item, str):
            return not strictly and isinstance(item, bytes | dict)
        if strictly:
            return _IMAGE_SUFFIX.search(item) is not None
        return bool(_FILE_OR_DATA.search(item)) or os.path.isfile(_path(item, sheet))

    return any(map(is_meant, _column_items(sheet, column)))


def _column_items(sheet: Sheet, column: str) -> Iterator[Any]:
    return (item for row in sheet.rows for item in _items(row.cells.get(column)))


def _items(cell: Any) -> Iterator[Any]:
    """Yield each image of a cell as bytes or text. Anything else is yielded as it is."""
    value = parse_collection(os.fspath(cell) if isinstance(cell, os.PathLike) else cell)
    if is_blank(value):
        return
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    elif isinstance(value, dict) and (keys := [k for k in ("bytes", "path", "url", "src", "image_url") if k in value]):
        yield from _items(next((value[key] for key in keys if not is_blank(value[key])), None))
    elif isinstance(value, str):
        text = as_code(value).strip()
        yield from [text] if _is_embedded(text) else filter(None, _NEXT_PATH.split(text))
    elif value != b"":
        yield value


def _is_embedded(item: object) -> bool:
    if isinstance(item, str):
        return item[:11].lower() == "data:image/" or _BASE64_IMAGE.match(item) is not None
    return (isinstance(item, bytes) and starts_as_image(item)) or hasattr(item, "getpixel")


def _is_name(item: object) -> bool:
    return isinstance(item, str) and not (is_data_url(item) or _is_embedded(item) or _BASE64.fullmatch(item))


def _path(text: str, sheet: Sheet) -> Path:
    return (sheet.folder or Path()).absolute() / text.replace("\\", "/")


def read_images(row: Row, columns: Sequence[str], sheet: Sheet) -> tuple[Image, ...]:
    """Return a row's images in order. Only their headers are checked; `check_images` does the rest."""
    items = [item for column in columns for item in _items(row.cells.get(column))]
    if len(items) > MAX_IMAGES:
        raise MootError(f"{row.place}: the task has {len(items):,} images, and the limit is {MAX_IMAGES}.")
    images = []
    for item in items:
        is_name = _is_name(item)
        try:
            images.append(_read_file(item, sheet) if is_name else _read_embedded(item))
        except BadImage as error:
            name = f" {quote_cell(item)}" if is_name else f" number {len(images) + 1}" * (len(items) > 1)
            hint = " To run these tasks without images, set `columns: {image: null}`." * is_name
            raise MootError(f"{row.place}: the image{name} {error}.{hint}") from None
    return tuple(images)


def _read_embedded(item: object) -> Image:
    if not isinstance(item, str | bytes):
        raise BadImage(f"should be a path, a data URL or bytes, not {type(item).__name__}")
    return read_image(decode_base64(item) if isinstance(item, str) else item)


def _read_file(name: str, sheet: Sheet) -> Image:
    if _WEB_ADDRESS.match(name):
        raise BadImage("is a web address, which moot does not fetch. Download it, and give its path")
    path = _path(name, sheet)
    image = read_image(_file_bytes(path))

    # The bytes are read again at each use, so that a large set of images is never in memory.
    def read() -> bytes:
        try:
            data = _file_bytes(path)
        except BadImage as error:
            raise MootError(f"The image {path} {error}.") from None
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise MootError(f"The image {path} changed after the tasks were loaded. Run again.")
        return data

    return image.with_reader(read)


def _file_bytes(path: Path) -> bytes:
    # Reading a pipe or a device might never end.
    if not os.path.isfile(path):
        raise BadImage(f"is missing: there is no file {str(path)[:300]!r}")
    try:
        check_image_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadImage(f"cannot be read: {error.strerror}") from None


def check_images(task: Task, place: str) -> None:
    """Decode each of a task's images whole. That is slow, so it is done only for the tasks that a study keeps."""
    images = task.question.images
    for number, image in enumerate(images, 1):
        try:
            read_image(image.data, decode=True)
        except BadImage as error:
            raise MootError(f"{place}: the image{f' number {number}' * (len(images) > 1)} {error}.") from None


def describe_images(images: Sequence[Image]) -> str:
    return ", ".join(f"{image.media_type} {image.width}×{image.height}" for image in images)
