"""Predicting from file to file, as the `predict` command does: in this process, or on Ray where that is faster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loco_ray.api.backends import make_backend
from loco_ray.api.inputs import as_columns, as_dataset, known_facts
from loco_ray.api.models import predict_pairs
from loco_ray.api.results import BeliefList
from loco_ray.config.sections import ResourcesConfig
from loco_ray.inference.model import Model
from loco_ray.io.names import given_names
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.model.agreement import SamplingPool
from loco_ray.model.onnx.files import runs_on_onnx
from loco_ray.progress import say
from loco_ray.runs.backend import Backend, session_beside
from loco_ray.runs.labelling import Labelling
from loco_ray.runs.local_onnx import OnnxBackend
from loco_ray.runs.matching import match_files, vectors_on
from loco_ray.runs.tuned import habits_of
from loco_ray.scorers.readouts import engine_for

Counts = dict[str, int]

# With fewer batches, one process is done before Ray and its actors have started.
_FEW_BATCHES = 12


@dataclass(frozen=True)
class FilePredictor:
    """Each method writes the items to `out`, with their answers in further columns, and counts what it did."""

    model: Model
    items: Location
    out: Location
    facts: Location | None
    columns: Mapping[str, Any]
    resources: ResourcesConfig
    uses_ray: bool | None = None
    """None: where there is enough work for it."""

    def label_items(self, beliefs: Location | None) -> Counts:
        """The table may have any size, so its `beliefs` are written too as they come."""
        known = known_facts(self.facts, self.model.rule_base, self.columns)
        return Labelling(self.model, self.items, self.out, as_columns(self.columns), beliefs, known).run(self._backend)

    def label_pairs(self, pairs: Location | None) -> tuple[Counts, BeliefList]:
        """A group's answers depend on each other, so the table is held whole."""
        rule_base, spec = self.model.rule_base, self.model.spec
        known = known_facts(self.facts, rule_base, self.columns)
        dataset = as_dataset(rule_base, self.items, None, pairs, self.columns, habits_of(spec), with_labels=False)
        backend = self._backend(dataset.roster.pair_count)
        with session_beside(self.out, backend, spec), backend.serve(engine_for(spec, rule_base)) as pool:
            served = replace(self.model, pool=SamplingPool(pool))
            found = predict_pairs(served, dataset, known)
            if note := served.rounding_note():
                say(note)
        keys = ("group", "subject", "object") if any(each.group for each in found) else ("subject", "object")
        own = [pair.cells for pair in dataset.listed_pairs]
        own = own or [{key: getattr(each, key) for key in keys} for each in found]
        self._write(list(own[0] if own else keys), (cells.values() for cells in own), found, "labels")
        counts = {"items": len(dataset.roster.texts), "pairs": sum(bool(each.object) for each in found)}
        return counts | {"changed": found.beliefs.changed}, found.beliefs

    def match(self, against: Location) -> tuple[Counts, BeliefList]:
        model, columns = self.model, as_columns(self.columns)

        def encode(texts: list[str]) -> np.ndarray:
            with session_beside(self.out, backend := self._backend(len(texts)), model.spec):
                return vectors_on(backend, model, texts)

        table, matches, beliefs = match_files(model, self.items, against, self.facts, columns, encode)
        own = table.header.all_columns
        self._write(list(own.values()), zip(*(table.cells(key).cells() for key in own), strict=True), matches, "object")
        counts = {"items": len(matches), "matched": sum(each.object is not None for each in matches)}
        return counts, BeliefList(beliefs, model.rule_base)

    def _backend(self, items: int) -> Backend:
        on_onnx = runs_on_onnx(self.model.spec.model)  # It uses every core as it is, and no GPU.
        is_large = items > _FEW_BATCHES * self.model.batch_size and not on_onnx
        if (is_large or self.resources.replicas > 1) if self.uses_ray is None else self.uses_ray:
            return make_backend("ray", self.resources)
        return OnnxBackend(self.resources) if on_onnx else make_backend("local", self.resources)

    def _write(self, header: list[str], rows: Iterable[Iterable[Any]], answers: Sequence[Any], field: str) -> None:
        """Each row, then its answer's `field` and `confidence`, and under a threshold whether it `abstained`."""
        least = self.model.abstain_below
        added = [field, "confidence", "abstained"] if least else [field, "confidence"]
        names = [*given_names(header, added).values(), *added]

        def joined(cells: Iterable[Any], answer: Any) -> dict[str, Any]:
            abstained = answer.confidence is not None and answer.confidence < least
            return dict(zip(names, (*cells, getattr(answer, field), answer.confidence, abstained), strict=False))

        write_rows(self.out, names, map(joined, rows, answers))
