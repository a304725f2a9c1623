"""What the judge said about two stored runs."""

from moot.analysis.preferences import Preference
from moot.comparison.stored_preferences import StoredPreferences
from moot.records.turn import Outcome
from moot.results.load import LoadedStudy


def stored_preference(loaded: LoadedStudy, position: int, own: Outcome, other: Outcome) -> Preference | None:
    """The verdicts on two runs of the task at `position`, as points for `own`, with the judge's reasons.

    None if a run is missing or the pair was never judged. Where no judge was needed, there are no reasons.
    """
    if "missing" in (own.status, other.status):
        return None
    if own.vote and other.vote and own.vote != other.vote:
        stored = StoredPreferences(loaded.store, loaded.manifest, loaded.scoreboard.entries)
        return stored.get((position, own.vote, other.vote))
    points = 0.5 if own.vote == other.vote else float(own.vote is not None)
    return Preference(points, points, (len(own.answer or ""), len(other.answer or "")))
