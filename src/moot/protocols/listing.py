"""A protocol described for people and scripts."""

from typing import Any, Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from moot.protocols.protocol import Protocol


def describe(protocol: Protocol) -> dict[str, Any]:
    options = [
        {
            "name": name,
            "required": field.is_required(),
            "default": None if field.is_required() else to_jsonable_python(field.default, fallback=str),
            "choices": list(get_args(field.annotation)) if get_origin(field.annotation) is Literal else None,
        }
        for name, field in protocol.options.model_fields.items()
    ]
    return {
        "name": protocol.name,
        "summary": protocol.summary,
        "source": protocol.source or None,
        "agents": {"fewest": protocol.seats[0], "most": protocol.seats[1]},
        "calls": protocol.calls,
        "selector": protocol.selector,
        "options": options,
        "prompts": {prompt.name: prompt.text for prompt in protocol.prompts},
    }
