"""One shard of preparation: some subjects' facts in, a Parquet file of packs out."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from loco_ray.config import Config
from loco_ray.corpus.grounding import Grounder
from loco_ray.corpus.packfile import to_table
from loco_ray.corpus.packing import pack_subject
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.files import atomic
from loco_ray.records import Facts, Pack


def make_packs(config: Config, rule_base: RuleBase, grounder: Grounder, facts: Facts) -> Iterator[Pack]:
    for subject, known in facts.items():
        constraints = chain.from_iterable(grounder.ground(objective, subject, known) for objective in config.objectives)
        yield from pack_subject(subject, constraints, rule_base.sentence, config.packing.statements, config.seed)


def write_shard(
    config: Config, rule_base: RuleBase, too_hard: Collection[str], facts: Facts, path: Path
) -> dict[str, Any]:
    """Returns a summary, which is all that the driver ever holds of a shard."""
    grounder = Grounder(rule_base, config.packing, too_hard)
    packs = list(make_packs(config, rule_base, grounder, facts))
    with atomic(path) as draft:
        pq.write_table(to_table(packs), draft)
    return {
        "packs": len(packs),
        "constraints": sum(group.count for pack in packs for group in pack.groups),
        "statements": sum(len(pack.texts) for pack in packs),
        "shapes": {group.shape: group.origin for pack in packs for group in pack.groups},
        "taken_apart": sorted(grounder.taken_apart),
    }
