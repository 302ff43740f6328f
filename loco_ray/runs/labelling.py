"""Labels a table of any size: its items go into shards on disk, workers answer those, and the answers join its rows.

A shard that is answered stays until the end, so a job that was killed continues where it stopped.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, starmap
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.belief_files import belief_rows
from loco_ray.data.items.table import ItemRow, ItemTable
from loco_ray.data.tables import Beliefs
from loco_ray.errors import InputError, located
from loco_ray.inference.decisions import Deliberation
from loco_ray.inference.fitting import warn_of_cuts
from loco_ray.inference.model import Model
from loco_ray.io.files import folder_signature, hash_file, hash_json, read_bytes, read_json, write_json, write_text
from loco_ray.io.names import given_names
from loco_ray.io.rows import BadRow, Row
from loco_ray.io.storage import Location, files_in, location, remove
from loco_ray.io.tables import write_rows
from loco_ray.progress import Bar, say, warn
from loco_ray.records import EVERY_SUBJECT, Case, Entity, Facts, Unwritten
from loco_ray.runs.backend import Backend
from loco_ray.runs.tuned import habits_of

_BELIEF_COLUMNS = ["subject", "predicate", "p", "p_negated", "text", "answer"]
_MANIFEST = "inputs.json"
_SHARD_FORMAT = 3
_FAULTS_NAMED = 100
_ROWS_AT_ONCE = 2048


class Answer(NamedTuple):
    """A row's answer, as a shard stores it."""

    labels: list[str] | None = None
    confidence: float | None = None
    abstained: bool | None = None
    was_cut: bool = False
    fault: str = ""
    decided: Sequence[str] = ()
    """Under decisions, these cells take the place of the labels."""


@dataclass(frozen=True)
class ShardLabeller:
    model: Model
    folder: Location
    keeps_beliefs: bool
    facts: Facts

    def __call__(self, number: int) -> tuple[int, str]:
        """The number of items in the shard, once their answers are stored, and for the first shard any note."""
        cases = [_case(*row) for row in json.loads(read_bytes(_shard(self.folder, "items", number)))]
        answers, beliefs = self._decided(cases) if self.model.rule_base.policy.decisions else self._labelled(cases)
        rows = belief_rows(beliefs)[1] if beliefs is not None else ()
        stored = {"answers": answers, "beliefs": [[row[column] for column in _BELIEF_COLUMNS] for row in rows]}
        write_text(_shard(self.folder, "answers", number), json.dumps(stored))
        return len(cases), "" if number else self.model.rounding_note()

    def _labelled(self, cases: Sequence[Case]) -> tuple[list[Answer], Beliefs | None]:
        """Each case's answer, and the beliefs if those are kept. An item that the model refuses fails alone."""
        faults: dict[int, str] = {}
        try:
            predictions, beliefs = self.model.predict_with_beliefs(cases, self.facts, self.keeps_beliefs)
        except InputError:
            self.model.score([Case.about("it")])  # Fails too, if the model is at fault.
            if not (faults := self._refused(cases)):
                raise
            usable = [case for place, case in enumerate(cases) if place not in faults]
            predictions, beliefs = self.model.predict_with_beliefs(usable, self.facts, self.keeps_beliefs)
        found = (Answer(*prediction[1:]) for prediction in predictions)
        answers = [Answer(fault=faults[place]) if place in faults else next(found) for place in range(len(cases))]
        return answers, beliefs.that_were_asked() if self.keeps_beliefs else None

    def _decided(self, cases: Sequence[Case]) -> tuple[list[Answer], Beliefs | None]:
        deliberation = Deliberation(self.model, cases, self.facts)
        answers = [Answer(was_cut=each.was_cut, decided=each.cells) for each in deliberation.decided()]
        return answers, deliberation.beliefs() if self.keeps_beliefs else None

    def _refused(self, cases: Sequence[Case], first: int = 0) -> dict[int, str]:
        """Why the model refuses each case that it does, by its place from `first`. They are found by halving."""
        try:
            self.model.score(cases)
        except InputError as error:
            if not (half := len(cases) // 2):
                return {first: str(error)}
            return self._refused(cases[:half], first) | self._refused(cases[half:], first + half)
        return {}


@dataclass
class Labelling:
    model: Model
    items: Location
    out: Location
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    beliefs: Location | None = None
    facts: Facts = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._folder = self.out.absolute().with_name(f"{self.out.name}.parts")
        self._counts: Counter[str] = Counter(items=0, failed=0, cut=0, abstained=0)

    def run(self, backend_for: Callable[[int], Backend]) -> dict[str, int]:
        """The counts of all items, and of those that failed, were cut or abstained. `backend_for` gets their number."""
        if not (self.model.asks or self.beliefs):  # Then a row is decided sooner than it is stored.
            decider = self.model.decider
            self._join(lambda case: Answer(decided=decider.cells(self.model.known_of(case, self.facts))))
            return dict(self._counts)
        sizes = self._shards()
        done = {entry.name for entry in files_in(self._folder)}
        waiting = [number for number in range(len(sizes)) if _shard(self._folder, "answers", number).name not in done]
        if len(waiting) < len(sizes):
            say(f"Continuing: {len(sizes) - len(waiting):,} of {len(sizes):,} shards are answered already.")
        if left := sum(sizes[number] for number in waiting):
            self._answer(backend_for(left), waiting, left)
        if self.beliefs:
            rows = self._stored("beliefs", len(sizes))
            write_rows(self.beliefs, _BELIEF_COLUMNS, (dict(zip(_BELIEF_COLUMNS, row, strict=True)) for row in rows))
        answers = self._stored("answers", len(sizes))
        self._join(lambda _: Answer(*next(answers)))
        remove(self._folder)
        warn_of_cuts(self._counts["cut"])
        if note := self.model.confidence_note():
            say(note)
        return dict(self._counts)

    def _shards(self) -> list[int]:
        """The size of each shard. They are written unless the folder has them, from the same items and model."""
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
        while shard := list(islice(cases, self.model.batch_size)):
            if self.model.ties(_case(*shard[0])):
                shard += cases
            write_text(_shard(self._folder, "items", len(sizes)), json.dumps(shard))
            sizes.append(len(shard))
        write_json(manifest, {"inputs": inputs, "sizes": sizes})
        return sizes

    def _cases(self, table: ItemTable) -> Iterator[tuple]:
        """Each usable row, as `_case` takes it. In a belief table, two texts cannot share a subject."""
        seen: set[str] = set()
        strangers = self.facts.keys() - {EVERY_SUBJECT}
        for row, case, error in self._checked(table, table):
            if not error:
                subject = case.id
                strangers.discard(subject)
                more = (case.facts, isinstance(case, Unwritten)) if self.model.rule_base.policy else ()
                yield f"{subject} (line {row.line})" if subject in seen else subject, subject, case.text, *more
                if self.beliefs and (case.text or isinstance(case, Unwritten) or not self.model.asks):
                    seen.add(subject)
        if strangers:
            warn(f"{len(strangers):,} subjects of the facts are not among the items, such as {min(strangers)!r}.")

    def _checked(self, table: ItemTable, rows: Iterable[ItemRow]) -> Iterator[tuple[ItemRow, Case, InputError | None]]:
        for row in rows:
            case = table.case(row)
            fault = not row.error and self.model.fault_of(case, self.facts)
            yield row, case, located(table.table.source, row.line, fault) if fault else row.error

    def _open_table(self) -> ItemTable:
        model = self.model
        return ItemTable(self.items, model.rule_base, self.columns, habits_of(model.spec), lenient=True)

    def _inputs(self) -> str:
        model, spec = self.model, self.model.spec
        weights = [
            folder_signature(path) for path in (spec.adapter, spec.model.name and location(spec.model.name)) if path
        ]
        rules = [
            model.rule_base.predicates,
            model.rule_base.rules,
            model.rule_base.wordings,
            model.rule_base.policy.fields,
        ]
        options: list[object] = [self.columns, bool(self.beliefs), model.calibration, model.abstain_below]
        options += [model.top_down, model.negation_weight, self.facts, _SHARD_FORMAT]
        return hash_json([hash_file(self.items), spec, weights, rules, options])

    def _answer(self, backend: Backend, waiting: list[int], items: int) -> None:
        spec = self.model.spec
        work = ShardLabeller(self.model, self._folder, bool(self.beliefs), self.facts)
        with backend.session(self._folder / "ray.log"), Bar("Predicting", items, "items") as bar:
            backend.require_shared({"--out": self.out, "the model": spec.model.name, "the adapter": spec.adapter})
            for size, note in backend.map_shards(work, waiting, holds="model"):
                if note:
                    say(note)
                bar.advance(size)

    def _stored(self, kind: str, shards: int) -> Iterator[list[Any]]:
        for number in range(shards):
            yield from read_json(_shard(self._folder, "answers", number))[kind]

    def _join(self, answer_to: Callable[[Case], Answer]) -> None:
        table = self._open_table()
        added = ["labels", "confidence", "abstained"] if self.model.abstain_below else ["labels", "confidence"]
        added = self.model.rule_base.policy.columns or added
        names = given_names(table.table.all_columns.values(), added)
        own = {key: names[name] for key, name in table.table.all_columns.items()}

        def joined(row: ItemRow, case: Case, error: InputError | None) -> dict[str, Any]:
            answer = Answer() if error else answer_to(case)
            self._count(answer, error or (answer.fault and located(table.table.source, row.line, answer.fault)))
            cells = {name: row.cells.get(key) for key, name in own.items()}
            cells.update(zip(added, answer.decided if self.model.rule_base.policy.decisions else answer, strict=False))
            return cells

        def rows() -> Iterator[dict[str, Any]]:
            while chunk := list(islice(table.table.rows, _ROWS_AT_ONCE)):
                if decided := self._decided_at_once(table, chunk):
                    self._counts["items"] += len(chunk)
                    for (_, cells), decisions in zip(chunk, decided, strict=True):
                        yield (cells if is_named_by_keys else {own[key]: cells.get(key) for key in own}) | decisions
                else:
                    yield from starmap(joined, self._checked(table, table.read(chunk, self._counts["items"])))

        is_named_by_keys = list(own) == list(own.values())
        write_rows(self.out, [*own.values(), *added], rows())

    def _decided_at_once(self, table: ItemTable, rows: Sequence[Row]) -> list[dict[str, str]] | None:
        """The decisions, if the columns alone give them and no row has a fault."""
        if self.model.asks or self.beliefs or self.facts or any(isinstance(cells, BadRow) for _, cells in rows):
            return None
        try:
            known = table.field_reader.known_in([cells for _, cells in rows])
        except InputError:
            return None
        distinct, decider = dict(zip(map(id, known), known, strict=True)), self.model.decider
        if any(map(decider.clash, distinct.values())):
            return None
        columns = self.model.rule_base.policy.columns
        decided = {key: dict(zip(columns, decider.cells(each), strict=True)) for key, each in distinct.items()}
        return [decided[id(each)] for each in known]

    def _count(self, answer: Answer, fault: object) -> None:
        counts = self._counts
        counts["items"] += 1
        counts["cut"] += answer.was_cut
        counts["abstained"] += bool(answer.abstained)
        if fault:
            counts["failed"] += 1
            if counts["failed"] <= _FAULTS_NAMED:
                lack = "decision" if self.model.rule_base.policy.decisions else "labels and no confidence"
                warn(f"{fault} This row has no {lack}.")


def _case(own_id: str, name: str, text: str, known: dict[str, bool] | None = None, is_unwritten: bool = False) -> Case:
    return (Unwritten if is_unwritten else Case)(own_id, (Entity(name, text),), known or {})


def _shard(folder: Location, kind: str, number: int) -> Location:
    return folder / f"{kind}-{number:06}.json"
