"""Roles: what an agent may read, use and propose."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from moot.util.errors import MootError


class Role(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Whatever a role is not given here, it does not have."""

    name: str
    owner: str
    """Who answers for the role. They cannot approve what it proposes."""
    model: str | None = None
    """None for a role played by your own code."""
    instructions: str = ""
    reads: dict[str, Literal["*"] | Sequence[str]] = {}
    """Source ids, or patterns such as `invoice-*`, each with its readable fields, or "*" for all."""
    pseudonyms: Sequence[str] = ()
    """Fields whose values the role meets only as stable stand-ins, wherever they occur."""
    hears: Sequence[str] = ()
    """Roles whose claims it is shown, scrubbed, although they have read what it may not."""
    tools: Sequence[str] = ()
    actions: Sequence[str] = ()
    verify: Sequence[str] = ()
    """Your own verifiers that run on each of its claims, whether it asks or not."""
    calibration: str = ""
    """Where its stated confidence was measured."""
    max_posts: int = 8
    repairs: int = 1
    timeout: float = 300.0
    fallback: str | None = None
    """The role that is asked when this one fails. Without one, the case goes to a person."""

    def __post_init__(self) -> None:
        if not self.name.strip() or not self.owner.strip():
            raise MootError(f"Role {self.name!r} needs both a name and an owner.")
        for key in ("pseudonyms", "hears", "tools", "actions", "verify"):
            force_setattr(self, key, names(getattr(self, key), f"{key} of role {self.name!r}"))
        if not isinstance(self.reads, dict):
            raise MootError(f'reads of role {self.name!r} should map each source to its fields, or to "*".')
        reads = {
            pattern: fields if fields == "*" else names(fields, f"reads[{pattern!r}] of role {self.name!r}")
            for pattern, fields in self.reads.items()
        }
        force_setattr(self, "reads", reads)
        if self.max_posts < 0 or self.repairs < 0 or not self.timeout > 0:
            raise MootError(f"Role {self.name!r} needs max_posts and repairs of 0 or more, and a timeout above 0.")

    def fields_of(self, source: str) -> Literal["*"] | Sequence[str]:
        """An exact id outranks any pattern. Where several patterns fit, the role reads what all of them allow."""
        if source in self.reads:
            return self.reads[source]
        grants = [fields for pattern, fields in self.reads.items() if fnmatchcase(source, pattern)]
        if not grants:
            return ()
        limits = [set(fields) for fields in grants if fields != "*"]
        return sorted(set.intersection(*limits)) if limits else "*"


def names(given: Sequence[str], place: str) -> tuple[str, ...]:
    if isinstance(given, str) or not all(isinstance(name, str) for name in given):
        raise MootError(f"{place} should be a list of names, not {given!r}.")
    return tuple(given)
