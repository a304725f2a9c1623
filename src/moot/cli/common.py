"""What all commands share: exit statuses, flags, and where output goes."""

import sys
from typing import Annotated, Literal

import typer

CHECK_FAILED = 1
BAD_INPUT = 2
STOPPED_EARLY = 3

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
UnsafeCodeFlag = Annotated[
    bool, typer.Option("--unsafe-code", help="With no sandbox at hand, run model-written code on this machine.")
]
DecimalFlag = Annotated[Literal[".", ","] | None, typer.Option("--decimal", help="The golds' decimal mark.")]
AnswerAsFlag = Annotated[
    Literal["letter", "text", "from-0", "from-1"] | None,
    typer.Option("--answer-as", help="How a choice's gold names its option."),
]


def print_json(value: object, *, indent: int = 0) -> None:
    """Print one JSON value, on one line unless `indent` is set."""
    import msgspec

    encoded = msgspec.json.encode(value)
    sys.stdout.flush()
    sys.stdout.buffer.write((msgspec.json.format(encoded, indent=indent) if indent else encoded) + b"\n")
    sys.stdout.buffer.flush()
