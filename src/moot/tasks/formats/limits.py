"""Limits on the size of a file. Each is well above the largest public benchmark."""

from moot.util.errors import MootError

FILE_BYTES = 1 << 30
FIELD_CHARACTERS = 10_000_000
NESTING = 64
CELLS = 50_000_000


def check_size(size: int, file: str) -> None:
    if size > FILE_BYTES:
        raise MootError(f"{file} holds more than {FILE_BYTES >> 20:,} MB, which is the limit. Split it or sample it.")


def check_cells(count: int, file: str) -> None:
    if count > CELLS:
        raise MootError(f"{file} spans more than {CELLS:,} cells, which is the limit. Delete stray cells, or split it.")


def too_long_error(place: str) -> MootError:
    return MootError(f"{place}: a field is longer than {FIELD_CHARACTERS:,} characters, which is the limit.")


def too_deep_error(place: str) -> MootError:
    return MootError(f"{place}: values are nested more than {NESTING} deep, which is the limit.")


def check_value(value: object, place: str, depth: int = 0) -> None:
    if isinstance(value, str):
        if len(value) > FIELD_CHARACTERS:
            raise too_long_error(place)
    elif isinstance(value, dict | list):
        if depth >= NESTING:
            raise too_deep_error(place)
        for item in value.values() if isinstance(value, dict) else value:
            check_value(item, place, depth + 1)
