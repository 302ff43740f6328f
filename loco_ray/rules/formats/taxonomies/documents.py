"""Taxonomies in JSON and YAML: lists of labels, maps between labels and ids, mappings of names, and trees."""

from typing import Any

from loco_ray.config.taxonomy import TaxonomyColumns
from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.rules.formats.taxonomies import trees
from loco_ray.rules.formats.taxonomies.columns import is_whole_number
from loco_ray.rules.formats.taxonomies.lists import Entry, from_entries
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy
from loco_ray.rules.formats.unread_columns import flag

_WRAPPERS = ("labels", "classes", "categories", "names", "label_names", "class_names", "intents", "taxonomy", "tree")
_MARKERS = ("children", "subcategories", "subclasses", "narrower")
_ANNOTATIONS = ("synonyms", "aliases", "examples", "keywords", "description")


def read(path: Location, document: Any, columns: TaxonomyColumns) -> Taxonomy | None:
    if isinstance(document, dict) and ("id2label" in document or "label2id" in document):
        return _from_model_config(path, document)
    if taxonomy := trees.read(path, document, columns):
        return taxonomy
    document = unwrapped(document)
    if entries := _entries(document):
        return from_entries(path, entries)[0].checked()
    ignored = set(map(name_key, columns.ignore)) & set(_ANNOTATIONS)
    if document and isinstance(document, dict | list) and _holds_only_names(document, ignored, 0):
        return _from_mapping(path, document, ignored)
    return None


def _from_model_config(path: Location, config: dict[str, Any]) -> Taxonomy | None:
    """The labels in `id2label`. `label2id` is often left as LABEL_0, LABEL_1, but must not contradict it."""
    by_id, by_label = (_entries(config.get(key)) for key in ("id2label", "label2id"))
    if config.get("id2label") and not by_id:
        raise located(path, None, "id2label must map each number to a label, and hold nothing else.")
    ids = {entry.label: entry.identifier for entry in by_label}
    labels = [entry.label for entry in by_id]
    for label, identifier, _ in by_id:
        if ids.get(label, identifier) != identifier and labels.count(label) == 1:
            raise located(path, None, f"{label!r} is {identifier} in id2label, and {ids[label]} in label2id.")
    return from_entries(path, by_id or by_label)[0].checked() if by_id or by_label else None


def unwrapped(document: Any) -> Any:
    """What `labels` or the like holds, where the keys beside it hold only single values, such as a version."""
    if isinstance(document, dict):
        filled = [key for key, value in document.items() if isinstance(value, dict | list)]
        if len(filled) == 1 and name_key(filled[0]) in _WRAPPERS:
            return document[filled[0]]
    return document


def _entries(document: Any) -> list[Entry]:
    """Those of a list of labels, of a map from numbers to labels, or of one from labels to numbers; else none."""
    if isinstance(document, list) and all(map(_is_name, document)):
        return [Entry(text_cell(label)) for label in document]
    if not (isinstance(document, dict) and all(map(_is_name, document.values()))):
        return []
    pairs = [(text_cell(key), text_cell(value)) for key, value in document.items()]
    if all(is_whole_number(key.replace(".", "")) for key, _ in pairs):
        return [Entry(label, identifier) for identifier, label in pairs]
    if all(is_whole_number(value) for _, value in pairs):
        return [Entry(label, identifier) for label, identifier in pairs]
    return []


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool)


def _holds_only_names(value: Any, ignored: set[str], depth: int) -> bool:
    if depth > MAX_DEPTH:
        return False
    if isinstance(value, dict):
        inner = [each for key, each in value.items() if name_key(key) not in ignored]
        return all(_holds_only_names(each, ignored, depth + 1) for each in inner)
    if isinstance(value, list):
        return all(
            _is_name(item) or (isinstance(item, dict) and _holds_only_names(item, ignored, depth + 1)) for item in value
        )
    return value is None


def _from_mapping(path: Location, document: Any, ignored: set[str]) -> Taxonomy:
    """A tree whose keys are classes, above what they hold. A number in a list is an id, and so one class anywhere."""
    taxonomy = Taxonomy(path)
    references: list[tuple[Key, str]] = []

    def add_class(name: str, parent: Key) -> Key:
        key = (parent, name_key(name))
        taxonomy.add(key, name, None)
        if parent is not TOP:
            taxonomy.link(key, parent, Link())
        return key

    def add(value: Any, parent: Key) -> None:
        if isinstance(value, list):
            for item in value:
                add(item, parent)
        elif isinstance(value, dict):
            for name, inner in value.items():
                if parent is not TOP and name in _ANNOTATIONS and name not in ignored:
                    raise located(path, None, f"{name!r} would be a class. If it is none, give {flag('ignore', name)}.")
                if name_key(name) not in ignored:
                    is_marker = parent is not TOP and name in _MARKERS and value.keys() - ignored == {name}
                    add(inner, parent if is_marker else add_class(text_cell(name), parent))
        elif value is not None and parent is TOP:
            add_class(text_cell(value), TOP)
        elif value is not None:
            references.append((parent, text_cell(value)))

    add(document, TOP)
    for parent, child in references:
        if is_whole_number(child) and (TOP, child) not in taxonomy.nodes:
            taxonomy.add(child, child, None, child)
            taxonomy.link(child, parent, Link())
        else:
            trees.link_by_name(taxonomy, parent, child)
    return taxonomy.checked()
