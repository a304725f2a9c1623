"""A class of requests that is for a person stays so when its arm cannot reply. No fallback may answer one."""

from collections.abc import Callable, Mapping
from pathlib import Path

from moot.design.arms import Arm
from moot.protocols.outcome import make_outcome
from moot.protocols.routed import referral
from moot.protocols.routed_reasons import Classifier, MissingField
from moot.records.turn import Outcome
from moot.serving.errors import HttpError
from moot.serving.questions import Asked
from moot.util.errors import MootError


class Referrals:
    def __init__(self, chain: Mapping[str, Arm], base: Path, notify: Callable[[str], None]) -> None:
        routed = {name: arm.options.get("person") for name, arm in chain.items() if arm.protocol.traits.refers}
        self._classes = {name: Classifier(given, base) for name, given in routed.items() if given}
        self._notify = notify

    async def instead_of(self, arm: str, asked: Asked) -> Outcome | None:
        """The referral that the arm would have made. If nobody can tell, the request is refused."""
        try:
            if arm in self._classes and await self._classes[arm].holds(asked.question, asked.preamble):
                return make_outcome(asked.question.id, [], referral([]))
        except MissingField as error:
            raise HttpError(400, "invalid_request", str(error), param="moot.fields") from None
        except MootError as error:
            self._notify(f"{arm}: {error}")
            raise HttpError(500, "internal_error", "It is unknown whether this request needs a person.") from None
        return None
