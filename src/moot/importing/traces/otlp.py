"""Reads the spans of an OTLP JSON file: a line at a time, or whole if it is one document."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import msgspec
from msgspec import Raw, Struct

from moot.tasks.formats import limits
from moot.util.errors import MootError
from moot.util.text import replace_surrogates

_OPENING = re.compile(r'\s*\[?\s*\{\s*"resource(?:Spans|Logs|Metrics)"\s*:')
_READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)


class _Attribute(Struct, gc=False):
    key: str
    value: dict[str, Any] | None = None


class _Status(Struct, gc=False):
    code: int | str = 0


class RawSpan(Struct, rename="camel", gc=False):
    trace_id: str
    span_id: str
    start_time_unix_nano: int
    end_time_unix_nano: int
    parent_span_id: str | None = None
    name: str = ""
    status: _Status | None = None
    attributes: list[_Attribute] | None = None
    dropped_attributes_count: int = 0

    @property
    def failed(self) -> bool:
        return self.status is not None and self.status.code in (2, "2", "STATUS_CODE_ERROR")


class _Scope(Struct):
    name: str = ""


class _ScopeSpans(Struct):
    scope: _Scope | None = None
    spans: list[Raw] = []


class _Resource(Struct):
    attributes: list[_Attribute] | None = None


class _ResourceSpans(Struct, rename="camel"):
    resource: _Resource | None = None
    scope_spans: list[_ScopeSpans] = []


class _Export(Struct, rename="camel"):
    resource_spans: list[_ResourceSpans] | None = None
    resource_logs: Raw = Raw()
    resource_metrics: Raw = Raw()


# Not strict, since times and counts are decimal strings.
_decode_exports = msgspec.json.Decoder(_Export | list[_Export], strict=False).decode
_decode_span = msgspec.json.Decoder(RawSpan, strict=False).decode


def attribute_values(attributes: list[_Attribute] | None) -> dict[str, Any]:
    """The attributes as plain values. An integer stays a string if it was written as one."""
    return {attribute.key: _plain(attribute.value) for attribute in attributes or ()}


def _plain(typed: dict[str, Any] | None) -> Any:
    for kind, value in (typed or {}).items():
        if kind == "arrayValue":
            return [_plain(item) for item in value.get("values", ())]
        if kind == "kvlistValue":
            return {item["key"]: _plain(item.get("value")) for item in value.get("values", ())}
        return value
    return None


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        # PowerShell redirects output as UTF-16.
        is_wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", errors="replace") as text:
            yield text


def is_otlp(path: Path) -> bool:
    try:
        with _open_text(path) as text:
            return bool(_OPENING.match(text.read(1000)))
    except _READ_ERRORS:
        return False


def read_spans(path: Path, warnings: list[str]) -> Iterator[tuple[RawSpan, dict[str, Any], str, str]]:
    """Yield each span with its attributes, its service, and the instrumentation that wrote it."""
    try:
        with _open_text(path) as text:
            for document, place in _documents(text, str(path), warnings):
                yield from _spans_of(document, place)
    except _READ_ERRORS as error:
        raise MootError(f"Cannot read {path}, which may be damaged or unfinished: {error}.") from None


def _documents(text: TextIO, file: str, warnings: list[str]) -> Iterator[tuple[list[_Export], str]]:
    is_first = True
    for number, line in enumerate(iter(lambda: text.readline(limits.FILE_BYTES + 1), ""), 1):
        if line.isspace():
            continue
        place = f"{file}, line {number:,}"
        limits.check_size(len(line), place)
        try:
            yield _parse(line, place), place
        except json.JSONDecodeError as error:
            if is_first:
                yield _parse_whole("\n" * (number - 1) + line + text.read(limits.FILE_BYTES), file), file
            elif line.endswith("\n"):
                raise _not_json(place, error) from None
            else:
                warnings.append(f"{place} is cut short, as in a file that is still being written, and was left out.")
        is_first = False


def _parse_whole(text: str, file: str) -> list[_Export]:
    limits.check_size(len(text), file)
    try:
        return _parse(text, file)
    except json.JSONDecodeError as error:
        raise _not_json(f"{file}, line {error.lineno:,}", error) from None


def _not_json(place: str, error: json.JSONDecodeError) -> MootError:
    return MootError(f"{place} is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno:,}.")


def _parse(text: str, place: str) -> list[_Export]:
    try:
        try:
            found = _decode_exports(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python's own parser takes NaN, and half of an emoji, which a length limit can leave.
            mended = json.dumps(json.loads(text, parse_constant=str), ensure_ascii=False)
            found = _decode_exports(replace_surrogates(mended))
    except msgspec.MsgspecError as error:
        raise MootError(f"{place} is not OTLP JSON: {error}.") from None
    except RecursionError:
        raise limits.too_deep_error(place) from None
    return found if isinstance(found, list) else [found]


def _spans_of(exports: list[_Export], place: str) -> Iterator[tuple[RawSpan, dict[str, Any], str, str]]:
    for export in exports:
        if export.resource_spans is None and not (export.resource_logs or export.resource_metrics):
            raise MootError(f"{place} is not OTLP JSON: it has no `resourceSpans`.")
        try:
            for group in export.resource_spans or ():
                service = attribute_values(group.resource.attributes if group.resource else None).get("service.name")
                for scoped in group.scope_spans:
                    scope = scoped.scope.name if scoped.scope else ""
                    for span in map(_decode_span, scoped.spans):
                        if not (span.trace_id and span.span_id and 0 <= span.start_time_unix_nano < 2**63):
                            raise MootError(f"{place} has a span with no id, or with an impossible time.")
                        yield span, attribute_values(span.attributes), str(service or ""), scope
        except msgspec.MsgspecError as error:
            raise MootError(f"{place} has a span that is not OTLP JSON: {error}.") from None
        except (AttributeError, KeyError, TypeError, RecursionError):
            raise MootError(f"{place} has an attribute whose list or mapping is not OTLP JSON.") from None
