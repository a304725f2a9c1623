"""A command's flags, checked as the keys of a study file that they stand for."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from moot.util.errors import MootError

Spec = TypeVar("Spec", bound=BaseModel)
_REPEATED = {"columns": "column", "subsets": "subset"}


def from_flags(spec: type[Spec], flags: Mapping[str, object], *, otherwise: str = "") -> Spec:
    """An error names the flag at fault, or `otherwise` where no one flag is."""
    try:
        return spec.model_validate(flags)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(next(iter(first["loc"]), otherwise))
        flag = f"--{_REPEATED.get(key, key).replace('_', '-')}: " if key else ""
        raise MootError(f"{flag}{first['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
