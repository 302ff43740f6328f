"""doccano's exports. They hold every text of a project, whether or not anyone has looked at it."""

from loco_ray.data.exports.export import Annotation, Export, Record, Sample
from loco_ray.io.cells import text_cell, unpacked

_TOOL = "doccano"
_QUESTIONS = ("label", "labels", "cats")


def examples(sample: Sample) -> Export | None:
    """Version 1.8 added `Comments`. Before it, the text was in `data`."""
    has_comments = sample.columns.get("comments") == "Comments" and sample.has("id", "text")
    has_data = sample.has("id") and not sample.has("text") and sample.holds("data", str)
    question = next(filter(sample.has, _QUESTIONS), None)
    if not (question and (has_comments or has_data or sample.holds("comments", list))):
        return None
    if not (has_data or sample.holds(question, list)):  # A flat table needs no reader of its own.
        return None
    roles = {"subject": "id", "text": "data" if has_data else "text"}
    own = ("comments", "entities", "relations")
    return Export(_TOOL, lambda example: [Annotation({question: example.get(question)})], own, roles=roles)


def early_examples(sample: Sample) -> Export | None:
    """Up to version 1.2, each label is listed with the user who gave it."""
    if not (sample.has("annotation_approver") and sample.holds("annotations", list)):
        return None
    return Export(_TOOL, _by_user, ("annotations", "annotation_approver", "meta"), roles={"subject": "id"})


def _by_user(example: Record) -> list[Annotation]:
    labels: dict[str, list[object]] = {}
    for each in unpacked(example.get("annotations")) or ():
        labels.setdefault(text_cell(each.get("user")), []).append(each["label"])
    return [Annotation({"label": own}, user) for user, own in labels.items()]
