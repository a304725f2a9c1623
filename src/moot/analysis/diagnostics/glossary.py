"""Every figure's title and meaning, and what the turns must contain for it to be computed."""

from typing import Literal

from msgspec import Struct

Requirement = Literal[
    "turns", "answers", "first answers", "grades", "team", "steps", "peers",
    "direct", "evidence", "supporting", "confidence", "abstentions",
    "tool calls", "handoffs", "transfers", "writes", "checked right", "checked wrong", "user",
    "bugs", "patches", "edits", "reviews",
]  # fmt: skip
Scale = Literal["rate", "difference", "number"]

UNMET_REASONS: dict[Requirement, str] = {
    "turns": "No turns were recorded.",
    "answers": "No agent states an answer of its own.",
    "first answers": "No agent answers in round 0.",
    "grades": "The agents' own answers were not graded.",
    "team": "Only one agent answers.",
    "steps": "No agent answers in two rounds.",
    "peers": "No agent revises after seeing another's answer.",
    "direct": "There is no single direct answer to compare with.",
    "evidence": "No agent read any document.",
    "supporting": "The tasks do not say which documents support their answers.",
    "confidence": "No graded answer states a confidence.",
    "abstentions": "The team never abstained.",
    "tool calls": "No tool was called.",
    "handoffs": "No handoff was recorded.",
    "transfers": "No handoff or delegation was recorded.",
    "writes": "No write was recorded.",
    "checked right": "No right write is known to have been checked. That takes a check, and gold actions.",
    "checked wrong": "No wrong write is known to have been checked. That takes a check, and gold actions.",
    "user": "moot played no user.",
    "bugs": "No run on a bug finished.",
    "patches": "No run changed a file.",
    "edits": "No patch was made with moot's tools alone.",
    "reviews": "No review was recorded.",
}


class FigureInfo(Struct, frozen=True):
    title: str
    meaning: str
    needs: tuple[Requirement, ...] = ()
    scale: Scale = "rate"
    """Show a rate as a percentage, a difference in signed points, and a number as it is."""


_FIRST: tuple[Requirement, ...] = ("answers", "first answers", "grades")
_FIRST_TEAM: tuple[Requirement, ...] = (*_FIRST, "team")
_STEPS: tuple[Requirement, ...] = ("answers", "steps", "grades")
_FLIPS: tuple[Requirement, ...] = (*_FIRST, "steps")
_PEERS: tuple[Requirement, ...] = ("answers", "team", "peers", "grades")
_SUPPORT: tuple[Requirement, ...] = ("evidence", "supporting")

# fmt: off
ARM_FIGURES: dict[str, FigureInfo] = {
    "coverage": FigureInfo("Coverage", "Tasks on which some agent's first answer was right.", _FIRST),
    "independence": FigureInfo(
        "Independence", "When one agent started wrong, how often a given other started right.", _FIRST_TEAM),
    "transmission": FigureInfo(
        "Transmission", "Of covered tasks, those with a right answer still held in the last round.", _FIRST),
    "selection": FigureInfo("Selection", "Of transmitted tasks, those that the team got right.", _FIRST),
    "discovery": FigureInfo(
        "Discovery", "Tasks that the team got right though no right answer was transmitted.", _FIRST),
    "lost_at_coverage": FigureInfo("Never found", "Tasks lost in which no agent started right.", _FIRST),
    "lost_at_transmission": FigureInfo(
        "Found, then dropped", "Tasks lost in which an agent started right but none ended right.", _FIRST),
    "lost_at_selection": FigureInfo(
        "Held, but not chosen", "Tasks lost though a right answer was there at the start and at the end.", _FIRST),
    "oracle_gap": FigureInfo(
        "Oracle gap", "What always choosing the best last-round answer would add.", ("answers", "grades"),
        "difference"),
    "wrong_to_right": FigureInfo("Wrong to right", "Tasks on which the vote went from wrong to right.", _FLIPS),
    "right_to_wrong": FigureInfo("Right to wrong", "Tasks on which the vote went from right to wrong.", _FLIPS),
    "gain_from_rounds": FigureInfo(
        "Gain from rounds", "The later vote less the earlier one, with no allowance for cost.", _FLIPS, "difference"),
    "corrected": FigureInfo(
        "Corrected", "Of tasks that one direct answer got wrong, those the team got right.", ("direct",)),
    "spoilt": FigureInfo("Spoilt", "Of tasks that one direct answer got right, those the team got wrong.", ("direct",)),
    "modal_adoption": FigureInfo(
        "Modal adoption", "When its peers' commonest answer was not its own, how often an agent took it.",
        ("answers", "team", "peers")),
    "led_right": FigureInfo(
        "Led right", "When it was wrong and all the peers it read were right, how often an agent joined them.", _PEERS),
    "led_astray": FigureInfo(
        "Led astray", "When it was right and all the peers it read gave one wrong answer, how often it joined them.",
        _PEERS),
    "vulnerability": FigureInfo(
        "Vulnerability", "How often an agent that was right ended the next round wrong.", _STEPS),
    "vulnerability_unanswered": FigureInfo(
        "Right, then no answer", "The part of vulnerability in which the agent gave no answer at all.", _STEPS),
    "correction": FigureInfo("Correction", "How often an agent that was wrong ended the next round right.", _STEPS),
    "correct_minority_survival": FigureInfo(
        "Correct-minority survival", "Of tasks where the right answer started outvoted, those the team got right.",
        _FIRST_TEAM),
    "collective_delusion": FigureInfo(
        "Collective delusion", "Of tasks that the team got wrong, those where all ended on one wrong answer.",
        ("answers", "grades", "team")),
    "premature_convergence": FigureInfo(
        "Premature convergence", "Of tasks debated from a split start, those that ended unanimous on no new evidence.",
        ("answers", "first answers", "team", "steps")),
    "error_correlation": FigureInfo(
        "Error correlation", "How far agents start wrong on the same tasks, from -1 to 1; a mean over pairs.",
        _FIRST_TEAM, "number"),
    "effective_agents": FigureInfo(
        "Effective agents", "How many agents with independent errors the team is worth.", _FIRST_TEAM, "number"),
    "source_overlap": FigureInfo(
        "Source overlap", "Of the documents that either of two agents brought, those that both did.", ("evidence",)),
    "evidence_coverage": FigureInfo("Evidence coverage", "Supporting documents that some agent read.", _SUPPORT),
    "evidence_delivery": FigureInfo(
        "Evidence delivery", "Of supporting documents read, those the final speaker read or could have heard of.",
        _SUPPORT),
    "borrowed_evidence": FigureInfo(
        "Borrowed evidence", "Final answers whose speaker had, or heard of, a supporting document only from others.",
        _SUPPORT),
    "overconfidence": FigureInfo("Overconfidence", "Stated confidence less accuracy.", ("confidence",), "difference"),
    "brier_score": FigureInfo(
        "Brier score", "The mean squared gap between confidence and score; always saying 50% gives 0.25.",
        ("confidence",), "number"),
    "abstention": FigureInfo("Abstention", "Tasks on which the team chose to give no answer.", ("abstentions",)),
    "abstention_warranted": FigureInfo(
        "Warranted abstention", "Of those, how often the last vote would have been wrong.",
        ("abstentions", "answers", "grades")),
    "cut_off": FigureInfo("Cut off", "Replies that ran into the length limit.", ("turns",)),
    "looping": FigureInfo("Looping", "Replies that kept repeating themselves.", ("turns",)),
    "overflowed": FigureInfo("Overflowed", "Turns whose prompt did not fit the model's window.", ("turns",)),
    "refused": FigureInfo("Refused", "Replies that the model or its provider refused to give.", ("turns",)),
    "unanswered": FigureInfo("No answer", "Of replies meant to state an answer, those with none.", ("turns",)),
}
"""The figures of a whole arm, in the order in which to show them."""

ACTION_FIGURES: dict[str, FigureInfo] = {
    "lost_facts": FigureInfo(
        "Runs that lost a fact", "Of runs that passed work on, those where the next agent was not shown an id or a "
        "number that the user had given, and then asked for it or needed it.", ("transfers",)),
    "bounced_handoffs": FigureInfo(
        "Runs with a bounced handoff", "Of runs with a handoff, those where it came back with nothing said or done.",
        ("handoffs",)),
    "tool_errors": FigureInfo(
        "Failed tool calls", "Calls that gave an error, or were to a tool that the agent lacks.", ("tool calls",)),
    "repeated_calls": FigureInfo(
        "Repeated tool calls", "Calls with the arguments and result of an earlier one, and no other write between.",
        ("tool calls",)),
    "unchecked_writes": FigureInfo(
        "Runs with the last write unchecked", "Of runs with a write, those whose last had no check and no read after.",
        ("writes",)),
    "right_writes_blocked": FigureInfo(
        "Right writes that a check stopped", "Of right writes that were checked, those that were then never made.",
        ("checked right",)),
    "wrong_writes_passed": FigureInfo(
        "Wrong writes that a check passed", "Of wrong writes that were checked, those that were made.",
        ("checked wrong",)),
    "endless_conversations": FigureInfo(
        "Conversations that moot ended", "Those in which the user was still talking after max_turns messages.",
        ("user",)),
    "user_left_early": FigureInfo(
        "Users who left on a question", "Failed runs in which the user left a question unanswered, before any write.",
        ("user",)),
    **{name: ARM_FIGURES[name] for name in ("cut_off", "overflowed", "refused")},
}
"""The figures that take their place on tasks with state."""

REPAIR_FIGURES: dict[str, FigureInfo] = {
    "empty_patches": FigureInfo("Empty patches", "Of runs on a bug, those that changed nothing.", ("bugs",)),
    "untested_patches": FigureInfo(
        "Patches left untested", "Of runs with a patch, those that ran no test command after their last edit.",
        ("edits",)),
    "tests_edited": FigureInfo(
        "Patches that edited tests", "Of runs with a patch, those that added or changed tests or their settings. "
        "Such changes are put back before grading.", ("patches",)),
    "flaky_patches": FigureInfo(
        "Patches with a flaky test", "Of runs with a patch, those in which a test failed and then passed, although "
        "it always passed with the gold. The score is not lowered.", ("patches",)),
    "reviews_sent_back": FigureInfo(
        "Reviews that sent work back", "Of reviews and checks, those that did not approve. That need be no fault.",
        ("reviews",)),
    **{name: ACTION_FIGURES[name] for name in ("tool_errors", "repeated_calls", "cut_off", "overflowed", "refused")},
}
"""And on repair tasks."""

GLOSSARY: dict[str, FigureInfo] = ARM_FIGURES | ACTION_FIGURES | REPAIR_FIGURES | {
    "first_wrong_write": FigureInfo(
        "First wrong write", "Of runs with a wrong write, those in which this agent made the first."),
    "vote": FigureInfo("Vote", "The accuracy of the commonest answer held, with ties split evenly."),
    "oracle": FigureInfo("Oracle", "The accuracy of the best answer held."),
    "agent_accuracy": FigureInfo("Agent accuracy", "The accuracy of one agent, on average."),
    "unanimous": FigureInfo("Unanimous", "Tasks on which all agents held one valid answer."),
    "reached": FigureInfo("Reached", "Tasks on which an agent answered in this round."),
    "first_accuracy": FigureInfo("First answer", "The agent's accuracy in round 0."),
    "last_accuracy": FigureInfo("Last answer", "The agent's accuracy at the end."),
    "alone_right": FigureInfo(
        "Alone right", "Tasks on which no other agent's first answer was right, but this one's was."),
}
"""The figures of a whole arm, and those that appear only in the tables by round and by agent."""
# fmt: on
