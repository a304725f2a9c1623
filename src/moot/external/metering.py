"""One run's line to the meter: the models that it may name, its limits, and the calls that it made."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from moot.external.clock import Clock
from moot.grading.thinking import visible
from moot.meter.draws import Draws
from moot.meter.meter import Meter
from moot.models.apis.api import MALFORMED, Api, ApiError, Json, RawCompletion
from moot.models.apis.chat import EMBEDDINGS, transcript
from moot.models.apis.relay import most_written
from moot.models.apis.responses import RESPONSES, input_items
from moot.models.wire import decode
from moot.records.agent import Agent
from moot.records.call import Message, RawRequest, Reply, Request
from moot.util.text import replace_surrogates

_NOT_SENT = ("model", "stream", "stream_options")
_UNMETERED = ("background", "conversation", "prompt", "best_of", "n_predict", "models")
"""Each lets a server use another model, or read or write what the request does not bound or the reply not count."""
_MOST_CHOICES = 128
_HOSTED_TOOLS = ("web_search", "web_fetch", "file_search", "code_", "image_generation", "mcp")
_HOSTING = ("web_search_options", "mcp_servers", "plugins")
_USUAL_TIERS = (None, "auto", "default", "standard_only")


@dataclass(frozen=True)
class Exchange:
    """A call that has been answered."""

    key: str
    model: str
    route: str
    messages: tuple[Message, ...]
    reply: Reply
    said: tuple[RawCompletion, ...]
    """Without any thinking. Empty for embeddings and for an error."""
    arrival: int
    follows: int
    """How many of the run's calls had been answered when this one was made."""


class RunMeter:
    def __init__(
        self, meter: Meter, agents: Sequence[Agent], draws: Draws, *, max_calls: int, warn: Callable[[str], None]
    ) -> None:
        self.exchanges: list[Exchange] = []
        """In the order in which they were answered."""
        self.refusals: list[str] = []
        self.clock = Clock()
        self.over = asyncio.Event()
        """Set when the run must end: at its limit of calls, or with a `failure`."""
        self.failure: Exception | None = None
        """What went wrong on moot's side or the model's, which is no fault of the team's."""
        self._meter, self._draws, self._max_calls, self._warn = meter, draws, max_calls, warn
        self._agents = {agent.model: agent for agent in reversed(agents)}
        self._sample_id = agents[0].sample_id
        self._calls: list[asyncio.Task[Reply]] = []
        self._conversations: dict[str, list[Json]] = {}
        self._quotable: list[str] = []
        seated = list(dict.fromkeys(agent.model for agent in agents))
        self.names = self._names(seated)
        """The team's models, by each name that it may use."""
        self._embedders = self._names([*seated, *meter.clients])

    def _names(self, models: Sequence[str]) -> dict[str, str]:
        specs = {model: self._meter.clients[model].spec for model in reversed(models)}
        served = {name: model for model, spec in specs.items() for name in (spec.name, spec.label)}
        return served | {model: model for model in models}

    async def call(self, api: Api, body: Json, headers: Mapping[str, str]) -> Reply:
        """The reply, which has its `raw` form; or a `ApiError`."""
        try:
            model = self._model(api, body.get("model"))
            sent = self._whole(api, {name: value for name, value in body.items() if name not in _NOT_SENT})
            request = self._request(api, model, sent, headers)
        except (*MALFORMED, RecursionError) as error:
            raise ApiError(400, f"This is no request for /{api.route}: {type(error).__name__}: {error}") from None
        if len(self._calls) >= self._max_calls:
            self.over.set()
        if self.over.is_set():
            raise ApiError(429, f"This run is over. It may make {self._max_calls} calls.", "insufficient_quota")
        # A task of its own, so that a call is charged even if the team hangs up.
        call = asyncio.create_task(self._exchange(api, model, request, sent, len(self._calls), len(self.exchanges)))
        self._calls.append(call)
        await asyncio.wait([call])
        if call.cancelled() or call.exception():
            raise ApiError(503, "moot has stopped this run.")
        return call.result()

    async def settle(self) -> None:
        """Take no more calls, and let those under way land."""
        self.over.set()
        await asyncio.gather(*self._calls, return_exceptions=True)

    async def abandon(self) -> None:
        """Once this returns, the calls that it cut short have been counted against the cap."""
        for call in self._calls:
            call.cancel()
        await self.settle()

    def _model(self, api: Api, name: object) -> str:
        names = self._embedders if api is EMBEDDINGS else self.names
        if isinstance(name, str) and name in names:
            return names[name]
        place = "the study's `models`" if api is EMBEDDINGS else "the arm's `agents`"
        known = ", ".join(sorted(names))
        raise ApiError(404, f"The model {name!r:.100} is not among {place}. Use one of: {known}.", "model_not_found")

    def _whole(self, api: Api, body: Json) -> Json:
        """With an earlier response written out, so that the prompt can be bounded, read and replayed."""
        if api is not RESPONSES or not (earlier := body.pop("previous_response_id", None)):
            return body
        if earlier not in self._conversations:
            raise ApiError(400, f"This run has had no response {earlier!r:.100}.", "previous_response_not_found")
        return body | {"input": [*self._conversations[earlier], *input_items(body)]}

    def _request(self, api: Api, model: str, body: Json, headers: Mapping[str, str]) -> Request:
        for name in _UNMETERED:
            if body.get(name):
                raise ApiError(400, f"moot cannot meter a request with `{name}`.", "unsupported_parameter")
        for name in ("n", *api.caps):
            if (count := body.get(name)) is not None and (type(count) is not int or count < 1):
                raise ApiError(400, f"`{name}` should be a whole number, at least 1.")
        if (body.get("n") or 1) > _MOST_CHOICES:
            raise ApiError(400, f"`n` may be {_MOST_CHOICES} at most.")
        if type(temperature := body.get("temperature")) not in (int, float, type(None)):
            raise ApiError(400, "`temperature` should be a number.")
        hosted = any(str(tool.get("type")).startswith(_HOSTED_TOOLS) for tool in body.get("tools") or ())
        if hosted or any(body.get(name) is not None for name in _HOSTING):
            self._warn("The team uses a tool that its provider runs. No cost here, and no cap, covers that tool's fee.")
        if body.get("service_tier") not in _USUAL_TIERS:
            self._warn("The team asks for another service tier. Costs and caps here still use the model's `price`.")
        text = replace_surrogates(json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")))
        messages = transcript(api.to_chat(decode(text.encode()), []))
        if not messages:
            raise ApiError(400, "The request holds no message.")
        raw = RawRequest(api.route, text, dict(headers))
        if api is EMBEDDINGS:
            return Request(messages, raw=raw)
        agent = self._agents[model]
        temperature = agent.temperature if temperature is None else float(temperature)
        return Request(messages, temperature, most_written(api, body) or agent.max_tokens, raw=raw)

    async def _exchange(self, api: Api, model: str, request: Request, sent: Json, arrival: int, follows: int) -> Reply:
        try:
            with self.clock.calling() as took:
                metered = await self._meter.call(model, request, self._draws, self._sample_id, quoted=self._quotable)
                took(metered.reply.seconds)
        except Exception as error:
            self.failure = self.failure or error
            self.over.set()
            raise
        reply = metered.reply
        assert reply.raw
        found = decode(reply.raw.body.encode())
        said = tuple(map(_as_heard, api.said(found))) if reply.raw.status == 200 else ()
        if said and api is RESPONSES:
            self._conversations[str(found.get("id"))] = [*input_items(sent), *found["output"]]
        self._quotable += [choice.text for choice in said]
        self.exchanges.append(Exchange(metered.key, model, api.route, request.messages, reply, said, arrival, follows))
        return reply


def _as_heard(said: RawCompletion) -> RawCompletion:
    return replace(said, text=visible(replace_surrogates(said.text)).strip())
