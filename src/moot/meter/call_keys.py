"""The keys under which calls are stored."""

from msgspec.structs import replace

from moot.records.agent import SampleId
from moot.records.call import Request
from moot.util.errors import MootError
from moot.util.hashing import digest
from moot.util.limits import MAX_CALLS_IN_A_RUN


class CallKeys:
    """Makes the keys of one run's calls.

    A key is a hash of the request and of its draw: the seed, the repeat, the sample id, and how often this run has
    sent that request before. So arms share equal calls, and yet nine samples of one prompt stay nine calls.
    """

    def __init__(self, task: str, *, seed: int = 0, repeat: int = 0, priority: int = 0, scope: str = "") -> None:
        self.task = task
        self.seed = seed
        self.repeat = repeat
        self.priority = priority
        """The task's position: earlier tasks go first, so that a stopped study has a finished prefix."""
        self.scope = scope
        """A label that keeps the calls of a probe or a grader apart from the arms' calls."""
        self.keys: list[bytes] = []
        """The keys made so far."""
        self._occurrences: dict[bytes, int] = {}

    def key(self, identity: str, request: Request, sample_id: SampleId) -> bytes:
        request = request.keeping_thinking_of(None)
        if request.raw and request.images:
            # The raw body holds them, and release 0.1 made its key from that alone.
            request = replace(request, messages=tuple(replace(message, images=()) for message in request.messages))
        if len(self.keys) >= MAX_CALLS_IN_A_RUN:
            raise MootError(f"One run has made {MAX_CALLS_IN_A_RUN:,} calls, which is the limit. Does it ever end?")
        content = digest(identity, self.task, request, self.seed, self.repeat, self.scope, sample_id)
        occurrence = self._occurrences.get(content, 0)
        self._occurrences[content] = occurrence + 1
        self.keys.append(digest(content, occurrence) if occurrence else content)
        return self.keys[-1]
