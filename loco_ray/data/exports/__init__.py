"""The exports that are read. A reader gives None unless it finds its tool's marks. The first that does wins."""

from collections.abc import Callable

from loco_ray.data.exports import argilla, doccano, fasttext, huggingface, label_studio, prodigy, rasa
from loco_ray.data.exports.export import Export, Sample
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table

FILES: tuple[Callable[[Location], Table | None], ...] = (
    huggingface.arrow_file,
    rasa.yaml_file,
    rasa.json_file,
    rasa.markdown_file,
    fasttext.labelled_lines,
)
"""Files that are no tables, and are turned into one."""

TABLES: tuple[Callable[[Sample], Export | None], ...] = (
    label_studio.tasks,
    label_studio.flat_annotations,
    argilla.nested_records,
    argilla.flat_records,
    argilla.flat_feedback_records,
    argilla.classification_records,
    prodigy.answers,
    doccano.examples,
    doccano.early_examples,
    prodigy.cats,
    huggingface.class_labels,
)
"""Tables whose labels take more than a column's name to find."""


def table_from_file(path: Location) -> Table | None:
    return next(filter(None, (read(path) for read in FILES)), None)


def export_of(sample: Sample) -> Export | None:
    return next(filter(None, (read(sample) for read in TABLES)), None)
