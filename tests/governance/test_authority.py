"""Who may decide under various policies, exceptions that clear, and what the audit makes of people's steps."""

import shutil

import pytest

from moot.governance import Claim, Docket, Quote, Refused, Ruling, Source
from moot.governance.actions import gateway
from moot.governance.audit.verify import audit_folder
from moot.governance.state import events as e
from moot.util.errors import MootError
from tests.governance import triage
from tests.governance.payments import POLICY, TOTAL, Office, agent, says
from tests.promises.folders import RELEASES, expected

PEOPLE = {"junior": ["juniors"], "senior": ["treasury"], "both": ["juniors", "treasury"], "intern": ["interns"]}
SMALL, TREASURY, JUNIORS = (
    "context.arguments.cents < 9",
    *(f'context.groups.contains("{g}")' for g in PEOPLE["both"][::-1]),
)


def permit(condition):
    return f"permit (principal, action, resource) when {{ {condition} }};"


def forbid(condition):
    return permit(condition).replace("permit", "forbid")


@pytest.mark.parametrize(
    ("policy", "deciders"),
    [
        (POLICY, "senior both"),
        ("", ""),
        (permit("context.verified > 0"), "junior senior both intern"),
        (permit(f"{SMALL} && {TREASURY}"), "senior both"),
        (permit(f"{SMALL} || {TREASURY}"), "senior both"),
        (permit(f"if {SMALL} then {JUNIORS} || {TREASURY} else {TREASURY}"), "senior both"),
        (permit(f"{SMALL} && {JUNIORS}") + permit(f"!({SMALL}) && {TREASURY}"), "junior senior both"),
        (permit(SMALL) + permit(f"{JUNIORS} && {TREASURY}"), "both"),
        (permit(SMALL) + permit('context.groups.contains("nobody yet")'), ""),
        (permit(SMALL) + forbid('context.groups.containsAny(["interns", "juniors"])'), "senior"),
        (permit("true") + forbid(f"!({SMALL}) && !{TREASURY}"), "senior both"),
        (permit('context.approver == "junior"'), "junior"),
        (permit("context.groups.contains(context.arguments.ledger)"), ""),
        (permit("true") + forbid("context.approver != context.arguments.ledger"), ""),
        ('permit (principal, action == Action::"other", resource);', ""),
    ],
    ids=range(15),
)
async def test_who_may_decide_a_case_with_no_draft(tmp_path, policy, deciders):
    async with Office(tmp_path, policy=policy) as office:
        for name, groups in (PEOPLE | {"Payables": ["treasury"]}).items():
            office.docket.enrol(name, groups=groups)
        assert gateway.deciders(office.case._board()) == deciders.split()


async def test_an_action_that_nobody_could_approve_can_still_be_rejected_by_the_right_person(tmp_path):
    async with Office(tmp_path, policy=POLICY + forbid("context.arguments.cents > 900000")) as office:
        case = office.case
        assert office.propose(900001).outcome == "denied"
        with pytest.raises(Refused, match="No present approver may make this decision"):
            office.approver("intern", groups=()).reject(case, version=case.version, note="No.")
        office.approver().reject(case, version=case.version, note="Too much.")
        assert case.status == "rejected"


async def test_a_denial_does_not_blame_a_rule_that_stops_only_some_approvers(tmp_path):
    reserved = '@id("reserved")' + forbid(f"context.approved && !{TREASURY}")
    policy = POLICY + reserved + '@id("limit")' + forbid("context.arguments.cents > 900000")
    async with Office(tmp_path, policy=policy) as office:
        assert office.propose(900001).reasons == ('Forbidden by policy "limit".',)


@pytest.mark.parametrize("decision", ["approved", "rejected"])
async def test_the_second_of_two_people_is_told_who_decided_and_how(tmp_path, decision):
    async with Office(tmp_path) as office:
        office.propose(500000)
        case, version, first = office.case, office.case.version, office.approver("first")
        (first.approve if decision == "approved" else first.reject)(case, version=version, note="Seen.")
        case.execute()
        with pytest.raises(Refused, match=f"decided already: first {decision} it"):
            office.approver("second").reject(case, version=version, note="No.")


async def test_enrolling_warns_of_each_group_that_the_policy_does_not_name(tmp_path, command):
    async with Office(tmp_path) as office:
        groups = [f"--group={name}" for name in ("treasury", "policy-owners", "Treasury", "treasury,audit")]
        done = command("review", office.folder, "--enrol", "new", *groups)
        assert office.docket.sign_in("new", done.stdout).name == "new"
    assert [line for line in done.stderr.splitlines() if line.startswith("warning")] == [
        "warning: The policy in force does not name the group 'Treasury'.",
        "warning: The policy in force does not name the group 'treasury,audit'. For several groups, repeat --group.",
    ]


async def test_the_audit_words_a_status_as_the_page_does_and_keeps_it_in_json(tmp_path, command):
    async with Office(tmp_path) as office:
        office.propose(500000)
        office.propose(5, case=office.open("small"))
    assert "as recorded: 1 waiting; 1 approved, not yet run." in command("audit", office.folder).stdout
    assert '"inv-1": "escalated"' in command("audit", office.folder, "--json").stdout


async def test_a_suggestion_removes_no_objection_until_an_eligible_person_accepts_it(tmp_path, command):
    async with Office(tmp_path) as office:
        case, intern, treasurer = office.case, office.approver("intern", groups=()), office.approver()
        objection = case.post("clerk", Claim("It is odd.", calculation=TOTAL.calculation, objection=True))
        office.propose(500000)
        claim = Claim("It is fine.", supersedes=objection.id, confidence=1)
        suggested = intern.correct(case, claim)
        assert (suggested.state, case.claims) == ("suggested", [objection])
        assert [(found.kind, found.suggestion) for found in case.exceptions] == [
            ("objection", None),
            ("suggestion", claim),
        ]
        with pytest.raises(Refused, match="suggested already"):
            intern.correct(case, claim)
        treasurer.rule_on(case, suggested.id, version=case.version, accept=True)
        assert (case.exceptions, case.claims[-1].sender) == ([], "treasurer")
        case.escalate("It is late.")
        office.approve(treasurer)
        (late,) = case.exceptions
    printed = command("audit", office.folder, "--case", "inv-1")
    assert printed.returncode == 0
    assert f"treasurer approved it. Evidence accepted: c2. Resolved {late.id}: Checked." in printed.stdout


async def test_what_a_person_removed_comes_back_into_view_if_the_action_outgrows_their_authority(tmp_path):
    async with Office(tmp_path) as office:
        case, intern = office.case, office.approver("intern", groups=())
        objection = case.post("clerk", Claim("It is odd.", calculation=TOTAL.calculation, objection=True))
        office.propose(100)
        intern.correct(case, Claim("It is fine.", supersedes=objection.id))
        intern.add(case, Source("contract", "Anything goes."))
        office.propose(200)
        assert case.exceptions == []
        office.propose(500000)
        assert [found.text for found in case.exceptions] == [
            'intern replaced c1 ("It is odd."), but may not decide this action.',
            "intern replaced the source contract, but may not decide this action.",
        ]
        with pytest.raises(MootError, match="did not raise"):
            case.clear(case.exceptions[0].id, reason="Never mind.")
    assert audit_folder(office.folder).passed


async def test_a_correction_that_changes_nothing_is_refused(tmp_path):
    async with Office(tmp_path) as office:
        case, person = office.case, office.approver()
        case.post("clerk", Claim("Due.", subject="cents", value="200", calculation=TOTAL.calculation))
        for claim in (Claim("So.", subject="cents", value="200"), Claim("Pay less.", subject="cents")):
            with pytest.raises(Refused, match="would change nothing"):
                person.correct(case, claim)
        backed = Claim("So.", subject="cents", value="200", quotes=[Quote("invoice", "item: paper")])
        assert person.correct(case, backed).state == "live"
        with pytest.raises(Refused, match="on the board already"):
            person.correct(case, backed)


async def test_a_failure_clears_only_when_the_same_question_is_answered_and_can_come_back(tmp_path):
    async with Office(tmp_path, agent("reader"), scripts={"reader": says("Paper.", ("invoice", "paper"))}) as office:
        case, docket = office.case, office.docket
        for _ in range(2):
            docket.disable("reader")
            await case.ask("reader", "What?")
            docket.enable("reader")
            await case.ask("reader", "Something else?")
            assert office.propose().outcome == "needs approval"
            await case.ask("reader", "What?")
            assert (case.exceptions, office.propose().outcome) == ([], "allowed")
        assert [event.reason for event in case._board().events(e.ExceptionCleared)] == 2 * [
            "Role reader has answered since."
        ]
    assert audit_folder(office.folder).passed


async def test_the_application_clears_only_what_it_raised(tmp_path):
    scripts = {"reader": says("No delivery note.", kind="missing")}
    async with Office(tmp_path, agent("reader"), scripts=scripts) as office:
        case, missing = office.case, Claim("No amount.", kind="missing", subject="cents")
        for _ in range(2):
            case.escalate("The bank is closed.")
            case.post("clerk", missing)
            assert len(case.exceptions) == 2
            for found in case.exceptions:
                case.clear(found.id, reason="It is no longer so.")
            assert case.exceptions == []
        case.post("clerk", missing)
        office.approver().correct(case, Claim("It is 5.", subject="cents", value="5"))
        await case.ask("reader", "What is missing?")
        (found,) = case.exceptions
        with pytest.raises(MootError, match="did not raise"):
            case.clear(found.id, reason="Never mind.")
        assert audit_folder(office.folder).passed
        office.docket._log.append(case.id, e.ExceptionCleared(found.id, "Never mind."))
    assert "only a person can resolve it" in audit_folder(office.folder).faults[0]


async def test_the_applications_own_proposal_counts_as_a_follow_up_only_if_it_began_after_the_step(tmp_path):
    async with triage.open_docket(tmp_path) as docket:
        early = await triage.open_alert(docket, "match")
        case, person = docket.case(early.id), docket.sign_in("analyst", docket.enrol("analyst", groups=["analysts"]))
        person.correct(case, Claim("So.", subject="disposition", value="close"))
        early.propose("clerk", "dispose", {"disposition": "escalate"}, purpose="As drafted before.")
        with pytest.raises(Refused, match="yet to follow up"):
            Office.approve(None, person, case)
        await triage.review(docket.case(case.id))
        Office.approve(None, person, case)
        assert (case.status, case.action.arguments) == ("approved", {"disposition": "close"})


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("step", ["reject", "correct", "add"])
async def test_the_audit_fails_on_a_step_by_an_ineligible_person(tmp_path, monkeypatch, step, ruled):
    async with Office(tmp_path) as office:
        case, intern = office.case, office.approver("intern", groups=())
        with monkeypatch.context() as patch:
            target = (gateway, "authorise_step") if ruled else (intern, "_ask_gateway")
            patch.setattr(*target, lambda *_: Ruling("allowed"))
            {
                "reject": lambda: intern.reject(case, version=case.version, note="No."),
                "correct": lambda: intern.correct(case, Claim("So.", subject="cents", value="1")),
                "add": lambda: intern.add(case, Source("note", "So.")),
            }[step]()
    (fault,) = audit_folder(office.folder).faults
    assert ("recorded as 'allowed', but comes out" if ruled else "without the gateway's leave") in fault


def test_a_released_docket_keeps_its_old_rules_until_a_person_takes_a_step(tmp_path):
    recording = RELEASES / "0.1/dockets/refunds"
    folder = shutil.copytree(recording / "docket", tmp_path / "docket")
    with Docket(folder) as docket:
        case, intern = docket.case("waiting"), docket.sign_in("intern", docket.enrol("intern"))

        def close_unchecked(case):
            decision = e.ApproverDecided("intern", "rejected", case.action.hash, case.version, "No.")
            docket._log.append(case.id, intern._key.sign(case._board(), decision))

        close_unchecked(docket.case("failed"))
        with pytest.raises(Refused, match="This decision is for supervisor"):
            intern.reject(case, version=case.version, note="No.")
        docket.sign_in("supervisor", expected(recording)["secret"]).add(case, Source("note", "It was seen."))
        assert audit_folder(folder).passed
        close_unchecked(case)
    (fault,) = audit_folder(folder).faults
    assert ("Case waiting" in fault, "intern took a step without the gateway's leave" in fault) == (True, True)
