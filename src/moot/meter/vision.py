"""Finding out whether a model's server reads images, before any task is paid for.

Some servers refuse an image. Others drop it and answer from the text, which shows only in their count of tokens.
"""

import re
from collections.abc import Sequence

from moot.meter.call_keys import CallKeys
from moot.meter.meter import Meter, MeteredReply
from moot.models.errors import TransportFailure
from moot.records.call import Message, Request
from moot.records.image import Image
from moot.util.errors import MootError

_PROMPT = "Reply with the word OK."
_REFUSAL = re.compile(r"HTTP (400|404|413|415|422|501)|HTTP 500.*image", re.IGNORECASE)


class NoVision(MootError):
    """A model cannot be given these images."""


async def check_vision(meter: Meter, model: str, samples: Sequence[tuple[Image, ...]], task: str) -> None:
    """Send each sample of images to the model, and raise `NoVision` unless it reads them.

    The calls are stored and count against the cap. No arm is charged for them.
    """
    spec = meter.clients[model].spec
    if spec.vision or not spec.has_server:
        return
    call_keys, calls = CallKeys(task, scope="vision"), list[MeteredReply]()

    async def input_tokens(images: tuple[Image, ...]) -> int | None:
        request = Request((Message("user", _PROMPT, images=images),), spec.temperature, spec.max_tokens)
        calls.append(await meter.call(model, request, call_keys, "vision"))
        if calls[-1].reply.finish == "overflow":
            raise refusal("they exceed its window or its limit on a request. Scale them down, or widen the window")
        return calls[-1].reply.usage.input_tokens

    def refusal(cause: str) -> NoVision:
        # The server may be put right with no change to the study, so these replies must not be replayed.
        for call in calls:
            meter.store.calls.set_aside(call.key)
        return NoVision(f"{spec.label} cannot be given these images: {cause}.")

    try:
        counts = [await input_tokens(images) for images in samples]
    except TransportFailure as failure:
        if not _REFUSAL.search(str(failure)):
            raise
        raise refusal(f"its server refused them ({str(failure).rstrip('.')}). Choose a model that takes them") from None
    if counts[0] is not None and (text_only := await input_tokens(())) and counts[0] <= text_only:
        raise refusal(
            f"its server counts {text_only:,} input tokens with or without them, so it seems to drop them. Choose a "
            "model that can see. If this one does, set `vision: true`; budgets will then leave its images out"
        )
