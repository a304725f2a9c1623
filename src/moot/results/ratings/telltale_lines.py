"""Lines by which a rater could tell the sides apart, such as a sign-off that only the team's program writes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from moot.results.ratings.blinding import Content
from moot.results.ratings.pairs import Matchup, Pair

_FEWEST_PAIRS = 10
_USUAL, _RARE = 1 / 2, 1 / 20
_LABEL = re.compile(r"[^:]{1,30}:(?=[*_]*\s)")
_WORDS = re.compile(r"[^\W\d]{4}")


def telltale_lines(pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """Each line that one side usually has and its opponent hardly ever, with the ids of the pairs that show it."""
    by_matchup = defaultdict[Matchup, dict[str, list[set[str]]]](dict)
    for pair in pairs:
        if pair.blind:
            sides = [_lines(content) for content in pair.blind.shown]
            by_matchup[pair.matchup][pair.blind.id] = sides if pair.team_is_first else sides[::-1]
    found = defaultdict[str, set[str]](set)
    for met in (met for met in by_matchup.values() if len(met) >= _FEWEST_PAIRS):
        team, rival = (Counter(line for sides in met.values() for line in sides[side]) for side in (0, 1))
        for line in sorted(team | rival):
            fewer, more = sorted((team[line], rival[line]))
            if more >= _USUAL * len(met) and fewer <= _RARE * len(met):
                found[line] |= {pair for pair, (own, other) in met.items() if (line in own) != (line in other)}
    return dict(found)


def _lines(content: Content) -> set[str]:
    """What the arm wrote in prose. A line that starts with a label, as in "Editor: ...", counts as that label.

    An answer of one line is left out, since to give the same short answer often is the work itself.
    """
    texts = (part.text for part in content if part.kind == "reply" or (part.kind == "answer" and "\n" in part.text))
    lines = (line.strip() for text in texts for line in text.splitlines())
    return {label[0] if (label := _LABEL.match(line)) else line for line in lines if _WORDS.search(line)}
