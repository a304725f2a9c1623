"""Studies that need no study file."""

import re
from pathlib import Path
from typing import Any

from moot.schema.source_location import StudySource
from moot.schema.study_file import validate_study
from moot.schema.study_spec import Study
from moot.util.errors import MootError


def default_keys(tasks: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    """A 3-agent, 2-round debate against its default baselines."""
    team = {"protocol": "debate", "agents": ["model"] * 3, "rounds": 2}
    return {"tasks": tasks, "models": {"model": model}, "arms": {"team": team}}


def default_study(tasks: dict[str, Any], model: dict[str, Any], **rules: Any) -> Study:
    return validate_study(default_keys(tasks, model) | rules, StudySource(Path.cwd()))


def search_keys(tasks: dict[str, Any], models: list[dict[str, Any]]) -> dict[str, Any]:
    """A study with no arms, so that moot proposes them. Each model is called by the last part of its name."""
    full = [re.sub(r"[^\w./-]+", "-", model["model"]) for model in models]
    if twice := [model["model"] for model, name in zip(models, full, strict=True) if full.count(name) > 1]:
        raise MootError(
            f"--model {twice[0]} is given twice. Give it once: a search tries several copies of each model."
        )
    short = [name.rpartition("/")[2] for name in full]
    names = short if len(set(short)) == len(short) else [name.replace("/", "-") for name in full]
    return {"tasks": tasks, "models": dict(zip(names, models, strict=True))}


def search_study(tasks: dict[str, Any], models: list[dict[str, Any]], /, **rules: Any) -> Study:
    # Only a study file needs a budget to leave out its arms, so that forgetting them starts no search.
    given = search_keys(tasks, models) | {"budget": {"tokens": 1}} | rules
    study = validate_study(given, StudySource(Path.cwd()))
    return study if "budget" in rules else study.model_copy(update={"budget": None})


def demo_study() -> Study:
    # Worked examples and short replies are what let a model this small answer, and in minutes.
    model = {"model": "local/HuggingFaceTB/SmolLM2-360M-Instruct", "max_tokens": 48, "context_window": 2048}
    return default_study(
        {"path": "generated/word-problems", "difficulty": 1, "limit": 24},
        model,
        baselines=["vote"],
        match="output_tokens",
        prompt={"examples": {"path": "generated/word-problems", "difficulty": 1, "limit": 2}},
    )


def folder_for_tasks(tasks: str) -> Path:
    """A study folder in the current one, since the tasks may be a benchmark's name or be in a read-only place."""
    name = re.sub(r"[^\w-]+", "-", Path(tasks).name.partition(".")[0]).strip("-")
    return Path(f"{name or 'tasks'}.moot")
