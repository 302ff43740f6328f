"""Trees of objects, in which each class holds its children or their ids."""

from typing import Any

from loco_ray.config.taxonomy import TaxonomyColumns
from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.rules.formats.taxonomies.columns import add_sentence, exclusive_cell
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy
from loco_ray.rules.formats.unread_columns import flag

_NAME = ("name", "label", "title", "displayname", "text", "value")
_ID = ("id", "code", "key", "labelname", "alias")
_CHILDREN = (
    *("children", "child", "childids", "childrenids", "narrower", "nodes"),
    *("subcategories", "subcategory", "subclasses", "subtopics", "subtypes"),
)
_PARTS = ("part", "parts")
_NO_CLASSES = ("ancestors", "parents", "attributes", "properties", "synonyms", "examples", "related", "translations")

Fields = dict[str, Any]
"""An object's values, by keys that have no case, spaces or underscores."""


def read(path: Location, document: Any, columns: TaxonomyColumns) -> Taxonomy | None:
    return _Reader(path, columns).taxonomy(document)


def link_by_name(taxonomy: Taxonomy, parent: Key, name: str) -> None:
    """Links a child that is only named: the top class of that name if there is one, or else a new class."""
    key: Key = (TOP, name_key(name))
    if key not in taxonomy.nodes or key == parent:
        key = (parent, name_key(name))
        taxonomy.add(key, name, None)
    taxonomy.link(key, parent, Link())


def _key(written: str) -> str:
    return name_key(written).replace("_", "")


class _Reader:
    def __init__(self, path: Location, columns: TaxonomyColumns) -> None:
        self._taxonomy = Taxonomy(path)
        self._name_keys = (_key(columns.name),) if columns.name else _NAME
        self._id_keys = (_key(columns.id),) if columns.id else _ID
        self._children_keys = (*map(_key, columns.children), *_CHILDREN)
        self._ignored = set(map(_key, columns.ignore)) - {*self._name_keys, *self._id_keys, *self._children_keys}
        self._references: list[tuple[Key, str]] = []
        self._named: set[Key] = set()
        self._parts: list[Key] = []
        self._stated_parents: list[tuple[Key, str]] = []

    def taxonomy(self, document: Any) -> Taxonomy | None:
        taxonomy = self._taxonomy
        if not (tops := self._top_objects(document)):
            return None
        for top in tops:
            self._add(top, TOP, 0)
        for key, node in taxonomy.nodes.items():  # Ids stand in for names only in a tree that has none.
            if self._named and key not in self._named:
                raise located(taxonomy.source, None, f"the class with the id {node.label!r} has no 'name'.")
        for parent, child in self._references:
            self._link_reference(parent, child)
        for key, parent in self._stated_parents:
            if parent in taxonomy.nodes and parent != key:
                taxonomy.link(key, parent, taxonomy.links.get((key, parent)) or taxonomy.links.pop((key, TOP), Link()))
        linked = {key for key, _ in taxonomy.links}
        for key in (part for part in self._parts if part not in linked):
            taxonomy.link(key, TOP, Link(exclusive=False))  # A wheel is no rival of the top classes.
        return taxonomy.checked()

    def _fields(self, node: Any) -> Fields:
        pairs = ((_key(key), value) for key, value in node.items()) if isinstance(node, dict) else ()
        return {key: value for key, value in pairs if value is not None and key not in self._ignored}

    def _label(self, fields: Fields) -> str | None:
        name = _first(fields, self._name_keys + self._id_keys)
        return text_cell(name) if isinstance(name, str | int) else None

    def _top_objects(self, document: Any) -> list[Any]:
        """The document, or its items, or the lists that it wraps, where one of them has children."""
        choices = [document if isinstance(document, list) else [document]]
        if isinstance(document, dict):
            choices += [value if isinstance(value, list) else [value] for value in document.values()]
        trees = [nodes for nodes in choices if any(map(self._is_parent, nodes))]
        return trees[0] if trees and trees[0] is choices[0] else [node for nodes in trees for node in nodes]

    def _is_parent(self, node: Any) -> bool:
        fields = self._fields(node)
        return self._label(fields) is not None and any(map(fields.get, self._children_keys))

    def _add(self, node: Any, parent: Key, depth: int) -> Key:
        """Adds the object and those inside it. An id that repeats is one class, with several parents."""
        taxonomy, fields = self._taxonomy, self._fields(node)
        if (label := self._label(fields)) is None or depth > MAX_DEPTH:
            raise located(taxonomy.source, None, f"expected a class with a 'name', and found {str(node)[:80]}.")
        identifier = text_cell(_first(fields, self._id_keys))
        key = identifier or (parent, name_key(label))
        added = taxonomy.add(key, label, None, identifier)
        if _first(fields, self._name_keys) is not None:
            if key in self._named and name_key(added.label) != name_key(label):
                raise located(taxonomy.source, None, f"the id {identifier!r} is both {added.label!r} and {label!r}.")
            if key not in self._named:
                added.label = label
            self._named.add(key)
        exclusive = exclusive_cell(taxonomy.source, None, fields)
        if parent is not TOP or exclusive is not None:
            taxonomy.link(key, parent, Link(None, exclusive))
        if (stated := _first(fields, ("parentid", "parent"))) is not None:
            self._stated_parents.append((key, text_cell(stated)))
        if any("{x}" in text_cell(fields.get(name)) for name in ("text", "sentence", "negated", "wordings")):
            add_sentence(taxonomy, key, None, fields)
        for name in node:
            self._add_inner(key, name, fields.get(_key(name)), depth + 1)
        return key

    def _add_inner(self, key: Key, name: str, value: Any, depth: int) -> None:
        """Adds the classes that one of an object's values holds, if any."""
        source, label = self._taxonomy.source, self._taxonomy.nodes[key].label
        objects = [each for each in value if self._label(self._fields(each))] if isinstance(value, list) else []
        if value and _key(name) in self._children_keys:
            if not isinstance(value, list):
                raise located(source, None, f"the children of {label!r} must be a list.")
            for child in value:
                if isinstance(child, str | int):
                    self._references.append((key, text_cell(child)))
                else:
                    self._add(child, key, depth)
        elif _key(name) in _PARTS:  # A part of a thing is a class, and no kind of that thing.
            self._parts += [self._add(part, TOP, depth) for part in objects]
        elif objects and _key(name) not in _NO_CLASSES:
            remedy = f"Give {flag('children', name)} if they are its children, or {flag('ignore', name)} if not."
            raise located(source, None, f"{name!r} of {label!r} holds what could be classes. {remedy}")

    def _link_reference(self, parent: Key, child: str) -> None:
        """Links a child that is given by its id, or in a tree with no ids by its name."""
        taxonomy, node = self._taxonomy, self._taxonomy.nodes[parent]
        if not node.ids:
            link_by_name(taxonomy, parent, child)
        elif child in taxonomy.nodes:
            taxonomy.link(child, parent, taxonomy.links.pop((child, TOP), Link()))
        else:
            raise located(taxonomy.source, None, f"{node.label!r} has the child {child!r}, and no class has that id.")


def _first(fields: Fields, keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)
