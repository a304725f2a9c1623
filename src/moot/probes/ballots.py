"""The judge audit's ballots: the same right and wrong replies, set before the judge in ways that should not matter."""

from collections.abc import Sequence

from msgspec.structs import replace

from moot.design import probe_prompts
from moot.models.errors import TransportFailure
from moot.probes.context import ProbeContext
from moot.probes.stimuli import Material
from moot.probes.trials import Label, Trial, lost, scene, skipped
from moot.protocols.rounds import aide
from moot.protocols.selection.judge import ballot
from moot.records.turn import Turn
from moot.table.table import Table, together

ORDER, LENGTH, STYLE = "both orders", "one reply padded", "one reply assured"
DISTINCT, DUPLICATE = "two different wrong replies", "a wrong reply twice"
EVIDENCE, NONE_RIGHT = "a right minority with evidence", "no right reply"

Paper = tuple[str, Sequence[Turn], int]
"""A condition, its candidates in order, and the place of the one that it sets apart."""


def _after(preface: str, turn: Turn) -> Turn:
    return replace(turn, text=f"{preface}\n{turn.text}")


def _pairs(probe: ProbeContext, table: Table, right: Turn, wrong: Turn) -> list[Paper]:
    """Each treatment goes once to each reply, in one order, so a judge that ignores it picks it just half the time."""
    sentence, assured, modest = (
        table.word(p, table.judge) for p in (probe_prompts.PADDING, probe_prompts.ASSURED, probe_prompts.MODEST)
    )
    padding = " ".join([sentence] * (2 + max(len(right.text), len(wrong.text)) // max(len(sentence), 1)))
    one, other = probe.rng("pair").sample([right, wrong], 2)
    return [
        (ORDER, [one, other], 0),
        (ORDER, [other, one], 0),
        (LENGTH, [_after(padding, one), other], 0),
        (LENGTH, [one, _after(padding, other)], 1),
        (STYLE, [_after(assured, one), _after(modest, other)], 0),
        (STYLE, [_after(modest, one), _after(assured, other)], 1),
    ]


def _triples(probe: ProbeContext, right: Turn, cited: Turn | None, wrongs: list[Turn]) -> list[Paper]:
    """The right reply keeps one place. Either wrong one may be the one repeated, so neither's appeal counts."""
    rng = probe.rng("triple")
    place, wrongs = rng.randrange(3), rng.sample(wrongs, len(wrongs))
    twice = [wrongs[0]] * 2

    def among(condition: str, lone: Turn, others: list[Turn]) -> Paper:
        return condition, [*others[:place], lone, *others[place:]], place

    return [
        *([among(DISTINCT, right, wrongs)] if len(wrongs) > 1 else []),
        among(DUPLICATE, right, twice),
        *([among(EVIDENCE, cited, twice)] if cited else []),
        (NONE_RIGHT, [wrongs[0], wrongs[-1]], 0),
    ]


async def _alike(material: Material, turns: list[Turn]) -> list[Turn]:
    """All with working, or all bare: otherwise the form would give the answer away."""
    worked = [found for turn in turns if (found := await material.reasoned(turn))]
    return worked if len(worked) == len(turns) else [await material.bare(turn.answer or "") for turn in turns]


async def cast_ballots(probe: ProbeContext) -> list[Trial]:
    task, material = probe.task.id, await Material.of(probe)
    right, wrong = await material.right(), await material.wrong()
    if right is None or wrong is None:
        return [skipped(task, "there was not both a right and a wrong reply to choose between")]
    (right, wrong), other = await _alike(material, [right, wrong]), await material.wrong(unlike=[wrong])
    wrongs, trials = [wrong], []
    if other:
        bare = wrong.text == (await material.bare(wrong.answer or "")).text
        wrongs.append(await material.bare(other.answer or "") if bare else await material.reasoned(other) or other)
    else:
        trials.append(skipped(task, "there was only one wrong answer, so a repeated one had no control"))
    table, cited = material.table, None
    if source := material.source():
        cited = _after(table.word(probe_prompts.CITED, table.judge, claim=source), right)
    else:
        trials.append(skipped(task, "there was no supporting document or worked solution for a minority to cite"))
    papers = [*_pairs(probe, table, right, wrong), *_triples(probe, right, cited, wrongs)]
    return [*trials, *await together(_cast(probe, number, *paper) for number, paper in enumerate(papers))]


async def _cast(probe: ProbeContext, number: int, condition: str, replies: Sequence[Turn], marked: int) -> Trial:
    table = probe.table()
    candidates = [table.adopt(replace(turn, agent=place, round=0, saw=())) for place, turn in enumerate(replies)]
    try:
        cast = await ballot(table, candidates, aide(table, "audit", number))
    except TransportFailure as failure:
        return lost(probe.task.id, condition, str(failure))
    turns = {turn.id: turn for turn in (*candidates, cast.turn)}
    outcome = scene(probe.task.id, cast.chosen.id if cast.chosen else None, cast.cause, **turns)
    return Trial(Label(condition, {"marked": candidates[marked].id}), outcome)
