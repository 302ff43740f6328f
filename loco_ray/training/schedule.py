"""Which packs each step takes, and at what learning rate. A pure function of the seed, so any step can be resumed."""

import math
from functools import lru_cache

import numpy as np

from loco_ray.config.sections import TrainConfig


class Schedule:
    def __init__(self, optional: np.ndarray, config: TrainConfig, residual_budget: float, seed: int) -> None:
        """`optional` marks the packs of which an epoch takes a fresh sample: `residual_budget` for each other pack."""
        self._config, self._seed = config, seed
        self._required, self._optional = np.flatnonzero(~optional), np.flatnonzero(optional)
        budget = math.ceil(residual_budget * len(self._required)) if len(self._required) else len(self._optional)
        self._sampled = min(budget, len(self._optional))
        self.steps_per_epoch = math.ceil((len(self._required) + self._sampled) / config.packs_per_step)
        self.steps = min(math.ceil(config.epochs * self.steps_per_epoch), config.max_steps or 2**62)
        self.epoch = lru_cache(1)(self._shuffle)

    def packs(self, step: int) -> list[int]:
        epoch, index = divmod(step, self.steps_per_epoch)
        size = self._config.packs_per_step
        return self.epoch(epoch)[index * size : (index + 1) * size]

    def learning_rate(self, step: int) -> float:
        config = self._config
        warmup = round(config.warmup * self.steps if config.warmup < 1 else config.warmup)
        if step < warmup:
            return config.learning_rate * (step + 1) / warmup
        done = (step - warmup) / (self.steps - warmup)
        shapes = {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return config.learning_rate * shapes[config.schedule]

    def _shuffle(self, epoch: int) -> list[int]:
        rng = np.random.default_rng([self._seed, epoch])
        sample = rng.permutation(self._optional)[: self._sampled]
        return rng.permutation(np.concatenate([self._required, sample])).tolist()
