"""Argilla's records, of versions 1 and 2, nested or flat. Only what a person submitted is a label."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from loco_ray.data.exports.export import Annotation, Export, Record, Sample
from loco_ray.data.exports.huggingface import class_names, with_names
from loco_ray.io.cells import is_missing, name_key, text_cell, unpacked

_TOOL = "Argilla"
_NOT_SUBMITTED = ("discarded", "draft")


class _Response(NamedTuple):
    question: str
    value: Any
    user: Any
    status: Any


def nested_records(sample: Sample) -> Export | None:
    if not (sample.holds("fields", dict) and (sample.has("responses") or sample.has("suggestions"))):
        return None
    own = ("responses", "suggestions", "status", "vectors")
    return Export(_TOOL, lambda record: _by_user(_nested(record)), own, ("fields", "metadata"), _roles(sample))


def flat_records(sample: Sample) -> Export | None:
    """Version 2: `QUESTION.responses` is a list, and lists of users and statuses lie beside it."""
    own = [key for key in sample.columns if ".responses" in key or ".suggestion" in key]
    questions = [key.removesuffix(".responses") for key in own if key.endswith(".responses")]

    def responses(record: Record) -> Iterator[_Response]:
        for question in questions:
            lists = (unpacked(record.get(f"{question}.responses{end}")) or () for end in ("", ".users", ".status"))
            yield from (_Response(question, *each) for each in zip_longest(*lists))

    if not own:
        return None
    return Export(_TOOL, lambda record: _by_user(responses(record)), [*own, "status"], roles=_roles(sample))


def flat_feedback_records(sample: Sample) -> Export | None:
    """Version 1: a question's column holds its responses, and `QUESTION-suggestion` lies beside it."""
    questions = [key for key in sample.columns if sample.has(f"{key}_suggestion_metadata")]

    def responses(record: Record) -> Iterator[_Response]:
        for question in questions:
            given = unpacked(record.get(question)) or []
            if isinstance(given, dict):  # Parquet may hold a list of objects as an object of lists.
                given = [dict(zip(given, each, strict=True)) for each in zip(*given.values(), strict=True)]
            yield from (_Response(question, each["value"], each.get("user_id"), each.get("status")) for each in given)

    if not questions:
        return None
    own = [f"{question}{end}" for question in questions for end in ("", "_suggestion", "_suggestion_metadata")]
    return Export(_TOOL, lambda record: _by_user(responses(record)), own, roles=_roles(sample))


def classification_records(sample: Sample) -> Export | None:
    """Version 1's records for text classification, which have one `annotation`."""
    if not (sample.has("annotation") and any(map(sample.has, ("annotation_agent", "multi_label", "inputs")))):
        return None
    names = class_names(sample.path).get("annotation")

    def annotations(record: Record) -> list[Annotation]:
        labels = with_names(record.get("annotation"), names) if names else unpacked(record.get("annotation"))
        if isinstance(labels, dict):  # As the server stores it.
            labels = [label["class"] for label in labels["labels"]]
        if is_missing(labels) or text_cell(record.get("status")).lower() == "discarded":
            return []
        return [Annotation({"annotation": labels}, text_cell(record.get("annotation_agent")))]

    is_text_nested = sample.has("text") and not any(record.get("text") for record in sample.records)
    roles = {"subject": "id", "text": "inputs.text"} if is_text_nested else {"subject": "id"}
    own = ("annotation", "annotation_agent", "prediction", "prediction_agent", "multi_label", "status", "explanation")
    return Export(_TOOL, annotations, own, ("inputs", "metadata"), roles)


def _nested(record: Record) -> Iterator[_Response]:
    responses = unpacked(record.get("responses")) or []
    if isinstance(responses, dict):  # Version 2 lists them by question, and version 1 by user.
        for question, given in responses.items():
            for each in given or ():
                yield _Response(question, each["value"], each.get("user_id"), each.get("status"))
        return
    for each in responses:
        for question, answer in (each.get("values") or {}).items():
            yield _Response(question, answer and answer["value"], each.get("user_id"), each.get("status"))


def _by_user(responses: Iterable[_Response]) -> list[Annotation]:
    annotations: list[Annotation] = []
    for question, value, user, status in responses:
        if value is None or text_cell(status).lower() in _NOT_SUBMITTED:
            continue
        key, name = name_key(question), text_cell(user)
        # Where users have no ids, a second answer to one question is still another person's.
        own = next((each for each in annotations if each.annotator == name and key not in each.answers), None)
        if own is None:
            annotations.append(own := Annotation({}, name))
        own.answers[key] = value
    return annotations


def _roles(sample: Sample) -> dict[str, str]:
    has_external_ids = sample.has("external_id") and any(record.get("external_id") for record in sample.records)
    return {"subject": "external_id" if has_external_ids else "id"}
