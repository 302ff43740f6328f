"""spaCy's `cats`: 1 or 0 for each label. One that is left out is unknown."""

from loco_ray.data.exports.export import Annotation, Export, Record, Sample
from loco_ray.io.cells import unpacked


def cats(sample: Sample) -> Export | None:
    if not (sample.holds("cats", dict) or sample.holds("cats", list)):
        return None
    return Export("spaCy", _annotations, own=("tokens", "ents", "sents", "spans", "meta"))


def _annotations(document: Record) -> list[Annotation]:
    given = unpacked(document.get("cats"))
    if given and isinstance(given, list) and isinstance(given[0], dict):  # As in version 2's training files.
        given = {each["label"]: each["value"] for each in given}
    return [Annotation({"cats": given}, annotator=None)]
