"""The form in which a model states claims: its schema, its description and its validation."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from moot.governance.state.claim import KINDS, Claim, Kind, Quote
from moot.util.json_text import without_fence

_Text = Annotated[str, Meta(max_length=2000)]
_MOST_QUOTES = 8
ROOM_FOR_A_CLAIM = 200
"""The tokens that a claim with its proposition and confidence needs."""


class Malformed(Exception):
    pass


class _Quote(Struct, forbid_unknown_fields=True):
    source: _Text
    text: _Text


_Quotes = Annotated[list[_Quote], Meta(max_length=_MOST_QUOTES)]


class _Claim(Struct, forbid_unknown_fields=True):
    proposition: _Text = ""
    quotes: _Quotes = []
    value: _Text | int | float | None = None
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    kind: Kind = "fact"
    calculation: _Text | None = None
    rule: _Text | None = None
    objection: bool = False
    counterevidence: _Quotes = []
    verify: Annotated[list[_Text], Meta(max_length=8)] = []


class _Reply(Struct, forbid_unknown_fields=True):
    claims: list[_Claim]


@dataclass(frozen=True)
class Form:
    most: int = 1
    subject: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """Each value as the role sees it, and as it really is."""
    sources: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    verifiers: tuple[str, ...] = ()
    brief: bool = False
    """Asks only for a quote and the value, for a model with no room for more."""

    def schema(self) -> dict[str, Any]:
        """The lengths keep a small model from running on until it is cut off."""
        properties, required = self._brief_claim() if self.brief else self._whole_claim()
        claims = {"type": "array", "items": _object(properties, required), "maxItems": self.most}
        return _object({"claims": claims | {"minItems": int(bool(self.subject))}}, ["claims"])

    def _quotes(self, most: int, longest: int) -> dict[str, Any]:
        quote = _object({"source": _string(80, self.sources), "text": _string(longest)}, ["source", "text"])
        return {"type": "array", "items": quote, "maxItems": most}

    def _brief_claim(self) -> tuple[dict[str, Any], list[str]]:
        required = {"quotes": self._quotes(1, 80) | {"minItems": 1}, "value": _string(40, tuple(self.choices))}
        return required, list(required)

    def _whole_claim(self) -> tuple[dict[str, Any], list[str]]:
        quotes = self._quotes(3, 200)
        required = {
            "quotes": quotes,
            "proposition": _string(300) | {"minLength": 1},
            **({"value": _string(120, tuple(self.choices))} if self.subject else {}),
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
        }
        optional = {
            "kind": _string(0, KINDS),
            "calculation": _string(200),
            **({"rule": _string(0, self.rules)} if self.rules else {}),
            "objection": {"type": "boolean"},
            "counterevidence": quotes,
        }
        if self.verifiers:
            optional["verify"] = {"type": "array", "items": _string(0, self.verifiers), "maxItems": len(self.verifiers)}
        return required | optional, list(required)

    def description(self) -> str:
        value = f"one of: {'; '.join(self.choices)}" if self.choices else "as short as can be"
        if self.brief:
            return (
                'Reply with JSON alone, on one line: {"claims": [{"quotes": [{"source": its id, "text": a few words '
                f'copied exactly from it}}], "value": the {self.subject}, {value}}}]}}'
            )
        count = "one claim" if self.most == 1 else f"at most {self.most} claims"
        lines = [
            f'Reply with JSON alone: {{"claims": [...]}}, holding {count}. A claim has:',
            '"quotes": a list of {"source": its id, "text": words copied exactly from it}',
            '"proposition": what you claim, in one sentence',
            f'"value": the {self.subject}, {value}' if self.subject else "",
            '"confidence": from 0 to 1',
            "Only where they apply, add:",
            '"kind": fact, interpretation, criterion (what a policy requires) or missing (information that is lacking)',
            '"calculation": an equation to recompute, such as 12 * 3 == 36 or sum(SOURCE.FIELD) == 36',
            f'"rule": the rule whose condition holds ({", ".join(self.rules)})' if self.rules else "",
            '"objection": true if the claim is a reason not to act',
            '"counterevidence": quotes that speak against the claim',
            f'"verify": a list of further checks to run ({", ".join(self.verifiers)})' if self.verifiers else "",
        ]
        return "\n".join(filter(None, lines))

    def read(self, text: str) -> list[Claim]:
        try:
            claims = msgspec.json.decode(without_fence(text), type=_Reply).claims
        except (ValueError, RecursionError) as error:
            raise Malformed(f"{str(error)[:200]}.") from None
        if len(claims) > self.most:
            raise Malformed(f"It holds {len(claims)} claims, and the most is {self.most}.")
        read = [self._claim(claim) for claim in claims]
        if self.subject and not any(claim.value or claim.kind == "missing" for claim in read):
            raise Malformed("No claim has a value.")
        return read

    def problem(self, text: str) -> str | None:
        try:
            self.read(text)
        except Malformed as error:
            return str(error)
        return None

    def _claim(self, claim: _Claim) -> Claim:
        value = "" if claim.value is None or not self.subject else str(claim.value).strip()
        proposition = claim.proposition.strip() or (f"The {self.subject} is {value}." if self.brief and value else "")
        if not proposition:
            raise Malformed("A claim has no proposition.")
        if value and self.choices and value not in self.choices:
            raise Malformed(f"The value {value[:60]!r} is not one of those listed.")
        return Claim(
            proposition,
            kind=claim.kind,
            subject=self.subject,
            value=self.choices.get(value, value),
            quotes=[Quote(quote.source, quote.text) for quote in claim.quotes],
            calculation=(claim.calculation or "").strip(),
            rule=(claim.rule or "").strip(),
            confidence=claim.confidence,
            counterevidence=[Quote(quote.source, quote.text) for quote in claim.counterevidence],
            objection=claim.objection,
            verify=claim.verify,
        )


def _string(longest: int, choices: tuple[str, ...] = ()) -> dict[str, Any]:
    return {"type": "string", **({"enum": list(choices)} if choices else {"maxLength": longest})}


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
