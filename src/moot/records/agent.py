"""One participant in a run: a model, perhaps with a persona, evidence and tools."""

from msgspec import Struct

from moot.records.question import Document

SampleId = int | str
"""Tells apart speakers who may send the same request, so that each gets a sample of its own."""

ALL_TOOLS = "*"
"""Among an agent's tools, it stands for all those of the task's environment."""


class Agent(Struct, frozen=True, kw_only=True):
    seat: int | None
    """None for a speaker who has no seat, such as a judge."""
    model: str
    """The model's name in the study file."""
    sample_id: SampleId
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    name: str = ""
    persona: str = ""
    evidence: tuple[Document, ...] = ()
    tools: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What a trace calls it."""
        return self.name or ("judge" if self.seat is None else f"agent_{self.seat}")
