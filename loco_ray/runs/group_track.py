"""The way through a job of a rule base with relations, whose cases are groups."""

from collections.abc import Iterator
from functools import cached_property

from loco_ray.data.group_splits import SplitRows, has_groups, sample_rows, unit_of
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.metrics import Metrics, baselines, measure
from loco_ray.evaluation.subject_counts import write_subject_counts
from loco_ray.inference.confidence import FEWEST_ITEMS
from loco_ray.inference.select import select
from loco_ray.io.files import hash_json
from loco_ray.io.tables import write_rows
from loco_ray.records import Facts, GroupCase, by_row, by_subject
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.groups import is_for_all_groups, naming_texts, require_groundable_groups, with_pairs_to_ask
from loco_ray.runs.backend import Backend
from loco_ray.runs.calibration import held_out_fold
from loco_ray.runs.job import Job
from loco_ray.runs.results import Results
from loco_ray.runs.rule_track import RuleTrack
from loco_ray.scorers.scored import Request
from loco_ray.training.packs.groups import PAIRS_PER_PIECE, GroupPacker, pieces
from loco_ray.training.packs.shards import CaseShard

_HELD_OUT_OF = {"train": ("fold", "validation", "test"), "validation": ("test",)}


class GroupTrack(RuleTrack):
    _packer = GroupPacker

    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.rules and job.rules.groups
        self._roster, splits, self._whole_texts = job.rules.groups
        self._rows_by_split = {**splits, **self._with_fold(splits["train"], splits["validation"])}
        self._has_items = False
        if job.plan.stages:
            require_groundable_groups(self._rule_base, self._cases(job.config.evaluation.split))

    def _summarise(self, results: Results) -> ReportRules:
        rule_base, facts = naming_texts(self._rule_base, self._roster), self._evaluated
        self._write_violations(rule_base, self._roster.contexts)
        tables = {stage: Answers.of(rule_base, facts, beliefs) for stage, beliefs in self._beliefs.items()}
        last = tables[self.job.plan.stages[-1]]
        naive = baselines(last, self._splits.train, self._whole_texts)
        documents = self._write_documents()
        write_subject_counts(self.folder.subjects, tables | naive, documents)
        evaluated: Metrics = {"split": self.config.evaluation.split, "subjects": len(last.units)}
        evaluated |= {"unit": last.layout.unit_name, "sha256": hash_json(sorted(by_row(facts).items()))}
        results.document |= {
            "baselines": {name: measure(table) for name, table in naive.items()},
            "evaluated": evaluated,
        }
        return ReportRules(rule_base, facts, self._beliefs, self._roster.contexts)

    def _shards(self, split: str) -> Iterator[CaseShard]:
        held_out = {row.pair for other in _HELD_OUT_OF[split] for row in self._rows_by_split[other].rows if row.object}
        shards: list[list[GroupCase]] = []
        room = 0
        for case in sorted(self._rows_by_split[split].cases(self._rule_base, self._roster), key=lambda case: case.id):
            for piece in pieces(self._rule_base, case, held_out, self.config.seed):
                if room <= 0:
                    shards.append([])
                    room = PAIRS_PER_PIECE
                shards[-1].append(piece)
                room -= len(piece.pairs or piece.entities)
        return (CaseShard(split, f"{number:05}", cases) for number, cases in enumerate(shards))

    def _with_fold(self, train: SplitRows, validation: SplitRows) -> dict[str, SplitRows]:
        """The training rows, less a fold of labelled groups or pairs where there is no validation split."""
        by_group, pairs = has_groups(train.rows), _labelled_pairs(train)
        units = {unit_of(row, by_group) for row in train.facts if row.object and not is_for_all_groups(row)}
        needs_fold = pairs and _labelled_pairs(validation) < FEWEST_ITEMS
        chosen = held_out_fold(units, self.config, pairs / max(1, len(units))) if needs_fold else set()
        fold = train.keeping(row for row in train.rows if unit_of(row, by_group) in chosen)
        if not chosen:
            return {"fold": SplitRows()}
        return {"fold": fold, "train": train.keeping(set(train.rows) - set(fold.rows))}

    def _judgeable(self, facts: Facts) -> Facts:
        return facts

    def _held_out(self) -> tuple[Facts, list[Request]]:
        has_fold = self._is_trained_here and self._rows_by_split["fold"].facts
        rows = self._rows_by_split["fold"] if has_fold else self._rows("validation")
        if not has_fold and _labelled_pairs(rows) < FEWEST_ITEMS:
            return {}, []
        cases = SplitRows(rows.facts).cases(self._rule_base, self._roster)
        return by_subject(rows.facts), select(self._rule_base, cases, unlabelled=0)

    def _rows(self, split: str) -> SplitRows:
        evaluation = self.config.evaluation
        return sample_rows(
            self._rows_by_split[split], evaluation.subjects, evaluation.facts_per_subject, self.config.seed
        )

    @cached_property
    def _evaluated(self) -> Facts:
        return by_subject(self._rows(self.config.evaluation.split).facts)

    def _cases(self, split: str) -> list[GroupCase]:
        return list(map(with_pairs_to_ask, self._rows(split).cases(self._rule_base, self._roster)))

    def _requests(self, split: str) -> list[Request]:
        return select(self._rule_base, self._cases(split), unlabelled=0)

    def _write_documents(self) -> list[dict[str, str]]:
        """The texts of the evaluated entities, and with no subject, those that their groups share."""
        rows = []
        for case in self._cases(self.config.evaluation.split):
            named = [("", case.context), *((entity.name, entity.text) for entity in case.entities)]
            rows += [{"group": case.id, "subject": name, "text": text} for name, text in named if text]
        if rows:
            write_rows(self.folder.texts, ["group", "subject", "text"], rows)
        return rows


def _labelled_pairs(rows: SplitRows) -> int:
    return len({row.pair for row in rows.facts if row.object})
