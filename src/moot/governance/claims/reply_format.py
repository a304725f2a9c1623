"""The format in which a model returns claims: its JSON schema, its description in the prompt, and its parser."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from moot.governance.state.claim import KINDS, Claim, Kind, Quote
from moot.util.json_text import without_fence

_Text = Annotated[str, Meta(max_length=2000)]
_MAX_QUOTES = 8
FULL_CLAIM_TOKENS = 200
"""The tokens needed for a full claim, with its proposition and confidence."""


class MalformedReply(Exception):
    """A reply does not hold valid claims. The message says why."""


class _Quote(Struct, forbid_unknown_fields=True):
    source: _Text
    text: _Text


_Quotes = Annotated[list[_Quote], Meta(max_length=_MAX_QUOTES)]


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


class _ClaimsReply(Struct, forbid_unknown_fields=True):
    claims: list[_Claim]


@dataclass(frozen=True)
class ClaimFormat:
    max_claims: int = 1
    subject: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """Maps each choice as the role sees it to its real value."""
    sources: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    verifiers: tuple[str, ...] = ()
    brief: bool = False
    """Whether to ask only for a quote and the value, for a model with a small token limit."""

    def schema(self) -> dict[str, Any]:
        """Return the JSON schema. Its length limits keep a small model from writing until it is cut off."""
        claim = self._brief_claim_schema() if self.brief else self._full_claim_schema()
        return _object_schema({"claims": _array_schema(claim, self.max_claims) | {"minItems": int(bool(self.subject))}})

    def _quotes_schema(self, max_items: int, max_length: int) -> dict[str, Any]:
        quote = {"source": _string_schema(80, self.sources), "text": _string_schema(max_length)}
        return _array_schema(_object_schema(quote), max_items)

    def _brief_claim_schema(self) -> dict[str, Any]:
        quotes = self._quotes_schema(1, 80) | {"minItems": 1}
        return _object_schema({"quotes": quotes, "value": _string_schema(40, tuple(self.choices))})

    def _full_claim_schema(self) -> dict[str, Any]:
        quotes = self._quotes_schema(3, 200)
        required = {
            "quotes": quotes,
            "proposition": _string_schema(300) | {"minLength": 1},
            **({"value": _string_schema(120, tuple(self.choices))} if self.subject else {}),
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
        }
        optional = {
            "kind": _string_schema(0, KINDS),
            "calculation": _string_schema(200),
            **({"rule": _string_schema(0, self.rules)} if self.rules else {}),
            "objection": {"type": "boolean"},
            "counterevidence": quotes,
        }
        if self.verifiers:
            optional["verify"] = _array_schema(_string_schema(0, self.verifiers), len(self.verifiers))
        return _object_schema(required, **optional)

    def description(self) -> str:
        value = f"one of: {'; '.join(self.choices)}" if self.choices else "as short as can be"
        if self.brief:
            return (
                'Reply with JSON alone, on one line: {"claims": [{"quotes": [{"source": its id, "text": a few words '
                f'copied exactly from it}}], "value": the {self.subject}, {value}}}]}}'
            )
        count = "one claim" if self.max_claims == 1 else f"at most {self.max_claims} claims"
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

    def parse(self, text: str) -> list[Claim]:
        try:
            claims = msgspec.json.decode(without_fence(text), type=_ClaimsReply).claims
        except (ValueError, RecursionError) as error:
            raise MalformedReply(f"{str(error)[:200]}.") from None
        if len(claims) > self.max_claims:
            raise MalformedReply(f"It holds {len(claims)} claims, and the most is {self.max_claims}.")
        parsed = [self._to_claim(claim) for claim in claims]
        if self.subject and not any(claim.value or claim.kind == "missing" for claim in parsed):
            raise MalformedReply("No claim has a value.")
        return parsed

    def find_error(self, text: str) -> str | None:
        try:
            self.parse(text)
        except MalformedReply as error:
            return str(error)
        return None

    def _to_claim(self, claim: _Claim) -> Claim:
        value = "" if claim.value is None or not self.subject else str(claim.value).strip()
        proposition = claim.proposition.strip() or (f"The {self.subject} is {value}." if self.brief and value else "")
        if not proposition:
            raise MalformedReply("A claim has no proposition.")
        if value and self.choices and value not in self.choices:
            raise MalformedReply(f"The value {value[:60]!r} is not one of those listed.")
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


def _string_schema(max_length: int, choices: tuple[str, ...] = ()) -> dict[str, Any]:
    return {"type": "string", **({"enum": list(choices)} if choices else {"maxLength": max_length})}


def _array_schema(items: dict[str, Any], max_items: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": max_items}


def _object_schema(required: dict[str, Any], **optional: object) -> dict[str, Any]:
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
