"""Governed teams: agents exchange claims that can be checked, and authority lies outside them.

These names are public. Every module of this package is internal. See docs/governance.md.
"""

from moot.governance.action import Action, Effect, Refused, Ruling
from moot.governance.approver import Approver
from moot.governance.blockers import OpenException
from moot.governance.case import Case
from moot.governance.claim import Check, Claim, Post, Quote
from moot.governance.docket import Docket
from moot.governance.role import Role
from moot.governance.selector import Selection
from moot.governance.source import Source

__all__ = [
    "Action",
    "Approver",
    "Case",
    "Check",
    "Claim",
    "Docket",
    "Effect",
    "OpenException",
    "Post",
    "Quote",
    "Refused",
    "Role",
    "Ruling",
    "Selection",
    "Source",
]
