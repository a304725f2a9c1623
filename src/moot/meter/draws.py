"""The keys under which calls are stored."""

from moot.records.agent import SampleId
from moot.records.call import Request
from moot.util.hashing import digest


class Draws:
    """Names the calls of one run of one arm on one task, so that equal requests stay separate samples."""

    def __init__(self, task: str, *, seed: int = 0, repeat: int = 0, priority: int = 0, scope: str = "") -> None:
        self.task = task
        self.seed = seed
        self.repeat = repeat
        self.priority = priority
        """The task's position: earlier tasks go first, so that a stopped study has a finished prefix."""
        self.scope = scope
        """Keeps a probe's draws apart from the arms'."""
        self.named: list[bytes] = []
        self._occurrences: dict[bytes, int] = {}

    def key(self, identity: str, request: Request, sample_id: SampleId) -> bytes:
        content = digest(identity, self.task, request, self.seed, self.repeat, self.scope, sample_id)
        occurrence = self._occurrences.get(content, 0)
        self._occurrences[content] = occurrence + 1
        self.named.append(digest(content, occurrence) if occurrence else content)
        return self.named[-1]
