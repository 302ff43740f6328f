"""GoEmotions: each row has a text, indices into `labels.txt` and an id."""

import csv
import io

from loco_ray.io.conversions.converted import Converted, Item, RuleFile, counting_rule, union_rule
from loco_ray.io.storage import Location
from loco_ray.io.text import read_saved_text

_SPLITS = ("train", "dev", "test")
# The grouping of Demszky et al. (2020). Each of their sentiments is made of whole groups.
_GROUPS = {
    "anger": "anger annoyance disapproval",
    "disgust": "disgust",
    "fear": "fear nervousness",
    "joy": "admiration amusement approval caring desire excitement gratitude joy love optimism pride relief",
    "sadness": "disappointment embarrassment grief remorse sadness",
    "surprise": "confusion curiosity realization surprise",
}
_SENTIMENTS = {"positive": ["joy"], "negative": ["anger", "disgust", "fear", "sadness"], "ambiguous": ["surprise"]}


def convert(source: Location) -> Converted:
    labels = read_saved_text(source / "labels.txt").split()
    tables = {f"{split}.csv": _items(source / f"{split}.tsv", labels) for split in _SPLITS}
    return Converted({"rules.yaml": _rule_file(labels)}, tables)


def _items(path: Location, labels: list[str]) -> list[Item]:
    items = []
    for text, indices, comment_id in csv.reader(io.StringIO(read_saved_text(path), newline=""), delimiter="\t"):
        names = [labels[int(index)] for index in indices.split(",")]
        items.append(Item(comment_id, text, ";".join(names)))
    return items


def _rule_file(labels: list[str]) -> RuleFile:
    """`neutral` does not exclude the rest: many comments have it beside an emotion."""
    predicates = {label: f"{{x}} expresses {label}." for label in labels}
    predicates["neutral"] = "{x} is neutral."
    rules = [counting_rule("some label", "at_least_one", labels)]
    for group, members in _GROUPS.items():
        predicates[f"{group}_group"] = f"{{x}} expresses a kind of {group}."
        rules.append(union_rule(f"{group}_group", members.split()))
    for sentiment, groups in _SENTIMENTS.items():
        predicates[f"{sentiment}_sentiment"] = f"{{x}} expresses {sentiment} sentiment."
        emotions = " ".join(_GROUPS[group] for group in groups).split()
        rules.append(union_rule(f"{sentiment}_sentiment", emotions))
    return RuleFile(predicates, rules)
