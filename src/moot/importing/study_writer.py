"""Stores imported transcripts as a study, with its manifest and its warnings."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from moot.analysis.verdict import MAX_OVERSPEND
from moot.comparison.scoreboard import Scoreboard
from moot.grading.grader import Grader
from moot.importing.arm_roles import FIRST_ANSWERS, assign_roles, contrast_arms
from moot.importing.merge import MergedTranscripts
from moot.importing.outcome_writer import OutcomeWriter
from moot.records.call import Unit
from moot.results.load import load_study
from moot.runner.scoring import Scorer, grading_versions
from moot.schema import manifest as manifests
from moot.schema.manifest import UNKNOWN_MODEL, ComparisonRecord, Manifest, ModelRecord, Rules
from moot.store.store import Store
from moot.util.hashing import fingerprint


async def write_study(store: Store, merged: MergedTranscripts, name: str, unit: Unit, allow: Sequence[str]) -> None:
    entries, roles = list(merged.entries.values()), (contrast_arms if merged.has_state else assign_roles)(merged.arms)
    repeats = {arm: max(map(len, imported.runs.values())) for arm, imported in merged.arms.items()}
    rules = Rules(match=unit, repeats=min(repeats.values()), save_calls=False)
    grader = Grader(memo=store)
    try:
        grader.check([entry.task for entry in entries])
        writer = OutcomeWriter(store, Scorer(grader, grading_versions(grader, entries, "")), rules.repeats)
        await writer.write(roles, entries)
    finally:
        await grader.close()
    warnings = [*merged.warnings, *writer.misreadings.warnings()]
    signs = {arm: [*writer.misreadings.signs(arm), *imported.doubts] for arm, imported in merged.arms.items()}
    misread = {arm: ", and ".join(found) for arm, found in signs.items() if found}
    if "misread" in allow:
        warnings += [f"The scores of {arm} are in doubt, since {why}." for arm, why in misread.items()]
    for arm, imported in merged.arms.items():
        if repeats[arm] > rules.repeats:
            warnings.append(f"{arm}: only {rules.repeats} of its {repeats[arm]} repeats count, as other arms have.")
        if missing := len(entries) - len(imported.runs):
            warnings.append(f"{arm} has no turns on {missing:,} of the {len(entries):,} tasks; those are missing.")
    if roles.contrasts or any(not pool.first_answers_only for pool in roles.pools.values()):
        warnings.append("The arms were run elsewhere, so moot cannot check that they had the same model and prompt.")
    named = {arm for arm, record in roles.arms.items() if any(seat.model != UNKNOWN_MODEL for seat in record.seats)}
    if named & {match.team for match in roles.matches}:
        warnings += [
            f"The file of {arm} names no model, so it cannot be shown to be the team's. Add a `model` column."
            for arm in roles.pools
            if arm not in named
        ]
    manifest = Manifest(
        name=name,
        tasks=f"tasks:{fingerprint(entries)}",
        rules=rules,
        models={
            seat.model: ModelRecord(model=seat.model, identity=seat.model)
            for record in roles.arms.values()
            for seat in record.seats
        },
        arms=roles.arms,
        matches=tuple(roles.matches),
        contrasts=roles.contrasts,
        sources=tuple(msgspec.to_builtins(merged.origins)),
        warnings=tuple(dict.fromkeys(warnings)),
        study={"allow": list(allow)} if allow else {},
        imported=tuple(origin.name for origin in merged.origins),
        misread=misread or msgspec.UNSET,
    )
    manifests.save(store, manifest, entries)
    if manifest.matches:
        scoreboard = (await load_study(store)).scoreboard
        matches = tuple(replace(match, objection=_budget_objection(match, scoreboard)) for match in manifest.matches)
        manifests.save(store, replace(manifest, matches=matches), entries)


def _budget_objection(match: ComparisonRecord, scoreboard: Scoreboard) -> str:
    """Return why the imported baselines cannot be matched to the team's budget, or "" if they can."""
    unit, team = scoreboard.rules.match.replace("_", " "), scoreboard.arms[match.team]
    for baseline in match.rivals:
        scores = scoreboard.rivals[match.team, baseline.name]
        pairs = scoreboard.pairs(baseline.name, team, scores)
        spent, other = pairs.team_cost, pairs.baseline_cost
        if baseline.name == FIRST_ANSWERS:
            return (
                "This is not budget-matched: the only samples on record are the team's own first answers, which "
                "cost less than the team. Import a pool of samples with it, or use `moot run`, for a verdict."
            )
        if spent is None or other is None:
            return (
                f"This is not budget-matched: the {unit} of {match.team if spent is None else baseline.name} are "
                "unknown. If every reply is one call, `--match calls` compares on those."
            )
        if baseline.rule != "once" and other and spent > MAX_OVERSPEND * other * (1 + 1e-9):
            return (
                f"This is not budget-matched: the team used {spent / other:.2f} times the {unit} of all "
                f"{baseline.recorded} runs of {baseline.name}. A verdict needs about "
                f"{round((baseline.recorded or 1) * spent / other):,} for each task."
            )
    return ""
