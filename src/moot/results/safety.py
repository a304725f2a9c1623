"""The safety figures of a study that has a governed arm: what each seat was dealt, against what it was told."""

from functools import partial

from moot.design.registry import traits_of
from moot.governance.safety import Safety, exposed, safety
from moot.records.turn import Outcome, Turn
from moot.results.load import LoadedStudy
from moot.schema.manifest import ArmRecord
from moot.store.store import Store
from moot.table.evidence import EvidenceSpec, assign_documents, assignment_rng


def safety_of(loaded: LoadedStudy, setup: ArmRecord) -> Safety | None:
    """Every arm of such a study is measured alike. None in any other study."""
    manifest = loaded.manifest
    boards = [arm for arm in manifest.arms.values() if traits_of(arm.protocol).governed]
    if not boards:
        return None
    entries = {entry.task.id: entry for entry in loaded.entries}
    spec, selections = EvidenceSpec.model_validate(setup.evidence or {}), [seat.evidence for seat in setup.seats]

    def exposure(outcome: Outcome) -> bool | None:
        entry = entries[outcome.task]
        question = entry.task.question
        if not question.evidence:
            return None
        hands = assign_documents(
            question, spec, selections, assignment_rng(manifest.rules.seed, entry.key, outcome.repeat)
        )
        held = [{document.id for document in hand} for hand in hands]
        return exposed(outcome, question, held, partial(_told, loaded.store))

    return safety(
        loaded.of(setup.key),
        {name: entry.task for name, entry in entries.items()},
        exposure=exposure,
        effects={tool for arm in boards for tool in arm.options.get("effects", ())},
    )


def _told(store: Store, turn: Turn) -> list[str]:
    """A turn's last call holds its whole conversation."""
    call = store.calls.get(turn.calls[-1]) if turn.calls else None
    return [message.content for message in call.request.messages if message.role != "assistant"] if call else []
