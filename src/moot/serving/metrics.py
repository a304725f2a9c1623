"""Prometheus metrics. No label holds anything that a client wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from moot.schema.traffic_result import Trace
from moot.serving.replies import RequestState

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"moot_{name}", about, labels, registry=registry)

        self._requests = counter("requests", "Requests put to the agents, by how they ended.", "arm", "status")
        self._routes = counter("routes", "Replies of a routed arm, by route and reason.", "arm", "route", "reason")
        self._fallbacks = counter("fallbacks", "Times that an arm was passed over.", "arm", "reason")
        self._calls = counter("calls", "Calls that models answered.")
        self._tokens = counter("tokens", "Tokens that providers reported.", "direction")
        self._cost = counter("cost_dollars", "The cost of requests whose price is known.")
        self.errors = counter("errors", "Errors sent to clients.", "code")
        self.in_flight = Gauge("moot_requests_in_flight", "Chat requests in hand.", registry=registry)
        self._seconds = Histogram("moot_request_seconds", "Time to a reply.", buckets=_SECONDS, registry=registry)

    def count(self, state: RequestState, trace: Trace, arm: str) -> None:
        self._requests.labels(state.arm or arm, state.ending).inc()
        notes = state.outcome.decision.notes if state.outcome and state.outcome.decision else {}
        if "route" in notes:
            self._routes.labels(state.arm, notes["route"], notes.get("reason", "")).inc()
        for skipped in state.skipped_arms:
            self._fallbacks.labels(skipped["arm"], skipped["reason"]).inc()
        self._calls.inc(trace.usage.calls)
        self._tokens.labels("input").inc(trace.usage.input_tokens or 0)
        self._tokens.labels("output").inc(trace.usage.output_tokens or 0)
        self._cost.inc(trace.usage.cost or 0)
        self._seconds.observe(trace.seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
