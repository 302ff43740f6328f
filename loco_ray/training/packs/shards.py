"""One shard of preparation: some cases in, a Parquet file of packs out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow.parquet as pq

from loco_ray.config.sections import Config
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location
from loco_ray.model.prompts import variety
from loco_ray.records import AGREE, HEAD_OBJECTIVES, Case, GroupCase, Pack
from loco_ray.rules.rulebase import RuleBase
from loco_ray.training.packs.constraints import OBJECTIVES, ConstraintMaker
from loco_ray.training.packs.groups import group_constraints, pack_group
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
class Packer:
    rule_base: RuleBase
    config: Config
    folder: Location
    too_hard: Collection[str] = ()

    def __call__(self, shard: CaseShard) -> Summary:
        packs, taken_apart = self.packs(shard.cases)
        if shard.is_sampled:
            packs = [replace(pack, optional=True) for pack in packs]
        return write_packs(packs, self.folder, shard.split, shard.name)._replace(taken_apart=taken_apart)

    def packs(self, cases: Sequence[Case]) -> tuple[list[Pack], list[str]]:
        """The cases' packs, and a rule of each component that had to be taken apart."""
        config, size = self.config, self.config.packing.statements
        negations = config.model.negations and config.model.readout == "ask"
        maker = ConstraintMaker(self.rule_base, config.packing, self.too_hard, negations)
        reworder = Reworder(self.rule_base, variety(config.prompts), config.seed)
        objectives = [name for name in config.objectives if name in OBJECTIVES]
        alike: dict[int, Pack | None] = {}  # Items with the same labels share one object of facts.
        packs: list[Pack] = []
        for case in cases:
            if isinstance(case, GroupCase):
                constraints = group_constraints(self.rule_base, maker, objectives, case, config.seed)
                packs += pack_group(case, constraints, reworder, size, config.seed)
            elif config.model.readout == "ask":
                own = pack_subject(case.id, maker.constraints(objectives, case), reworder.sentence, size, config.seed)
                packs += (reworder.with_rewordings(replace(pack, document=case.text)) for pack in own)
            else:
                if id(case.facts) not in alike:
                    alike[id(case.facts)] = pack_for_head(maker.constraints(objectives, case))
                if pack := alike[id(case.facts)]:
                    packs.append(replace(pack, subject=case.id, document=case.document))
        return packs, sorted(maker.taken_apart)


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
