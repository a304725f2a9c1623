"""What a user reads about a study of preference tasks: its reports, its plan and its exports."""

import asyncio
import json
import re
from types import SimpleNamespace

import pytest

import moot
from moot.design.build import make_design
from moot.design.descriptions import auto_selectors, describe_arm
from moot.forecast.forecast import forecast
from moot.records.question import Question
from moot.report.opening import opening
from moot.report.sections.verdict import best_baseline
from moot.schema.manifest import AgentRecord, ArmRecord
from tests.report.studies import HOSTILE, SECRET, read, report
from tests.serving.agents import serving
from tests.support import cli
from tests.support.browser import PHONE, chromium
from tests.support.server import Server
from tests.support.writers import TEAM, Judge, Writer, briefs, scripted, writing_study

SMALL = {"tasks": 20, "baselines": ["vote"]}
ONE = {"protocol": "cot", "agents": "writer"}
UNTRUE = re.compile(r"(?i)accura|\bwrong|\bright\b(?! of zero)|\bcorrect|\bgold|most tests|scored 50|Diagnosis")
STUDIES = {
    "one team": lambda: writing_study(Writer(team_gain=2), **SMALL, source={"criteria": ["Cites", "Is brief"]}),
    "two teams": lambda: writing_study(
        Writer(team_gain=2), **SMALL, arms={"pair": TEAM | {"agents": ["writer"] * 2}, "trio": TEAM}
    ),
    "contrasts": lambda: writing_study(
        Writer(team_gain=2), tasks=12, baselines=[], arms={"old": ONE, "new": TEAM}, contrasts={"c": ["new", "old"]}
    ),
    "one agent wins": lambda: writing_study(Writer(team_gain=-3), **SMALL),
    "failed check": lambda: writing_study(Writer(team_words=60), Judge(length=1), **SMALL),
    "unfinished": lambda: writing_study(Writer(team_gain=2), **SMALL, cap={"tokens": 30_000}),
}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp("preference") for name in STUDIES}
    return {name: (moot.run(STUDIES[name](), out=folder), report(folder)) for name, folder in folders.items()}


def said(result):
    return " ".join(paragraph.text for paragraph in opening(result).paragraphs)


@pytest.mark.parametrize("name", STUDIES)
def test_no_output_speaks_of_right_answers_and_all_make_one_choice(studies, name):
    result, files = studies[name]
    terminal = cli.moot("report", result.folder, env={"COLUMNS": "80"}).stdout
    verbose = cli.moot("report", result.folder, "--verbose").stdout
    assert terminal.count("\n") <= 40
    for text in (terminal, verbose, read(files.page), files.summary.read_text(), files.record.read_text()):
        text = " ".join(text.split())
        assert UNTRUE.findall(text) == []
        assert opening(result).headline in text and "this is the opinion of the model python/ScriptedModel" in text


def test_the_reference_has_no_score_or_interval(studies):
    result, files = studies["one team"]
    assert result.arms["team"].interval is None and result.recommendation.ranking[0].interval is None
    assert result.recommendation.expected_interval == (0.5, 0.5)
    assert result.frame()["accuracy"].to_list()[0] is None
    assert "| ship this | reference |" in files.summary.read_text() and "50.0%" not in read(files.page)


@pytest.mark.parametrize(("name", "team"), [("one team", "team"), ("two teams", "trio")])
def test_each_team_is_told_by_its_own_meetings(studies, name, team):
    result, files = studies[name]
    comparison = next(c for c in result.comparisons if c.team == team)
    for rival in comparison.baselines:
        tied = result.tasks - rival.better - rival.worse
        assert f"won {rival.better}, lost {rival.worse} and tied {tied}" in files.record.read_text()


def test_the_opening_counts_wins_for_the_choice_whichever_side_it_is(studies):
    for name, is_team in (("one team", True), ("one agent wins", False)):
        result = studies[name][0]
        choice, rival = result.recommendation.ranking[:2]
        one = next(b for b in result.comparisons[0].baselines if b.name == (rival if is_team else choice).name)
        won, lost = (one.better, one.worse) if is_team else (one.worse, one.better)
        assert won > 15 and re.search(
            f"this option's answer on {won} of 20 tasks, (and )?the other's on {lost}", said(result)
        )
        low, high = map(int, re.search(r"between (\d+)% and (\d+)\S* of the time", said(result)).groups())
        assert 50 < low <= 5 * won <= high


def test_the_judges_habits_and_cost_are_counted(studies, tmp_path):
    result, files = studies["failed check"]
    assert "rewarding longer answers" in said(result) and "The judge goes by length" in files.record.read_text()
    judge = result.judge
    assert (judge.chose_longer, judge.chose_shorter, judge.consistent) == (2 * judge.pairs, 0, judge.pairs)
    assert judge.padding.won == result.tasks and result.paid.judge.calls >= 2 * (judge.pairs + result.tasks)
    study = writing_study(Writer(team_gain=2), Judge(position=1), tasks=10, baselines=["vote"])
    result = moot.run(study, out=tmp_path)
    assert (result.judge.chose_first, result.judge.chose_second) == (2 * result.judge.pairs, 0)
    assert (result.judge.consistent, result.paid.judge.calls) == (0, len(study.models["judge"].model.requests))


def test_the_export_has_each_pair_with_its_reasons(studies):
    result = studies["one team"][0]
    pairs = result.frame("preferences").filter(design="one-answer")
    one = next(b for b in result.comparisons[0].baselines if b.name == "one-answer")
    assert len(pairs) == 20 and pairs["points"].mean() == pytest.approx(one.accuracy)
    for row in pairs.filter(points=0.0).iter_rows(named=True):
        assert row["answer"] < row["against_answer"]  # Each starts with its quality.
        assert row["reasons_shown_first"].endswith("second") and row["reasons_shown_second"].endswith("first")


def test_the_explorer_shows_pairs_and_reasons_as_text_and_redacts_them(tmp_path):
    def judge(messages):
        is_stumped = "topic 3." in messages[-1].content
        return f"{HOSTILE}\n{Judge(unreadable=is_stumped)(messages, 0)}"

    def writer(messages, seed):
        reply = Writer(team_gain=1)(messages, seed)
        return reply + f" {HOSTILE}" * ("quality" in reply)

    rows = [row | {"criteria": HOSTILE, "context": HOSTILE} for row in briefs(12)]
    models = {"writer": moot.ScriptedModel(writer), "judge": moot.ScriptedModel(judge)}
    # Otherwise the draws would change with every edit to this file.
    models["writer"].identity = "hostile writer"
    result = moot.run(writing_study(baselines=["vote"], models=models, source={"rows": rows}), out=tmp_path)
    # The explorer unfolds the pair with the best baseline.
    rival = best_baseline(result.comparisons[0])
    with chromium() as browser:
        for text in (True, False):
            files, trouble = report(tmp_path, text=text), []
            page = browser.new_page(viewport=PHONE)
            page.on("pageerror", trouble.append)
            page.goto(files.page.as_uri())
            for title, count, verdict in (
                ("Won against", rival.better, "Preferred team"),
                ("No verdict against", rival.missing, "No usable verdict"),
            ):
                option = page.locator("#filter option", has_text=f"{title} {rival.name}")
                assert option.inner_text().endswith(f"({count})")
                page.get_by_label("Show").select_option(option.get_attribute("value"))
                page.locator("#list button").first.click()
                cards = page.locator("#transcript details[open]", has_text=f"Against {rival.name}").locator(".turn")
                cards.filter(has_text=verdict).first.wait_for()
                assert cards.locator("strong").all_inner_texts() == ["team", rival.name, verdict, verdict]
                assert ["<img src=x" in card for card in cards.all_inner_texts()] == [text] * 4
            assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, PHONE["width"]]
            assert not trouble and (SECRET in files.page.read_text()) == text
            assert SECRET not in files.summary.read_text() + files.record.read_text()


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        (["preference"], "let the m model pick the best answer"),
        (["rubric"], "let the m model pick the best answer"),
        (["code"], "keep the answer that passes the most tests"),
        (["rubric", "number"], "keep the commonest answer, or else let the m model pick the best answer"),
    ],
)
def test_auto_is_described_by_what_it_does_on_these_tasks(kinds, words):
    tests = {"code": ("assert f()",)}
    tasks = [SimpleNamespace(question=Question(id="", kind=k, text="", public_tests=tests.get(k, ()))) for k in kinds]
    arm = ArmRecord(key="", protocol="debate", seats=(AgentRecord(model="m"),) * 2)
    assert describe_arm(arm, auto=auto_selectors(tasks)).endswith(f"and {words}")


def plan(study, folder, **options):
    return asyncio.run(forecast(make_design(study), folder, reply_tokens=45, **options))


def test_the_plan_counts_the_judges_calls_and_a_pilot_measures_wins_less_losses(tmp_path):
    arms = {"old": ONE, "new": ONE | {"prompt": "Be brief."}}
    study = writing_study(tasks=100, baselines=[], arms=arms, contrasts={"c": ["new", "old"]})
    rehearsed, piloted = plan(study, tmp_path), plan(study, tmp_path, pilot=30)
    # Two orders for each task, and for the padded copies of the first 50.
    assert rehearsed.models["judge"].calls == piloted.models["judge"].calls == 300
    assert moot.run(study, out=tmp_path).paid.judge.calls == 300
    assert rehearsed.power[0].variance == 0.8 and 0.7 < piloted.power[0].variance <= 1
    assert UNTRUE.findall(" ".join(rehearsed.assumptions)) == []


def test_a_function_judges_by_name_and_is_not_given_a_rehearsals_filler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "by_quality.py").write_text(
        "def better(question, first, second):\n    return float(float(first.split()[1]) > float(second.split()[1]))\n"
    )
    source = {"grader": "by_quality:better"}
    study = writing_study(
        tasks=10, baselines=["vote"], source=source, grader=None, models={"writer": scripted(Writer())}
    )
    assert any("Your own judge is not called" in text for text in plan(study, tmp_path / "s").assumptions)
    result = moot.run(study, out=tmp_path / "s")
    assert "the opinion of your function by_quality:better" in said(result) and result.paid.judge is None


def test_a_limit_on_accuracy_is_refused(tmp_path):
    with pytest.raises(moot.MootError, match="Limit a comparison's `difference`"):
        moot.run(writing_study(limits=[{"figure": "arms.team.accuracy", "at_least": 0.4}]), out=tmp_path)


def test_a_file_with_no_golds_leads_to_a_study_whose_designs_can_be_served(tmp_path):
    (tmp_path / "briefs.jsonl").write_text("\n".join(map(json.dumps, briefs(10))))
    assert "--kind preference" in cli.moot("tasks", "briefs.jsonl", cwd=tmp_path).stderr
    assert "moot init preference" in cli.moot("tasks", "briefs.jsonl", "--kind", "preference", cwd=tmp_path).stdout
    assert "moot init preference" in cli.moot("init", "briefs.jsonl", cwd=tmp_path).stderr

    def respond(body):
        messages = [SimpleNamespace(content=message["content"]) for message in body["messages"]]
        return (Judge() if body["model"] == "judge" else Writer())(messages, body.get("seed"))

    async def ask(arm):
        async with serving(file, arm) as running:
            messages = [{"role": "user", "content": "Write a report."}]
            return (await running.client.chat.completions.create(model=arm, messages=messages)).choices[0].message

    with Server(respond) as server:
        models = {name: {"model": f"openai/{name}", "base_url": server.url} for name in ("writer", "judge")}
        file = tmp_path / "study.yaml"
        file.write_text(
            json.dumps({"tasks": "briefs.jsonl", "models": models, "grader": "judge", "arms": {"team": TEAM}})
        )
        ranking = moot.run(file).recommendation.ranking
        assert len(ranking) == 5 and all(design.servable for design in ranking)
        for design in ranking:
            assert re.fullmatch(r"quality \S+( word)+", asyncio.run(ask(design.name)).content)


def test_an_import_refuses_the_kind(tmp_path):
    turn = {"task": "1", "question": "Write.", "gold": "-", "arm": "a", "agent": 0, "round": 0, "reply": "Text."}
    (tmp_path / "turns.jsonl").write_text(json.dumps(turn))
    refused = cli.moot("import", "turns.jsonl", "--kind", "preference", cwd=tmp_path)
    assert refused.returncode == 2 and "preference tasks need a judge" in refused.stderr
