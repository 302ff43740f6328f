"""Running text, on which a model's perplexity is measured."""

import math

from loco_ray.config.sections import PerplexityConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import Metrics
from loco_ray.io.files import hash_json, read_json, write_json
from loco_ray.model.engines import ModelPool, Passage
from loco_ray.runs.track import Track

_PARTS = 32


class PerplexityTrack(Track):
    def evaluate(self, stage: str, model: ModelPool) -> Metrics:
        settings = self.config.perplexity
        assert settings
        path = self.folder.path / f"perplexity-{stage}.json"
        text = self.job.text(settings.text)
        inputs = self.job.inputs(stage) | settings.model_dump(exclude={"text"}) | {"text": hash_json(text)}
        if not self.folder.reuses(path.stem, inputs, path):
            write_json(path, {"perplexity": _perplexity(model, text, settings, f"The {stage} model's perplexity")})
            self.folder.record(path.stem, inputs, path)
        return read_json(path)


def _perplexity(model: ModelPool, text: str, config: PerplexityConfig, title: str) -> float:
    passages = [Passage(text, config, slice(part, None, _PARTS)) for part in range(_PARTS)]
    parts = model.map(passages, title, "parts", per_request=1)
    tokens = sum(count for _, count in parts)
    if not tokens:
        raise InputError(f"{config.text}: too short to have a perplexity.")
    return math.exp(sum(nll for nll, _ in parts) / tokens)
