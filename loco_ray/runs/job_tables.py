"""A job's items and facts: read from their files, checked against the rules, and split."""

import random
from collections.abc import Mapping, Sequence

from loco_ray.config.data import DataConfig
from loco_ray.data.closure import facts_of
from loco_ray.data.dataset import Dataset, read_dataset
from loco_ray.data.facts import read_facts
from loco_ray.data.group_splits import SplitRows, split_groups
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.data.roster import require_known
from loco_ray.data.splits import Splits, hold_out, split_facts
from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location
from loco_ray.papers.entailmentbank import within_depth
from loco_ray.progress import say
from loco_ray.records import Facts, joined_facts
from loco_ray.rules.cases import Fact, Item, declaring
from loco_ray.rules.check import require_consistent, require_groundable
from loco_ray.rules.groups import Roster, naming_texts
from loco_ray.rules.rulebase import RuleBase

Paths = Mapping[str, Location]
"""By config key."""

# In the order in which they claim an id, so that test items keep theirs.
_SPLIT_OF_ITEMS = {"test_items": "test", "validation_items": "validation", "items": None}
_SPLIT_OF_FACTS = {"facts": None, "test_facts": "test"}


def read_subjects(rule_base: RuleBase, data: DataConfig, paths: Paths, seed: int) -> tuple[RuleBase, Splits, Roster]:
    """The rule base with every predicate that the items name, each split's facts, and the items that have texts."""
    files = {key: _with_words(each.items) for key, each in _read_item_files(rule_base, data, paths).items()}
    if "unlabelled" in paths and any(items[0].text for items in files.values()):
        unlabelled = read_items(paths["unlabelled"], rule_base, data.columns, Habits("texts"), with_labels=False)
        files["unlabelled"] = _with_words(unlabelled)
    rule_base = declaring(rule_base, (name for items in files.values() for item in items for name in item.stated))
    items: dict[str, Item] = {}
    facts: Facts = {}
    for key, listed in files.items():
        new = _not_yet_in(items, listed, _SPLIT_OF_ITEMS.get(key, "train"), paths[key])
        facts |= facts_of(rule_base, new, paths[key], closes=data.unlisted == "false")
        items |= {item.subject: item for item in new}
    texts = {subject: item.text for subject, item in items.items() if item.text}
    splits = _without_leaks(_split(list(items.values()), facts, data, seed), texts) if items else Splits({}, {}, {})
    if paths.keys() & _SPLIT_OF_FACTS.keys():
        splits = _with_facts(rule_base, splits, texts, data, paths, seed)
    return rule_base, splits, Roster({("", subject): text for subject, text in texts.items()})


def read_groups(rule_base: RuleBase, data: DataConfig, paths: Paths, seed: int) -> tuple[dict[str, SplitRows], Roster]:
    """Each split's rows, and all the entities, under rules with relations.

    Only the training facts must obey the hard rules: people's own judgements hold cycles too.
    """
    roster, files = Roster(), dict[str, list[Fact]]()
    for key, dataset in reversed(_read_item_files(rule_base, data, paths).items()):
        _add_entities(roster, dataset.roster, _SPLIT_OF_ITEMS[key], paths[key])
        files[key] = dataset.stated
    for key in filter(paths.__contains__, _SPLIT_OF_FACTS):
        files[key] = read_facts(paths[key], rule_base, data.columns)
        require_known(paths[key], ((fact.row, fact.line) for fact in files[key]), roster)
    split_of = _SPLIT_OF_ITEMS | _SPLIT_OF_FACTS
    placed = [fact._replace(split=split_of[key] or fact.split) for key, facts in files.items() for fact in facts]
    splits = split_groups(placed, roster, data, seed)
    taught = [fact for key in ("items", "facts") for fact in files.get(key, ()) if fact.row in splits["train"].facts]
    require_consistent(naming_texts(rule_base, roster), taught, paths.get("facts") or paths["items"])
    return splits, roster


def _read_item_files(rule_base: RuleBase, data: DataConfig, paths: Paths) -> dict[str, Dataset]:
    files = {
        key: read_dataset(rule_base, paths[key], columns=data.columns, habits=Habits(), closes=data.unlisted == "false")
        for key in _SPLIT_OF_ITEMS
        if key in paths
    }
    if len({each.roster.has_texts for each in files.values()}) > 1:
        names = " and ".join(str(paths[key]) for key in files)
        raise InputError(f"of {names}, only some have a text column. Give them all one, or name it in data.columns.")
    return files


def _with_words(items: Sequence[Item]) -> list[Item]:
    """The items less those whose text is empty, as it may be under decisions. They have nothing to teach."""
    return [item for item in items if item.text.strip()] or list(items)


def _without_leaks(splits: Splits, texts: Mapping[str, str]) -> Splits:
    """The splits, less the training items that have the very text of a test item, which would flatter the scores."""
    tested = {texts[subject] for subject in splits.test if subject in texts}
    train = {subject: known for subject, known in splits.train.items() if texts.get(subject) not in tested}
    if left_out := len(splits.train) - len(train):
        say(f"{left_out:,} training items have the very text of a test item, and are left out of training.")
    return Splits(train, splits.validation, splits.test)


def _not_yet_in(earlier: Mapping[str, Item], items: list[Item], split: str | None, path: Location) -> list[Item]:
    """The items that no earlier file has. An id that comes again with another text is a new item, and is renamed."""
    new = []
    for item in items:
        if item.subject in earlier:
            if earlier[item.subject].text == item.text:
                continue
            item = item._replace(subject=f"{item.subject} ({path.name}:{item.line})")
        new.append(item._replace(split=split or item.split))
    return new


def _split(items: list[Item], facts: Facts, data: DataConfig, seed: int) -> Splits:
    """Each split's facts. Only labelled items are held out, if there are any."""
    rng = random.Random(seed)
    free = [item.subject for item in items if item.split is None]
    labelled = [subject for subject in free if facts[subject]]
    held_out = hold_out(sorted(labelled or free), any(item.split == "test" for item in items), data, rng)
    parts: dict[str, Facts] = {"train": {}, "validation": {}, "test": {}}
    for item in items:
        parts[item.split or held_out.get(item.subject, "train")][item.subject] = facts[item.subject]
    kept = set(rng.sample(list(parts["train"]), round(data.train_share * len(parts["train"]))))
    train = {subject: known for subject, known in parts["train"].items() if subject in kept}
    return Splits(train, parts["validation"], parts["test"])


def _with_facts(
    rule_base: RuleBase, items: Splits, texts: Mapping[str, str], data: DataConfig, paths: Paths, seed: int
) -> Splits:
    """The items' splits, with the facts added. A fact with no split of its own goes where its item is."""
    split_of = {subject: split for split, facts in items._asdict().items() for subject in facts}
    files = {}
    for key in filter(paths.__contains__, _SPLIT_OF_FACTS):
        facts = read_facts(paths[key], rule_base, data.columns, for_a_model=not texts)
        facts = within_depth(rule_base, facts, data.proof_depth)
        require_groundable(rule_base, facts, paths[key])
        require_consistent(rule_base, facts, paths[key])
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


def _add_entities(roster: Roster, more: Roster, split: str | None, path: Location) -> None:
    for entity, text in more.texts.items():
        if roster.texts.setdefault(entity, text) != text:
            raise InputError(f"{path}: {entity[1]!r} has another text in another file. Give each text its own id.")
    roster.contexts |= more.contexts
    roster.pairs += more.pairs
    roster.splits |= dict.fromkeys([*more.entity_rows(), *more.pairs], split) if split else more.splits
