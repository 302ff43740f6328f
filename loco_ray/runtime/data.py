"""Rewrites sentences with Ray Data, on a pool of actors that each load the parser once."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import ray

from loco_ray.english.symmetry import RULES, Rewrite, SymmetryEngine
from loco_ray.errors import InputError
from loco_ray.io.files import leave_the_upload
from loco_ray.pipeline.prepare import shard_dataset
from loco_ray.problems.augmentation import SHARD, Rewritten, in_batches
from loco_ray.problems.pairs import require_rules
from loco_ray.progress import Bar

# Sentences held at once. Each window has new actors, which also bounds the parser's ever-growing vocabulary.
_WINDOW = 200_000
_SHARDS_WORTH_AN_ACTOR = 4


def rewrite_sentences(
    sentences: Iterable[str], rules: Sequence[str] = RULES, converses: Mapping[str, str] | None = None
) -> dict[str, list[Rewrite]]:
    """Each distinct sentence, in the order of first appearance, with its rewrites. Ray must be up."""
    rewrites: dict[str, list[Rewrite]] = {sentence: [] for sentence in sentences}
    with Bar("Rewriting", len(rewrites), "sentences") as bar:
        for shard in stream_rewrites(list(rewrites), rules, converses):
            rewrites.update(shard)
            bar.advance(len(shard))
    return rewrites


def stream_rewrites(
    sentences: Iterable[str], rules: Sequence[str] = RULES, converses: Mapping[str, str] | None = None
) -> Iterator[Rewritten]:
    """Shard after shard, in the order in which they are done."""
    require_rules(rules)
    for window in in_batches(sentences, _WINDOW):
        shards = [{"sentences": json.dumps(shard)} for shard in in_batches(window, SHARD)]
        actors = max(1, min(len(shards) // _SHARDS_WORTH_AN_ACTOR, int(ray.cluster_resources().get("CPU", 0))))
        done = shard_dataset(shards).map(
            _Rewriter,
            fn_constructor_args=(tuple(rules), dict(converses or {})),
            compute=ray.data.ActorPoolStrategy(size=actors),
            num_cpus=1,
        )
        for row in done.iter_rows():
            if row["error"]:
                raise InputError(row["error"])
            yield [(text, [Rewrite(*each) for each in found]) for text, found in json.loads(row["rewritten"])]


class _Rewriter:
    def __init__(self, rules: Sequence[str], converses: Mapping[str, str]) -> None:
        leave_the_upload()
        self._rules, self._converses = rules, converses

    @cached_property
    def _engine(self) -> SymmetryEngine:
        """Fetches the parser if this node lacks it. In the constructor, a failure would only be a dead actor."""
        return SymmetryEngine(self._rules, self._converses)

    def __call__(self, shard: dict[str, str]) -> dict[str, str]:
        sentences = json.loads(shard["sentences"])
        try:
            rewritten = list(zip(sentences, self._engine.rewrite(sentences), strict=True))
        except InputError as error:
            return {"rewritten": "", "error": str(error)}
        return {"rewritten": json.dumps(rewritten), "error": ""}
