"""OBO, the format of the Gene Ontology. A relation such as `part_of` says nothing of one subject, and is left out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.formula import Formula, Op, conjoin, disjoin
from loco_ray.progress import warn
from loco_ray.rules.formats.taxonomy import Link, Taxonomy

_LOGICAL = ("is_a", "disjoint_from", "equivalent_to", "intersection_of", "union_of")
_READ = re.compile(rf"(id|alt_id|name|is_obsolete|relationship|{'|'.join(_LOGICAL)})\s*:")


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
    axioms: list[Formula] = []
    for line, term in terms.items():
        ignored.update("relationship" for _ in term.get("relationship", ()))
        known = {tag: [other for other in term.get(tag, ()) if other in taxonomy.nodes] for tag in _LOGICAL}
        ignored.update(tag for tag in _LOGICAL for other in term.get(tag, ()) if other not in known[tag])
        for parent in (*known["is_a"], *known["intersection_of"]):
            taxonomy.link(term["id"], parent, Link(line))
        axioms += _axioms(term, known)
    if axioms:
        taxonomy.axioms = [*(Op("->", link) for link in taxonomy.links), *axioms]
    if ignored:
        counts = ", ".join(f"{name} ({count:,})" for name, count in sorted(ignored.items()))
        warn(f"{path}: relations, and terms that the file lacks, give no rules. Ignored: {counts}.")
    return taxonomy.checked()


def _axioms(term: dict[str, Any], known: dict[str, list[str]]) -> Iterator[Formula]:
    """What the term says besides its parents. `known` has, for each tag, the terms that the file holds."""
    own = term["id"]
    yield from (Op("at_most_one", tuple(sorted((own, other)))) for other in known["disjoint_from"])
    yield from (Op("<->", tuple(sorted((own, other)))) for other in known["equivalent_to"])
    if members := known["union_of"]:
        yield Op("<->" if members == term["union_of"] else "->", (disjoin(members), own))
    if (members := known["intersection_of"]) and members == term["intersection_of"]:
        yield Op("->", (conjoin(members), own))


def _terms(path: Location, lines: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each term with its line, which obonet's reader of whole files does not keep."""
    from obonet.read import parse_stanza, term_tag_singularity

    starts = [index for index, text in enumerate(lines) if text.startswith("[")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        if lines[start] == "[Term]":
            tags = [_READ.sub(r"\1:", text, count=1) for text in lines[start:end] if _READ.match(text)]
            term = parse_stanza(tags, term_tag_singularity)
            if not term.get("id") or sum(tag.startswith("id:") for tag in tags) > 1:
                raise located(path, start + 1, "a term needs exactly one id.")
            yield start + 1, term
