import asyncio

import pytest

from moot.governance.audit.signing import enrol_signer, sign, signed_decision
from moot.report.files import record_is_current
from moot.util.errors import MootError
from tests.report.kinds import outputs
from tests.report.studies import report, run

ONE_ROUND = {"team": {"protocol": "debate", "agents": ["small"] * 3, "rounds": 1}}


def text(file):
    return file.read_text(encoding="utf-8")


def test_the_same_results_give_the_same_record_in_any_folder_with_or_without_text(debate, tmp_path):
    run(tmp_path / "study.moot")
    assert report(tmp_path / "study.moot", text=False).record.read_bytes() == debate.record.read_bytes()


def test_it_states_what_the_study_file_does_and_says_what_it_does_not(debate, folder):
    for key in ("owner", "population", "acceptance", "fallback", "human_work"):
        assert f"Not stated. Add decision.{key} " in text(debate.record)
    decision = {
        "owner": "Head of claims",
        "population": "Small sums",
        "roles": {"team": ["A first view", "A check", "A tie-break"]},
        "acceptance": "Any win",
        "fallback": ["The provider is down", "The queue passes a minute"],
        "human_work": "An analyst reads abstentions",
    }
    assert run(folder, decision=decision).paid == debate.result.paid
    record = text(report(folder).record)
    assert "Not stated" not in record and "run before" not in record
    assert "Any win\n\nmoot has not checked that threshold." in record
    assert "- The queue passes a minute" in record and "**Owner.** Head of claims" in record
    alone = debate.result.arms["team"].by_agent[1].figures["alone_right"]
    assert f"| A check | Not shown: it alone started right on {alone.count} of 24" in record
    assert "| Model calls | 9 | 9 | 1 | +0 | +8 |" in record
    assert "longest chain of turns in a task averages 3." in record


@pytest.mark.parametrize(("roles", "problem"), [({"tem": "x"}, "not in `arms`"), ({"team": ["a", "b"]}, "3 agents")])
def test_roles_must_fit_the_arms(tmp_path, roles, problem):
    with pytest.raises(MootError, match=problem):
        run(tmp_path / "study.moot", decision={"roles": roles})


def test_a_signed_record_is_kept_and_the_new_one_says_what_changed(folder):
    pytest.importorskip("cryptography")
    sign(folder, approver="analyst", secret=enrol_signer(folder, "analyst"), fingerprints={})
    signed = text(folder / "decision.md")
    assert report(folder).notes == [] and signed_decision(folder)
    assert asyncio.run(record_is_current(folder))

    run(folder, arms=ONE_ROUND)
    for _ in range(2):
        written = report(folder)
        assert written.record == folder / "decision.new.md" and "analyst signed it" in written.notes[0]
    assert text(folder / "decision.md") == signed and not asyncio.run(record_is_current(folder))
    assert "does not carry over" in text(written.record) and "- arms.team.options.rounds" in text(written.record)


def test_files_that_moot_did_not_write_or_that_were_edited_are_kept(folder):
    mine = {"report.html": "<p>Mine</p>", "summary.md": "Mine", "decision.md": text(folder / "decision.md") + "Mine"}
    mine["decision.new.md"] = "Mine too"
    for name, content in mine.items():
        (folder / name).write_text(content, encoding="utf-8")
    written = report(folder)
    assert {name: text(folder / name) for name in mine} == mine
    assert [file.name for file in (written.page, written.record)] == ["report.new.html", "decision.new1.md"]
    assert len(written.notes) == 3


def test_a_failed_limit_overrides_what_to_do(folder):
    run(folder, limits=[{"figure": "arms.team.diagnosis.right_to_wrong", "at_most": 0.01, "label": "Broken tasks"}])
    result, texts = outputs(folder)
    assert result.recommendation.choice.kind == "baseline"
    for seen in texts.values():
        assert 'Your limits rule out "team"' in seen and "team fails a limit: Broken tasks" in seen
