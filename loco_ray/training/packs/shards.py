"""One shard of preparation: some cases in, a Parquet file of packs out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow.parquet as pq

from loco_ray.config.sections import PackingConfig
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location
from loco_ray.records import AGREE, HEAD_OBJECTIVES, Case, Constraint, Pack
from loco_ray.rules.grounding import GroundRules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.training.packs.constraints import OBJECTIVES, ConstraintMaker
from loco_ray.training.packs.packfile import to_table
from loco_ray.training.packs.packing import pack_for_head, pack_subject
from loco_ray.training.packs.rewording import Reworder


class Summary(NamedTuple):
    """All that the driver ever holds of a shard."""

    split: str
    file: str
    totals: dict[str, int]
    shapes: dict[str, str]
    """Those to compile, each with where it came from."""
    taken_apart: Sequence[str] = ()


class CaseShard(NamedTuple):
    split: str
    name: str
    cases: Sequence[Case]
    is_sampled: bool = False
    """Whether an epoch takes only a sample of its packs."""


@dataclass(frozen=True)
class CasePacker:
    rule_base: RuleBase
    objectives: Mapping[str, float]
    packing: PackingConfig
    seed: int
    folder: Location
    too_hard: Collection[str] = ()
    readout: str = "ask"
    variety: str = ""
    """The set of derived words in which sentences are also put, if any."""
    negations: bool = True

    @property
    def asks_negations(self) -> bool:
        return self.negations and self.readout == "ask"

    def __call__(self, shard: CaseShard) -> Summary:
        packs, taken_apart = self.packs(shard.cases)
        if shard.is_sampled:
            packs = [replace(pack, optional=True) for pack in packs]
        return write_packs(packs, self.folder, shard.split, shard.name)._replace(taken_apart=taken_apart)

    def packs(self, cases: Sequence[Case]) -> tuple[list[Pack], list[str]]:
        """The cases' packs, and a rule of each component that had to be taken apart."""
        maker = ConstraintMaker(self.rule_base, self.packing, self.too_hard, self.asks_negations)
        packs = list(self._for_asking(maker, cases) if self.readout == "ask" else self._for_head(maker, cases))
        return packs, sorted(maker.taken_apart)

    def _for_asking(self, maker: ConstraintMaker, cases: Sequence[Case]) -> Iterator[Pack]:
        reworder = Reworder(self.rule_base, self.variety, self.seed)
        for case in cases:
            constraints = self._constraints(maker, case)
            for pack in pack_subject(case.id, constraints, reworder.sentence, self.packing.statements, self.seed):
                yield reworder.with_rewordings(replace(pack, document=case.text))

    def _for_head(self, maker: ConstraintMaker, cases: Sequence[Case]) -> Iterator[Pack]:
        alike: dict[int, Pack | None] = {}  # Items with the same labels share one object of facts.
        for case in cases:
            if id(case.facts) not in alike:
                alike[id(case.facts)] = pack_for_head(self._constraints(maker, case))
            if pack := alike[id(case.facts)]:
                yield replace(pack, subject=case.id, document=case.document)

    def _constraints(
        self, maker: ConstraintMaker, case: Case, rules: GroundRules | None = None
    ) -> Iterator[Constraint]:
        for name in self.objectives:
            if name in OBJECTIVES:
                yield from maker.constraints(name, case, rules)


def write_packs(packs: Sequence[Pack], folder: Location, split: str, name: str) -> Summary:
    """Training reads a split's files in the order of their names."""
    path = folder / f"{split}-{name}.parquet"
    with atomic(path) as draft:
        pq.write_table(to_table(packs), draft)
    groups = [group for pack in packs for group in pack.groups]
    totals = {
        "packs": len(packs),
        "constraints": round(sum(group.count for group in groups)),
        "statements": sum(len(pack.texts) for pack in packs),
    }
    shapes = {group.shape: group.origin for group in groups if group.objective not in (*HEAD_OBJECTIVES, AGREE)}
    return Summary(split, path.name, totals, shapes)
