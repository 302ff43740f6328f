"""Labels a table of any size: its items go into shards on disk, workers answer those, and the answers join its rows.

A shard that is answered stays until the end, so a job that was killed continues where it stopped.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import InputError, located
from loco_ray.evaluation.predict import Scored, as_beliefs
from loco_ray.io.files import folder_signature, hash_file, hash_json, read_bytes, read_json, write_json, write_text
from loco_ray.io.storage import Location, files_in, location, remove
from loco_ray.io.tables import write_rows
from loco_ray.pipeline.backend import Backend
from loco_ray.pipeline.predictor import Predictor, warn_of_cuts
from loco_ray.pipeline.tuned import habits_of
from loco_ray.progress import Bar, say, warn
from loco_ray.records import Case
from loco_ray.rules.formats.item_table import ItemRow, ItemTable

_BELIEF_COLUMNS = ["subject", "predicate", "p", "p_negated", "text", "answer"]
_MANIFEST = "inputs.json"
_FAULTS_NAMED = 100


class Answer(NamedTuple):
    """A row's, as a shard stores it."""

    labels: list[str] | None = None
    confidence: float | None = None
    abstained: bool | None = None
    was_cut: bool = False
    beliefs: list[list[Any]] | None = None
    fault: str = ""


@dataclass(frozen=True)
class ShardLabeller:
    predictor: Predictor
    folder: Location
    keeps_beliefs: bool

    def __call__(self, number: int) -> tuple[int, str]:
        """The number of items in the shard, once their answers are stored, and for the first shard any note."""
        rows = json.loads(read_bytes(_shard(self.folder, "items", number)))
        cases = [Case.about(subject, text=text) for subject, text in rows]
        write_text(_shard(self.folder, "answers", number), json.dumps(self._answers(cases)))
        return len(cases), "" if number else self.predictor.rounding_note()

    def _answers(self, cases: Sequence[Case]) -> list[Answer]:
        """An item that the model refuses is found by halving, and fails alone."""
        try:
            scores = self.predictor.score(cases)
        except InputError as error:
            self.predictor.score([Case.about("it")])  # Fails too, if the model is at fault.
            if len(cases) == 1:
                return [Answer(fault=str(error))]
            return self._answers(cases[: len(cases) // 2]) + self._answers(cases[len(cases) // 2 :])
        answers = []
        for scored, prediction in zip(scores, self.predictor.decide(cases, scores), strict=True):
            _, labels, confidence, abstained, was_cut = prediction
            beliefs = self._beliefs(scored, None if abstained else set(labels)) if self.keeps_beliefs else None
            answers.append(Answer(labels, confidence, abstained, was_cut, beliefs))
        return answers

    def _beliefs(self, scored: Scored, true: set[str] | None) -> list[list[Any]]:
        rows = []
        for belief in as_beliefs(self.predictor.worded([scored.case]), [scored]):
            answer = "abstain" if true is None else str(belief.predicate in true).lower()
            rows.append([belief.subject, belief.predicate, belief.p, belief.p_negated, belief.text, answer])
        return rows


@dataclass
class Labelling:
    predictor: Predictor
    items: Location
    out: Location
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    beliefs: Location | None = None

    def __post_init__(self) -> None:
        self._folder = self.out.absolute().with_name(f"{self.out.name}.parts")
        self._counts: Counter[str] = Counter(items=0, failed=0, cut=0, abstained=0)

    def run(self, backend_for: Callable[[int], Backend]) -> dict[str, int]:
        """The counts of all items, and of those that failed, were cut or abstained. `backend_for` gets their number."""
        sizes = self._shards()
        done = {entry.name for entry in files_in(self._folder)}
        waiting = [number for number in range(len(sizes)) if _shard(self._folder, "answers", number).name not in done]
        if len(waiting) < len(sizes):
            say(f"Continuing: {len(sizes) - len(waiting):,} of {len(sizes):,} shards are answered already.")
        if left := sum(sizes[number] for number in waiting):
            self._answer(backend_for(left), waiting, left)
        if self.beliefs:
            rows = (row for answer in self._stored_answers(len(sizes)) for row in answer.beliefs or ())
            write_rows(self.beliefs, _BELIEF_COLUMNS, (dict(zip(_BELIEF_COLUMNS, row, strict=True)) for row in rows))
        self._join(self._stored_answers(len(sizes)))
        remove(self._folder)
        warn_of_cuts(self._counts["cut"])
        return dict(self._counts)

    def _shards(self) -> list[int]:
        """The size of each. They are written unless the folder has them, from the same items and model."""
        manifest, inputs = self._folder / _MANIFEST, self._inputs()
        if manifest.exists():
            earlier = read_json(manifest)
            if earlier["inputs"] == inputs and "sizes" in earlier:
                return earlier["sizes"]
            remove(self._folder)
        elif self._folder.exists() and (not self._folder.is_dir() or files_in(self._folder)):
            raise located(self._folder, None, "is in the way of this job's work in progress. Move it, or change --out.")
        cases = self._cases(self._open_table())
        write_json(manifest, {"inputs": inputs})
        sizes: list[int] = []
        while shard := list(islice(cases, self.predictor.batch_size)):
            write_text(_shard(self._folder, "items", len(sizes)), json.dumps(shard))
            sizes.append(len(shard))
        write_json(manifest, {"inputs": inputs, "sizes": sizes})
        return sizes

    def _cases(self, table: ItemTable) -> Iterator[tuple[str, str]]:
        """Each usable row's subject and text. In a belief table, two texts cannot share a subject."""
        seen: set[str] = set()
        for line, subject, text, _, error in table:
            if not error:
                yield f"{subject} (line {line})" if subject in seen else subject, text
                if self.beliefs and text:
                    seen.add(subject)

    def _open_table(self) -> ItemTable:
        predictor = self.predictor
        return ItemTable(self.items, predictor.rule_base, self.columns, habits_of(predictor.spec), lenient=True)

    def _inputs(self) -> str:
        predictor, spec = self.predictor, self.predictor.spec
        weights = [folder_signature(path) for path in (spec.adapter, location(spec.model.name)) if path]
        rules = [predictor.rule_base.predicates, predictor.rule_base.rules, predictor.rule_base.wordings]
        options: list[object] = [self.columns, bool(self.beliefs), predictor.calibration, predictor.abstain_below]
        options += [predictor.top_down, predictor.negation_weight]
        return hash_json([hash_file(self.items), spec, weights, rules, options])

    def _answer(self, backend: Backend, waiting: list[int], items: int) -> None:
        spec = self.predictor.spec
        work = ShardLabeller(self.predictor, self._folder, bool(self.beliefs))
        with backend.session(self._folder / "ray.log"), Bar("Predicting", items, "items") as bar:
            backend.require_shared({"--out": self.out, "the model": spec.model.name, "the adapter": spec.adapter})
            for size, note in backend.map_shards(work, waiting, holds="model"):
                if note:
                    say(note)
                bar.advance(size)

    def _stored_answers(self, shards: int) -> Iterator[Answer]:
        for number in range(shards):
            yield from (Answer(*answer) for answer in read_json(_shard(self._folder, "answers", number)))

    def _join(self, answers: Iterator[Answer]) -> None:
        table = self._open_table()
        added = ["labels", "confidence", "abstained"] if self.predictor.abstain_below else ["labels", "confidence"]
        own = {key: name for key, name in table.table.all_columns.items() if key not in added}

        def joined(row: ItemRow) -> dict[str, Any]:
            answer = Answer() if row.error else next(answers)
            self._count(answer, row.error or (answer.fault and located(table.table.source, row.line, answer.fault)))
            cells = {name: row.cells.get(key) for key, name in own.items()}
            return cells | dict(zip(added, answer, strict=False))

        write_rows(self.out, [*own.values(), *added], map(joined, table))

    def _count(self, answer: Answer, fault: object) -> None:
        counts = self._counts
        counts["items"] += 1
        counts["cut"] += answer.was_cut
        counts["abstained"] += bool(answer.abstained)
        if fault:
            counts["failed"] += 1
            if counts["failed"] <= _FAULTS_NAMED:
                warn(f"{fault} This row has no labels and no confidence.")


def _shard(folder: Location, kind: str, number: int) -> Location:
    return folder / f"{kind}-{number:06}.json"
