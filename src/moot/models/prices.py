"""What a model's tokens cost: the study's own price, or else the one in genai-prices."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from moot.models.spec import ModelSpec
from moot.records.call import Usage

_LISTED_AS = {"gemini": "google", "vertexai": "google", "bedrock": "aws", "azureopenai": "azure", "xai": "x-ai"}
_TOO_SHORT_TO_CACHE = 1023
_NEVER_LISTED = ("local", "python", "ollama", "vllm", "llamacpp", "lmstudio")


class Rates(NamedTuple):
    """Dollars for a million tokens, and for a call, once the prompt is longer than `above` tokens."""

    above: int
    input: float
    output: float
    cached_input: float
    call: float = 0.0


class Pricing:
    def __init__(self, tiers: list[Rates]) -> None:
        self._tiers = sorted(tiers, reverse=True)

    def cost(self, usage: Usage) -> float | None:
        """The cost of one call, or of a sum of calls at the tier of their mean prompt."""
        read, written = usage.input_tokens, usage.output_tokens
        if read is None or written is None:
            return None
        for rates in self._tiers:
            if read > rates.above * (usage.calls or 1):
                break
        cached = usage.cached_tokens or 0
        tokens = (read - cached) * rates.input + cached * rates.cached_input + written * rates.output
        return tokens / 1e6 + usage.calls * rates.call

    def most(self, read: int, written: int) -> float:
        """The most that a call of at most these tokens can cost."""
        return max(
            (read * max(rates.input, rates.cached_input) + written * rates.output) / 1e6 + rates.call
            for rates in self._tiers
            if read >= rates.above
        )


def tariff_for(spec: ModelSpec) -> Pricing | None:
    if price := spec.price:
        cached = price.input if price.cached_input is None else price.cached_input
        return Pricing([Rates(0, price.input, price.output, cached)])
    if (model := _listing(spec)) is None:
        return None
    caches = spec.provider == "openai" or "cache_control" in spec.extra
    return _listed(model, spec.name, caches)


def listed_window(spec: ModelSpec) -> int | None:
    model = _listing(spec)
    return model.context_window if model else None


def _listing(spec: ModelSpec) -> Any:
    if spec.base_url or spec.provider in _NEVER_LISTED:
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider = _LISTED_AS.get(spec.provider, spec.provider)
        return get_snapshot().find_provider_model(spec.name, None, provider, None)[1]
    except LookupError:
        return None


def _listed(model: Any, name: str, caches: bool) -> Pricing | None:
    # A price that varies with the hour is taken at its dearest, so that a cap holds and no arm is favoured.
    today = datetime.now(UTC)
    listed = max(
        (model.get_prices(today.replace(hour=hour)) for hour in range(24)),
        key=lambda prices: _rate(prices.output_mtok, 0),
    )
    if listed.input_mtok is None and not name.endswith(":free"):
        return None
    cached = listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok
    written = listed.cache_write_mtok if caches and listed.cache_write_mtok else listed.input_mtok
    columns = (listed.input_mtok, listed.output_mtok, cached, written)
    starts = {0, _TOO_SHORT_TO_CACHE, *(tier.start for column in columns for tier in getattr(column, "tiers", ()))}
    call = _rate(listed.requests_kcount, 0) / 1000
    tiers = []
    for start in starts:
        # Where writing to the cache costs extra, all that could be written is taken to have been.
        read = written if start >= _TOO_SHORT_TO_CACHE else listed.input_mtok
        tiers.append(Rates(start, _rate(read, start), _rate(listed.output_mtok, start), _rate(cached, start), call))
    return Pricing(tiers)


def _rate(price: Any, above: int) -> float:
    if not hasattr(price, "tiers"):
        return float(price or 0)
    return float(next((tier.price for tier in reversed(price.tiers) if above >= tier.start), price.base))
