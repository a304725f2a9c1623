"""From files of transcripts to a study folder, which appears whole or not at all."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex

import msgspec
from msgspec.structs import replace

from moot.analysis.verdict import MOST_OVERSPEND
from moot.grading.grader import Grader
from moot.importing.files import find_transcripts, read_transcript
from moot.importing.gathering import Gathering
from moot.importing.lineup import FIRST_ANSWERS, line_up
from moot.importing.writing import Writer
from moot.records.call import Unit
from moot.results.load import load_study
from moot.runner.scoreboard import Scoreboard
from moot.runner.scoring import Scorer, grading_version
from moot.schema import manifest as manifests
from moot.schema.manifest import Manifest, Match, ModelEntry, Rules
from moot.store.store import Store
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError
from moot.util.hashing import fingerprint


async def import_transcripts(
    paths: Sequence[Path], folder: Path, *, match: Unit = "total_tokens", **options: str | None
) -> None:
    """Write a new study folder. Nothing here calls a model. `options` say how to read the golds, as in `tasks:`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MootError(f"{folder} already exists, and moot will not write over it. Choose another with --out.")
    files = find_transcripts(paths)
    namesakes = Counter(file.name for file in files)
    gathering = Gathering(TaskSource.model_validate({"path": str(folder), **options}))
    for file in files:
        gathering.add(read_transcript(file, file.name if namesakes[file.name] == 1 else file.as_posix()))
    target = folder.resolve()
    draft = target.with_name(f".{target.name}.{token_hex(4)}")
    try:
        with Store(draft) as store:
            await _fill(store, gathering, target.stem, match)
        if target.exists():
            target.rmdir()
        os.rename(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


async def _fill(store: Store, gathering: Gathering, name: str, unit: Unit) -> None:
    entries, lineup = list(gathering.entries.values()), line_up(gathering.arms)
    repeats = {arm: max(map(len, recorded.runs.values())) for arm, recorded in gathering.arms.items()}
    rules = Rules(match=unit, repeats=min(repeats.values()), save_calls=False)
    grader = Grader(memo=store)
    try:
        grader.check([entry.task for entry in entries])
        writer = Writer(store, Scorer(grader, grading_version(grader, entries, "")), rules.repeats)
        await writer.write(lineup, entries)
    finally:
        await grader.close()
    warnings = [*gathering.warnings, *writer.warnings()]
    for arm, recorded in gathering.arms.items():
        if repeats[arm] > rules.repeats:
            warnings.append(f"{arm}: only {rules.repeats} of its {repeats[arm]} repeats count, as other arms have.")
        if lacking := len(entries) - len(recorded.runs):
            warnings.append(f"{arm} has no turns on {lacking:,} of the {len(entries):,} tasks; those are missing.")
    if any(not pool.openings for pool in lineup.pools.values()):
        warnings.append("The arms were run elsewhere, so moot cannot check that they had the same model and prompt.")
    manifest = Manifest(
        name=name,
        tasks=f"tasks:{fingerprint(entries)}",
        rules=rules,
        models={seat.model: _entry(seat.model) for setup in lineup.arms.values() for seat in setup.seats},
        arms=lineup.arms,
        matches=tuple(lineup.matches),
        sources=tuple(msgspec.to_builtins(gathering.origins)),
        warnings=tuple(dict.fromkeys(warnings)),
        imported=tuple(origin.name for origin in gathering.origins),
    )
    manifests.save(store, manifest, entries)
    if manifest.matches:
        scoreboard = (await load_study(store)).scoreboard
        matches = tuple(replace(match, objection=_unmatched(match, scoreboard)) for match in manifest.matches)
        manifests.save(store, replace(manifest, matches=matches), entries)


def _entry(model: str) -> ModelEntry:
    return ModelEntry(model=model, identity=model)


def _unmatched(match: Match, scoreboard: Scoreboard) -> str:
    """Why the runs on record cannot be sized to the team's budget, if they cannot."""
    unit, team = scoreboard.rules.match.replace("_", " "), scoreboard.arms[match.team]
    for rival in match.rivals:
        line = scoreboard.rivals[match.team, rival.name]
        pairs = scoreboard.pairs(rival.name, team, line)
        spent, other = pairs.team_cost, pairs.rival_cost
        if rival.name == FIRST_ANSWERS:
            return (
                "This is not budget-matched: the only baseline on record is the team's own first answers, which "
                "cost less than the team. Import a pool of samples with it, or use `moot run`, for a verdict."
            )
        if spent is None or other is None:
            return (
                f"This is not budget-matched: the {unit} of {match.team if spent is None else rival.name} are "
                "unknown. If every reply is one call, `--match calls` compares on those."
            )
        if rival.rule != "once" and other and spent > MOST_OVERSPEND * other * (1 + 1e-9):
            return (
                f"This is not budget-matched: the team used {spent / other:.2f} times the {unit} of all "
                f"{rival.recorded} runs of {rival.name}. A verdict needs about "
                f"{round((rival.recorded or 1) * spent / other):,} for each task."
            )
    return ""
