"""Telling whether two names, as studies and servers write them, mean the same model."""

import re

_PACKAGING = re.compile(r"(?:\.gguf|[:@-]latest|[._:-](?:ud-)?(?:i?q\d(?:_\w+)?|b?f(?:p)?16|f32))+$")
_VERSION = re.compile(r"[-@:_](?:\d{4}-\d\d-\d\d|\d\d-\d\d|\d\d-\d{4}|\d{3,8})(?:-v\d+(?::\d+)?)?$")


def _parts(name: str) -> tuple[str, str]:
    """The letters and digits of a model's name, and its dated version, without any folder, vendor or file format."""
    bare = _PACKAGING.sub("", re.split(r"[/\\]", name.lower())[-1])
    version = _VERSION.search(bare)
    return re.sub(r"[\W_]", "", _VERSION.sub("", bare)), re.sub(r"\D", "", version[0]) if version else ""


def same_model(first: str, second: str) -> bool:
    """`gpt-4o` is the same as `gpt-4o-2024-08-06`, but that differs from `gpt-4o-2024-05-13` and `gpt-4o-mini`."""
    (name, version), (other_name, other_version) = _parts(first), _parts(second)
    return name == other_name and (version == other_version or not version or not other_version)
