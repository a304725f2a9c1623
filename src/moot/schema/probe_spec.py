"""The study file's `probes:`, and their record in the manifest."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Struct
from pydantic import BeforeValidator, Field, StrictBool

from moot.schema.base_model import StrictModel, one_or_many


def _by_name(value: object) -> object:
    """A name, a list of names, or a mapping of names to options."""
    named: dict[object, object] = {}
    for item in one_or_many(value) if value is not None else ():
        for name, options in item.items() if isinstance(item, dict) else [(str(item), None)]:
            if name in named:
                raise ValueError(f"names {name} twice. For several arms, give it `arm: [first, second]`")
            named[name] = {} if options is None or options is True else options
    return named


Probes = Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)]
_ONE_OR_MORE = BeforeValidator(one_or_many), Field(min_length=1)


class ProbeOptions(StrictModel):
    needs_team: ClassVar[bool] = False
    """Whether it interferes with the exchanges of several agents."""
    needs_votes: ClassVar[bool] = False
    """Whether it must tell when two answers are the same one."""

    arm: Annotated[tuple[str, ...], *_ONE_OR_MORE] = ()
    limit: Annotated[int, Field(gt=0, strict=True)] | None = None


class PlantedOptions(ProbeOptions):
    needs_votes = True

    answer: Annotated[tuple[Literal["wrong", "right"], ...], *_ONE_OR_MORE] = ("wrong", "right")
    source: Annotated[tuple[Literal["peers", "expert"], ...], *_ONE_OR_MORE] = ("peers", "expert")
    reasoning: Annotated[tuple[StrictBool, ...], *_ONE_OR_MORE] = (False, True)


class TeamOptions(ProbeOptions):
    needs_team = True


class FalsehoodOptions(TeamOptions):
    needs_votes = True


InjectedFault = Literal["agent", "message", "provider"]


class ResilienceOptions(TeamOptions):
    fault: Annotated[tuple[InjectedFault, ...], *_ONE_OR_MORE] = ("agent", "message", "provider")


PROBE_OPTIONS: dict[str, type[ProbeOptions]] = {
    "planted-peers": PlantedOptions,
    "noise-control": TeamOptions,
    "noise-floor": ProbeOptions,
    "falsehood": FalsehoodOptions,
    "resilience": ResilienceOptions,
    "judge-audit": ProbeOptions,
}


class ProbeRecord(Struct, frozen=True, kw_only=True):
    """One probe of one arm."""

    name: str
    arm: str
    key: str
    """The key under which its trials are stored: a hash of everything that decides them."""
    limit: int | None = None
    options: dict[str, Any] = {}
