"""The probes by name. Each is a module that makes a task's trials, and reads stored ones."""

from typing import Protocol

from moot.probes import falsehood, judge_audit, noise_control, noise_floor, planted, resilience
from moot.probes.context import ProbeContext
from moot.probes.trial_table import Findings, TrialTable
from moot.probes.trials import Trial


class Probe(Protocol):
    ABOUT: str

    async def run(self, probe: ProbeContext) -> list[Trial]: ...

    def read(self, sheet: TrialTable) -> Findings: ...


PROBES: dict[str, Probe] = {
    "planted-peers": planted,
    "noise-control": noise_control,
    "noise-floor": noise_floor,
    "falsehood": falsehood,
    "resilience": resilience,
    "judge-audit": judge_audit,
}
