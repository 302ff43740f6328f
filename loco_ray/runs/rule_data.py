"""A job's rule base and its facts or items: read, checked against each other, and split."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from loco_ray.config.data import DataConfig, TextsConfig
from loco_ray.config.model import PromptFormat
from loco_ray.config.sections import Config
from loco_ray.data.dataset import rules_in_use
from loco_ray.data.facts import read_facts
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.data.splits import Splits, split_facts
from loco_ray.errors import InputError, located
from loco_ray.inference.fitting import texts_in_a_prompt
from loco_ray.io.cells import name_key
from loco_ray.io.storage import Location
from loco_ray.model.adapters import ScorerSpec
from loco_ray.papers.conceptnet import completed, spread_over_classes
from loco_ray.papers.entailmentbank import with_false_statements, within_depth
from loco_ray.progress import warn
from loco_ray.records import Facts, by_subject, joined_facts
from loco_ray.rules.cases import Fact, Item, declaring, speaking_of_texts
from loco_ray.rules.check import require_consistent, require_groundable
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.groups import Roster, is_for_all_groups
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import longest_sentence
from loco_ray.runs.group_data import GroupData, read_group_data
from loco_ray.runs.item_data import read_item_data

_KEYS_THAT_FILL = {
    "train": "data.test_subjects, data.validation_subjects, data.train_on and data.train_share",
    "validation": "data.validation_subjects, data.validation_share or data.validation_items",
    "test": "data.test_subjects, data.test_facts or data.test_items",
}


@dataclass(frozen=True)
class RuleData:
    as_written: RuleBase
    splits: Splits
    texts: Mapping[str, str] = field(default_factory=dict)
    """By subject, where items have them."""
    text_settings: TextsConfig | None = None
    long_texts: Mapping[str, Any] | None = None
    groups: GroupData | None = None
    """With relations. It holds the texts then."""

    @cached_property
    def rule_base(self) -> RuleBase:
        if not self.text_settings:
            return self.as_written
        return speaking_of_texts(self.as_written, self.texts, self.text_settings.called)


def read_rule_data(config: Config, paths: dict[str, Location], required: list[str]) -> RuleData:
    """`paths` are by config key. None of the `required` splits may be empty."""
    assert config.data
    rule_base = read_rules([path for key, path in paths.items() if key.startswith("rules")], config.data.taxonomy)
    tables = [path for key, path in paths.items() if key.endswith(("items", "facts"))]
    rule_base = replace(
        rules_in_use(rule_base, tables, config.data.columns), limits=config.compiler.limits, keeps_relations=True
    )
    if impossible := require_consistent(rule_base, [], rule_base.source).impossible:
        warn(f"the rules never let these be true: {'; '.join(impossible[:10])}{'; ...' if impossible[10:] else ''}")
    if rule_base.relates:
        return _with_groups(rule_base, config, paths, required)
    splits, texts = Splits({}, {}, {}), dict[str, str]()
    if any(key.endswith("items") for key in paths):
        rule_base, splits, texts = read_item_data(rule_base, config.data, paths, config.seed)
    if any(key.endswith("facts") for key in paths):
        splits = _with_facts(rule_base, splits, texts, config.data, paths, config.seed)
    for split in required:
        if not getattr(splits, split):
            raise _empty(split, paths)
    if config.data.items and "train" in required and not any(splits.train.values()):
        warn(f"{paths['items']}: no training item has a label, so the model goes by the rules and their sentences.")
    splits = splits._replace(test=spread_over_classes(splits.test, config.data.alike_subjects, config.seed))
    splits = completed(rule_base, splits, config.data, config.seed)
    rule_base, splits = with_false_statements(rule_base, splits, config.data.negatives, config.seed)
    if "unlabelled" in paths and not texts:
        names = read_items(paths["unlabelled"], rule_base, config.data.columns, Habits(told="names"))
        splits = _with_unlabelled(splits, names, paths["unlabelled"])
        if "train" in required and "joint" not in config.objectives:
            warn("only the objective joint learns from data.unlabelled.")
    _warn_of_no_negative(splits)
    return RuleData(rule_base, splits, texts, config.texts if texts else None)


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
    roster = data.groups.roster if data.groups else Roster()
    if data.groups:
        fitter = fitter.share(texts_in_a_prompt(bool(roster.contexts)))
    tables: list[dict[Any, str]] = [dict(data.texts), dict(roster.texts), dict(roster.contexts)]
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
    groups = data.groups and data.groups._replace(roster=replace(roster, texts=tables[1], contexts=tables[2]))
    note = {"policy": policy, "limit": fitter.limit, "count": len(cut)}
    return replace(data, texts=tables[0], groups=groups, long_texts=note)


def _with_groups(rule_base: RuleBase, config: Config, paths: dict[str, Location], required: list[str]) -> RuleData:
    groups = read_group_data(rule_base, config, paths)
    for split in required:
        if all(map(is_for_all_groups, groups.splits[split].rows)):
            raise _empty(split, paths)
    splits = Splits(*(by_subject(groups.splits[split].facts) for split in Splits._fields))
    has_texts = groups.roster.has_texts
    return RuleData(rule_base, splits, text_settings=config.texts if has_texts else None, groups=groups)


def _empty(split: str, paths: dict[str, Location]) -> InputError:
    advice = f"Check the split column, and {_KEYS_THAT_FILL[split]}."
    return InputError(f"{paths.get('facts') or paths['items']}: the {split} split is empty. {advice}")


def _with_facts(
    rule_base: RuleBase,
    items: Splits,
    texts: Mapping[str, str],
    data: DataConfig,
    paths: dict[str, Location],
    seed: int,
) -> Splits:
    """The items' splits, with the facts added. A fact with no split of its own goes where its item is."""
    split_of = {subject: split for split, facts in items._asdict().items() for subject in facts}
    files = {}
    for key in sorted(paths.keys() & {"facts", "test_facts"}):
        facts = _checked_facts(rule_base, paths[key], data, for_a_model=not texts)
        if stranger := next((fact for fact in facts if texts and fact.subject and fact.subject not in texts), None):
            raise located(paths[key], stranger.line, f"no item with a text is called {stranger.subject!r}.")
        left_out = texts.keys() - split_of.keys()
        files[key] = [
            fact._replace(split=fact.split or split_of.get(fact.subject))
            for fact in facts
            if fact.subject not in left_out
        ]
    if split_of:
        data = data.model_copy(update={"train_share": 1.0})  # It has thinned the items already.
    listed = split_facts(rule_base, files.get("facts", []), files.get("test_facts"), data, seed)
    held_out = listed.test.keys() | listed.validation.keys()
    items = items._replace(train={name: known for name, known in items.train.items() if name not in held_out})
    return Splits(*map(joined_facts, items, listed))


def _with_unlabelled(splits: Splits, items: list[Item], path: Location) -> Splits:
    """A subject that has facts keeps them and its split, so that training never meets a test subject."""
    for item in items:
        if item.stated:
            raise located(path, item.line, "data.unlabelled takes bare names. Give texts and labels as data.items.")
    known = {name_key(subject) for facts in splits for subject in facts}
    new: Facts = {item.subject: {} for item in items if name_key(item.subject) not in known}
    return splits._replace(train=splits.train | new)


def _checked_facts(rule_base: RuleBase, path: Location, data: DataConfig, for_a_model: bool) -> list[Fact]:
    facts = within_depth(
        rule_base, read_facts(path, rule_base, data.columns, for_a_model=for_a_model), data.proof_depth
    )
    require_groundable(rule_base, facts, path)
    require_consistent(rule_base, facts, path)
    return facts


def _warn_of_no_negative(splits: Splits) -> None:
    judged = [known for known in (splits.test or splits.train).values() if known]
    if judged and all(all(known.values()) for known in judged):
        warn(
            "every fact that is evaluated is true, so a model that always says yes gets an F1 of 1. Add false facts, "
            "set data.negatives, or give the labels as data.items, whose other predicates count as false."
        )
