"""A case's proposed action as an approver meets it: in words, what stops it, and the values that they can change."""

import re

from moot.governance.actions import gateway
from moot.governance.actions.blockers import open_exceptions
from moot.governance.claims.selector import select
from moot.governance.state import events as e
from moot.governance.state.board import Board
from moot.governance.state.claim import Check

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


def _texts(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def mentions(words: str, value: str) -> bool:
    """Whether the words hold the whole value, and not just a longer number or name that it is part of."""
    words, value = words.casefold(), value.casefold()
    return value in words and bool(re.search(rf"(?<![\w:.,-]){re.escape(value)}(?![\w-]|[.,:]\w)", words))


def describe_action(board: Board) -> str:
    """Return the action's purpose, with each number or decided value among its arguments that the purpose omits."""
    if (action := board.action) is None:
        return ""
    purpose, posts = action.purpose.strip().rstrip(".") or action.name, board.posts.values()
    decided = {post.value for post in posts if post.value}.union(*board.choices.values())
    subjects, omitted = {post.subject for post in posts if post.value}, []
    stated = [text for value in action.arguments.values() for text in _texts(value) if mentions(purpose, text)]
    for name, value in action.arguments.items():
        for text in _texts(value):
            matters = name in subjects or text in decided or isinstance(value, int) or _NUMBER.fullmatch(text)
            # The name "Studio 54" does not state the amount 54.
            hidden = any(len(other) > len(text) and mentions(other, text) for other in stated)
            if matters and (hidden or text not in stated):
                omitted.append(f"{name}: {text}")
    return f"{purpose} ({', '.join(omitted)})" if omitted else purpose


def last_check(board: Board) -> Check | None:
    """Return what the effect's own check last said of the present action."""
    digest = board.action.hash if board.action else None
    return next((event.check for event in reversed(board.events(e.GatewayRuled)) if event.action == digest), None)


def denial(board: Board, check: Check | None) -> str:
    """Return why no approval can release the action, or ""."""
    if (action := board.action) is None:
        return ""
    ruling = gateway.authorise(board, action, check)
    return " ".join(ruling.reasons) if ruling.outcome == "denied" else ""


def proposed_value(board: Board, subject: str) -> str | None:
    """Return the value that the action gives a subject: its argument of that name, or its one choice among them."""
    arguments = board.action.arguments if board.action else {}
    if subject in arguments and not isinstance(arguments[subject], list):
        return str(arguments[subject])
    given = {text for value in arguments.values() for text in _texts(value)}
    found = given.intersection(board.choices.get(subject, ()))
    return found.pop() if len(found) == 1 else None


def is_unchanged(board: Board, subject: str, value: str) -> bool:
    """Whether the action has this value already, and nothing on the board is about to give it another."""
    settled = not board.awaits_follow_up and select(board, subject).value in (None, value)
    return settled and proposed_value(board, subject) == value


def pickers(board: Board) -> dict[str, list[str]]:
    """Return the other choices for each subject that the action depends on, or that is missing."""
    posts, choices = board.posts, board.choices
    missing = {posts[found.claims[0]].subject for found in open_exceptions(board) if found.kind == "missing"}
    corrected = {post.subject for post in board.live_posts if post.by_person}
    subjects = [name for name in choices if proposed_value(board, name) or name in missing | corrected]
    result = {}
    for subject in subjects or choices:
        present = proposed_value(board, subject)
        hidden = present if present and is_unchanged(board, subject, present) else None
        result[subject] = [value for value in choices[subject] if value != hidden]
    return {subject: values for subject, values in result.items() if values}
