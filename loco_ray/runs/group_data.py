"""A job's data under a rule base with relations: facts and items together, checked and split."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from loco_ray.config.data import TextsConfig
from loco_ray.config.sections import Config
from loco_ray.data.facts import read_facts
from loco_ray.data.group_splits import SplitRows, split_groups
from loco_ray.data.roster import read_roster, require_known
from loco_ray.errors import InputError
from loco_ray.inference.fitting import texts_in_a_prompt
from loco_ray.io.storage import Location
from loco_ray.rules.cases import Fact
from loco_ray.rules.check import require_consistent
from loco_ray.rules.groups import EntityId, Roster, naming_texts
from loco_ray.rules.rulebase import RuleBase

if TYPE_CHECKING:
    from loco_ray.model.documents import TextFitter

_ITEM_FILES = {"items": None, "validation_items": "validation", "test_items": "test"}
_FOR_PAPERS = ("proof_depth", "negatives", "alike_subjects", "implied_test_facts")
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
    _require_settings_that_apply(config)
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


def fitted_roster(roster: Roster, fitter: "TextFitter", settings: TextsConfig) -> tuple[Roster, int]:
    """The roster with texts that fit side by side, and how many had to be cut."""
    fitter = fitter.share(texts_in_a_prompt(bool(roster.contexts)))
    texts, contexts = dict(roster.texts), dict(roster.contexts)
    count = 0
    tables: list[dict[Any, str]] = [texts, contexts]
    for table in tables:
        keys = list(table)
        for number, start in fitter.starts(list(table.values())).items():
            if settings.too_long == "refuse":
                name = keys[number][1] if table is texts else keys[number]
                raise InputError(f"the text of {name!r} passes {fitter.limit:,} tokens, and texts.too_long is refuse.")
            table[keys[number]] = start
            count += 1
    return replace(roster, texts=texts, contexts=contexts), count


def _add(roster: Roster, more: Roster, split: str | None, path: Location) -> None:
    if roster.texts and roster.has_texts != more.has_texts:
        raise InputError(f"{path}: only some of the files of items have a text column. Give them all one.")
    for entity, text in more.texts.items():
        if roster.texts.setdefault(entity, text) != text:
            raise InputError(f"{path}: {entity[1]!r} has another text in another file. Give each text its own id.")
    roster.contexts |= more.contexts
    roster.pairs += more.pairs
    roster.splits |= dict.fromkeys([*more.entity_rows(), *more.pairs], split) if split else more.splits


def _require_settings_that_apply(config: Config) -> None:
    assert config.data
    data, for_papers = config.data, "it arranges the facts of a paper's data set"
    refusals = [
        ("data.train_on", data.train_on != "all", for_papers),
        *((f"data.{key}", getattr(data, key), for_papers) for key in _FOR_PAPERS),
        ("data.unlabelled", data.unlabelled, "list those entities in data.items"),
        ("data.validation_share", data.validation_share, "a pair's facts stay together. Use data.validation_subjects"),
        ("evaluation.rules_in_prompt", config.evaluation.rules_in_prompt, "their rules have no sentences"),
        *(
            (f"the objective {name}", True, "it rewrites sentences about one subject")
            for name in config.invariance_objectives
        ),
    ]
    for what, is_used, why in refusals:
        if is_used:
            raise InputError(f"{what} does not go with relations: {why}.")
