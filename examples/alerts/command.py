"""The command line: generate alerts, draft a disposition for each, and score the drafts against the known outcomes."""

import argparse
import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from moot.governance import Case

from .. import common
from .disposition import GROUP
from .generator import Alert, generate
from .team import is_simple, open_docket, process_alert


def _first_draft(case: Case) -> str:
    """Return the model's first draft, from before any correction by the analyst."""
    return next((post.value for post in case.claims if post.sender == "drafter"), "") or "none"


def _format_score(done: Sequence[tuple[Alert, Case]]) -> str:
    drafts = Counter((alert.outcome, _first_draft(case)) for alert, case in done)
    verdicts = Counter(post.verdict for _, case in done for post in case.claims if post.model)
    return (
        f"Drafts right: {drafts['close', 'close'] + drafts['escalate', 'escalate']} of {len(done)}. "
        f"Wrongly closing: {drafts['escalate', 'close']}. Wrongly escalating: {drafts['close', 'escalate']}. "
        f"No draft: {drafts['close', 'none'] + drafts['escalate', 'none']}.\n"
        f"The model's claims: {verdicts['verified']} verified, {verdicts['contradicted']} contradicted, "
        f"{verdicts['unverifiable']} unverifiable."
    )


async def _review(options: argparse.Namespace) -> int:
    model = common.model(options.model, options.base_url, options.api_key_env, options.max_tokens)
    done = []
    async with open_docket(options.out, model) as docket:
        print(f"{'alert':18}{'path':8}{'draft':10}{'exceptions':12}{'status':11}known outcome")
        for alert in generate(options.count, options.seed):
            case = await process_alert(docket, alert, brief=common.is_brief(options, options.model))
            done.append((alert, case))
            figures = f"{'simple' if is_simple(case) else 'team':8}{_first_draft(case):10}{len(case.exceptions):<12}"
            # The status "escalated" would read as the disposition "escalate".
            status = case.status.replace("escalated", "waiting")
            print(f"{alert.id:17} {figures}{status:11}{alert.outcome} ({alert.kind})", flush=True)
        print(f"\nAll these cases are synthetic.\n{_format_score(done)}\n{common.spending([case for _, case in done])}")
        common.log_stderr(f"To decide:\n{common.how_to_review(docket, f'--enrol analyst --group {GROUP}')}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m examples.alerts", description="Review synthetic monitoring alerts.")
    parser.add_argument("--count", type=common.positive, default=8, help="how many alerts (default: 8)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("alerts.moot"), help="the folder of cases (%(default)s)")
    common.add_model_options(parser)
    parser.set_defaults(command=lambda options: asyncio.run(_review(options)))
    return common.run(parser, arguments)
