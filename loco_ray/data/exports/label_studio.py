"""Label Studio's exports: JSON, with a record for each task, and JSON-MIN and CSV, with a row for each annotation."""

from typing import Any

from loco_ray.data.exports.export import Annotation, Export, Record, Sample
from loco_ray.io.cells import is_missing, name_key, text_cell, truth_of, unpacked

_TOOL = "Label Studio"
_LABEL_KINDS = ("choices", "taxonomy")
_ANNOTATIONS = ("annotations", "completions")  # The second is their name before version 1.
_OWN_IN_A_ROW = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "was_cancelled", "agreement")


def tasks(sample: Sample) -> Export | None:
    if not (sample.holds("data", dict) and any(map(sample.has, (*_ANNOTATIONS, "predictions")))):
        return None
    # An id that was imported with the text also replaces the task's in the flat exports.
    has_own_id = sample.has("id") and any("id" in (unpacked(task.get("data")) or ()) for task in sample.records)
    own = sample.columns.keys() - {"labels"}  # All that the user imported is in `data`. `predict` adds `labels`.
    roles = {"subject": "data.id" if has_own_id else "id"}
    return Export(_TOOL, _of_task, own, ("data",), roles, omits_empty=True)


def flat_annotations(sample: Sample) -> Export | None:
    cells = (unpacked(cell) for record in sample.records for cell in record.values())
    if not (sample.has("annotation_id", "annotator") or any(map(_is_result, cells))):
        return None
    return Export(_TOOL, _of_row, _OWN_IN_A_ROW, roles={"subject": "id"}, omits_empty=True)


def _of_task(task: Record) -> list[Annotation]:
    given = unpacked(task.get("annotations") or task.get("completions")) or []
    done = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    annotations = []
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        answers: dict[str, list[Any]] = {}
        for result in annotation.get("result") or ():
            value = result.get("value") or {}
            if _is_result(value) and value.get("start") is None:  # With a start, it is about a span.
                answers.setdefault(name_key(result["from_name"]), []).extend(_chosen(value))
        annotations.append(Annotation(answers, _name_of(annotation.get("completed_by"))))
    return annotations


def _of_row(row: Record) -> list[Annotation]:
    answers = {key: _answer(cell) for key, cell in row.items() if key not in _OWN_IN_A_ROW}
    is_annotated = not (is_missing(row.get("annotation_id")) and is_missing(row.get("annotator")))
    has_result = any(_is_result(unpacked(cell)) for cell in row.values())
    if truth_of(row.get("was_cancelled")):
        return []
    if is_annotated or has_result or "annotation_id" not in row:
        return [Annotation(answers, _name_of(row.get("annotator")))]
    return []


def _answer(cell: Any) -> Any:
    value = unpacked(cell)
    if not _is_result(value):
        return cell
    return [label for each in (value if isinstance(value, list) else [value]) for label in _chosen(each)]


def _is_result(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(each, dict) and _is_result(each) for each in value)
    return isinstance(value, dict) and any(isinstance(value.get(kind), list) for kind in _LABEL_KINDS)


def _chosen(value: Any) -> list[Any]:
    """Labels, or for a taxonomy, paths from the top."""
    return [label for kind in _LABEL_KINDS for label in value.get(kind) or ()] if isinstance(value, dict) else [value]


def _name_of(annotator: Any) -> str:
    return text_cell(annotator.get("email") or annotator.get("id") if isinstance(annotator, dict) else annotator)
