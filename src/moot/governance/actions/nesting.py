"""How deeply a policy nests, read from its text. Cedar's parser recurses without a limit, and can crash the process."""

import re
from itertools import accumulate

from moot.util.errors import MootError
from moot.util.limits import MAX_POLICY_NESTING, MAX_POLICY_OPERATORS

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|//[^\n\r]*', re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||[-+*.\[]|\b(?:when|unless)\b")


def mask_literals(text: str) -> str:
    """Return Cedar or JSON with its strings and comments masked. Every other character keeps its position."""
    return _STRING_OR_COMMENT.sub(lambda found: (" " if found[0][0] == "/" else "_") * len(found[0]), text)


def bracket_depth(masked: str) -> int:
    return max(accumulate(1 if mark in "([{" else -1 for mark in re.findall(r"[][(){}]", masked)), default=0)


def nesting(masked: str) -> int:
    """Return an upper bound on how deeply a statement's brackets and `if`s nest."""
    return bracket_depth(masked) + len(re.findall(r"\bif\b", masked))


def require_parsable_depth(policy: str) -> None:
    for number, statement in enumerate(mask_literals(policy).split(";"), 1):
        if nesting(statement) > MAX_POLICY_NESTING or len(_OPERATOR.findall(statement)) > MAX_POLICY_OPERATORS:
            raise MootError(
                f"Statement {number} of the policy nests more than {MAX_POLICY_NESTING} deep, or has more than "
                f"{MAX_POLICY_OPERATORS:,} operators. Split it, or use a set of values."
            )
