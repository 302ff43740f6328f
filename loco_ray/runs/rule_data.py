"""`RuleData`: a job's rule base with its splits and its texts, ready for the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from loco_ray.config.data import FOR_FACTS_ABOUT_NAMES, TextsConfig
from loco_ray.config.model import PromptFormat
from loco_ray.config.sections import Config
from loco_ray.data.dataset import Dataset, rules_in_use
from loco_ray.data.group_splits import SplitRows
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.data.splits import Splits
from loco_ray.errors import InputError, located
from loco_ray.inference.fitting import texts_in_a_prompt
from loco_ray.io.cells import name_key
from loco_ray.io.storage import Location
from loco_ray.model.adapters import ScorerSpec
from loco_ray.papers.conceptnet import completed, spread_over_classes
from loco_ray.papers.entailmentbank import with_false_statements
from loco_ray.progress import warn
from loco_ray.records import Facts, by_subject
from loco_ray.rules.cases import Item, declaring, speaking_of_texts
from loco_ray.rules.check import require_consistent
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.groups import EntityId, Roster, is_for_all_groups
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import longest_sentence
from loco_ray.runs.job_tables import read_groups, read_subjects

_KEYS_THAT_FILL = {
    "train": "data.test_subjects, data.validation_subjects, data.train_on and data.train_share",
    "validation": "data.validation_subjects, data.validation_share or data.validation_items",
    "test": "data.test_subjects, data.test_facts or data.test_items",
}


@dataclass(frozen=True)
class RuleData:
    as_written: RuleBase
    splits: Splits
    roster: Roster
    """The entities, with their texts as the model reads them."""
    whole_texts: Mapping[EntityId, str]
    """The texts before any was cut."""
    text_settings: TextsConfig | None
    groups: dict[str, SplitRows] | None = None
    """With relations, each split's rows."""
    long_texts: Mapping[str, Any] | None = None

    @cached_property
    def texts(self) -> dict[str, str]:
        """The text of each subject, or with relations of each group."""
        return Dataset(self.as_written, self.roster).texts

    @cached_property
    def rule_base(self) -> RuleBase:
        """The rule base for the sentences that a model is asked."""
        if self.groups or not self.text_settings:
            return self.as_written
        return speaking_of_texts(self.as_written, self.texts, self.text_settings.called)


def read_rule_data(config: Config, paths: dict[str, Location], required: list[str]) -> RuleData:
    """The job's rules and data, from `paths` by config key. None of the `required` splits may be empty."""
    assert config.data
    rule_base = read_rules([path for key, path in paths.items() if key.startswith("rules")], config.data.taxonomy)
    tables = [path for key, path in paths.items() if key.endswith(("items", "facts"))]
    rule_base = replace(
        rules_in_use(rule_base, tables, config.data.columns), limits=config.compiler.limits, keeps_relations=True
    )
    if impossible := require_consistent(rule_base, [], rule_base.source).impossible:
        warn(f"the rules never let these be true: {'; '.join(impossible[:10])}{'; ...' if impossible[10:] else ''}")
    if rule_base.relates:
        for key in config.data.given(*FOR_FACTS_ABOUT_NAMES, "implied_test_facts"):
            raise InputError(f"data.{key} chooses facts about single subjects, and these rules relate several.")
        groups, roster = read_groups(rule_base, config.data, paths, config.seed)
        splits = Splits(*(by_subject(groups[split].facts) for split in Splits._fields))
        empty = [split for split in required if all(map(is_for_all_groups, groups[split].rows))]
    else:
        groups, (rule_base, splits, roster) = None, read_subjects(rule_base, config.data, paths, config.seed)
        empty = [split for split in required if not getattr(splits, split)]
    if empty:
        advice = f"Check the split column, and {_KEYS_THAT_FILL[empty[0]]}."
        raise InputError(f"{paths.get('facts') or paths['items']}: the {empty[0]} split is empty. {advice}")
    data = RuleData(rule_base, splits, roster, roster.texts, config.texts if roster.has_texts else None, groups)
    return data if groups else _with_more_facts(data, config, paths, trains="train" in required)


def _with_more_facts(data: RuleData, config: Config, paths: dict[str, Location], trains: bool) -> RuleData:
    """The data with the guessed and implied facts that the config asks for, and with any unlabelled names."""
    assert config.data
    rule_base, splits = data.as_written, data.splits
    if config.data.items and trains and not any(splits.train.values()):
        warn(f"{paths['items']}: no training item has a label, so the model goes by the rules and their sentences.")
    splits = splits._replace(test=spread_over_classes(splits.test, config.data.alike_subjects, config.seed))
    splits = completed(rule_base, splits, config.data, config.seed)
    rule_base, splits = with_false_statements(rule_base, splits, config.data.negatives, config.seed)
    if "unlabelled" in paths and not data.texts:
        names = read_items(paths["unlabelled"], rule_base, config.data.columns, Habits(told="names"))
        splits = _with_unlabelled(splits, names, paths["unlabelled"])
        if trains and "joint" not in config.objectives:
            warn("only the objective joint learns from data.unlabelled.")
    _warn_of_no_negative(splits)
    return replace(data, as_written=rule_base, splits=splits)


def fitted_to_model(data: RuleData, spec: ScorerSpec, other_prompts: list[PromptFormat]) -> RuleData:
    """The data as this model can take it: with no text too long, and for a head, no predicate undeclared."""
    if data.groups and spec.model.readout == "head":
        raise InputError(f"relations need model.readout=ask, and {spec.model.name} is read by a head.")
    if not data.text_settings:
        named = (name for facts in data.splits for known in facts.values() for name in known)
        return replace(data, as_written=declaring(data.as_written, named)) if spec.model.readout == "head" else data
    from loco_ray.model.documents import TextFitter

    sentence = longest_sentence(data.as_written, data.text_settings.called)
    fitter = TextFitter(spec, sentence, other_prompts)
    if data.groups:
        fitter = fitter.share(texts_in_a_prompt(bool(data.roster.contexts)))
    tables: list[dict[Any, str]] = [dict(data.roster.texts), dict(data.roster.contexts)]
    cut = []
    for table in tables:
        keys = list(table)
        for number, start in fitter.starts(list(table.values())).items():
            table[key := keys[number]] = start
            cut.append(key if isinstance(key, str) else key[1])
    policy = data.text_settings.too_long
    if cut:
        cause = f"{len(cut):,} of {sum(map(len, tables)):,} texts pass {fitter.limit:,} tokens, such as {cut[0]!r}"
        if policy == "refuse":
            raise InputError(f"{cause}. Shorten them, or set texts.too_long=cut to keep their start.")
        warn(f"{cause}. The model reads only their start.")
    note = {"policy": policy, "limit": fitter.limit, "count": len(cut)}
    return replace(data, roster=replace(data.roster, texts=tables[0], contexts=tables[1]), long_texts=note)


def _with_unlabelled(splits: Splits, items: list[Item], path: Location) -> Splits:
    """The splits with these names added to training. A name that has facts stays in the split that it is in."""
    for item in items:
        if item.stated:
            raise located(path, item.line, "data.unlabelled takes bare names. Give texts and labels as data.items.")
    known = {name_key(subject) for facts in splits for subject in facts}
    new: Facts = {item.subject: {} for item in items if name_key(item.subject) not in known}
    return splits._replace(train=splits.train | new)


def _warn_of_no_negative(splits: Splits) -> None:
    judged = [known for known in (splits.test or splits.train).values() if known]
    if judged and all(all(known.values()) for known in judged):
        warn(
            "every fact that is evaluated is true, so a model that always says yes gets an F1 of 1. Add false facts, "
            "set data.negatives, or give the labels as data.items, whose other predicates count as false."
        )
