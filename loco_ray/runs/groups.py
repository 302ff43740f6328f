"""Which groups and pairs a job teaches, holds out and evaluates. It answers the same calls as `Subjects`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from loco_ray.data.group_splits import SplitRows, has_groups, sample_rows, unit_of
from loco_ray.evaluation.answers import Answers
from loco_ray.inference.confidence import FEWEST_ITEMS
from loco_ray.inference.select import select
from loco_ray.io.files import hash_json
from loco_ray.records import Facts, GroupCase, by_row, by_subject
from loco_ray.rules.groups import is_for_all_groups, naming_texts, require_groundable_groups, with_pairs_to_ask
from loco_ray.runs.calibration import held_out_fold
from loco_ray.runs.job import Job
from loco_ray.runs.probing import Findings
from loco_ray.scorers.scored import Request
from loco_ray.training.packs.groups import PAIRS_PER_PIECE, pieces
from loco_ray.training.packs.shards import CaseShard

_HELD_OUT_OF = {"train": ("fold", "validation", "test"), "validation": ("test",)}


class Groups:
    have_confidence = True
    findings = Findings()

    def __init__(self, job: Job) -> None:
        assert job.rules and job.rules.groups
        self._config, self._rule_base = job.config, job.rules.rule_base
        self._roster, splits = job.rules.roster, job.rules.groups
        self.worded = naming_texts(self._rule_base, self._roster)
        self._rows_by_split = {**splits, **self._with_fold(splits["train"], splits["validation"])}
        if job.plan.evaluated_split:
            require_groundable_groups(self._rule_base, self._cases(job.plan.evaluated_split))

    def shards(self, split: str) -> Iterator[CaseShard]:
        held_out = {row.pair for other in _HELD_OUT_OF[split] for row in self._rows_by_split[other].rows if row.object}
        shards: list[list[GroupCase]] = []
        room = 0
        for case in sorted(self._rows_by_split[split].cases(self._rule_base, self._roster), key=lambda case: case.id):
            for piece in pieces(self._rule_base, case, held_out, self._config.seed):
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
        chosen = held_out_fold(units, self._config, pairs / max(1, len(units))) if needs_fold else set()
        fold = train.keeping(row for row in train.rows if unit_of(row, by_group) in chosen)
        if not chosen:
            return {"fold": SplitRows()}
        return {"fold": fold, "train": train.keeping(set(train.rows) - set(fold.rows))}

    def judgeable(self, facts: Facts) -> Facts:
        return facts

    def held_out(self, is_trained_here: bool) -> tuple[Facts, list[Request]]:
        has_fold = is_trained_here and self._rows_by_split["fold"].facts
        rows = self._rows_by_split["fold"] if has_fold else self._rows("validation")
        if not has_fold and _labelled_pairs(rows) < FEWEST_ITEMS:
            return {}, []
        cases = SplitRows(rows.facts).cases(self._rule_base, self._roster)
        return by_subject(rows.facts), select(self._rule_base, cases, unlabelled=0)

    def _rows(self, split: str) -> SplitRows:
        evaluation = self._config.evaluation
        return sample_rows(
            self._rows_by_split[split], evaluation.subjects, evaluation.facts_per_subject, self._config.seed
        )

    @cached_property
    def evaluated(self) -> Facts:
        return by_subject(self._rows(self._config.evaluation.split).facts)

    def _cases(self, split: str) -> list[GroupCase]:
        return list(map(with_pairs_to_ask, self._rows(split).cases(self._rule_base, self._roster)))

    def requests(self, split: str) -> list[Request]:
        return select(self._rule_base, self._cases(split), unlabelled=0)

    def documents(self) -> list[dict[str, str]]:
        """The texts of the evaluated entities, and with no subject, those that their groups share."""
        rows = []
        for case in self._cases(self._config.evaluation.split):
            named = [("", case.context), *((entity.name, entity.text) for entity in case.entities)]
            rows += [{"group": case.id, "subject": name, "text": text} for name, text in named if text]
        return rows

    def described(self, answers: Answers) -> dict[str, Any]:
        digest = hash_json(sorted(by_row(self.evaluated).items()))
        return {"subjects": len(answers.units), "unit": answers.layout.unit_name, "sha256": digest}


def _labelled_pairs(rows: SplitRows) -> int:
    return len({row.pair for row in rows.facts if row.object})
