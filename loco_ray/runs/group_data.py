"""A job's data under a rule base with relations: facts and items together, checked and split."""

from collections.abc import Mapping
from typing import NamedTuple

from loco_ray.config.sections import Config
from loco_ray.data.facts import read_facts
from loco_ray.data.group_splits import SplitRows, split_groups
from loco_ray.data.roster import read_roster, require_known
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.rules.cases import Fact
from loco_ray.rules.check import require_consistent
from loco_ray.rules.groups import EntityId, Roster, naming_texts
from loco_ray.rules.rulebase import RuleBase

_ITEM_FILES = {"items": None, "validation_items": "validation", "test_items": "test"}
_FACT_FILES = {"facts": None, "test_facts": "test"}


class GroupData(NamedTuple):
    roster: Roster
    splits: dict[str, SplitRows]
    """By split."""
    whole_texts: Mapping[EntityId, str]
    """As they were before any was cut to fit a model."""


def read_group_data(rule_base: RuleBase, config: Config, paths: Mapping[str, Location]) -> GroupData:
    """Only the training facts must obey the hard rules: people's own judgements hold cycles too."""
    assert config.data
    roster = Roster()
    files: dict[str, list[Fact]] = {}
    for key, split in _ITEM_FILES.items():
        if key in paths:
            own, facts, _ = read_roster(
                paths[key], rule_base, config.data.columns, closes=config.data.unlisted == "false"
            )
            _add(roster, own, split, paths[key])
            files[key] = [fact._replace(split=split or fact.split) for fact in facts]
    for key, split in _FACT_FILES.items():
        if key in paths:
            facts = read_facts(paths[key], rule_base, config.data.columns)
            files[key] = [fact._replace(split=split or fact.split) for fact in facts]
            require_known(paths[key], ((fact.row, fact.line) for fact in files[key]), roster)
    splits = split_groups([fact for facts in files.values() for fact in facts], roster, config.data, config.seed)
    taught = [fact for key in ("items", "facts") for fact in files.get(key, ()) if fact.row in splits["train"].facts]
    require_consistent(naming_texts(rule_base, roster), taught, paths.get("facts") or paths["items"])
    return GroupData(roster, splits, roster.texts)


def _add(roster: Roster, more: Roster, split: str | None, path: Location) -> None:
    if roster.texts and roster.has_texts != more.has_texts:
        raise InputError(f"{path}: only some of the files of items have a text column. Give them all one.")
    for entity, text in more.texts.items():
        if roster.texts.setdefault(entity, text) != text:
            raise InputError(f"{path}: {entity[1]!r} has another text in another file. Give each text its own id.")
    roster.contexts |= more.contexts
    roster.pairs += more.pairs
    roster.splits |= dict.fromkeys([*more.entity_rows(), *more.pairs], split) if split else more.splits
