"""What a probe on a head's vectors tells a job before it trains: which answers to teach, and how right it will be."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from loco_ray.data.closure import ClosedFacts
from loco_ray.inference.confidence import FEWEST_ITEMS, Evidence, calibrate
from loco_ray.inference.probe import Probe
from loco_ray.inference.self_training import SelfTrainer
from loco_ray.inference.solver import Solver
from loco_ray.model.vectors import VectorEngine, read_vectors
from loco_ray.progress import say
from loco_ray.records import Facts
from loco_ray.rules.verbalise import topics
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.tools import circuit_cache

FILE_NAME = "probe.json"
_FEWEST_OPEN, _MOST_OPEN, _MOST_LABELLED, _MOST_JUDGED = 50, 20_000, 10_000, 2000
_MOST_PREDICATES = 1000
_FEWEST_UNSEEN, _MOST_UNSEEN = 100, 500
_LEAD_OF_A_WEAK_PROBE = 0.1
"""Where a probe is mostly wrong, tuning on the labels alone beats it by about this, and its guesses hold that back."""
_GAIN_FROM_TUNING = 0.3
"""In log-odds: how much more often a tuned encoder is right than the probe of one fold."""


@dataclass(frozen=True)
class Findings:
    guessed: Facts = field(default_factory=dict)
    """The confident answers, which are trained on as facts."""
    left_out: frozenset[str] = frozenset()
    chances: dict[str, float] = field(default_factory=dict)
    """For items that training never sees: the chance that such an item is answered rightly."""
    is_measured: bool = True
    self_training: dict[str, Any] = field(default_factory=dict)

    def as_stored(self) -> dict[str, Any]:
        """What evaluation needs. The rest went into the packs."""
        return {"chances": self.chances, "is_measured": self.is_measured, "self_training": self.self_training}


class _Trial(NamedTuple):
    """A probe's answers about labelled rows that it did not see."""

    probability: np.ndarray
    is_right: np.ndarray

    def chances(self, probabilities: np.ndarray) -> np.ndarray:
        calibration = calibrate(_evidence(self.probability), self.is_right)
        return np.exp(calibration.log_confidence(_evidence(probabilities.max(1))))


def has_probe(job: Job) -> bool:
    """With more predicates, the probe's many fits would take longer than the training."""
    assert job.rules
    rule_base = job.rules.rule_base
    is_small = len(rule_base.predicates) <= _MOST_PREDICATES
    return job.config.model.readout == "head" and not rule_base.policy.is_used and is_small


def probe_items(job: Job, backend: Backend, train: Facts, validation: Facts) -> Findings:
    """`validation` holds fully labelled items that are not trained on: enough to judge by, or none."""
    findings = _findings(job, backend, train, validation, job.config.train.self_training)
    if findings.self_training and not findings.guessed:  # It was turned down, so the job is the one without it.
        return replace(_findings(job, backend, train, validation, False), self_training=findings.self_training)
    return findings


def _findings(job: Job, backend: Backend, train: Facts, validation: Facts, may_self_train: bool) -> Findings:
    assert job.rules
    whole, rng = len(job.rules.rule_base.predicates), random.Random(job.config.seed)
    labelled = [name for name, known in train.items() if len(known) >= whole]
    others = [name for name, known in train.items() if len(known) < whole]
    self_trains = may_self_train and len(others) >= _FEWEST_OPEN
    if not self_trains and (validation or len(train) < FEWEST_ITEMS):
        return Findings()

    def some(names: Sequence[str], most: int) -> list[str]:
        return rng.sample(sorted(names), min(most, len(names)))

    bare = [name for name in others if not train[name]]
    unseen = [] if validation else some(bare, min(_MOST_UNSEEN, len(bare) // 10) * self_trains)
    if not validation and len(unseen) < _FEWEST_UNSEEN:
        unseen = some(list(job.rules.splits.test), _MOST_UNSEEN)  # Their texts alone.
    left_out = frozenset(unseen) & train.keys()
    pool = some([name for name in others if name not in left_out], _MOST_OPEN if self_trains else _MOST_JUDGED)
    taught, judged = some(labelled, _MOST_LABELLED) + pool, some(list(validation), _MOST_JUDGED)
    facts = [*map(train.__getitem__, taught), *map(validation.__getitem__, judged), *[{}] * len(unseen)]
    probe = _probe(job, backend, [*taught, *judged, *unseen], facts)
    to_learn, to_judge, to_guess = np.split(np.arange(len(facts)), [len(taught), len(taught) + len(judged)])
    study = _Study(probe, to_learn, to_judge, to_guess, self_trains)
    chances = dict(zip(unseen, study.chances().tolist(), strict=True)) if unseen else {}
    if not study.guesses:
        return Findings({}, left_out, chances, study.is_measured, study.note)
    predicates = job.rules.rule_base.predicates
    closed = {each: ClosedFacts(predicates, frozenset(probe.labels(each)), frozenset()) for each in study.outcomes}
    guessed: Facts = {taught[row]: closed[outcome] for row, outcome in study.guesses.items()}
    return Findings(guessed, frozenset(bare) - guessed.keys(), chances, study.is_measured, study.note)


class _Study:
    """Tries the probe on labels that it did not see, with self-training and without, and keeps the better way."""

    def __init__(self, probe: Probe, rows: np.ndarray, judged: np.ndarray, unseen: np.ndarray, self_trains: bool):
        self._probe, self._unseen = probe, unseen
        labelled, settled = rows[probe.has_facts[rows]], rows[probe.truth[rows] >= 0]
        self._trainer = SelfTrainer(probe, rows)
        self.is_measured = max(len(judged), len(settled)) >= FEWEST_ITEMS
        folds = [(np.setdiff1d(labelled, held_out), held_out) for _, held_out in probe.folds(settled)]
        self._folds = [(labelled, judged)] if len(judged) else folds if self.is_measured else []
        self._weights, self._trial = probe.fit(labelled), self._tried(probe.fit)
        self.guesses: dict[int, int] = {}
        self.note: dict[str, Any] = {}
        if self_trains and len(rows) - len(settled) >= _FEWEST_OPEN:
            self._self_train(labelled, "validation items" if len(judged) else "held-out folds")
        self.outcomes = set(self.guesses.values())

    def chances(self) -> np.ndarray:
        probabilities = self._probe.probabilities(self._weights, self._unseen)
        if self._trial:
            return expit(logit(self._trial.chances(probabilities).clip(0.01, 0.99)) + _GAIN_FROM_TUNING)
        # On HWU64 and GoEmotions, at each of their levels, accuracy follows how often neighbours agree.
        level = np.clip(1.2 * self._trainer.agreement() - 0.13, 0.05, 0.9)
        ranks = (probabilities.max(1).argsort().argsort() + 0.5) / len(probabilities)
        return level + 1.6 * min(level, 1 - level) * (ranks - 0.5)

    def _self_train(self, labelled: np.ndarray, judge: str) -> None:
        helps, verdict = True, ""
        if plain := self._trial:
            trial = self._tried(lambda seen: self._trainer.teach(seen).weights)
            assert trial
            before, after = float(plain.is_right.mean()), float(trial.is_right.mean())
            noise = np.sqrt((plain.is_right != trial.is_right).sum()) / len(trial.is_right)
            if after < 0.5:
                helps = after > before + noise + _LEAD_OF_A_WEAK_PROBE
            else:  # Folds are few, and overrule only by a clear loss.
                helps = after >= before - noise if self._folds[1:] else after > before
            self.note = {"judged_on": judge, "probe_without": before, "probe_with": after}
            verdict = f" On {judge}, a probe is right for {after:.1%} with it, and for {before:.1%} without."
            self._trial = trial if helps else plain
        if helps:
            self._weights, self.guesses = self._trainer.teach(labelled)
        self.note["labelled"] = len(self.guesses)
        taken = f"takes its surest {len(self.guesses):,} answers for labels"
        say(f"Self-training {taken if helps else 'does not help enough, and is left out'}.{verdict}")

    def _tried(self, fit: Any) -> _Trial | None:
        if not self._folds:
            return None
        probabilities = np.vstack([self._probe.probabilities(fit(seen), rows) for seen, rows in self._folds])
        truth = self._probe.truth[np.concatenate([rows for _, rows in self._folds])]
        return _Trial(probabilities.max(1), probabilities.argmax(1) == truth)


def _probe(job: Job, backend: Backend, subjects: list[str], facts: list[Any]) -> Probe:
    assert job.rules
    spec, rule_base = job.spec("base"), job.rules.rule_base
    with backend.serve(partial(VectorEngine, spec, topics(job.rules.as_written))) as pool:
        vectors = read_vectors(spec, pool, [job.rules.texts.get(name, name) for name in subjects], job.config.cache_dir)
    return Probe(vectors, facts, rule_base, Solver(rule_base, circuit_cache(job.config, backend)), job.config.seed)


def _evidence(probability: np.ndarray) -> Evidence:
    return Evidence(np.log(probability.astype(float)), np.full(len(probability), np.nan))
