"""Putting sources and claims on the board."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NoReturn

from msgspec.structs import replace

from moot.governance import events as e
from moot.governance.claims.expressions import fields_named
from moot.governance.claims.scope import Scope
from moot.governance.claims.verifiers import Verifier, cited, verify
from moot.governance.state.action import Refused
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim, Post
from moot.governance.state.role import Role
from moot.governance.state.source import Source
from moot.governance.transaction import Transaction
from moot.util.errors import MootError

Verifiers = Mapping[str, Verifier]


def add_source(transaction: Transaction, source: Source, own: Verifiers, *, person: str = "") -> None:
    """Adding again what the application last added does nothing, so a rerun never undoes a person's correction."""
    if not isinstance(source, Source):
        raise MootError(f"A source should be a Source(id, content), not a {type(source).__name__}.")
    board = transaction.board
    added = [entry.event for entry in board.entries if isinstance(entry.event, e.Added)]
    earlier = [event.source for event in added if event.source.id == source.id and (person or not event.person)]
    if earlier and earlier[-1] == source:
        return
    transaction.add(e.Added(source, source.hash, person))
    for post in board.posts.values():
        if post.state != "superseded" and (checks := verify(post, board, own, changed=source.id)):
            transaction.add(e.Checked(post.id, checks))


def show(transaction: Transaction, scope: Scope, posts: Sequence[Post] = ()) -> None:
    """Record that a role has been given its sources, and these claims."""
    transaction.add_once(scope.transfer(list(posts)))


def block(transaction: Transaction, role: str, breach: Literal["scope", "flood", "claim"], detail: str) -> NoReturn:
    transaction.add_once(e.Blocked(role, breach, detail))
    raise Refused(f"Role {role} was stopped: {detail}")


def require_room(transaction: Transaction, role: Role) -> None:
    if sum(post.sender == role.name for post in transaction.board.posts.values()) >= role.max_posts:
        block(transaction, role.name, "flood", f"it has used all its {role.max_posts} posts.")


def _fields(claim: Claim) -> dict[str, Any]:
    return {name: getattr(claim, name) for name in Claim.__struct_fields__}


def _cites(claim: Claim, board: Board, role: str | None) -> tuple[str, ...]:
    """The versions that the sender saw, which may have been superseded while it was thinking."""
    seen = {version.partition("@")[0]: version for version in board.shown.get(role or "", {})}
    named = cited(claim, board, role)
    return tuple(seen.get(name) or board.current[name] for name in named if name in board.current)


def _require_in_scope(transaction: Transaction, role: Role, claim: Claim) -> None:
    board, scope = transaction.board, Scope(transaction.board, role)
    # A rule's condition is the institution's own, and is worked out on the full sources.
    named = [*cited(replace(claim, rule=""), board, role.name), *(quote.source for quote in claim.counterevidence)]
    for name in named:
        if name in board.current and board.current[name] not in scope.views:
            block(transaction, role.name, "scope", f"it cited {name}, which it may not read.")
    for name in cited(Claim(claim.proposition, calculation=claim.calculation), board, role.name):
        hidden = scope.hidden_fields(board.sources[name]) if name in board.current else set()
        for field in sorted(hidden & fields_named(claim.calculation)):
            block(transaction, role.name, "scope", f"it calculated with {name}.{field}, which it may not read.")
    posts = board.posts
    for name in [*claim.rests_on, *filter(None, [claim.supersedes])]:
        if name not in posts:
            block(transaction, role.name, "claim", f"it referred to {name[:40]!r}, which is no claim of this case.")
    if claim.supersedes and posts[claim.supersedes].sender != role.name:
        block(transaction, role.name, "claim", f"it tried to withdraw {claim.supersedes}, which is not its own.")


def post_claim(
    transaction: Transaction, role: Role, claim: Claim, own: Verifiers, *, model: str = "", family: str = ""
) -> Post:
    """The role has been shown its sources already. Posting the same claim again returns the first."""
    board = transaction.board
    claim = replace(claim, verify=tuple(dict.fromkeys([*role.verify, *claim.verify])))
    read = tuple(dict.fromkeys([*board.read_by(role.name), *claim.rests_on]))
    for post in board.posts.values():
        same = post.sender == role.name and _fields(post) == _fields(claim)
        if same and (post.state != "expired" or post.read == read):
            return post
    require_room(transaction, role)
    _require_in_scope(transaction, role, claim)
    post = Post(
        **_fields(claim),
        id=f"c{len(board.posts) + 1}",
        sender=role.name,
        trust=board.trust_of(read),
        model=model,
        family=family,
        calibration=role.calibration,
        tools=tuple(dict.fromkeys(board.tools.get(role.name, {}).values())),
        read=read,
        cites=_cites(claim, board, role.name),
    )
    return _place(transaction, post, own)


def post_correction(transaction: Transaction, person: str, claim: Claim, own: Verifiers) -> Post:
    board = transaction.board
    for name in [*claim.rests_on, *filter(None, [claim.supersedes])]:
        if name not in board.posts:
            raise MootError(f"Case {board.case!r} has no claim {name!r}.")
    if claim.value and not claim.supersedes:
        own_word = (p for p in reversed(board.posts.values()) if p.by_person and p.sender == person and p.value)
        claim = replace(claim, supersedes=next((p.id for p in own_word if p.subject == claim.subject), None))
    post = Post(
        **_fields(claim),
        id=f"c{len(board.posts) + 1}",
        sender=person,
        trust="internal",
        by_person=True,
        cites=_cites(claim, board, None),
    )
    return _place(transaction, post, own)


def _place(transaction: Transaction, post: Post, own: Verifiers) -> Post:
    transaction.add(e.Posted(post))
    if checks := verify(post, transaction.board, own):
        transaction.add(e.Checked(post.id, checks))
    return transaction.board.posts[post.id]
