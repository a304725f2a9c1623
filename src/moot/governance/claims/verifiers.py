"""Deterministic checks of a claim. Each records the sources that it read, so a change reruns only those affected."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from msgspec.structs import replace

from moot.governance.claims.expressions import ConditionEvaluator, ExpressionError, format_value
from moot.governance.claims.scope import Scope
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Check, Claim, Post, Quote, Verifiers
from moot.governance.state.role import Role
from moot.governance.state.source import Source

USER_CHECK_PREFIX = "verifier "
"""The prefix of a check's name when one of the user's verifiers made it."""
_FIGURE = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,40}(?:\.\d{1,40})?")


class TrackedSources(Mapping[str, Source]):
    """A mapping of the current sources that returns copies, and records which ids were accessed."""

    def __init__(self, board: Board) -> None:
        self._sources = board.sources
        self.accessed: dict[str, None] = {}
        self.transform: Callable[[Source], Source] = copy.deepcopy

    def __getitem__(self, name: str) -> Source:
        self.accessed[name] = None
        return self.transform(self._sources[name])

    def __iter__(self) -> Iterator[str]:
        self.accessed["*"] = None
        return iter(self._sources)

    def __len__(self) -> int:
        self.accessed["*"] = None
        return len(self._sources)


def run_check(name: str, verifier: Callable[[TrackedSources], Any], board: Board) -> Check:
    """Run one verifier. If it raises, or returns anything but a Check, the result is unverifiable."""
    sources = TrackedSources(board)
    try:
        check = verifier(sources)
        if not isinstance(check, Check):
            check = Check("unverifiable", f"The verifier returned {type(check).__name__}, not a Check.")
    except Exception as error:
        check = Check("unverifiable", f"The verifier failed: {type(error).__name__}: {error}")
    return replace(check, name=name, sources=tuple(sources.accessed))


def find_quote(quote: str, text: str) -> list[tuple[int, int]]:
    """Return the spans where a quote occurs, ignoring spacing. Part of a word or number does not match."""
    if not any(map(str.isalnum, quote)):
        return []
    words = quote.split()
    first, last = words[0][0], words[-1][-1]
    # Scripts without spaces have no word boundary to look for.
    before = r"(?<!\w)(?<!\d[.,])(?<!(?<!\w)-)" if first.isdigit() else r"(?<![A-Za-z])" * first.isalpha()
    after = r"(?![.,]?\d)" if last.isdigit() else r"(?![A-Za-z])" * last.isalpha()
    return [match.span() for match in re.finditer(before + r"\s+".join(map(re.escape, words)) + after, text)]


def check_quote(quote: Quote, post: Post, board: Board, sources: TrackedSources) -> Check:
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


def check_validity(name: str, board: Board, sources: TrackedSources) -> Check:
    source, (first, last) = sources[name], board.header.period
    period = f"on {first}" if first == last else f"from {first} to {last}"
    if source.valid_until and source.valid_until < first:
        return Check("contradicted", f"{name} expired on {source.valid_until}, so it was not valid {period}.")
    if source.valid_from and source.valid_from > last:
        return Check("contradicted", f"{name} took effect on {source.valid_from}, so it was not valid {period}.")
    if (source.valid_until or last) < last or (source.valid_from or first) > first:
        return Check("unverifiable", f"{name} was valid for only part of the time {period}.")
    return Check("verified", f"{name} was valid {period}.")


def _evaluate_as(calculation: str, sender: str | None, board: Board, sources: TrackedSources) -> ConditionEvaluator:
    """Evaluate on the sources as the sender sees them, or it could find hidden values from verdicts on guesses."""
    if sender is not None:
        role = next((role for role in board.config.roles if role.name == sender), Role(name=sender, owner=sender))
        sources.transform = Scope(board, role).redact
    return ConditionEvaluator(calculation, sources, scoped=sender is not None)


def _sender_role(post: Post) -> str | None:
    return None if post.by_person else post.sender


def check_calculation(post: Post, board: Board, sources: TrackedSources) -> Check:
    try:
        result = _evaluate_as(post.calculation, _sender_role(post), board, sources)
    except ExpressionError as error:
        return Check("unverifiable", f"Cannot recompute the calculation: {error}.")
    computed = "; ".join(result.computed)
    if not result.holds:
        return Check("contradicted", f"The calculation is wrong{': ' * bool(computed)}{computed}.")
    if not result.calculates:
        return Check("unverifiable", "The calculation computes nothing.")
    if result.operands:
        # Right arithmetic on invented figures proves nothing.
        texts = [sources[quote.source].text for quote in post.quotes if quote.source in sources]
        figures = {Fraction(figure.replace(",", "")) for text in texts for figure in _FIGURE.findall(text)}
        if invented := [operand for operand in result.operands if operand not in figures]:
            figure = format_value(invented[0])
            return Check("unverifiable", f"The arithmetic holds, but {figure} is in no quoted source.")
    return Check("verified", f"Recomputed{': ' * bool(computed)}{computed}.")


def rule_definitions(rule: str, sources: Mapping[str, Source]) -> list[tuple[str, int, str]]:
    """Return the source id, row and condition of each definition of a rule. Untrusted sources are ignored."""
    return [
        (name, number, row["condition"])
        for name, source in sources.items()
        if source.trust != "untrusted"
        for number, row in enumerate(source.rows, 1)
        if row.get("rule") == rule and "condition" in row
    ]


def check_rule(post: Post, board: Board, sources: TrackedSources) -> Check:
    definitions = rule_definitions(post.rule, board.sources)
    sources.accessed.update(dict.fromkeys([name for name, _, _ in definitions] or ["*"]))
    if len({condition for _, _, condition in definitions}) != 1:
        return Check("unverifiable", f"Trusted sources do not give one condition for rule {post.rule!r}.")
    _, line, condition = definitions[0]
    try:
        result = ConditionEvaluator(condition, sources)
    except ExpressionError as error:
        return Check("unverifiable", f"Cannot work out the condition of rule {post.rule}: {error}.")
    detail = f"The condition of rule {post.rule} {'holds' if result.holds else 'does not hold'}"
    return Check("verified" if result.holds else "contradicted", "; ".join([detail, *result.computed]) + ".", line=line)


def check_basis(name: str, board: Board, sources: TrackedSources) -> Check:
    basis = board.posts[name]
    sources.accessed.update(dict.fromkeys(source for check in basis.checks for source in check.sources))
    return Check(basis.verdict, f"It rests on {name}, which is {basis.verdict}.")


def cited_sources(claim: Claim, board: Board, role: str | None) -> list[str]:
    """Return the ids of the sources that a claim uses. Some may not exist."""
    sources = TrackedSources(board)
    definitions = rule_definitions(claim.rule, board.sources) if claim.rule else []
    for _, _, condition in definitions:
        with suppress(ExpressionError):
            ConditionEvaluator(condition, sources)
    if claim.calculation:
        with suppress(ExpressionError):
            _evaluate_as(claim.calculation, role, board, sources)
    quoted = (quote.source for quote in claim.quotes)
    return list(dict.fromkeys([*quoted, *(name for name, _, _ in definitions), *sources.accessed]))


def quotes_by_check(post: Post) -> dict[str, Quote]:
    """Return a claim's quotes, by the name of the check on each."""
    kinds = (("quote", post.quotes), ("counterquote", post.counterevidence))
    return {f"{kind} {number}": quote for kind, quotes in kinds for number, quote in enumerate(quotes, 1)}


def plan_checks(post: Post, board: Board, verifiers: Verifiers) -> dict[str, Callable[[TrackedSources], Check]]:
    """Return every check that applies to a claim, by name, without running any."""
    checks: dict[str, Callable[[TrackedSources], Check]] = {}
    for name, quote in quotes_by_check(post).items():
        checks[name] = partial(check_quote, quote, post, board)
    if post.calculation:
        checks["calculation"] = partial(check_calculation, post, board)
    if post.rule:
        checks["rule"] = partial(check_rule, post, board)
    existing = {check.name for check in post.checks}
    for name in dict.fromkeys([*map(source_id, post.cites), *cited_sources(post, board, _sender_role(post))]):
        source = board.sources.get(name)
        if source and (source.valid_from or source.valid_until or f"validity {name}" in existing):
            checks[f"validity {name}"] = partial(check_validity, name, board)
    for name in post.rests_on:
        checks[f"basis {name}"] = partial(check_basis, name, board)
    for name in post.verify:
        run = partial(verifiers[name], post) if name in verifiers else partial(_missing_verifier, name)
        checks[USER_CHECK_PREFIX + name] = run
    return checks


def _missing_verifier(name: str, sources: TrackedSources) -> Check:
    return Check("unverifiable", f"The verifier {name!r} is not available.")


def verify_claim(post: Post, board: Board, verifiers: Verifiers, *, changed: str | None = None) -> tuple[Check, ...]:
    """Run all the checks of a claim, or only those that the `changed` source affects."""
    unaffected = {check.name for check in post.checks if changed and not {changed, "*"} & set(check.sources)}
    checks = plan_checks(post, board, verifiers)
    return tuple(run_check(name, run, board) for name, run in checks.items() if name not in unaffected)
