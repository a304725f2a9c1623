"""The executor: runs an approved action once, even across a crash.

The start is on disk before the effect runs. Whoever holds the lock and finds a start with no end knows that its
process died, and asks the effect whether the world already shows the action.
"""

from filelock import FileLock

from moot.governance import events as e
from moot.governance.actions import gateway
from moot.governance.actions.blockers import approval, status, unresolved
from moot.governance.actions.keys import authentic
from moot.governance.log import Log
from moot.governance.state.action import Action
from moot.governance.state.application import Application
from moot.governance.transaction import Transaction, sit
from moot.util.text import replace_surrogates

_IN_DOUBT = "Nobody can tell whether the action took effect. Look, then approve it to run it again, or reject it."


def _done(application: Application, action: Action) -> bool | None:
    done = application.function(f"done:{action.name}")
    try:
        answer = done(action.copy())
    except Exception:
        return None
    return None if answer is None else bool(answer)


def _objection(transaction: Transaction, application: Application, action: Action) -> str | None:
    """The gateway rules once more: the policy, the approvers or the world may have changed."""
    board, decided = transaction.board, approval(transaction.board)
    if decided and not authentic(board, decided):
        return f"The approval does not bear the signature of a present approver named {decided.by}."
    if decided and (left := unresolved(board, decided.resolved)):
        return f"An exception has arisen since the approval: {left[0]}"
    check = application.check(action, board)
    ruling = gateway.rule(board, action, check, board.approvers[decided.by] if decided else None)
    transaction.add(e.Ruled(action.hash, ruling, "execution", decided.by if decided else "", check))
    return None if ruling.outcome == "allowed" else " ".join(ruling.reasons)


def _begin(transaction: Transaction, application: Application) -> Action | None:
    board, action = transaction.board, transaction.board.action
    if action is None or status(board) not in ("approved", "running"):
        return None
    application.function(f"run:{action.name}")
    done = _done(application, action)
    if done:
        found = "Found done after an interruption." if board.running else "Found done already, so not run."
        transaction.add(e.Executed(action.hash, found))
    elif done is None and board.running:
        transaction.add(e.Stopped(action.hash, f"The run was interrupted. {_IN_DOUBT}"))
    elif objection := _objection(transaction, application, action):
        transaction.add(e.Stopped(action.hash, f"The action was not run. {objection}"))
    else:
        transaction.add(e.Started(action.hash))
        return action
    return None


def _run(application: Application, action: Action) -> e.Executed | e.Stopped:
    try:
        receipt = application.function(f"run:{action.name}")(action.copy())
    except Exception as error:
        failure = replace_surrogates(f"The effect failed ({type(error).__name__}: {error}).")
        done = _done(application, action)
        if done:
            return e.Executed(action.hash, f"{failure} It was found done all the same.")
        return e.Stopped(action.hash, f"{failure} {_IN_DOUBT if done is None else 'It did not take effect.'}")
    return e.Executed(action.hash, "" if receipt is None else replace_surrogates(str(receipt)))


def execute(log: Log, application: Application, case: str) -> None:
    assert log.folder
    with FileLock(log.folder / "executor.lock"):
        log.verify()
        with sit(log, case) as transaction:
            action = _begin(transaction, application)
        if action:
            log.append(case, _run(application, action))
