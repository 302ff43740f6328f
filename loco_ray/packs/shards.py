"""One shard of preparation: some subjects' facts in, a Parquet file of packs out."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow.parquet as pq

from loco_ray.config.sections import Config
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location
from loco_ray.packs.constraints import OBJECTIVES, Grounder
from loco_ray.packs.packfile import to_table
from loco_ray.packs.packing import pack_subject
from loco_ray.records import HEAD_OBJECTIVES, Facts, Pack
from loco_ray.rules.rulebase import RuleBase


class Summary(NamedTuple):
    """All that the driver ever holds of a shard."""

    file: str
    totals: dict[str, int]
    shapes: dict[str, str]
    """Those to compile, each with where it came from."""
    taken_apart: Sequence[str] = ()


def make_packs(config: Config, rule_base: RuleBase, grounder: Grounder, facts: Facts) -> Iterator[Pack]:
    objectives = [name for name in config.objectives if name in OBJECTIVES]
    for subject, known in facts.items():
        constraints = chain.from_iterable(grounder.ground(objective, subject, known) for objective in objectives)
        yield from pack_subject(subject, constraints, rule_base.sentence, config.packing.statements, config.seed)


def ground_shard(
    config: Config, rule_base: RuleBase, too_hard: Collection[str], facts: Facts, path: Location
) -> Summary:
    grounder = Grounder(rule_base, config.packing, too_hard)
    summary = write_packs(list(make_packs(config, rule_base, grounder, facts)), path)
    return summary._replace(taken_apart=sorted(grounder.taken_apart))


def write_packs(packs: Sequence[Pack], path: Location) -> Summary:
    with atomic(path) as draft:
        pq.write_table(to_table(packs), draft)
    groups = [group for pack in packs for group in pack.groups]
    totals = {
        "packs": len(packs),
        "constraints": round(sum(group.count for group in groups)),
        "statements": sum(len(pack.texts) for pack in packs),
    }
    return Summary(path.name, totals, {g.shape: g.origin for g in groups if g.objective not in HEAD_OBJECTIVES})
