"""Scores a split through Ray Serve, and corrects the answers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from statistics import fmean
from typing import Any

import numpy as np

from loco_ray.config import ModelConfig
from loco_ray.evaluation.correction.by_nli import correct_by_nli, tune
from loco_ray.evaluation.correction.exact import ExactCorrector
from loco_ray.evaluation.correction.relations import CachedJudge, Pair
from loco_ray.model.engines import NliEngine, StatementEngine
from loco_ray.model.hub import resolve_model
from loco_ray.records import Belief, Facts
from loco_ray.runtime.compilers import pooled_cache
from loco_ray.runtime.inference import served
from loco_ray.runtime.job import Job


def ask_model(job: Job, stage: str, splits: Sequence[Facts]) -> list[tuple[list[Belief], float]]:
    """For each split, the model's beliefs and the mean probability that it put on the two labels."""
    say = job.rule_base.say
    rows = [[(s, p, say(s, p), say(s, p, False)) for s, known in facts.items() for p in known] for facts in splits]
    # Sorted, neighbours share the longest prefixes.
    texts = sorted({text for split in rows for row in split for text in row[2:]})
    with served(partial(StatementEngine, job.reading(stage)), job.config.resources) as model:
        scores = dict(zip(texts, model.map(texts, f"Scoring the {stage} model"), strict=True))
    return [
        (
            [Belief(subject, predicate, scores[yes][0], scores[no][0], yes) for subject, predicate, yes, no in split],
            fmean(scores[text][1] for row in split for text in row[2:]),
        )
        for split in rows
    ]


def corrections(
    job: Job, beliefs: list[Belief], validation: list[Belief]
) -> Iterator[tuple[str, list[Belief], dict[str, Any]]]:
    """Each method of the config, with the corrected beliefs and the settings that it used."""
    config = job.config.correction
    # The compilers come first, while no NLI replica holds the processors.
    if "exact" in config.methods:
        corrector = ExactCorrector(job.rule_base, pooled_cache(job.config), config.abstain_below)
        yield "exact", corrector(beliefs), {"abstain_below": config.abstain_below}
    if not (methods := [method for method in config.methods if method != "exact"]):
        return
    model, revision = resolve_model(ModelConfig(name=config.nli_model))
    with ExitStack() as stack:
        # Deployed only when the cache first falls short.
        deployment = cache(lambda: stack.enter_context(served(partial(NliEngine, model), job.config.resources)))

        def ask(pairs: Sequence[Pair]) -> np.ndarray:
            return np.array(deployment().map(pairs))

        judge = CachedJudge(ask, job.config.cache_dir, model.name, revision)
        for method in methods:
            chosen = (
                tune(method, validation, job.splits.validation, job.rule_base, judge, config) if config.tune else config
            )
            settings = getattr(chosen, method).model_dump(exclude_none=True)
            yield method, correct_by_nli(method, beliefs, job.rule_base, judge, chosen), settings
