"""JSON trees: objects that hold their children or their children's ids, and mappings from names to children."""

from collections.abc import Iterator
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.rules.formats.taxonomy import TOP, Key, Taxonomy

_NAME = ("name", "label", "title", "labelname", "text")
_ID = ("id", "code", "key")
_CHILDREN = ("children", "childids", "childrenids", "subcategories", "subcategory", "subclasses", "narrower", "nodes")


def read(path: Location, document: Any) -> Taxonomy | None:
    taxonomy = Taxonomy(path)
    if tops := _top_objects(document):
        references = [reference for top in tops for reference in _add_object(taxonomy, top, TOP, 0)]
        _link_references(taxonomy, references)
        _require_names(taxonomy, tops)
    elif isinstance(document, dict) and any(document.values()) and _holds_only_names(document, 0):
        _add_mapping(taxonomy, document)
    else:
        return None
    return taxonomy.checked()


def _field(node: dict[str, Any], names: tuple[str, ...]) -> Any:
    fields = {name_key(key).replace("_", ""): value for key, value in node.items()}
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _top_objects(document: Any) -> list[Any]:
    """The document, or its items, or the one list that it wraps, where one of them has children."""
    choices = [document if isinstance(document, list) else [document]]
    if isinstance(document, dict):
        choices += [value if isinstance(value, list) else [value] for value in document.values()]
    trees = [nodes for nodes in choices if any(map(_is_parent, nodes))]
    return trees[0] if trees and trees[0] is choices[0] else [node for nodes in trees for node in nodes]


def _is_parent(node: Any) -> bool:
    return isinstance(node, dict) and bool(_field(node, _CHILDREN)) and isinstance(_field(node, _NAME + _ID), str | int)


def _add_object(taxonomy: Taxonomy, node: Any, parent: Key, depth: int) -> Iterator[tuple[Key, str]]:
    """Adds the object and those inside it, and yields each child that is only mentioned, after its parent."""
    name = _field(node, _NAME + _ID) if isinstance(node, dict) else None
    if not isinstance(name, str | int) or depth > MAX_DEPTH:
        raise located(taxonomy.source, None, f"expected a class with a 'name', and found {str(node)[:80]}.")
    label = text_cell(name)
    identifier = text_cell(_field(node, _ID))
    key = identifier or (parent, name_key(label))
    added = taxonomy.add(key, label, None, identifier)
    if name_key(added.label) != name_key(label) and _field(node, _NAME):
        if added.label != identifier:
            raise located(taxonomy.source, None, f"the id {identifier!r} is both {added.label!r} and {label!r}.")
        added.label = label
    if parent is not TOP:
        taxonomy.link(key, parent, None)
    children = _field(node, _CHILDREN) or []
    if not isinstance(children, list):
        raise located(taxonomy.source, None, f"the children of {label!r} must be a list.")
    for child in children:
        if isinstance(child, str | int):
            yield key, text_cell(child)
        else:
            yield from _add_object(taxonomy, child, key, depth + 1)


def _require_names(taxonomy: Taxonomy, tops: list[Any]) -> None:
    """Ids stand in for names only in a tree that has none."""
    objects = list(tops)
    for node in objects:
        objects += [child for child in _field(node, _CHILDREN) or () if isinstance(child, dict)]
    named = {text_cell(_field(node, _ID)) for node in objects if _field(node, _NAME) is not None}
    for node in objects if named else ():
        if (identifier := text_cell(_field(node, _ID))) not in named:
            raise located(taxonomy.source, None, f"the class with the id {identifier!r} has no 'name'.")


def _link_references(taxonomy: Taxonomy, references: list[tuple[Key, str]]) -> None:
    """In a tree with no ids, a child is mentioned by its name, and needs no object of its own."""
    for parent, child in references:
        node = taxonomy.nodes[parent]
        key: Key = child if node.ids else (TOP, name_key(child))
        if key not in taxonomy.nodes and node.ids:
            raise located(taxonomy.source, None, f"{node.label!r} has the child {child!r}, and no class has that id.")
        if key not in taxonomy.nodes or key == parent:
            key = (parent, name_key(child))
            taxonomy.add(key, child, None)
        taxonomy.link(key, parent, None)


def _holds_only_names(value: Any, depth: int) -> bool:
    if depth > MAX_DEPTH:
        return False
    if isinstance(value, dict):
        return all(_holds_only_names(inner, depth + 1) for inner in value.values())
    if isinstance(value, list):
        return all(isinstance(item, str) or (item and _holds_only_names(item, depth + 1)) for item in value)
    return value is None


def _add_mapping(taxonomy: Taxonomy, document: dict[str, Any]) -> None:
    """A name in a list is the class that has this name at the top, where there is one."""
    references = []

    def add(value: Any, parent: Key) -> None:
        if isinstance(value, str):
            references.append((parent, text_cell(value)))
        elif isinstance(value, list):
            for item in value:
                add(item, parent)
        elif value:
            for name, inner in value.items():
                key = (parent, name_key(name))
                taxonomy.add(key, text_cell(name), None)
                if parent is not TOP:
                    taxonomy.link(key, parent, None)
                add(inner, key)

    add(document, TOP)
    _link_references(taxonomy, references)
