"""A blind study of a checker: run the maker, seed defects into its answers, and write the checkers' study file."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from moot.analysis.validation import APPROVE, REJECT
from moot.design.arms import ArmBuilder
from moot.design.build import make_design
from moot.design.design import Design
from moot.design.images import image_sets
from moot.grading.grader import Grader
from moot.grading.kinds import has_state, is_model_graded
from moot.results.load import load_study
from moot.schema.study_file import read_study
from moot.schema.study_spec import Study, has_preferences, source_of, with_source
from moot.store.store import Store
from moot.study.defects import Proposal, UserDefects, seed_defects
from moot.util.errors import MootError, did_you_mean

_SHARED_KEYS = ("models", "cap", "seed")
"""The keys that the maker's study and the checkers' both take. Only the maker gets the prompt and grader."""
_CHECKER_KEYS = ("limits", "predictions")
"""The keys that only the checkers' study takes."""


def maker_design(study: Study, maker: str) -> Design:
    if maker not in study.arms:
        raise MootError(f"--maker: the study has no arm {maker!r}. {did_you_mean(maker, study.arms)}")
    if len(study.arms) < 2:
        raise MootError(f"The study needs a checker: an arm beside {maker!r}.")
    if study.arms[maker].sweep:
        raise source_of(study).error(("arms", maker, "sweep"), "the maker is one arm, so it cannot have a sweep.")
    # A mistake in a checker is found before the maker is paid for.
    builder = ArmBuilder(study)
    for _, spec, keys in builder.expand_sweeps():
        builder.arm(spec, keys)
    arms = {maker: study.arms[maker].model_copy(update={"baselines": ()})}
    kept = {key: getattr(study, key) for key in (*_SHARED_KEYS, "tasks", "prompt", "grader")}
    design = make_design(with_source(Study(arms=arms, baselines=(), **kept), source_of(study)))
    if any(has_state(entry.task.question) for entry in design.entries):
        raise MootError(
            "Validation seeds defects into written answers, so it cannot use tasks with state. To test a checker on "
            "those, compare `maker-checker` with `solo` in `moot run`."
        )
    if image_sets(design):
        raise MootError("Validation cannot use tasks with images yet, since the checkers would not be shown them.")
    if has_preferences(design.study) or any(is_model_graded(entry.task.question) for entry in design.entries):
        raise MootError("A defect must be known for certain, so validation cannot use tasks that a model grades.")
    return design


async def make_proposals(
    design: Design, folder: Path, defects: UserDefects | None, *, unsafe_code: bool = False
) -> list[Proposal]:
    (arm,) = design.arms.values()
    tasks = {entry.task.id: entry.task for entry in design.entries}
    with Store(folder) as store:
        outcomes = (await load_study(store, unsafe_code=unsafe_code)).outcomes_for(arm.record.key)
        if missing := sum(outcome.score is None for outcome in outcomes):
            raise MootError(f"The maker's runs on {missing:,} tasks failed. Run this again to retry them.")
        answers = [(tasks[o.task], o.answer, o.score == 1) for o in outcomes if o.answer is not None]
        grader = Grader(memo=store, unsafe_code=unsafe_code, base=design.base)
        try:
            proposals = await seed_defects(answers, grader, design.study.seed, defects)
        finally:
            await grader.close()
    if not proposals:
        raise MootError("There is nothing to check: the maker gave no answer that is wrong or could be made so.")
    return proposals


def summarise_proposals(proposals: list[Proposal], tasks: int) -> str:
    counts = ", ".join(f"{count:,} {defect}" for defect, count in Counter(p.defect for p in proposals).most_common())
    omitted = tasks - len(proposals)
    return f"Proposals: {counts}." + f" Left out, with no answer or no defect to seed: {omitted:,}." * bool(omitted)


def write_checker_study(file: Path, study: Study, maker: str, proposals: list[Proposal]) -> Path:
    """Write the proposals and the checkers' study file, and return the path of the study file.

    The user may have added to an existing study file, so it is kept as long as it has the same checkers.
    """
    rows, checker = file.with_suffix(".proposals.jsonl"), file.with_suffix(".checker.yaml")
    text = msgspec.json.Encoder().encode_lines(proposals)
    if rows.exists() and rows.read_bytes() != text:
        raise MootError(f"{rows} holds other proposals than the maker's give now. Move it and {checker.name} away.")
    rows.write_bytes(text)
    if not checker.exists():
        checker.write_text(_checker_study_yaml(study, maker, rows.name, proposals), encoding="utf-8")
    written, arms = read_study(checker), {name: arm for name, arm in study.arms.items() if name != maker}
    keys = [*_SHARED_KEYS, *(key for key in _CHECKER_KEYS if getattr(study, key))]
    differing = ["checkers"] * (written.arms != arms) + [k for k in keys if getattr(written, k) != getattr(study, k)]
    if differing:
        raise MootError(
            f"{checker} and {file.name} differ in their {differing[0]}. "
            "Delete the first to write it afresh, or run it as it is with `moot run`."
        )
    return checker


def _checker_study_yaml(study: Study, maker: str, rows: str, proposals: list[Proposal]) -> str:
    from ruamel.yaml import YAML

    tree: Any = source_of(study).tree
    columns = {"id": "id", "question": "question", "answer": "answer", "slice": "defect", "cluster": "cluster"}
    columns |= {"evidence": "evidence"} if any(proposal.evidence for proposal in proposals) else {}
    tasks = {"path": rows, "kind": "label", "labels": [APPROVE, REJECT], "columns": columns, "fields": ["proposal"]}
    arms = {name: arm for name, arm in tree["arms"].items() if name != maker}
    shared = {key: tree[key] for key in (*_SHARED_KEYS, *_CHECKER_KEYS) if key in tree}
    text = io.StringIO()
    YAML().dump({"tasks": tasks, **shared, "arms": arms, "baselines": []}, text)
    return text.getvalue()
