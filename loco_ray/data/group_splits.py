"""Divides groups into training, validation and test sets; or, where there is only one, its pairs."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations

from loco_ray.config.data import DataConfig
from loco_ray.data.splits import hold_out
from loco_ray.progress import warn
from loco_ray.records import GroupCase, RowId
from loco_ray.rules.cases import Fact
from loco_ray.rules.graph import require_pairs
from loco_ray.rules.groups import Roster, group_cases, is_for_all_groups
from loco_ray.rules.rulebase import RuleBase

_FIRST_CLAIM = ("test", "validation", "train")


@dataclass
class SplitRows:
    """One split's facts, and its other entities and pairs, as rows with no predicate."""

    facts: dict[RowId, bool] = field(default_factory=dict)
    others: list[RowId] = field(default_factory=list)

    @property
    def rows(self) -> list[RowId]:
        return [*self.others, *self.facts]

    def cases(self, rule_base: RuleBase, roster: Roster) -> list[GroupCase]:
        return group_cases(rule_base, self.facts, self.others, roster)

    def keeping(self, rows: Iterable[RowId]) -> "SplitRows":
        kept = set(rows)
        facts = {row: value for row, value in self.facts.items() if row in kept or is_for_all_groups(row)}
        return SplitRows(facts, [row for row in self.others if row in kept])


def has_groups(rows: Iterable[RowId]) -> bool:
    return len({row.group for row in rows if not is_for_all_groups(row)}) > 1


def unit_of(row: RowId, by_group: bool) -> str:
    """The name of what is split and resampled as a whole: the row's group, or its pair."""
    return row.group if by_group else " / ".join(sorted(name.replace("/", "//") for name in row.arguments))


def split_groups(facts: list[Fact], roster: Roster, data: DataConfig, seed: int) -> dict[str, SplitRows]:
    """Each split's rows. A row's own split beats its unit's, and a pair is in one split whichever way round."""
    listed = [*roster.entity_rows(), *roster.pairs]
    by_group = has_groups([*listed, *(fact.row for fact in facts)])
    if not by_group:
        listed = roster.pairs or ([] if any(fact.object for fact in facts) else _all_pairs(roster))
    named = {unit_of(row, by_group): split for row, split in roster.splits.items()}
    placed = [(fact.row, fact.split or named.get(unit_of(fact.row, by_group))) for fact in facts]
    others = [(row, roster.splits.get(row) or named.get(unit_of(row, by_group))) for row in listed]
    chosen = _chosen(placed, others, by_group, data, seed)
    splits = {split: SplitRows() for split in _FIRST_CLAIM}
    for fact, (row, split) in zip(facts, placed, strict=True):
        for each in _FIRST_CLAIM if is_for_all_groups(row) else [split or chosen.get(unit_of(row, by_group), "train")]:
            splits[each].facts[row] = fact.value
    for row, split in others:
        splits[split or chosen.get(unit_of(row, by_group), "train")].others.append(row)
    splits = _without_leaks(splits)
    units = sorted({unit_of(row, by_group) for row in splits["train"].rows})
    kept = set(random.Random(seed).sample(units, round(data.train_share * len(units))))
    splits["train"] = splits["train"].keeping(row for row in splits["train"].rows if unit_of(row, by_group) in kept)
    return splits


def sample_rows(part: SplitRows, units: int | None, pairs_per_group: int | None, seed: int) -> SplitRows:
    rng = random.Random(seed)
    by_group = has_groups(part.rows)
    pairs_of: dict[str, set[tuple[str, ...]]] = {}
    for row in part.rows:
        if not is_for_all_groups(row):
            pairs_of.setdefault(unit_of(row, by_group), set()).update([row.pair] if row.object else [])
    kept_units = rng.sample(sorted(pairs_of), min(units or len(pairs_of), len(pairs_of)))
    kept_pairs = set()
    for unit in kept_units:
        pairs = sorted(pairs_of[unit])
        kept_pairs.update(rng.sample(pairs, min(pairs_per_group or len(pairs), len(pairs))))
    wanted = set(kept_units)
    return part.keeping(
        row for row in part.rows if (row.pair in kept_pairs if row.object else unit_of(row, by_group) in wanted)
    )


def _all_pairs(roster: Roster) -> list[RowId]:
    require_pairs(len(roster.texts) * (len(roster.texts) - 1) // 2)
    return [RowId(first, "", second, group) for (group, first), (_, second) in combinations(roster.texts, 2)]


def _chosen(
    placed: list[tuple[RowId, str | None]],
    others: list[tuple[RowId, str | None]],
    by_group: bool,
    data: DataConfig,
    seed: int,
) -> dict[str, str]:
    """The split of each unit, for the rows that name none. Only labelled units are held out, if there are any."""
    named = {unit_of(row, by_group): split for row, split in placed if split and not is_for_all_groups(row)}
    labelled = {unit_of(row, by_group) for row, split in placed if not split and not is_for_all_groups(row)}
    unlabelled = {unit_of(row, by_group) for row, split in others if not split}
    has_test = any(split == "test" for _, split in placed + others)
    free = labelled if placed else unlabelled
    following = {unit: split for unit, split in named.items() if unit not in labelled}
    return following | hold_out(sorted(free), has_test, data, random.Random(seed))


def _without_leaks(splits: dict[str, SplitRows]) -> dict[str, SplitRows]:
    claimed: set[tuple[str, ...] | RowId] = set()
    apart = {}
    for split in _FIRST_CLAIM:
        part = splits[split]
        apart[split] = part.keeping(row for row in part.rows if _claim(row) not in claimed)
        if lost := len(part.facts) - len(apart[split].facts):
            warn(f"{lost:,} facts are left out of the {split} split, since their pairs are held out in another.")
        claimed.update(_claim(row) for row in part.rows if row.predicate or row.object)
    return apart


def _claim(row: RowId) -> tuple[str, ...] | RowId:
    return row.pair if row.object else row
