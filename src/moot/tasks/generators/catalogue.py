"""Lists the families of generated tasks, and generates a family's tasks from a seed."""

from collections.abc import Callable
from random import Random

from msgspec.structs import replace

from moot.records.question import Task
from moot.tasks.generators.arithmetic import arithmetic
from moot.tasks.generators.hidden_profile import hidden_profile
from moot.tasks.generators.multi_hop import multi_hop
from moot.tasks.generators.repair import repair
from moot.tasks.generators.social import social
from moot.tasks.generators.support import support
from moot.tasks.generators.word_problems import multiple_choice, word_problem
from moot.tasks.spec import GENERATED_REPAIR, SOCIAL, SUPPORT
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import digest, seeded_rng

PREFIX = "generated/"
MAX_TASKS = 1_000_000
_TRIES = 200

# Each family's function and its default difficulty.
GENERATORS: dict[str, tuple[Callable[[Random, int, int], Task], int]] = {
    "generated/word-problems": (word_problem, 1),
    "generated/arithmetic": (arithmetic, 3),
    "generated/multiple-choice": (multiple_choice, 1),
    "generated/multi-hop": (multi_hop, 1),
    "generated/hidden-profile": (hidden_profile, 1),
    SUPPORT: (support, 3),
    SOCIAL: (social, 3),
    GENERATED_REPAIR: (repair, 3),
}


def generate(name: str, count: int, *, difficulty: int | None, seed: int, examples: bool = False) -> list[Task]:
    """Return the first `count` tasks of a family, all different. Worked examples never coincide with tasks."""
    if name not in GENERATORS:
        raise MootError(f"There is no generator called {name!r}. {did_you_mean(name, GENERATORS)}")
    if count > MAX_TASKS:
        raise MootError(f"{name} makes at most {MAX_TASKS:,} tasks. Lower `limit`.")
    make, default = GENERATORS[name]
    level = difficulty or default
    random, seen = seeded_rng(name, level, seed, examples), set()
    tasks: list[Task] = []
    for position in range(count):
        for _ in range(_TRIES):
            task = make(random, level, position)
            content = digest(task.question.text, task.question.evidence, *task.question.hidden)
            # One question in eight is kept for examples, whatever the seed.
            if content not in seen and (content[0] % 8 == 0) == examples:
                break
        else:
            raise MootError(
                f"{name} ran out of different tasks after {position:,} at difficulty {level}. "
                "Lower `limit` or raise `difficulty`."
            )
        seen.add(content)
        tasks.append(replace(task, question=replace(task.question, id=f"{name.removeprefix(PREFIX)}-{position + 1}")))
    return tasks
