"""The way to the model that grades."""

from moot.grading.results import Ask
from moot.grading.thinking import visible
from moot.meter.draws import Draws
from moot.meter.meter import Meter
from moot.records.call import Message, Request


def ask_grading_model(meter: Meter, model: str, task: str, *, seed: int) -> Ask:
    """No arm is part of a call's key, so one answer gets one grade whoever gave it."""
    draws, spec = Draws(task, seed=seed, scope="grading"), meter.clients[model].spec

    async def ask(prompt: str) -> str:
        request = Request((Message("user", prompt),), None if spec.temperature is None else 0.0, spec.max_tokens)
        return visible((await meter.call(model, request, draws, "grader")).reply.text)

    return ask
