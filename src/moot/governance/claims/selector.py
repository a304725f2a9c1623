"""Weighing verified evidence. Speakers are never counted."""

from collections.abc import Iterable

from msgspec import Struct

from moot.governance.state.board import Board
from moot.governance.state.claim import Post
from moot.governance.state.source import TRUSTS, Trust, lowest


class Support(Struct, frozen=True):
    """What stands behind one statement."""

    value: str
    claims: tuple[Post, ...]
    sources: tuple[str, ...]
    """Behind its live, verified claims. Two sources with the same content are one."""
    families: tuple[str, ...]
    weight: tuple[int, ...]
    """In order: the latest word of a person; authoritative, internal and untrusted sources; model families."""


class Selection(Struct, frozen=True):
    value: str | None
    """None if the selector abstains."""
    reason: str
    claims: tuple[Post, ...] = ()
    """The verified claims for that value."""
    dissent: tuple[Post, ...] = ()
    """The live claims for other values, whatever their verdict."""


def statement(post: Post) -> tuple[str, str]:
    """Equal for claims that say the same."""
    if post.value:
        return post.subject, " ".join(post.value.split())
    return post.subject, " ".join(post.proposition.casefold().split()).rstrip(".")


def sound(post: Post) -> bool:
    return post.state == "live" and post.verdict == "verified"


def support(board: Board, posts: Iterable[Post]) -> Support:
    claims = tuple(posts)
    verified = [post for post in claims if sound(post)]
    names: dict[str, str] = {}
    best: dict[str, Trust] = {}
    for post in verified:
        for source in (board.versions[version] for version in post.cites):
            content = " ".join(source.text.split())
            names.setdefault(content, source.id)
            trust = lowest([post.trust, source.trust])
            best[content] = min(best.get(content, trust), trust, key=TRUSTS.index)
    families = sorted({post.family for post in verified if post.family})
    said = {post.id for post in claims if post.by_person and post.state == "live" and post.verdict != "contradicted"}
    personal = max((place for place, name in enumerate(board.posts, 1) if name in said), default=0) if said else 0
    counts = (list(best.values()).count(trust) for trust in TRUSTS)
    weight = (personal, *counts, len(families), int(bool(verified)))
    return Support(statement(claims[0])[1], claims, tuple(names.values()), tuple(families), weight)


def sides(board: Board, posts: Iterable[Post]) -> list[Support]:
    """The claims grouped by what they say, the best supported first."""
    groups: dict[tuple[str, str], list[Post]] = {}
    for post in posts:
        groups.setdefault(statement(post), []).append(post)
    return sorted((support(board, group) for group in groups.values()), key=lambda side: side.weight, reverse=True)


def select(board: Board, subject: str) -> Selection:
    posts = [post for post in board.posts.values() if post.subject == subject and post.value and post.state == "live"]
    ranked = sides(board, posts)
    if not ranked or not any(ranked[0].weight):
        return Selection(None, "No claim about it is verified.", dissent=tuple(posts))
    best = ranked[0]
    if len(ranked) > 1 and ranked[1].weight == best.weight:
        return Selection(None, "The verified evidence is evenly split.", dissent=tuple(posts))
    return Selection(
        best.value,
        "A person gave it." if best.weight[0] else "It has the most verified evidence.",
        tuple(filter(sound, best.claims)),
        tuple(post for side in ranked[1:] for post in side.claims),
    )


def repeats(board: Board) -> dict[str, str]:
    """For each claim that brings no source new to its statement, the claim that it repeats."""
    first: dict[tuple[str, str], tuple[str, set[str]]] = {}
    found = {}
    for post in board.posts.values():
        if post.state == "live":
            hashes = {board.versions[version].hash for version in post.cites}
            earliest, known = first.setdefault(statement(post), (post.id, set()))
            if earliest != post.id and hashes <= known:
                found[post.id] = earliest
            known |= hashes
    return found
