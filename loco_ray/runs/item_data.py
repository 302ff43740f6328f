"""A job's items: read from their files, split, and turned into facts."""

import random
from collections.abc import Mapping

from loco_ray.config.data import DataConfig
from loco_ray.data.closure import facts_of
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.data.splits import Splits, hold_out
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.progress import say
from loco_ray.records import Facts
from loco_ray.rules.cases import Item, declaring
from loco_ray.rules.rulebase import RuleBase

# In the order in which they claim an id, so that test items keep theirs.
_SPLIT_OF_FILE = {"test_items": "test", "validation_items": "validation", "items": None}


def read_item_data(
    rule_base: RuleBase, data: DataConfig, paths: Mapping[str, Location], seed: int
) -> tuple[RuleBase, Splits, dict[str, str]]:
    """The rule base with every predicate that the items name, their facts by split, and their texts by id."""
    files = {
        key: _with_words(read_items(paths[key], rule_base, data.columns, Habits()))
        for key in _SPLIT_OF_FILE
        if key in paths
    }
    if "unlabelled" in paths and any(items[0].text for items in files.values()):
        listed = read_items(paths["unlabelled"], rule_base, data.columns, Habits("texts"), with_labels=False)
        files["unlabelled"] = _with_words(listed)
    if len({bool(items[0].text) for items in files.values()}) > 1:
        names = " and ".join(str(paths[key]) for key in files)
        raise InputError(f"of {names}, only some have a text column. Give them all one, or name it in data.columns.")
    rule_base = declaring(rule_base, (name for items in files.values() for item in items for name in item.stated))
    items: dict[str, Item] = {}
    facts: Facts = {}
    for key, listed in files.items():
        new = _not_yet_in(items, listed, _SPLIT_OF_FILE.get(key, "train"), paths[key])
        facts |= facts_of(rule_base, new, paths[key], closes=data.unlisted == "false")
        items |= {item.subject: item for item in new}
    splits = _split(list(items.values()), facts, data, seed)
    texts = {subject: item.text for subject, item in items.items() if item.text}
    return rule_base, _without_leaks(splits, texts), texts


def _with_words(items: list[Item]) -> list[Item]:
    """Under decisions a text may be empty, and then it has nothing to teach."""
    return [item for item in items if item.text.strip()] or items


def _without_leaks(splits: Splits, texts: Mapping[str, str]) -> Splits:
    """The splits, less the training items that have the very text of a test item, which would flatter the scores."""
    tested = {texts[subject] for subject in splits.test if subject in texts}
    train = {subject: known for subject, known in splits.train.items() if texts.get(subject) not in tested}
    if left_out := len(splits.train) - len(train):
        say(f"{left_out:,} training items have the very text of a test item, and are left out of training.")
    return Splits(train, splits.validation, splits.test)


def _not_yet_in(earlier: Mapping[str, Item], items: list[Item], split: str | None, path: Location) -> list[Item]:
    """Files may reuse an id, as where it is the row's number. Only the same id with the same text is the same item."""
    new = []
    for item in items:
        if item.subject in earlier:
            if earlier[item.subject].text == item.text:
                continue
            item = item._replace(subject=f"{item.subject} ({path.name}:{item.line})")
        new.append(item._replace(split=split or item.split))
    return new


def _split(items: list[Item], facts: Facts, data: DataConfig, seed: int) -> Splits:
    """Only labelled items are held out, if there are any."""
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
