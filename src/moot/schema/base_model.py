"""The base class and the list validator that every part of the study file uses."""

from pydantic import BaseModel, ConfigDict


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


def one_or_many(value: object) -> list[object] | tuple[object, ...]:
    """The value as a list, so that a study file can give a single item without brackets."""
    if value is None:
        raise ValueError("has no value. Give one, write [] for none, or leave the key out")
    return value if isinstance(value, list | tuple) else [value]
