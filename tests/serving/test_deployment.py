import asyncio
import json
import re
import signal
import subprocess
import time
from types import SimpleNamespace

import openai
import pytest
from ruamel.yaml import YAML

from moot.design.build import make_design
from moot.governance.audit.signing import enrol_signer, sign
from moot.registration.fingerprint import arm_configuration
from moot.results import traffic_store
from moot.results.traffic import summarise_traffic
from moot.schema import manifest
from moot.schema.study_file import default_folder, read_study
from moot.serving.deployment import deploy
from moot.serving.server import _startup_messages
from moot.store.store import Store
from moot.util.errors import MootError
from tests.docs.manual import ROOT, blocks
from tests.serving.agents import Disputes, disputed_study, question, serving
from tests.support.cli import MOOT, moot
from tests.support.server import Server
from tests.support.simulator import Agents, write_study
from tests.support.studies import run


@pytest.fixture
def provider():
    with Server(Disputes(20)) as server:
        yield server


def edited(file, change):
    study = YAML().load(file)
    change(study)
    YAML().dump(study, file)


def served(file, numbers, arm="team", **options):
    async def ask():
        async with serving(file, arm, **options) as running:
            return [body for _, body in await asyncio.gather(*(running.post(question(n)) for n in numbers))]

    return asyncio.run(ask())


def test_the_command_serves_beside_a_run_with_no_task_file_and_the_report_shows_drift(tmp_path, provider):
    file = disputed_study(tmp_path, provider.url, 40, team={"protocol": "routed"})
    run(file)
    tasks = (tmp_path / "tasks.jsonl").rename(tmp_path / "away")
    with subprocess.Popen([*MOOT, "serve", file, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for said in server.stderr if (found := re.search(r"http://\S+", said)))
            with Store(default_folder(file)), openai.OpenAI(base_url=url, api_key="none") as client:

                def ask(number):
                    return client.chat.completions.create(
                        model="team", messages=[{"role": "user", "content": question(number)}]
                    )

                assert [ask(10 * n).moot["answer"] for n in range(30)] == [str(10 * n + 1) for n in range(30)]
                edited(file, lambda study: study.update(serve={"disabled": ["team.0"]}))
                server.send_signal(signal.SIGHUP)
                assert "Disabled roles: team.0" in server.stderr.readline()
                with pytest.raises(openai.InternalServerError, match="disabled"):
                    ask(1)
            shown = " ".join(moot("report", default_folder(file)).stdout.split())
            in_full = " ".join(moot("report", default_folder(file), "--verbose").stdout.split())
        finally:
            server.terminate()
        assert server.wait() == 0
    assert tasks.exists()
    assert "Drift: the escalation rate is 100.0%, against 20.0% in the study." in shown
    assert "31 requests" in in_full
    assert re.match(r"Ship (?!nothing)", shown)


def test_another_address_needs_a_key_before_anything_listens(tmp_path, provider, monkeypatch):
    monkeypatch.setenv("MOOT_API_KEY", "")
    done = moot("serve", disputed_study(tmp_path, provider.url, 3), "--host", "0.0.0.0")
    assert (done.returncode, "MOOT_API_KEY" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arm", "keys", "said"),
    [
        ("taem", {}, "Did you mean 'team'"),
        ("vote", {}, "once the study has run"),
        ("team", {"serve": {"fallback": "solo"}}, "serve.fallback"),
        ("team", {"serve": {"disabled": "team.3"}}, "no role 'team.3'"),
        ("team", {"serve": {"cap": {"cost": 1}}}, "needs its price"),
        ("team", {"serve": {"kind": "numbr"}}, "Did you mean 'number'"),
        ("team", {"tasks": "gone.csv"}, "serve: {kind: number}"),
    ],
)
def test_mistakes_are_named_before_it_listens(tmp_path, provider, arm, keys, said):
    with pytest.raises(MootError) as raised:
        served(disputed_study(tmp_path, provider.url, 3, **keys), [], arm)
    assert said in str(raised.value)


@pytest.mark.parametrize("arm", ["team", "vote", "team-routed"])
def test_a_changed_configuration_is_warned_of_and_once_signed_refused(tmp_path, provider, arm):
    file = disputed_study(tmp_path, provider.url, 6)
    folder = default_folder(file)
    run(file)
    with pytest.raises(MootError, match="Nobody has signed"):
        served(file, [], arm, decision=folder)
    edited(file, lambda study: study["models"]["small"].update(temperature=0.2))
    assert not served(file, [5], arm)[0]["moot"]["as_studied"]
    assert "temperature changed from 0.7 to 0.2" in summarise_traffic(folder)[0].warnings[0]

    (folder / "decision.md").write_text("Deploy it.")
    with Store(folder, write=False) as store:
        fingerprints = {"team": arm_configuration(manifest.load(store)[0], "team").fingerprint}
    sign(folder, approver="analyst", secret=enrol_signer(folder, "analyst"), fingerprints=fingerprints)
    with pytest.raises(MootError, match=r"signed for.*temperature changed"):
        served(file, [], arm)
    edited(file, lambda study: study["models"]["small"].update(temperature=0.7, concurrency=2))
    for _ in range(2):
        assert served(file, [5], arm, decision=folder / "decision.md")[0]["moot"]["as_studied"]
    edited(
        file,
        lambda s: (
            s.update(serve={"fallback": "new"}) or s["arms"].update(new={"protocol": "direct", "agents": "small"})
        ),
    )
    with pytest.raises(MootError, match="new is not a configuration"):
        served(file, [], arm)


def holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_retention_deletes_every_copy_of_the_text_and_keeps_the_figures(tmp_path, provider, monkeypatch):
    file = disputed_study(tmp_path, provider.url, 3, serve={"retention_days": 7})
    folder = default_folder(file)
    (reply,) = served(file, [918273640])
    served(file, [])
    assert holding(folder, "918273640")

    async def a_week_later():
        now = time.time()
        monkeypatch.setattr(traffic_store, "time", type("Clock", (), {"time": lambda: now + 7 * 86_400}))
        async with serving(file) as running:
            return await running.get(f"/v1/traces/{reply['moot']['trace_id']}")

    status, body = asyncio.run(a_week_later())
    assert (status, json.loads(body)["error"]["code"]) == (404, "trace_not_found")
    assert holding(folder, "91827364") == holding(folder, "thought") == []
    assert summarise_traffic(folder)[0].paid.input_tokens == provider.input_tokens


def test_with_no_server_a_report_deletes_the_text_that_is_due(tmp_path, provider, monkeypatch):
    file = disputed_study(tmp_path, provider.url, 3, serve={"retention_days": 7})
    served(file, [918273640])
    now = time.time()
    for days, kept in ((6, True), (7, False)):
        monkeypatch.setattr(traffic_store, "time", SimpleNamespace(time=lambda days=days: now + days * 86_400))
        assert moot("report", default_folder(file)).returncode == 0
        assert bool(holding(default_folder(file), "91827364")) == kept


async def test_with_no_retention_text_goes_while_the_server_runs(tmp_path, provider):
    file = disputed_study(tmp_path, provider.url, 3, serve={"retention_days": 0})
    async with serving(file) as running, asyncio.timeout(60):
        await running.post(question(918273640))
        while list((default_folder(file) / "traffic" / "text").iterdir()):
            await asyncio.sleep(0.05)
        assert holding(default_folder(file), "91827364") == []


def test_the_manuals_routed_arm_is_sound(tmp_path):
    study, *parts = (block.text for block in blocks("yaml", [ROOT / "docs/guides/shipping.md"]))
    (tmp_path / "study.yaml").write_text(study + next(part for part in parts if "protocol: routed" in part))
    assert "routed" in {arm.protocol.name for arm in make_design(read_study(tmp_path / "study.yaml")).arms.values()}


@pytest.mark.parametrize(
    ("allow", "warning"),
    [([], "'not comparable', because of the failed check zero_score"), (["zero_score"], "'team wins' (allowing the")],
)
def test_signing_and_serving_warn_of_a_verdict_that_is_withheld_or_allowed(tmp_path, allow, warning):
    pytest.importorskip("cryptography")
    with Server(Agents(0.0, 1.0)) as server:
        file = write_study(tmp_path, server.url, 12, baselines="vote", allow=allow)
        run(file)
    folder = default_folder(file)
    moot("report", folder)
    signed = moot("sign", folder, "--approver", "analyst", env={"MOOT_SECRET": enrol_signer(folder, "analyst")})
    assert signed.returncode == 0 and warning in signed.stderr
    for arm in ("team", "vote"):
        deployment = asyncio.run(deploy(read_study(file), arm, folder))
        assert warning in " ".join(_startup_messages(deployment, "", keyed=False))


def test_serving_the_team_names_the_design_that_beat_it(tmp_path):
    with Server(Agents(1.0, 0.3)) as server:
        run(file := write_study(tmp_path, server.url, 12, baselines="vote"))
    by_default, named = (asyncio.run(deploy(read_study(file), arm, default_folder(file))) for arm in (None, "team"))
    assert re.search("recommends (.+), and not team. To serve it, pass --arm \\1", " ".join(by_default.warnings))
    assert named.warnings == by_default.warnings
    chosen = asyncio.run(deploy(read_study(file), "vote-x1", default_folder(file)))
    assert chosen.warnings == ["The study's choice is provisional, and `moot report` says why."]
