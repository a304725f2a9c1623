"""An environment's own `review`, which scores a conversation where no gold could."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from moot.grading.results import AskModel
from moot.records.call import Message
from moot.records.run_log import Event, Review, SubScore
from moot.util.errors import MootError
from moot.util.text import replace_surrogates

_LARGEST = 1e9
_End = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]


class _Returned(Struct, forbid_unknown_fields=True):
    score: Annotated[float, Meta(ge=0, le=1)] | None
    scores: dict[str, float] = {}
    harms: dict[str, bool] = {}
    detail: str = ""


class OwnReview:
    def __init__(self, name: str, cls: Any) -> None:
        self._name = name
        parameters = list(inspect.signature(cls.review).parameters) if inspect.iscoroutinefunction(cls.review) else []
        self.asks = parameters[2:] == ["ask"]
        if len(parameters) != 2 + self.asks:
            raise MootError(
                f"review() of {name} should be `async def review(self, conversation)`, with a further parameter `ask` "
                "if it needs the grading model. If it is not meant to score runs, rename it."
            )
        try:
            self._ranges = msgspec.convert(getattr(cls, "score_ranges", {}), dict[str, tuple[_End, _End]])
        except msgspec.ValidationError as error:
            raise MootError(f"`score_ranges` of {name} should give each name its (lowest, highest): {error}.") from None
        for score, (lowest, highest) in self._ranges.items():
            if lowest >= highest:
                raise MootError(f"In `score_ranges` of {name}, {score!r} should run from a lower number to a higher.")

    def arguments(self, events: Sequence[Event], ask: AskModel | None) -> tuple[list[Message], dict[str, Any]]:
        """Only what was said aloud is passed on, so that a review cannot tell which arm it is scoring."""
        said = [
            Message("user" if event.kind == "user" else "assistant", event.text)
            for event in events
            if event.kind in ("user", "reply")
        ]
        return said, {"ask": ask} if self.asks else {}

    def read(self, returned: object) -> Review:
        try:
            found = msgspec.convert(returned, _Returned)
        except msgspec.ValidationError as error:
            raise MootError(
                f"review() of {self._name} should return a dict with a `score` from 0 to 1 or None, and perhaps "
                f"`scores`, `harms` and `detail`: {error}."
            ) from None
        return Review(
            score=found.score,
            undecided=found.score is None,
            scores=self._with_ranges(found.scores),
            harms={name: float(happened) for name, happened in found.harms.items()},
            detail=replace_surrogates(found.detail),
        )

    def _with_ranges(self, scores: Mapping[str, float]) -> dict[str, SubScore]:
        for name, value in scores.items():
            if name not in self._ranges:
                raise MootError(f"review() of {self._name} gave a score for {name!r}. Add it to `score_ranges`.")
            lowest, highest = self._ranges[name]
            if not lowest <= value <= highest:
                raise MootError(
                    f"review() of {self._name} gave {value:g} for {name!r}, which runs from {lowest:g} to {highest:g}."
                )
        return {name: SubScore(scores[name], *ends) for name, ends in self._ranges.items() if name in scores}
