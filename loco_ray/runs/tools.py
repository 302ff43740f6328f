"""The compiler, the Symmetry Engine and the NLI model, each working on a backend."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import numpy as np

from loco_ray.config.correction import CorrectionConfig
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import Config, CorrectCommandConfig
from loco_ray.data.questions.augmentation import SHARD, Rewriter, Rewritten, in_batches
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.inference.claims import CachedJudge
from loco_ray.inference.corrector import Resources
from loco_ray.inference.polls import Judge
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.engines import NliEngine
from loco_ray.model.hub import resolve_model
from loco_ray.model.local_pool import LocalPool
from loco_ray.progress import Bar
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runs.backend import Backend

# Sentences held at once. Each window has a new parser, which bounds its ever-growing vocabulary.
_WINDOW = 200_000


def circuit_cache(config: Config | CorrectCommandConfig, backend: Backend) -> CircuitCache:
    return CircuitCache(config.cache_dir, config.compiler.limits, backend.compile)


@contextmanager
def correction_resources(
    config: Config | CorrectCommandConfig, backend: Backend, rule_base: RuleBase | None
) -> Iterator[Resources]:
    with ExitStack() as stack:

        @cache
        def judge() -> CachedJudge:
            model, revision = resolve_model(ModelConfig(name=config.correction.nli_model))
            pool = stack.enter_context(backend.serve(partial(NliEngine, model)))
            return CachedJudge(lambda pairs: np.array(pool.map(pairs)), config.cache_dir, model.name, revision)

        yield Resources(rule_base, circuit_cache(config, backend), config.correction, judge)


def answer_judge(model: str = CorrectionConfig().nli_model) -> Judge:
    """Compares free answers. Its NLI model is loaded when two first differ."""
    return LocalPool(lambda: NliEngine(resolve_model(ModelConfig(name=model))[0])).map


def rewrite_sentences(
    backend: Backend, sentences: Iterable[str], rules: Sequence[str] = RULES, converses: Mapping[str, str] | None = None
) -> dict[str, list[Rewrite]]:
    """Each distinct sentence, in the order of first appearance, with its rewrites."""
    rewrites: dict[str, list[Rewrite]] = {sentence: [] for sentence in sentences}
    with Bar("Rewriting", len(rewrites), "sentences") as bar:
        for shard in stream_rewrites(backend, list(rewrites), rules, converses):
            rewrites.update(shard)
            bar.advance(len(shard))
    return rewrites


def stream_rewrites(
    backend: Backend, sentences: Iterable[str], rules: Sequence[str], converses: Mapping[str, str] | None
) -> Iterator[Rewritten]:
    """Shard after shard, in the order in which they are done."""
    for window in in_batches(sentences, _WINDOW):
        yield from backend.map_shards(Rewriter(rules, converses), list(in_batches(window, SHARD)), holds="parser")
