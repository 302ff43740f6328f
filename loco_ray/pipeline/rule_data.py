"""A job's rule base and facts: read, checked against each other, and split."""

from typing import NamedTuple

from loco_ray.config.sections import DataConfig
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.papers.conceptnet import completed
from loco_ray.papers.entailmentbank import within_depth
from loco_ray.progress import warn
from loco_ray.rules.cases import Fact
from loco_ray.rules.check import require_consistent, require_groundable
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.splits import Splits, split_facts

_KEYS_THAT_FILL = {
    "train": "data.test_subjects, data.validation_subjects, data.train_on and data.train_share",
    "validation": "data.validation_subjects",
    "test": "data.test_subjects or data.test_facts",
}


class RuleData(NamedTuple):
    rule_base: RuleBase
    splits: Splits


def read_rule_data(data: DataConfig, paths: dict[str, Location], required: list[str], seed: int) -> RuleData:
    """`paths` are by config key. None of the `required` splits may be empty."""
    rule_base = read_rules(paths["rules"])
    facts = _checked_facts(rule_base, paths["facts"], data)
    test_facts = _checked_facts(rule_base, paths["test_facts"], data) if "test_facts" in paths else None
    if impossible := require_consistent(rule_base, [], rule_base.source).impossible:
        warn(f"the rules never let these be true: {'; '.join(impossible[:10])}{'; ...' if impossible[10:] else ''}")
    splits = split_facts(rule_base, facts, test_facts, data, seed)
    for split in required:
        if not getattr(splits, split):
            advice = f"Check the split column, and {_KEYS_THAT_FILL[split]}."
            raise InputError(f"{paths['facts']}: the {split} split is empty. {advice}")
    return RuleData(rule_base, completed(rule_base, splits, data, seed))


def _checked_facts(rule_base: RuleBase, path: Location, data: DataConfig) -> list[Fact]:
    facts = within_depth(rule_base, read_facts(path, rule_base), data.proof_depth)
    require_groundable(rule_base, facts, path)
    require_consistent(rule_base, facts, path)
    return facts
