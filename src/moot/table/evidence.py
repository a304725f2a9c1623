"""Who holds which of a task's documents. The deal is made from the question alone, so it cannot favour the gold."""

import random
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from moot.records.question import Document, Question
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import seeded_rng

Hand = tuple[Document, ...]


class EvidenceSpec(BaseModel):
    """An arm's `evidence:`, written as `shared`, `partitioned` or `{overlap: SHARE}`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    overlap: Annotated[float, Field(ge=0, le=1, strict=True)] = 1.0
    """The share of the others' documents that each agent holds too: 0 is a partition, and 1 is shared."""

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, value: Any) -> Any:
        # However it is written, shared evidence is the default, so that two arms never seem to differ in it.
        if value == "shared" or value == {"overlap": 1}:
            return {}
        if isinstance(value, dict | cls):
            return value
        if value != "partitioned":
            raise ValueError(f"should be shared, partitioned or a mapping such as {{overlap: 0.25}}, not {value!r}")
        return {"overlap": 0.0}

    @property
    def partitioned(self) -> bool:
        return self.overlap < 1

    def __str__(self) -> str:
        if not self.partitioned:
            return "shared"
        return f"partitioned with overlap {self.overlap:g}" if self.overlap else "partitioned"


def _wish(value: object) -> object:
    if value in ("all", "none"):
        return value
    if not isinstance(value, list | tuple):
        raise ValueError(f"should be all, none or a list of document ids, titles or positions, not {value!r}")
    for name in value:
        if not isinstance(name, str) and (type(name) is not int or name < 1):
            raise ValueError(f"{name!r} is not a document's id or title, or a position counted from 1")
    return tuple(value)


EvidenceSelection = Annotated[Literal["all", "none"] | tuple[int | str, ...], PlainValidator(_wish)]
"""An agent's own `evidence:`. In a list, a number is a position counted from 1, and a text is an id or a title."""


def assignment_rng(seed: int, task: str, repeat: int) -> random.Random:
    """The draws that deal a task's evidence, the same for every arm."""
    return seeded_rng(seed, task, repeat, "evidence")


def assign_documents(
    question: Question, spec: EvidenceSpec, selections: Sequence[object | None], rng: random.Random
) -> list[Hand]:
    """One hand for each seat, in the task's order.

    Under a partition, the seats with no wish divide the documents that no other seat has asked for by name.
    """
    everything = range(len(question.evidence))
    held = {seat: _wished(question, wish) for seat, wish in enumerate(selections) if wish is not None}
    followers = [seat for seat, wish in enumerate(selections) if wish is None]
    if followers and spec.partitioned:
        named = {place for seat, hand in held.items() if selections[seat] != "all" for place in hand}
        held |= _divide([place for place in everything if place not in named], followers, spec.overlap, rng)
    hands = (held.get(seat, everything) for seat in range(len(selections)))
    return [tuple(question.evidence[place] for place in sorted(hand)) for hand in hands]


def check_assignment(questions: Sequence[Question], spec: EvidenceSpec, selections: Sequence[object | None]) -> None:
    """Raise before any call if a wish fails on some task, or if there is nothing to divide."""
    if not spec.partitioned and all(wish in (None, "all") for wish in selections):
        return
    if questions and not any(question.evidence for question in questions):
        raise MootError("`evidence:` divides a task's documents, but these tasks have none. Remove it, or add some.")
    for question in questions:
        for wish in selections:
            if wish is not None:
                _wished(question, wish)


def _divide(places: list[int], seats: list[int], overlap: float, rng: random.Random) -> dict[int, set[int]]:
    # The seats are shuffled too, so that the odd documents do not always fall to the first.
    places, seats = rng.sample(places, len(places)), rng.sample(seats, len(seats))
    hands = {}
    for number, seat in enumerate(seats):
        own = set(places[number :: len(seats)])
        others = [place for place in places if place not in own]
        # Draws do not depend on the overlap, so a wider one only adds to each hand. Rounding at random keeps its mean.
        rng.shuffle(others)
        hands[seat] = own | set(others[: int(overlap * len(others) + rng.random())])
    return hands


def _wished(question: Question, wish: object) -> set[int]:
    try:
        names = _wish(wish)
    except ValueError as error:
        raise MootError(f"An agent's `evidence:` {error}.") from None
    if not isinstance(names, tuple):
        return set(range(len(question.evidence) if names == "all" else 0))
    return {place for name in names for place in _places(question, name)}


def _places(question: Question, name: int | str) -> list[int]:
    documents = question.evidence
    if isinstance(name, int):
        if name > len(documents):
            raise MootError(
                f"An agent's `evidence:` asks for document {name}, but task {question.id!r} has {len(documents)}. "
                "Where tasks differ in length, give the arm `evidence: partitioned` instead."
            )
        return [name - 1]
    by_id = [place for place, document in enumerate(documents) if document.id == name]
    found = by_id or [place for place, document in enumerate(documents) if name and document.title == name]
    if not found:
        known = {label for document in documents for label in (document.id, document.title) if label}
        raise MootError(
            f"An agent's `evidence:` asks for {name!r}, but task {question.id!r} has no document "
            f"with that id or title. {did_you_mean(name, known)}"
        )
    return found
