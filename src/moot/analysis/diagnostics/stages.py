"""The stage at which right answers are lost (coverage, transmission or selection), and how alike errors are."""

from math import atanh, sqrt, tanh

import numpy as np

from moot.analysis.diagnostics.grid import AnswerGrid
from moot.analysis.figures import ALPHA, UNDEFINED, Figure
from moot.analysis.intervals import MIN_CLUSTERS, Floats, Indices, Interval, z_critical


def stage_figures(grid: AnswerGrid) -> dict[str, Figure]:
    rows, graded, team_right = grid.rows, grid.graded, grid.team_right
    first_right = grid.right[:, 0]
    covered, ends_right = first_right.any(axis=1), grid.right[:, -1].any(axis=1)
    transmitted = covered & ends_right
    right_votes = (grid.support[:, 0] * first_right).max(axis=1)
    outvoted = covered & (right_votes < (grid.support[:, 0] * ~first_right).max(axis=1))
    return {
        "coverage": rows.rate(covered, graded),
        "independence": _independence(grid),
        "transmission": rows.rate(ends_right, graded & covered),
        "selection": rows.rate(team_right, graded & transmitted),
        "discovery": rows.rate(team_right & ~transmitted, graded),
        "lost_at_coverage": rows.rate(~team_right & ~covered, graded),
        "lost_at_transmission": rows.rate(~team_right & covered & ~ends_right, graded),
        "lost_at_selection": rows.rate(~team_right & transmitted, graded),
        "oracle_gap": rows.difference(grid.oracle[:, -1] - grid.final, graded),
        "correct_minority_survival": rows.rate(team_right, graded & outvoted),
        "collective_delusion": rows.rate(grid.unanimous[:, -1] & ~ends_right, graded & ~team_right),
        **_correlation_figures(grid),
    }


def _independence(grid: AnswerGrid) -> Figure:
    """Over ordered pairs of agents whose first started wrong, how often the second started right."""
    seated = grid.seated[:, 0] & grid.graded[:, None]
    right = (seated & grid.right[:, 0]).sum(axis=1)
    wrong = seated.sum(axis=1) - right
    pairs = np.concatenate([wrong * right, wrong * (wrong - 1)])
    outcome = np.tile(np.arange(len(right)), 2)
    return grid.rows.take(np.repeat(outcome, pairs)).rate(np.repeat(np.arange(len(pairs)) < len(right), pairs))


def _correlation_figures(grid: AnswerGrid) -> dict[str, Figure]:
    has_first, seats = grid.first_pool
    errors = ~grid.right[has_first, 0][:, seats]
    agents = int(seats.sum())
    errors = errors[:, errors.any(axis=0) & ~errors.all(axis=0)]
    varying = errors.shape[1]
    if varying < 2:
        return {"error_correlation": UNDEFINED, "effective_agents": UNDEFINED}
    standardised = (errors - errors.mean(axis=0)) / errors.std(axis=0)
    with_others = (standardised.T @ standardised / len(standardised)).sum(axis=1) - 1
    ordered_pairs = varying * (varying - 1)
    rho = min(1.0, float(with_others.sum() / ordered_pairs))
    squares = np.square(standardised)
    influence = (np.square(standardised.sum(axis=1)) - squares.sum(axis=1) - squares @ with_others) / ordered_pairs
    clusters = grid.rows.cluster[has_first]
    # When nearly all answers are right, or nearly all wrong, only the clusters with an exception carry information.
    informative_clusters = min(len(set(clusters[cases.any(axis=1)].tolist())) for cases in (errors, ~errors))
    interval = _correlation_interval(rho, influence, clusters, informative_clusters)

    def effective(correlation: float) -> float:
        return agents / (1 + (agents - 1) * max(correlation, 0.0))

    pairs = ordered_pairs // 2
    effective_interval = (effective(interval[1]), effective(interval[0])) if interval else None
    return {
        "error_correlation": Figure(rho, rho * pairs, pairs, interval),
        "effective_agents": Figure(effective(rho), effective(rho), agents, effective_interval),
    }


def _correlation_interval(rho: float, influence: Floats, clusters: Indices, cluster_count: int) -> Interval | None:
    """The interval for a mean correlation, or None with too few clusters.

    The standard error comes from each cluster's summed influence (the delta method). The interval is built on Fisher's
    z scale, which keeps it within [-1, 1], and is never narrower than that for one pair of normal variables.
    """
    if cluster_count < MIN_CLUSTERS:
        return None
    variance_of_sum = cluster_count / (cluster_count - 1) * np.square(np.bincount(clusters, influence)).sum()
    standard_error = sqrt(variance_of_sum) / len(influence)
    # The centre is shrunk towards 0, since agents that have always agreed so far may yet differ.
    centre = rho * cluster_count / (cluster_count + 2)
    half_width = z_critical(ALPHA) * max(standard_error / (1 - centre**2), 1 / sqrt(cluster_count - 3))
    return min(rho, tanh(atanh(centre) - half_width)), max(rho, tanh(atanh(centre) + half_width))
