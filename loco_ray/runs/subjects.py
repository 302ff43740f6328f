"""Which names or items a job teaches, holds out and evaluates. `Groups` does the same under rules with relations."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from loco_ray.data.splits import sample_facts
from loco_ray.evaluation.answers import Answers
from loco_ray.inference.confidence import FEWEST_ITEMS
from loco_ray.inference.select import select
from loco_ray.io.files import hash_json
from loco_ray.records import Case, Facts
from loco_ray.rules.cases import cases_of
from loco_ray.runs.backend import Backend
from loco_ray.runs.calibration import held_out_fold
from loco_ray.runs.job import Job
from loco_ray.runs.probing import Findings, has_probe, probe_items
from loco_ray.scorers.scored import Request
from loco_ray.training.packs.shards import CaseShard

_GROUND_RULES_PER_SHARD = 20_000
_FEWEST_ITEMS_PER_SHARD = 100  # Most items' labels settle every rule, and leave little to ground.


class Subjects:
    def __init__(self, job: Job, backend: Backend) -> None:
        assert job.rules and job.config.data
        self._job, self._backend, self._config = job, backend, job.config
        self.worded, self._splits, self._texts = job.rules.rule_base, job.rules.splits, job.rules.texts
        self._has_items = self.have_confidence = bool(job.config.data.items)

    def shards(self, split: str) -> Iterator[CaseShard]:
        facts, guessed = getattr(self._splits, split), self.findings.guessed if split == "train" else {}
        left_out = {*self._fold, *self.findings.left_out, *guessed} if split == "train" else ()
        fewest = _FEWEST_ITEMS_PER_SHARD if self._has_items else 1
        size = max(fewest, _GROUND_RULES_PER_SHARD // max(1, len(self.worded.rules)))
        # An epoch takes every label, and a sample of the guesses, which would drown them.
        for kind, part in (("", {name: facts[name] for name in facts if name not in left_out}), ("guessed-", guessed)):
            cases = sorted(cases_of(part, self._texts), key=lambda case: case.id)
            for start in range(0, len(cases), size):
                yield CaseShard(split, f"{kind}{start // size:05}", cases[start : start + size], bool(kind))

    @cached_property
    def findings(self) -> Findings:
        """What a head's probe makes of the training items."""
        if not (self._has_items and has_probe(self._job)):
            return Findings()
        train = {name: known for name, known in self._splits.train.items() if name not in self._fold}
        held_out = self._fold or self.judgeable(self._splits.validation)
        return probe_items(self._job, self._backend, train, held_out if len(held_out) >= FEWEST_ITEMS else {})

    def judgeable(self, facts: Facts) -> Facts:
        """The facts of the fully labelled items, which can say whether an answer is right. None under decisions."""
        policy, whole = self.worded.policy, len(self.worded.predicates)
        if policy.decisions:
            return {}
        return {name: own for name, own in facts.items() if len(policy.labels_in(own)) >= whole}

    def held_out(self, is_trained_here: bool) -> tuple[Facts, list[Request]]:
        """Labels that the model was not trained on, and what to ask about them. Empty if too few to calibrate by."""
        facts = self._sample((is_trained_here and self._fold) or self.judgeable(self._splits.validation))
        return (facts, select(self.worded, cases_of(facts, self._texts))) if len(facts) >= FEWEST_ITEMS else ({}, [])

    @cached_property
    def evaluated(self) -> Facts:
        return self.worded.policy.labels_of(self._sample(getattr(self._splits, self._config.evaluation.split)))

    def requests(self, split: str) -> list[Request]:
        facts = self._sample(getattr(self._splits, split))
        cases = [Case.about(subject, known, self._texts.get(subject, "")) for subject, known in facts.items()]
        evaluation = self._config.evaluation
        unlabelled = 0 if evaluation.facts_per_subject else evaluation.unlabelled
        # Items are answered whole, as `predict` will answer them.
        return select(self.worded, cases, unlabelled=None if self._has_items else unlabelled)

    def documents(self) -> list[dict[str, str]]:
        """The texts that are evaluated, as rows."""
        return [{"subject": name, "text": self._texts[name]} for name in self.evaluated if name in self._texts]

    def described(self, answers: Answers) -> dict[str, Any]:
        """What was evaluated, for the results."""
        return {"subjects": len(self.evaluated), "sha256": hash_json(self.evaluated)}

    @cached_property
    def _fold(self) -> Facts:
        """Labelled training items that are not trained on, for want of a validation split."""
        if not self._has_items or len(self.judgeable(self._splits.validation)) >= FEWEST_ITEMS:
            return {}
        labelled = self.judgeable(self._splits.train)
        fold = held_out_fold(labelled, self._config, has_probe=has_probe(self._job))
        return {name: labelled[name] for name in sorted(fold)}

    def _sample(self, facts: Facts) -> Facts:
        evaluation = self._config.evaluation
        return sample_facts(facts, evaluation.subjects, evaluation.facts_per_subject, self._config.seed)
