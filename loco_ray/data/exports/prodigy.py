"""Prodigy's tasks and spaCy's documents. Neither says anything of a label that it does not show."""

from typing import Any

from loco_ray.data.exports.export import Annotation, Choice, Export, Record, Sample
from loco_ray.io.cells import is_missing, text_cell, unpacked

_ANSWERS = ("accept", "reject", "ignore")
_OWN = ("answer", "label", "accept", "options", "meta", "config", "score", "versions", "cats", "spans", "tokens")


def answers(sample: Sample) -> Export | None:
    if not (sample.has("answer") and (sample.has("label") or sample.has("accept"))):
        return None
    if not (sample.has("_input_hash") or any(_answer(task) in _ANSWERS for task in sample.records)):
        return None
    question = "accept" if sample.has("accept") else "label"

    def annotations(task: Record) -> list[Annotation]:
        said = _said(task)
        annotator = text_cell(task.get("_annotator_id") or task.get("_session_id"))
        return [Annotation({question: said}, annotator)] if said is not None else []

    return Export("Prodigy", annotations, _OWN, roles={"subject": "id"}, groups_by_text=True)


def _answer(task: Record) -> str:
    return text_cell(task.get("answer")).lower()


def _said(task: Record) -> Any:
    answer = _answer(task)
    if answer == "ignore" or is_missing(answer):
        return None
    if answer not in _ANSWERS:
        raise ValueError(f"the answer is {answer!r}")
    options = {each["id"]: _label_of(each) for each in unpacked(task.get("options")) or ()}
    picked = unpacked(task.get("accept"))
    if not (options or isinstance(picked, list)):
        return None if is_missing(task.get("label")) else {text_cell(task["label"]): answer == "accept"}
    chosen = [options.get(each, each) for each in picked or ()]
    if answer == "reject":  # Of several that are rejected together, any one may still be true.
        return {chosen[0]: False} if len(chosen) == 1 else None
    return Choice(chosen, list(options.values())) if options else chosen


def _label_of(option: Record) -> str:
    name = text_cell(option["id"])
    return text_cell(option.get("text") or name) if name.isdecimal() else name


def cats(sample: Sample) -> Export | None:
    """spaCy's `cats` have 1 or 0 for each label. One that is left out is unknown."""
    if not (sample.holds("cats", dict) or sample.holds("cats", list)):
        return None
    return Export("spaCy", _of_cats, own=("tokens", "ents", "sents", "spans", "meta"))


def _of_cats(document: Record) -> list[Annotation]:
    given = unpacked(document.get("cats"))
    if given and isinstance(given, list) and isinstance(given[0], dict):  # As in version 2's training files.
        given = {each["label"]: each["value"] for each in given}
    return [Annotation({"cats": given}, annotator=None)]
