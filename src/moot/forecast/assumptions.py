"""The assumptions behind a forecast, as the sentences that `moot plan` prints."""

from collections.abc import Iterator, Sequence

from moot.analysis.power import MIN_PILOT_TASKS
from moot.design.batches import batched_models
from moot.design.design import Design
from moot.design.images import image_sets
from moot.forecast import mock_actor, mock_coder, mock_model
from moot.forecast.call_counter import UsageByModel
from moot.forecast.plan import Power
from moot.forecast.power import ASSUMED_DECISIVE, ASSUMED_VARIANCE
from moot.models.prices import pricing_for
from moot.schema.manifest import KeyedTask
from moot.schema.study_spec import Study, has_preferences
from moot.study.vision import models_to_check
from moot.util.text import join_names


def dry_run_assumptions(design: Design, reply_tokens: int) -> Iterator[str]:
    yield (
        f"Each reply is {reply_tokens:,} tokens, thinking included, or its max_tokens if that is less "
        f"(--reply-tokens); {mock_model.BYTES_PER_TOKEN} bytes of text make a token."
    )
    if image_sets(design):
        yield "An image is 256 to 1,600 tokens, by its size. Some models count far more. --pilot measures it."
    if models := models_to_check(design):
        yield f"A few short calls first check that {join_names(models)} can read the images. `vision: true` skips them."
    if any(seat.reasoning_effort for arm in design.all_arms for seat in arm.seats):
        yield "A higher reasoning_effort makes no reply longer here, though it will in the study. --pilot measures it."
    if design.study.match == "reasoning_tokens":
        yield "Every reply has the same share of thinking."
    if design.disposable:
        yield mock_coder.ASSUMPTION
    elif any(environment.only_talk for environment in design.environments.values()):
        yield mock_actor.TALK_ASSUMPTION
    elif design.environments:
        yield mock_actor.ASSUMPTION
        yield from [mock_actor.USER_ASSUMPTION] if design.user else ()
    elif has_preferences(design.study):
        yield "No two replies are alike and a selector picks at random, so the judge gets more pairs than is usual."
        if any(entry.task.question.grader for entry in design.entries):
            yield "Your own judge is not called here, and whatever it spends is not counted."
    else:
        yield f"{mock_model.AGREEMENT:.0%} of answers agree, and no reply needs repair."
    used = filter(None, [*design.arm_models, design.grader, design.user])
    if any(design.study.models[name].provider == "local" for name in used):
        yield "An embedded model's speed depends on this machine, so the time is unknown. --pilot measures it."
    else:
        speed = mock_model.TOKENS_PER_SECOND
        yield f"Each call writes {speed} tokens a second, with all a model's `concurrency` in use."
    if design.study.tuning and design.study.tuning.arms:
        yield "Tuning chooses the settings that cost most."
    if any(arm.grants for arm in design.arms.values()) and not design.environments:
        yield "No tool is used. Each step with a tool adds a call."


def batch_assumptions(design: Design, pilot: int | None) -> Iterator[str]:
    if batched := batched_models(design):
        yield (
            f"The calls of {', '.join(sorted(batched))} go in batches, at half the price at which arms are charged. "
            "Each wave of batches can take up to a day, so no time is given."
        )
        if design.baselines:
            yield "To save waves, baselines draw some runs ahead of need. Those are not counted here."
        if pilot:
            yield "The pilot's own calls were live, at the full price."


def cache_assumptions(study: Study, usage: UsageByModel) -> Iterator[str]:
    for name, (calls, tokens_in, *_) in sorted(usage.items()):
        pricing = None if study.models[name].batch else pricing_for(study.models[name])
        if pricing and pricing.cache and tokens_in > calls * pricing.cache.min_tokens:
            yield (
                f"No discount is taken for the prompt cache. The prompts of {name} are long enough to be cached, so "
                "if they share a long start, the bill may be several times lower."
            )


def power_assumptions(design: Design, entries: Sequence[KeyedTask], estimates: list[Power]) -> Iterator[str]:
    differ = f"Just one side is right on {ASSUMED_VARIANCE:.0%} of tasks."
    if estimates and has_preferences(design.study):
        yield "A gain and the margin are in wins less losses, so 10 points is 55 wins to 45 losses in 100 tasks."
        differ = f"The judge prefers one side in both orders on {ASSUMED_DECISIVE:.0%} of tasks."
    if not all(power.measured for power in estimates):
        yield f"{differ} A pilot of {MIN_PILOT_TASKS} or more measures it."
    if any(len(rivals) > 1 for rivals in design.baselines.values()):
        yield "A team's baselines are equally good, which is the worst case, since it must beat them all."
    clusters = [entry.task.cluster for entry in entries if entry.task.cluster is not None]
    if estimates and len(set(clusters)) < len(clusters):
        yield "Tasks of one cluster, and copies of a question, turn out alike, which is the worst case for power."
    if design.study.stop_early:
        yield "The study runs to its last task. Stopping early would cost less."
