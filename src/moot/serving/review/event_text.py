"""One-line descriptions of audit events, for the approver's page and `moot audit`."""

from moot.governance.actions.blockers import describe_contribution
from moot.governance.state import events as e
from moot.util.text import pluralise

_STEPS = {
    "reject": "rejection",
    "return": "request for more",
    "correct": "correction",
    "add": "source",
    "rule": "ruling on a suggestion",
}


def describe_event(event: e.Event) -> str:
    match event:
        case e.CaseOpened():
            return f"Opened: {event.task}"
        case e.SourceAdded(source=source):
            return f"Source {source.id} ({source.trust}) added{f' by {event.person}' * bool(event.person)}."
        case e.EvidenceShown():
            notes = {"removed": event.removed, "pseudonymised": event.pseudonymised, "across scopes": event.crossed}
            listed = "".join(f"; {name}: {', '.join(items)}" for name, items in notes.items() if items)
            return f"{event.role} was shown {', '.join([*event.sources, *event.claims]) or 'nothing'}{listed}."
        case e.ModelCalled():
            return f"{event.role} called {event.model}."
        case e.ToolUsed():
            return f"{event.role} used {event.tool}, which gave {event.source}."
        case e.RoleAnswered() if event.failure:
            return f"{event.role} gave no claim: {event.failure}."
        case e.RoleAnswered():
            return f"{event.role} answered with {', '.join(event.claims) or 'no claim'}."
        case e.ChoicesOffered():
            return f"The {event.subject} has {pluralise(len(event.choices), 'choice')}."
        case e.ClaimPosted(post=post):
            return f"{post.sender} posted {post.id} ({post.trust}): {post.proposition}"
        case e.ClaimChecked():
            return f"{event.claim} checked: {', '.join(f'{check.name} {check.verdict}' for check in event.checks)}."
        case e.RoleBlocked():
            return f"{event.role} was stopped: {event.detail}"
        case e.RoleFailed():
            return f"{event.role} gave no answer, so {event.fallback} was asked: {event.cause}."
        case e.CaseEscalated():
            return f"Handed to a person: {event.reason}"
        case e.ActionProposed(action=action):
            return f"{action.proposer} proposed {action.name} ({action.hash[:12]}): {action.purpose}"
        case e.GatewayRuled():
            return f"Gateway, at {event.stage}: {event.ruling.outcome}. {' '.join(event.ruling.reasons)}"
        case e.ApproverDecided():
            resolutions = (f"Resolved {name}: {how}" for name, how in event.resolved.items())
            accepted = [f"Evidence accepted: {', '.join(event.accepted)}."] * bool(event.accepted)
            return " ".join(filter(None, [f"{event.by} {event.decision} it.", event.note, *accepted, *resolutions]))
        case e.StepRuled():
            reasons = " ".join(event.ruling.reasons)
            return f"Gateway, on {event.by}'s {_STEPS[event.step]}: {event.ruling.outcome}. {reasons}"
        case e.Contributed():
            return f"{event.by} {'suggested' if event.suggested else 'gave'} {describe_contribution(event.content)}"
        case e.SuggestionRuled():
            return f"{event.by} {'accepted' if event.accepted else 'declined'} {event.suggestion}. {event.note}".strip()
        case e.PolicyAdopted():
            return f"{event.by} {'withdrew the' if event.policy is None else 'adopted a'} policy. {event.note}".strip()
        case e.FollowedUp():
            return f"The application followed up event {event.through}."
        case e.ExceptionCleared():
            return f"Exception {event.exception} is no longer true. {event.reason}"
        case e.DecisionRefused():
            return f"A decision by {event.by} was not taken: {event.reason}"
        case e.ActionStarted():
            return "The action started."
        case e.ActionExecuted():
            return f"The action is done. {event.receipt}".strip()
        case e.ActionStopped():
            return event.reason
    return type(event).__name__
