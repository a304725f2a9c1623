"""Studies that need no study file."""

import re
from pathlib import Path
from typing import Any

from moot.schema.source_location import StudySource
from moot.schema.study_file import validate_study
from moot.schema.study_spec import Study


def default_study(tasks: dict[str, Any], model: dict[str, Any], **rules: Any) -> Study:
    """A 3-agent, 2-round debate against its default baselines."""
    team = {"protocol": "debate", "agents": ["model"] * 3, "rounds": 2}
    return validate_study(
        {"tasks": tasks, "models": {"model": model}, "arms": {"team": team}, **rules}, StudySource(Path.cwd())
    )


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
