"""What all parts of the study file share."""

from pydantic import BaseModel, ConfigDict


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


def one_or_many(value: object) -> list[object] | tuple[object, ...]:
    """One item needs no list."""
    if value is None:
        raise ValueError("has no value. Give one, write [] for none, or leave the key out")
    return value if isinstance(value, list | tuple) else [value]
