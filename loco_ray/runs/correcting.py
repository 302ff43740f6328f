"""A job's correctors, with the settings that its validation split chooses."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property

from loco_ray.config.correction import CorrectionConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.data.tables import Beliefs
from loco_ray.inference import find_corrector
from loco_ray.inference.corrector import Corrector, Resources
from loco_ray.inference.negation_weight import weight_for
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.tools import correction_resources


class JobCorrectors:
    def __init__(self, job: Job, backend: Backend) -> None:
        assert job.rules
        self._job, self._backend, self._config = job, backend, job.config
        self._rule_base, self._validation = job.rules.rule_base, job.rules.splits.validation
        self._chosen: dict[str, CorrectionConfig] = {}

    @cached_property
    def need_validation(self) -> bool:
        """Whether any of them needs the last stage's beliefs about the validation split."""
        methods = self._config.correction.methods
        needs_vetting = any(self._validation.values()) and any(find_corrector(each).uses_nli for each in methods)
        return needs_vetting or any(map(self._chooses_on_validation, methods))

    def methods(self) -> Iterator[tuple[str, str]]:
        """Each method with the name of its stage: `corrected` for the first, and `corrected_METHOD` for any other."""
        for number, method in enumerate(dict.fromkeys(self._config.correction.methods)):
            yield method, f"corrected_{method}" if number else "corrected"

    def resources(self) -> AbstractContextManager[Resources]:
        return correction_resources(self._config, self._backend, self._rule_base)

    def corrector(self, method: str, resources: Resources) -> Corrector:
        corrector = find_corrector(method)(resources._replace(config=self._chosen.get(method, resources.config)))
        chooses = self._chooses_on_validation(method)
        if method not in self._chosen and self.need_validation and (chooses or corrector.uses_nli):
            beliefs = read_beliefs(self._job.folder.beliefs(f"{self._job.plan.stages[-1]}-validation"), ours=True)
            (corrector.tune if chooses else corrector.vet)(beliefs, self._validation)
            self._chosen[method] = corrector.config
        return corrector

    def negation_weight(self, beliefs: Beliefs) -> float:
        """The weight with which `exact` corrects these beliefs."""
        given = self._config.correction.negation_weight
        if "exact" in self._config.correction.methods:
            with self.resources() as resources:
                given = self.corrector("exact", resources).config.negation_weight
        return weight_for(beliefs, given)

    def _chooses_on_validation(self, method: str) -> bool:
        """Unless it is given, the negation's weight is chosen there whenever there is a validation split."""
        correction, model = self._config.correction, self._config.model
        is_open = correction.negation_weight is None and model.negations and model.readout == "ask"
        return correction.tune or (method == "exact" and is_open and any(self._validation.values()))
