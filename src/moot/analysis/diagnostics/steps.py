"""How answers change. A step is one agent going from one round to the next."""

from typing import Literal

import numpy as np
from msgspec import Struct

from moot.analysis.diagnostics.grid import FULL_MARKS, INVALID, AnswerGrid
from moot.analysis.figures import Figure, Flags
from moot.analysis.intervals import Floats

Start = Literal["right", "wrong", "no answer"]
Peers = Literal["agreed with it", "agreed on a right answer", "agreed on a wrong answer", "were split", "were unheard"]


class Switching(Struct, frozen=True):
    """What agents did from one start, given what their peers said. Kept, switched and unanswered add up to 1."""

    start: Start
    peers: Peers
    kept: Figure
    switched: Figure
    unanswered: Figure
    ended_right: Figure


def step_figures(grid: AnswerGrid, within: Flags | bool = True) -> dict[str, Figure]:
    """Figures on how agents changed their answers. `within` selects steps, such as one round's or one seat's."""
    rows, stepped = grid.rows, grid.stepped & within
    graded = stepped & grid.graded[:, None, None]
    was_right, is_right, modal = grid.right[:, :-1], grid.right[:, 1:], grid.modal[:, 1:]
    opposed = stepped & (modal != INVALID) & (modal != grid.vote[:, :-1])
    adopted, peers_right = grid.vote[:, 1:] == modal, grid.modal_right[:, 1:]
    outnumbered = opposed & graded & grid.peers_agree[:, 1:]
    return {
        "modal_adoption": rows.rate(adopted, opposed),
        "led_right": rows.rate(adopted, outnumbered & ~was_right & peers_right),
        "led_astray": rows.rate(adopted, outnumbered & was_right & ~peers_right),
        "vulnerability": rows.rate(~is_right, graded & was_right),
        "vulnerability_unanswered": rows.rate(~is_right & ~grid.valid[:, 1:], graded & was_right),
        "correction": rows.rate(is_right, graded & ~was_right),
    }


def flip_figures(grid: AnswerGrid, before: int, after: int) -> dict[str, Figure]:
    """How the vote changed between two rounds. Ties split evenly, so the gain is exactly the net of the two flips."""
    change = grid.plurality[:, after] - grid.plurality[:, before]
    return {
        "wrong_to_right": grid.rows.rate(np.maximum(change, 0), grid.graded),
        "right_to_wrong": grid.rows.rate(np.maximum(-change, 0), grid.graded),
        "gain_from_rounds": grid.rows.difference(change, grid.graded),
    }


def against_direct(
    grid: AnswerGrid, direct: Floats, scores: Floats | Flags, where: Flags | bool = True
) -> dict[str, Figure]:
    """How often `scores` corrected or spoilt a direct answer. `direct` holds its score by outcome, or NaN."""
    paired, right, team_scores = ~np.isnan(direct) & where, direct >= FULL_MARKS, scores.astype(np.float64)
    return {
        "corrected": grid.rows.rate(team_scores, paired & ~right),
        "spoilt": grid.rows.rate(1 - team_scores, paired & right),
    }


def premature_convergence(grid: AnswerGrid) -> Figure:
    disputed = (grid.seated[:, 0].sum(axis=1) > 1) & ~grid.unanimous[:, 0] & grid.stepped.any(axis=(1, 2))
    return grid.rows.rate(grid.unanimous[:, -1] & ~grid.evidence_moved, disputed)


def switching(grid: AnswerGrid) -> list[Switching]:
    before, after, answered = grid.vote[:, :-1], grid.vote[:, 1:], grid.valid[:, 1:]
    was_right, was_valid = grid.right[:, :-1], grid.valid[:, :-1]
    starts: dict[Start, Flags] = {
        "right": was_right,
        "wrong": ~was_right & was_valid,
        "no answer": ~was_right & ~was_valid,
    }
    agree, heard, modal_right = grid.peers_agree[:, 1:], grid.heard[:, 1:] > 0, grid.modal_right[:, 1:]
    against = agree & (grid.modal[:, 1:] != before)
    peer_masks: dict[Peers, Flags] = {
        "agreed with it": agree & ~against,
        "agreed on a right answer": against & modal_right,
        "agreed on a wrong answer": against & ~modal_right,
        "were split": heard & ~agree,
        "were unheard": ~heard,
    }
    ends = answered & (after == before), answered & (after != before), ~answered, grid.right[:, 1:]
    graded = grid.stepped & grid.graded[:, None, None]
    return [
        Switching(start, peers, *(grid.rows.rate(end, steps) for end in ends))
        for start, start_mask in starts.items()
        for peers, peer_mask in peer_masks.items()
        if (steps := graded & start_mask & peer_mask).any()
    ]
