"""Helpers for the two governed examples: model options, output, exit codes and a person's corrections."""

import argparse
import io
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from moot import MootError
from moot.governance import Case, Docket

EMBEDDED = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
UNDECIDED = ("open", "escalated", "returned")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=EMBEDDED, help="as in a study file (default: %(default)s, embedded)")
    parser.add_argument("--base-url", help="an OpenAI-compatible server")
    parser.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")
    parser.add_argument("--max-tokens", type=positive, help="for one reply (default: 200 if embedded, else 1024)")
    parser.add_argument(
        "--brief", action=argparse.BooleanOptionalAction, help="ask only for a quote and a value (default: if embedded)"
    )


def is_brief(options: argparse.Namespace, name: str) -> bool:
    """Whether to ask for brief claims. Embedded models get them by default, since they fail at full ones."""
    return name.startswith("local/") if options.brief is None else bool(options.brief)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"should be a whole number, 1 or more, not {text!r}")
    return int(text)


def model(name: str, base_url: str | None, api_key_env: str | None, max_tokens: int | None) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "model": name,
        "base_url": base_url,
        "api_key_env": api_key_env,
        "max_tokens": max_tokens,
    }
    if name.startswith("local/"):
        settings |= {"temperature": 0.0, "max_tokens": max_tokens or 200}
    return {key: value for key, value in settings.items() if value is not None}


def latest_correction(case: Case, subject: str) -> str | None:
    """Return the value that a person last gave for a subject, if any."""
    posts = [post for post in case.claims if post.by_person and post.subject == subject and post.state == "live"]
    return next((post.value for post in reversed(posts) if post.value), None)


def log_stderr(text: str) -> None:
    """Print to standard error, with control characters replaced by spaces."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in text), file=sys.stderr, flush=True)


def spending(cases: Sequence[Case]) -> str:
    """Summarise the model calls and tokens of these cases, over all runs."""
    usages = [case.usage for case in cases]
    counts = ([usage.input_tokens for usage in usages], [usage.output_tokens for usage in usages])
    read, written = ("unknown" if None in tokens else f"{sum(filter(None, tokens)):,}" for tokens in counts)
    return f"Model calls: {sum(usage.calls for usage in usages)}. Tokens in: {read}. Tokens out: {written}."


def how_to_review(docket: Docket, enrolment: str) -> str:
    command = f"moot review {shlex.quote(str(docket.folder))}"
    return command if docket.approvers else f"{command} {enrolment}\n{command}"


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    """Run the command and return an exit status like moot's: 0 done, 2 bad input, 3 stopped early."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack some characters of a statement.
    options = parser.parse_args(arguments)
    command: Callable[[argparse.Namespace], int] = options.command
    try:
        return command(options)
    except MootError as error:
        log_stderr(f"Error: {error}")
    except OSError as error:
        log_stderr(f"Error: {error.filename or Path.cwd()}: {error.strerror}.")
    except KeyboardInterrupt:
        log_stderr("Stopped. Run the same command to go on.")
        return 3
    return 2
