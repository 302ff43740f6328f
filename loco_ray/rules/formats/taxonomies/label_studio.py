"""The classes of a Label Studio labelling config: the `Choice` tags inside each `Choices` and `Taxonomy`."""

import re
from collections import Counter
from xml.etree import ElementTree
from xml.parsers import expat

from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy

_OPENING = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?(?:<!--.*?-->\s*+)*+<View[\s>]", re.DOTALL | re.IGNORECASE)


def read(path: Location, text: str) -> Taxonomy | None:
    """The classes of a file that opens with `<View>`. It has no document type, and so no entities to expand."""
    if not _OPENING.match(text):
        return None
    try:
        view = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        line = error.position[0] + text[: len(text) - len(text.lstrip())].count("\n")
        raise located(path, line, f"not valid XML: {expat.ErrorString(error.code)}.") from None
    for element in view.iter():  # Label Studio minds the case of neither.
        element.tag = element.tag.lower()
        element.attrib = {name.lower(): value for name, value in element.items()}
    controls = [element for element in view.iter() if element.tag in ("choices", "taxonomy")]
    if not controls:
        raise located(path, None, "this Label Studio config has no <Choices> or <Taxonomy>.")
    taxonomy = Taxonomy(path)
    holders = {inner: outer for outer in view.iter() for inner in outer}
    for control in controls:
        name = control.get("name", "")
        if control.get("apiurl") or control.get("value") or control.find(".//choice") is None:
            raise located(path, None, f"the choices of {name!r} are not all in this file. Give the file that has them.")
        is_single = control.tag == "choices" and control.get("choice") != "multiple"
        is_exclusive = is_single and control.get("perregion") != "true" and control.find(".//choice/choice") is None
        link = Link(None, is_exclusive or None, name if len(controls) > 1 else "")
        _add_choices(taxonomy, control, _shown_under(taxonomy, control, holders), link, 0)
    _tell_apart(taxonomy)
    return taxonomy.checked()


def _add_choices(taxonomy: Taxonomy, element: ElementTree.Element, parent: Key, link: Link, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise located(taxonomy.source, None, "nested too deeply.")
    for inner in element:
        key = parent
        if inner.tag == "choice":
            label = text_cell(inner.get("value") or inner.text)
            key = (parent, link.group, name_key(label))
            taxonomy.add(key, label, None, text_cell(inner.get("alias")))  # Exports hold the alias.
            taxonomy.link(key, parent, link)
        _add_choices(taxonomy, inner, key, link, depth + 1)


def _shown_under(
    taxonomy: Taxonomy, control: ElementTree.Element, holders: dict[ElementTree.Element, ElementTree.Element]
) -> Key:
    """The one choice that must be selected for the control to be shown, which is then its choices' parent."""
    element: ElementTree.Element | None = control
    while element is not None and element.get("visiblewhen") != "choice-selected":
        element = holders.get(element)
    if element is None:
        return TOP
    value, group = element.get("whenchoicevalue"), element.get("whentagname")
    in_group = [key for (key, _), link in taxonomy.links.items() if group in (None, link.group)]
    found = [key for key in in_group if value in (taxonomy.nodes[key].label, *taxonomy.nodes[key].ids)]
    return found[0] if len(found) == 1 else TOP


def _tell_apart(taxonomy: Taxonomy) -> None:
    """Puts the control's name before a choice, such as "yes", that two controls offer."""
    tops = {key: link.group for (key, parent), link in taxonomy.links.items() if parent is TOP}
    uses = Counter(name_key(taxonomy.nodes[key].label) for key in tops)
    for key, group in tops.items():
        node = taxonomy.nodes[key]
        if uses[name_key(node.label)] > 1:
            node.ids.append(node.label)
            node.label = f"{group} > {node.label}"
