"""Requests that are meant for a person are still referred when their arm fails. No fallback may answer them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from moot.design.arms import Arm
from moot.protocols.outcome import make_outcome
from moot.protocols.routing.reasons import MissingField, TaskClassifier
from moot.protocols.routing.router import referral_decision
from moot.records.turn import Outcome
from moot.serving.chat_request import ChatRequest, HttpError, bad_request
from moot.util.errors import MootError


class HumanHandoff:
    def __init__(self, chain: Mapping[str, Arm], base: Path, notify: Callable[[str], None]) -> None:
        routed = {name: arm.options.get("person") for name, arm in chain.items() if arm.protocol.traits.refers}
        self._classifiers = {name: TaskClassifier(spec, base) for name, spec in routed.items() if spec}
        self._notify = notify

    async def referral_for(self, arm: str, request: ChatRequest) -> Outcome | None:
        """The referral that the arm would have made, or None. Raises if the request cannot be classified."""
        try:
            if arm in self._classifiers and await self._classifiers[arm].matches(request.question, request.preamble):
                return make_outcome(request.question.id, [], referral_decision([]))
        except MissingField as error:
            raise bad_request(str(error), "moot.fields") from None
        except MootError as error:
            self._notify(f"{arm}: {error}")
            raise HttpError(500, "internal_error", "It is unknown whether this request needs a person.") from None
        return None
