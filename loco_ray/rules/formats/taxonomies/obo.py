"""OBO, the format of the Gene Ontology. Only `is_a` says that one term is a kind of another."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.formula import Op
from loco_ray.progress import warn
from loco_ray.rules.formats.taxonomy import Taxonomy

_READ = re.compile(r"(id|alt_id|name|is_a|is_obsolete|disjoint_from|relationship|intersection_of|union_of)\s*:")
_UNREAD = ("relationship", "intersection_of", "union_of")


def read(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    lines = list(map(text_cell, lines))
    if "[Term]" not in lines:
        return None
    taxonomy = Taxonomy(path)
    terms = {line: term for line, term in _terms(path, lines) if term.get("is_obsolete") != "true"}
    for line, term in terms.items():
        label = re.sub(r"\\(.)", r"\1", term.get("name") or term["id"])
        node = taxonomy.add(term["id"], label, line, term["id"])
        node.ids += term.get("alt_id", [])
    ignored: Counter[str] = Counter()
    disjoint = set()
    for line, term in terms.items():
        ignored.update(tag for tag in _UNREAD for _ in term.get(tag, ()))
        for tag in ("is_a", "disjoint_from"):
            for other in term.get(tag, ()):
                if other not in taxonomy.nodes:
                    ignored[f"{tag} a term that the file lacks"] += 1
                elif tag == "is_a":
                    taxonomy.link(term["id"], other, line)
                else:
                    disjoint.add(tuple(sorted((term["id"], other))))
    if disjoint:
        taxonomy.axioms = [Op("->", link) for link in taxonomy.links]
        taxonomy.axioms += [Op("at_most_one", pair) for pair in disjoint]
    if ignored:
        counts = ", ".join(f"{name} ({count:,})" for name, count in sorted(ignored.items()))
        warn(f"{path}: only is_a and disjoint_from are read. Ignored: {counts}.")
    return taxonomy.checked()


def _terms(path: Location, lines: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Stanza by stanza, since obonet's whole-file reader keeps no lines."""
    from obonet.read import parse_stanza, term_tag_singularity

    starts = [index for index, text in enumerate(lines) if text.startswith("[")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        if lines[start] == "[Term]":
            tags = [_READ.sub(r"\1:", text, count=1) for text in lines[start:end] if _READ.match(text)]
            term = parse_stanza(tags, term_tag_singularity)
            if not term.get("id") or sum(tag.startswith("id:") for tag in tags) > 1:
                raise located(path, start + 1, "a term needs exactly one id.")
            yield start + 1, term
