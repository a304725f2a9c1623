import pytest

from moot.protocols.methods import debate, orchestrator, self_revision
from moot.registration.fingerprint import Configuration, arm_configuration, differences, study_configuration
from tests.planning.studies import NOWHERE, manifest
from tests.support.simulator import write_study


def changes(tmp_path, view=study_configuration, url=NOWHERE, **keys):
    old = view(manifest(write_study(tmp_path / "here", NOWHERE, 5)))
    new = view(manifest(write_study(tmp_path / "there", url, 5, **keys)))
    found = differences(old, new)
    assert (old.fingerprint != new.fingerprint) == any(difference.material for difference in found)
    return found


def team(manifest):
    return arm_configuration(manifest, "team")


def test_the_hash_of_a_stored_plan_never_changes():
    assert (
        Configuration({"b": [1, "é"], "a": 0.5}).fingerprint
        == "de1d6bbe921a0af6006f2d732747ad8ca5065a72ab3e83fda0e1555cac79aecd"
    )


def test_folders_caps_and_spelt_out_defaults_change_nothing(tmp_path):
    assert changes(tmp_path, name="other.yaml", cap={"tokens": 5}, team={"rounds": 2}, margin=0.03) == []


def test_how_a_model_is_reached_is_not_material(tmp_path):
    found = changes(tmp_path, team, "http://127.0.0.1:10/v1", model={"concurrency": 3, "api_key_env": "KEY"})
    assert {d.path.rpartition(".")[2] for d in found} == {"port", "concurrency", "api_key_env"}
    assert not any(d.material for d in found)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"team": {"rounds": 3}}, "options.rounds changed from 2 to 3."),
        ({"team": {"agents": ["small"] * 4}}, "agents: there are 4, not 3."),
        ({"team": {"selector": "judge"}}, 'selector changed from "auto" to "judge".'),
        ({"team": {"agents": ["small", "small", {"model": "small", "tools": "calculator"}]}}, "agents.2.tools was set"),
        ({"model": {"model": "openai/other"}}, 'agents.0.model changed from "openai/simulated" to "openai/other".'),
        ({"model": {"extra": {"top_p": 0.5}}}, "agents.0.extra.top_p was set to 0.5."),
        ({"prompt": "Be brief."}, 'prompts.system was set to "Be brief.".'),
    ],
)
def test_a_material_change_is_said_in_words(tmp_path, keys, text):
    first = changes(tmp_path, team, **keys)[0]
    assert first.material
    assert first.text.startswith(text)


def test_an_arm_does_not_depend_on_the_rest_of_its_study(tmp_path):
    assert changes(tmp_path, team, seed=4, baselines=["vote"]) == []
    assert {d.path for d in changes(tmp_path, seed=4, baselines=["vote"])} == {
        "rules.seed",
        "baselines.team.self-revision",
    }


def test_a_probe_with_no_options_counts(tmp_path):
    assert any(d.path.startswith("probes.") for d in changes(tmp_path, probes=["noise-floor"]))


def test_a_corrected_gold_is_a_change(tmp_path):
    file = write_study(tmp_path, NOWHERE, 5)
    old, tasks = study_configuration(manifest(file)), tmp_path / "tasks.jsonl"
    tasks.write_text(tasks.read_text().replace('"answer": 3', '"answer": 33'))
    assert [d.text for d in differences(old, study_configuration(manifest(file)))] == ["tasks.golds changed."]


def test_only_the_text_of_prompts_in_use_counts(tmp_path, monkeypatch):
    file = write_study(tmp_path, NOWHERE, 5)
    before = manifest(file)
    monkeypatch.setattr(orchestrator.PLAN, "text", "Unused here.")
    assert manifest(file).arms["team"].key == before.arms["team"].key
    assert study_configuration(manifest(file)) == study_configuration(before)
    monkeypatch.setattr(debate.RECONSIDER, "text", "{peers} Think again.")
    monkeypatch.setattr(self_revision.RECHECK, "text", "Again.")
    assert [d.path for d in differences(study_configuration(before), study_configuration(manifest(file)))] == [
        "arms.team.prompts.debate.reconsider",
        "baselines.team.self-revision.prompts.self-revision.recheck",
    ]


def test_a_users_own_protocol_counts_by_its_code_and_not_its_place(tmp_path):
    def written(folder, code):
        file = write_study(tmp_path / folder, NOWHERE, 5, team={"protocol": f"{tmp_path / folder}/own_team.py:own"})
        (file.parent / "own_team.py").write_text(f"async def own(table):\n    return await table.select({code})\n")
        return team(manifest(file))

    first = written("a", "await table.open()")
    assert written("b", "await table.open()") == first
    assert [d.text for d in differences(first, written("c", "(await table.open())[:1]"))] == ["code.protocol changed."]
