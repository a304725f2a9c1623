"""Speed and memory on tasks with state."""

import json
from collections.abc import Iterator
from statistics import mean

from side_by_side.rig import CONNECTIONS, HERE, Rig, Row, Run
from side_by_side.warehouse import BINS, write_tasks

TASKS = 1000
MEMORY_TASKS, MEMORY_REPEATS = 100, (4, 40)


def _moot(rig: Rig, name: str, tasks: int, repeats: int = 1) -> Run:
    folder = rig.scratch / name
    write_tasks(folder / "tasks.jsonl", tasks)
    with rig.server() as url:
        study = {
            "tasks": {"path": "tasks.jsonl", "environment": "side_by_side.warehouse_moot:Warehouse"},
            "models": {"small": {"model": "openai/simulated", "base_url": url, "concurrency": CONNECTIONS}},
            "arms": {"agent": {"protocol": "solo", "agents": "small", "baselines": []}},
            "repeats": repeats,
        }
        (folder / "study.yaml").write_text(json.dumps(study))
        run = rig.counted(rig.moot("run", folder / "study.yaml", "--json"), url)
    assert json.loads(run.output)["arms"]["agent"]["accuracy"] == 1
    return run


def _inspect(rig: Rig, name: str) -> Run:
    folder = rig.scratch / name
    with rig.server() as url:
        command = rig.peer, "-P", HERE / "warehouse_inspect.py", folder / "tasks.jsonl", folder / "logs"
        run = rig.counted(rig.measure(*command, url, CONNECTIONS), url)
    assert float(run.output) == 1
    return run


def tool_steps(rig: Rig) -> Iterator[Row]:
    tasks = rig.scaled(TASKS)
    _moot(rig, "acting-warm", 2)
    _inspect(rig, "acting-warm")
    # A shared machine's speed wanders, and one run of moot is too short to average that out as Inspect's does.
    before = [_moot(rig, f"acting-{letter}", tasks) for letter in "ab"]
    peer = _inspect(rig, "acting-a")
    runs = [*before, *(_moot(rig, f"acting-{letter}", tasks) for letter in "cd")]
    assert {run.calls for run in runs} == {peer.calls}
    rates = [2 * BINS * tasks / wall for wall in (mean(run.wall for run in runs), peer.wall)]
    own = max(runs, key=lambda run: run.megabytes)
    name = f"Tool steps a second, {tasks:,} runs"
    yield Row(name, f"{rates[0]:,.0f}", f"Inspect {rates[1]:,.0f}", rates[0] / rates[1], least=10)
    yield Row(
        "Peak memory of those runs",
        f"{own.megabytes:.0f} MB",
        f"Inspect {peer.megabytes:.0f} MB",
        own.megabytes / peer.megabytes,
    )


def finished_runs(rig: Rig) -> Iterator[Row]:
    tasks = rig.scaled(MEMORY_TASKS)
    few, many = (_moot(rig, f"acting-{repeats}", tasks, repeats).megabytes for repeats in MEMORY_REPEATS)
    runs = [tasks * repeats for repeats in MEMORY_REPEATS]
    yield Row(
        f"Peak memory, {runs[1]:,} runs with state", f"{many:.0f} MB", f"{few:.0f} MB at {runs[0]:,}", many / few, 1.1
    )
