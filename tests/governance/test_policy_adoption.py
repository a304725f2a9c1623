"""An adopted policy binds, and only a policy owner's signed step adopts one."""

import shutil
from contextlib import closing

import pytest

from moot import MootError
from moot.governance import Docket
from moot.governance.actions.keys import SigningKey
from moot.governance.state.events import DecisionRefused, PolicyAdopted
from moot.governance.state.log import AuditLog
from tests.governance.drafts import GOOD, LARGE, PRESENT, RULES, Shop, propose
from tests.promises.folders import RELEASES
from tests.support.cli import moot


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    assert shop.check(GOOD).returncode == 0
    return shop


def outcomes(docket, name):
    return [propose(docket, f"{name}-{c}", n, c).ruling.outcome for n, c in ((3000, "DE"), (100, "NO"))]


def test_a_draft_binds_only_from_its_adoption_until_its_withdrawal(shop):
    with shop.open() as running:
        assert outcomes(running, "before") == ["needs approval", "allowed"]
        assert shop.adopt().returncode == 0
        assert outcomes(running, "after") == ["allowed", "denied"]
        assert running.case("before-NO").execute() == "escalated"
    assert not list(shop.folder.glob("docket/paid-*"))
    for number, given in enumerate((PRESENT, GOOD, "")):
        with Shop.open(shop, given) as restarted:
            assert outcomes(restarted, f"restarted-{number}") == ["allowed", "denied"]
    audit = shop.audit()
    event = audit["adopted"]["event"]
    assert (audit["passed"], event["by"], event["policy"], event["rules"]) == (True, "officer", GOOD, RULES)
    assert "permits what the present policy denies" in event["warnings"][0]
    assert "officer adopted a policy" in moot("audit", shop.folder / "docket").stdout

    assert shop.sign("withdraw").returncode == 0
    with shop.open() as docket:
        assert outcomes(docket, "withdrawn") == ["needs approval", "allowed"]
    assert (shop.audit()["passed"], "adopted" in shop.audit()) == (True, False)
    assert "No policy has been adopted" in shop.sign("withdraw").stderr


def test_a_later_edit_to_the_applications_policy_is_not_silently_ignored(shop):
    shop.adopt()
    with pytest.raises(MootError, match=r"officer adopted a policy.* It now has: permit .* <= 10 "):
        shop.open(PRESENT.replace("2000", "10"))
    with pytest.raises(MootError, match=r'It no longer has: @id."large"'):
        shop.open(PRESENT.removesuffix(LARGE))


@pytest.mark.parametrize(("person", "why"), [("lead", "not in the group policy-owners"), ("helpdesk", "answers for")])
def test_others_may_neither_adopt_nor_withdraw_and_the_refusal_is_logged(shop, person, why):
    assert why in shop.adopt(approver=person).stderr
    assert "adopted" not in shop.audit()
    with closing(AuditLog(shop.folder / "docket")) as log:
        assert isinstance(log.entries()[-1].event, DecisionRefused)
    shop.adopt()
    assert why in shop.sign("withdraw", approver=person).stderr
    assert shop.audit()["adopted"]


def test_adoption_needs_the_secret_of_a_present_approver(shop):
    assert "do not match" in shop.adopt(secret=shop.secrets["lead"]).stderr
    with Docket(shop.folder / "docket") as docket:
        docket.revoke("officer")
    assert "revoked" in shop.adopt().stderr
    assert "adopted" not in shop.audit()


def test_an_edited_draft_is_neither_adopted_nor_overwritten_until_it_is_reviewed(shop):
    file = shop.out / "policy.cedar"
    file.write_text(edited := GOOD.replace('"small"', '"petty"'))
    assert "has changed" in shop.adopt().stderr
    assert "edits that would be lost" in shop.check(GOOD).stderr
    assert shop.draft("--from", file).returncode == shop.adopt().returncode == 0
    assert shop.audit()["adopted"]["event"]["policy"] == edited


def test_a_failing_draft_is_not_adopted_by_marking_it_as_passed(shop):
    shop.check(PRESENT)
    record = shop.out / "draft.json"
    record.write_text(record.read_text().replace('"passed": false', '"passed": true'))
    (shop.out / "failed.cedar").rename(shop.out / "policy.cedar")
    assert "no longer passes" in shop.adopt().stderr


@pytest.mark.parametrize("change", [{"policy": PRESENT.replace("2000", "10")}, {"arguments": {"cents": int}}])
def test_a_review_of_an_earlier_setup_is_not_adopted(shop, change):
    with shop.open(**change):
        pass
    assert "have changed since" in shop.adopt().stderr


@pytest.mark.parametrize(
    ("by", "signer", "fault"), [("lead", "lead", "without leave"), ("officer", "lead", "signature")]
)
def test_the_audit_fails_an_adoption_that_was_written_past_the_controls(shop, by, signer, fault):
    with closing(AuditLog(shop.folder / "docket")) as log:
        log.append("", SigningKey(shop.secrets[signer]).sign(log.board(), PolicyAdopted(by, GOOD)))
    assert fault in shop.audit()["faults"][0]


def test_a_docket_of_an_earlier_release_still_verifies_after_an_adoption(tmp_path):
    from moot.governance.actions.adoption import adopt, setup_hash

    original = next(RELEASES.glob("**/docket/governance.sqlite")).parent
    folder = shutil.copytree(original, tmp_path / "docket")
    with Docket(folder) as docket:
        secret = docket.enrol("officer", groups=["policy-owners"])
    with closing(AuditLog(folder)) as log:
        adopt(
            log,
            PolicyAdopted("officer", "forbid (principal, action, resource);"),
            secret,
            setup=setup_hash(log.board()),
        )
    done = moot("audit", folder)
    assert done.returncode == 0
    assert "Cases that replay as recorded" in done.stdout
