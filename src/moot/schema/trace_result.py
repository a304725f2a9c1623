"""The `traces` of a result: what imported production traces show. None of it needs a gold."""

from typing import Literal

from msgspec import Struct

SUMMARY_FILE = "traces.json"
TASK_FILE = "tasks.jsonl"
STUDY_FILE = "study.yaml"


class Latency(Struct, kw_only=True):
    median: float
    p95: float
    total: float


class TracedSpend(Struct, kw_only=True):
    """The calls that got a reply. A sum is None if any of them lacks its figure."""

    calls: int
    failed_calls: int
    input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cached_tokens: int | None
    cost: float | None
    known_input_tokens: int
    known_output_tokens: int
    known_cost: float
    """The sums over the calls that have the figure."""
    seconds: Latency | None


class TracedAgent(Struct, kw_only=True):
    name: str
    named: bool
    """False if no span names it. Its name is then the start of its system prompt."""
    requests: int
    models: list[str]
    spend: TracedSpend


class TracedHandoff(Struct, kw_only=True):
    giver: str
    taker: str
    count: int


class Repetition(Struct, kw_only=True):
    kind: Literal["loop", "call", "tool"]
    name: str
    """The agent or the tool."""
    count: int = 0
    requests: int = 0
    most: int = 0
    trace: str = ""
    """The request that has the most."""


class TraceWarning(Struct, kw_only=True):
    kind: str
    message: str
    fix: str = ""

    @property
    def text(self) -> str:
        return f"{self.message} {self.fix}".strip()


class UnmatchedRequest(Struct, kw_only=True):
    trace: str
    reason: str
    request: str
    """The start of its text."""


class TraceMatching(Struct, kw_only=True):
    matched: int
    unmatched: list[UnmatchedRequest]
    tasks_without_trace: list[str]


class TraceSummary(Struct, kw_only=True):
    files: list[str]
    spans: int
    traces: int
    requests: int
    failed_requests: int
    first: str
    last: str
    request_seconds: Latency
    spend: TracedSpend
    agents: list[TracedAgent]
    handoffs: list[TracedHandoff]
    repetitions: list[Repetition]
    tools: dict[str, int]
    warnings: list[TraceWarning]
    tasks_written: int = 0
    matching: TraceMatching | None = None
