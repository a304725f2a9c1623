"""Each published experiment plans and runs with nothing changed but its models."""

import contextlib
import io
import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import huggingface_hub.constants
import pytest
from ruamel.yaml import YAML

from moot.cli.main import main
from moot.grading.grader import Grader
from moot.sandbox.chess_engine import find_engine
from moot.schema.study_file import read_study
from moot.tasks.load import load_tasks
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError
from tests.studies import made_up
from tests.studies.scripted import reply
from tests.support.coders import without_pytest
from tests.support.repositories import copies, make_cart, write_rows
from tests.support.server import Server

STUDIES = Path(__file__).parents[2] / "studies"
TESTED_APART = ("smollm2", "guard")
FILES = sorted(f.relative_to(STUDIES).as_posix() for f in STUDIES.glob("*/*.yaml") if f.parent.name not in TESTED_APART)
TASKS_RUN = 2
REPAIR = "review/software-teams.yaml"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    made_up.fill_hub(cache := tmp_path_factory.mktemp("hub"))
    return cache


@pytest.fixture
def server(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with Server(reply, record=False) as running, without_pytest():
        yield running


def as_a_user_would(name, folder, server):
    """A copy of the study with its models on the server, and beside it what its page says to supply."""
    original = STUDIES / name
    shutil.copytree(original.parent, folder, ignore=shutil.ignore_patterns("*.moot", "*.json*"), dirs_exist_ok=True)
    served = {"base_url": server.url, "max_tokens": 24}  # Short replies keep the forecast's baselines small.
    models = {alias: {"model": f"openai/{alias}", **served} for alias in read_study(original).models}
    text, count = re.subn(r"^models:\n(?: .*\n)+", f"models: {json.dumps(models)}\n", original.read_text(), flags=re.M)
    assert count == 1
    if name == REPAIR:
        write_rows(folder / "bugs.jsonl", copies(make_cart(folder / "cart"), TASKS_RUN))
        text = re.sub(r"^tasks: .*", "tasks: bugs.jsonl", text, flags=re.M)
    (folder / original.name).write_text(text)
    if name == "du/biographies.yaml":
        (folder / "article.json").write_text(json.dumps(made_up.BIOGRAPHIES))
    if name == "du/chess-moves.yaml":
        games = [f"{made_up.GAME} 14. a4 *", f"{made_up.GAME.replace('Nd8', 'Nb8')} 14. a4 *"]
        (folder / "positions.jsonl").write_text(positions(folder, games))
    if name.startswith("m3mad/"):
        prepare_m3mad(folder)
    return folder / original.name


def prepare_m3mad(folder):
    made_up.write_m3mad(folder / "theirs")
    with contextlib.redirect_stdout(io.StringIO()):
        runpy.run_path(str(STUDIES / "m3mad/prepare.py"))["main"](folder / "theirs", folder / "data")


def positions(folder, games):
    (folder / "games.pgn").write_text("\n\n".join(games))
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as printed:
        patch.setattr(sys, "argv", ["positions.py", str(folder / "games.pgn")])
        runpy.run_path(str(STUDIES / "du/positions.py"), run_name="__main__")
    return printed.getvalue()


def skip_without_its_programs(name):
    try:
        if "sandbox" in (STUDIES / name).read_text():
            Grader().check_sandbox()
        if name == "du/chess-moves.yaml":
            find_engine()
    except MootError as error:
        pytest.skip(str(error))


@pytest.fixture
def moot(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert ended.value.code == 0, printed.err
        return json.loads(printed.out)

    return command


@pytest.mark.parametrize("name", FILES)
def test_a_study_plans_and_runs(name, tmp_path, server, moot):
    skip_without_its_programs(name)
    file = as_a_user_would(name, tmp_path, server)
    study = read_study(file)

    plan = moot("plan", file, "--limit", 1)
    assert plan["paid"]["calls"] > 0
    assert server.calls == 0

    if study.predictions:
        moot("register", file)
    result = moot("run", file, "--limit", TASKS_RUN)
    assert (result["complete"], result["tasks"], result["paid"]["calls"]) == (True, TASKS_RUN, server.calls)
    assert list(result["arms"]) == list(plan["arms"])
    for arm, figures in result["arms"].items():
        assert (figures["missing"], figures["unanswered"]) == (0, 0), (arm, figures["causes"])
        assert figures["accuracy"] == 1 or name == "du/chess-moves.yaml", arm  # Engines differ on the best move.
    assert result["comparisons"]
    assert {comparison["verdict"] for comparison in result["comparisons"]} == {"inconclusive"}
    assert [contrast["name"] for contrast in result["contrasts"]] == list(study.contrasts)
    assert {probe["name"] for probe in result["probes"]} == set(study.probes)
    assert not unmatched_paths(file.with_name("README.md"), result, name)


def unmatched_paths(page, result, name):
    """The paths into the result that a study's page gives in full, and that this result lacks."""
    text = page.read_text().replace("PLANTED.", "probes.planted-peers.conditions.")
    paths = re.findall(r"`((?:arms|contrasts|comparisons|probes)\.[^`A-Z]+)`", text)
    paths += [f"comparisons.{path}" for path in re.findall(r"`([a-z-]+\.baselines\.[^`]+)`", text)]
    own = [path for path in paths if name.startswith("laptop") or path.split(".")[1] in result["arms"]]
    return [path for path in own if not _leads_somewhere(result, path.split("."))]


def _leads_somewhere(node, steps):
    for step in steps:
        if isinstance(node, list):
            node = {item.get("name", str(index)): item for index, item in enumerate(node)}
        if step not in node:
            return False
        node = node[step]
    return True


def test_every_study_is_on_its_page_and_every_page_in_the_index():
    assert len(FILES) >= 12
    for name in FILES:
        folder, file = name.split("/")
        assert f"({file})" in (STUDIES / folder / "README.md").read_text()
        assert f"({folder}/README.md)" in (STUDIES / "README.md").read_text()
        assert next(iter(YAML().load(STUDIES / name))) == "models"


def test_m3mads_mixed_answers_each_get_their_kind(tmp_path):
    prepare_m3mad(tmp_path)

    def read(name):
        loaded = load_tasks([TaskSource(path=f"data/{name}.jsonl")], base=tmp_path)
        assert all(task.question.images for task in loaded.tasks)
        return [(task.question.kind, len(task.question.choices), task.gold.answer) for task in loaded.tasks]

    assert read("MathVision") == [("math", 0, "4"), ("choice", 3, "B"), ("choice", 4, "B")]
    assert read("MME-reasoning") == [("number", 0, "4"), ("choice", 4, "B")]
    assert read("PathVQA") == [("boolean", 0, "yes"), ("text", 0, "harbour")]


def test_gpqas_right_option_is_not_left_first():
    as_task = runpy.run_path(str(STUDIES / "m3mad/prepare.py"))["as_task"]
    rows = [as_task({"query": f"{n}?\n(A) right\n(B) b\n(C) c", "gt": "(A) right"}, "GPQA", "D") for n in range(20)]
    assert {row["choices"]["ABC".index(row["answer"])] for row in rows} == {"right"}
    assert {row["answer"] for row in rows} == set("ABC")


def test_a_position_is_thirteen_moves_of_a_longer_game_and_is_asked_once(tmp_path):
    games = [f"{made_up.GAME} 14. a4 *", f"{made_up.GAME} 14. Nf1 *", f"{made_up.GAME} *", "1. e4 e5 *"]
    assert [json.loads(line)["moves"] for line in positions(tmp_path, games).splitlines()] == [made_up.GAME]
