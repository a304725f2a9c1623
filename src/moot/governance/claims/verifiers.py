"""Deterministic checks of a claim. Each notes what it looked up, so that a change reruns only those it affects."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from msgspec.structs import replace

from moot.governance.claims.expressions import Evaluation, Uncomputable, show
from moot.governance.claims.scope import Scope
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Check, Claim, Post, Quote
from moot.governance.state.role import Role
from moot.governance.state.source import Source

Verifier = Callable[[Claim, Mapping[str, Source]], Check]
OWN = "verifier "
"""Starts the name of a check made by one of the application's verifiers."""
_FIGURE = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,40}(?:\.\d{1,40})?")


class Lookups(Mapping[str, Source]):
    """The current sources, as copies, remembering which were asked for."""

    def __init__(self, board: Board) -> None:
        self._sources = board.sources
        self.asked: dict[str, None] = {}
        self.seen_as: Callable[[Source], Source] = copy.deepcopy

    def __getitem__(self, name: str) -> Source:
        self.asked[name] = None
        return self.seen_as(self._sources[name])

    def __iter__(self) -> Iterator[str]:
        self.asked["*"] = None
        return iter(self._sources)

    def __len__(self) -> int:
        self.asked["*"] = None
        return len(self._sources)


def run_check(name: str, verifier: Callable[[Lookups], Any], board: Board) -> Check:
    """A verifier that breaks has verified nothing."""
    sources = Lookups(board)
    try:
        check = verifier(sources)
        if not isinstance(check, Check):
            check = Check("unverifiable", f"The verifier returned {type(check).__name__}, not a Check.")
    except Exception as error:
        check = Check("unverifiable", f"The verifier failed: {type(error).__name__}: {error}")
    return replace(check, name=name, sources=tuple(sources.asked))


def find_quote(quote: str, text: str) -> list[tuple[int, int]]:
    """Where the words stand, whatever the spacing. Part of a word or of a number is no quote."""
    if not any(map(str.isalnum, quote)):
        return []
    words = quote.split()
    first, last = words[0][0], words[-1][-1]
    # Scripts without spaces have no word boundary to look for.
    before = r"(?<!\w)(?<!\d[.,])(?<!(?<!\w)-)" if first.isdigit() else r"(?<![A-Za-z])" * first.isalpha()
    after = r"(?![.,]?\d)" if last.isdigit() else r"(?![A-Za-z])" * last.isalpha()
    return [found.span() for found in re.finditer(before + r"\s+".join(map(re.escape, words)) + after, text)]


def check_quote(quote: Quote, post: Post, board: Board, sources: Lookups) -> Check:
    if quote.source not in sources:
        return Check("unverifiable", f"There is no source {quote.source!r}.")
    text = board.text_shown(post.sender, board.current[quote.source])
    lines = [1 + text.count("\n", 0, start) for start, _ in find_quote(quote.text, text)]
    if not lines:
        return Check("contradicted", f"The quote is not in {quote.source}.")
    if quote.line is not None and quote.line not in lines:
        return Check("contradicted", f"The quote is at line {lines[0]} of {quote.source}, not at line {quote.line}.")
    line = quote.line or lines[0]
    return Check("verified", f"The quote is at line {line} of {quote.source}.", line=line)


def check_validity(name: str, board: Board, sources: Lookups) -> Check:
    source, (first, last) = sources[name], board.opened.period
    period = f"on {first}" if first == last else f"from {first} to {last}"
    if source.valid_until and source.valid_until < first:
        return Check("contradicted", f"{name} expired on {source.valid_until}, so it was not valid {period}.")
    if source.valid_from and source.valid_from > last:
        return Check("contradicted", f"{name} took effect on {source.valid_from}, so it was not valid {period}.")
    if (source.valid_until or last) < last or (source.valid_from or first) > first:
        return Check("unverifiable", f"{name} was valid for only part of the time {period}.")
    return Check("verified", f"{name} was valid {period}.")


def _evaluated(calculation: str, sender: str | None, board: Board, sources: Lookups) -> Evaluation:
    """On the sources as a role sees them. Else the verdict would tell it what is hidden, one guess at a time."""
    if sender is not None:
        role = next((role for role in board.setup.roles if role.name == sender), Role(name=sender, owner=sender))
        sources.seen_as = Scope(board, role).narrowed
    return Evaluation(calculation, sources, scoped=sender is not None)


def _role_of(post: Post) -> str | None:
    return None if post.by_person else post.sender


def check_calculation(post: Post, board: Board, sources: Lookups) -> Check:
    try:
        found = _evaluated(post.calculation, _role_of(post), board, sources)
    except Uncomputable as error:
        return Check("unverifiable", f"Cannot recompute the calculation: {error}.")
    computed = "; ".join(found.computed)
    if not found.holds:
        return Check("contradicted", f"The calculation is wrong{': ' * bool(computed)}{computed}.")
    if not found.calculates:
        return Check("unverifiable", "The calculation computes nothing.")
    if found.operands:
        # Right arithmetic on invented figures proves nothing.
        texts = [sources[quote.source].text for quote in post.quotes if quote.source in sources]
        figures = {Fraction(figure.replace(",", "")) for text in texts for figure in _FIGURE.findall(text)}
        if invented := [operand for operand in found.operands if operand not in figures]:
            return Check("unverifiable", f"The arithmetic holds, but {show(invented[0])} is in no quoted source.")
    return Check("verified", f"Recomputed{': ' * bool(computed)}{computed}.")


def rule_holders(rule: str, sources: Mapping[str, Source]) -> list[tuple[str, int, str]]:
    """The source, row and condition of each statement of a rule. An untrusted source cannot lay one down."""
    return [
        (name, number, row["condition"])
        for name, source in sources.items()
        if source.trust != "untrusted"
        for number, row in enumerate(source.rows, 1)
        if row.get("rule") == rule and "condition" in row
    ]


def check_rule(post: Post, board: Board, sources: Lookups) -> Check:
    holders = rule_holders(post.rule, board.sources)
    sources.asked.update(dict.fromkeys([name for name, _, _ in holders] or ["*"]))
    if len({condition for _, _, condition in holders}) != 1:
        return Check("unverifiable", f"Trusted sources do not give one condition for rule {post.rule!r}.")
    _, line, condition = holders[0]
    try:
        found = Evaluation(condition, sources)
    except Uncomputable as error:
        return Check("unverifiable", f"Cannot work out the condition of rule {post.rule}: {error}.")
    detail = f"The condition of rule {post.rule} {'holds' if found.holds else 'does not hold'}"
    return Check("verified" if found.holds else "contradicted", "; ".join([detail, *found.computed]) + ".", line=line)


def check_basis(name: str, board: Board, sources: Lookups) -> Check:
    basis = board.posts[name]
    sources.asked.update(dict.fromkeys(source for check in basis.checks for source in check.sources))
    return Check(basis.verdict, f"It rests on {name}, which is {basis.verdict}.")


def cited(claim: Claim, board: Board, role: str | None) -> list[str]:
    """The ids of the sources that a claim draws on. Some may not exist."""
    sources = Lookups(board)
    holders = rule_holders(claim.rule, board.sources) if claim.rule else []
    for _, _, condition in holders:
        with suppress(Uncomputable):
            Evaluation(condition, sources)
    if claim.calculation:
        with suppress(Uncomputable):
            _evaluated(claim.calculation, role, board, sources)
    return list(dict.fromkeys([*(q.source for q in claim.quotes), *(name for name, _, _ in holders), *sources.asked]))


def plan(post: Post, board: Board, own: Mapping[str, Verifier]) -> dict[str, Callable[[Lookups], Check]]:
    """Every check that applies to a claim, by name."""
    checks: dict[str, Callable[[Lookups], Check]] = {}
    for label, quotes in (("quote", post.quotes), ("counterquote", post.counterevidence)):
        for number, quote in enumerate(quotes, 1):
            checks[f"{label} {number}"] = partial(check_quote, quote, post, board)
    if post.calculation:
        checks["calculation"] = partial(check_calculation, post, board)
    if post.rule:
        checks["rule"] = partial(check_rule, post, board)
    had = {check.name for check in post.checks}
    for name in dict.fromkeys([*map(source_id, post.cites), *cited(post, board, _role_of(post))]):
        source = board.sources.get(name)
        if source and (source.valid_from or source.valid_until or f"validity {name}" in had):
            checks[f"validity {name}"] = partial(check_validity, name, board)
    for name in post.rests_on:
        checks[f"basis {name}"] = partial(check_basis, name, board)
    for name in post.verify:
        checks[OWN + name] = partial(own[name], post) if name in own else partial(_absent, name)
    return checks


def _absent(name: str, sources: Lookups) -> Check:
    return Check("unverifiable", f"The verifier {name!r} is not available.")


def verify(post: Post, board: Board, own: Mapping[str, Verifier], *, changed: str | None = None) -> tuple[Check, ...]:
    """All the checks of a claim, or only those that a changed source affects."""
    settled = {check.name for check in post.checks if changed and not {changed, "*"} & set(check.sources)}
    return tuple(run_check(name, run, board) for name, run in plan(post, board, own).items() if name not in settled)
