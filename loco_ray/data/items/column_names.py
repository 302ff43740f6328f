"""What a column's name suggests that it holds. Every function takes the column's key."""

import re
from collections.abc import Iterable

USUAL_NAMES = {
    "subject": ("subject", "id", "item_id", "sku", "name", "item"),
    "text": ("text", "description", "document", "content", "body", "sentence", "utterance"),
    "labels": ("labels", "label", "category", "categories", "class", "classes", "tags", "intent"),
    "split": ("split",),
    "object": ("object",),
    "group": ("group",),
    "context": ("context", "question", "prompt", "query"),
    "value": (),
    "annotator": (),
}

_KIND = r"(?:labels?|categor(?:y|ies)|cats?|class(?:es)?|tags?|intents?|topics?|targets?)"
_COARSE = r"(?:main|top|parent|master|super|coarse)"
_LABELS = re.compile(
    rf"(?:(?:sub_?)*|(?:{_COARSE}|fine|gold|true|primary|product)_?){_KIND}"
    r"(?:_?(?:\d+|text|names?|ids?|coarse|fine))?|y|gold|annotations?"
)
_LEVEL = re.compile(rf"(?:{_KIND}_?)?(?:level|lvl|tier|l)_?(\d)(?:_(?:{_KIND}|name|id))?")
_PERSON = r"(?:annotator|rater|worker|labell?er|coder|judge|tagger|assessor)"
_ANNOTATOR = re.compile(rf"_?{_PERSON}(?:_?(?:id|name|email))?|(?:annotated|labell?ed|rated|completed)_by")
_ONE_ANNOTATOR = re.compile(rf"(?:{_KIND}_)?{_PERSON}_?(?:\d+|[a-z])(?:_{_KIND})?")
_PREDICTIONS = re.compile(r"(?:^|[_.])(?:preds?|predicted|predictions?|suggest(?:ed|ions?))(?:$|[_.])")
_ASIDE = re.compile(r"suggested|doubt|(?:note|comment|remark)s?")
_MEASURE = re.compile(r"\d+[-./:,]\d")
_VERDICT = re.compile(
    r"answer|value|verdict|decision|truth|applies|confidence|score|"
    r"(?:is_)?(?:true|correct|valid|accepted|approved|confirmed)"
)


def is_of_labels(key: str) -> bool:
    return bool(_LABELS.fullmatch(key) or _LEVEL.fullmatch(key))


def depth_of(key: str) -> int:
    """How far down a hierarchy a column of labels lies: 1 for `category` and `level_1`, 2 for `subcategory`."""
    if level := _LEVEL.fullmatch(key):
        return int(level[1])
    if not is_of_labels(key):
        return 1
    return 0 if re.search(rf"^{_COARSE}(?!ic)|coarse", key) else 1 + key.count("sub") + ("fine" in key)


def names_annotators(key: str) -> bool:
    return bool(_ANNOTATOR.fullmatch(key))


def is_one_annotators(key: str) -> bool:
    """Whether it holds the labels of one person, as `rater_2` does."""
    return bool(_ONE_ANNOTATOR.fullmatch(key))


def is_of_predictions(key: str) -> bool:
    return bool(_PREDICTIONS.search(key))


def is_aside(key: str) -> bool:
    """Whether it is about an item's labels, and never holds them."""
    return bool(_ASIDE.fullmatch(key))


def is_of_verdicts(key: str) -> bool:
    """Whether it may say that a row's label is false."""
    return bool(_VERDICT.fullmatch(key))


def may_name_people(key: str, cells: Iterable[str]) -> bool:
    """Whether the column could name annotators. Notes, predictions, scores and dates cannot."""
    return not (is_aside(key) or is_of_predictions(key) or any(map(_MEASURE.match, cells)))


def may_hold_ids(key: str) -> bool:
    return bool(re.fullmatch(r"(?:.*_)?(?:u?u?id|guid|idx|index|key|no|nr|number|row)", key))
