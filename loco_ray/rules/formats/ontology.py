"""The class hierarchy of a SKOS, RDFS or OWL file, with what it says is disjoint."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from rdflib import OWL, RDF, RDFS, SKOS, BNode, Graph, Literal, Namespace, URIRef

from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.io.text import whole_characters
from loco_ray.logic.formula import FALSE, TRUE, Formula, Op, conjoin, conjuncts, disjoin, negate, render, variables
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.progress import warn
from loco_ray.rules.formats.rdf import read_graph
from loco_ray.rules.formats.taxonomy import TOP, Link, Node, Taxonomy

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
_LABELS: tuple[Any, ...] = (SKOS.prefLabel, RDFS.label, _XL.prefLabel / _XL.literalForm)
_CLASS_TYPES = (OWL.Class, RDFS.Class, SKOS.Concept)
_UPWARD = (RDFS.subClassOf, SKOS.broader, SKOS.broaderTransitive)
_DOWNWARD = (SKOS.narrower, SKOS.narrowerTransitive)
_CONNECTIVES = (OWL.unionOf, OWL.intersectionOf, OWL.complementOf)
_AXIOMS = (*_UPWARD, *_DOWNWARD, *_CONNECTIVES, OWL.equivalentClass, OWL.disjointWith, OWL.disjointUnionOf)
_BOOKKEEPING = (SKOS.inScheme, SKOS.topConceptOf, SKOS.hasTopConcept, RDFS.isDefinedBy, RDFS.seeAlso, OWL.versionIRI)
_UNREMARKABLE = frozenset((*_AXIOMS, *_BOOKKEEPING, _XL.prefLabel, _XL.altLabel, _XL.hiddenLabel))
_UNREMARKABLE_TYPES = (*_CLASS_TYPES, OWL.Ontology, OWL.AllDisjointClasses, OWL.AnnotationProperty, SKOS.ConceptScheme)


class _Inexpressible(Exception):
    """An axiom that rules about one subject cannot state. It names the construct."""


class _Bounds(NamedTuple):
    """A class expression lies between two formulas. They differ where it holds what rules cannot state."""

    surely: Formula
    possibly: Formula

    @property
    def is_exact(self) -> bool:
        return self.surely == self.possibly


def read_ontology(path: Location) -> Taxonomy:
    graph = read_graph(path)
    ignored = Counter(_other_statements(graph))
    formulas: set[Formula] = set()
    defined = set()
    for subject, relation, target in _axioms(graph):
        reader = _Expressions(graph)
        try:
            formulas.update(_formulas(reader, subject, relation, target))
        except _Inexpressible as error:
            reader.left_out = {str(error)}
        ignored.update(reader.left_out)
        if relation in (OWL.equivalentClass, *_CONNECTIVES):
            defined |= {subject, target}
    if not formulas:
        raise located(path, None, "holds no class hierarchy: no rdfs:subClassOf, skos:broader or owl:disjointWith.")
    if ignored:
        counts = ", ".join(f"{name} ({count:,})" for name, count in sorted(ignored.items()))
        warn(f"{path}: only classes, their hierarchy and disjointness are read. Ignored: {counts}.")
    declared = {node for kind in _CLASS_TYPES for node in graph.subjects(RDF.type, kind) if isinstance(node, URIRef)}
    classes = sorted(declared - {OWL.Thing, OWL.Nothing} | {node for each in formulas for node in variables(each)})
    taxonomy = Taxonomy(path)
    taxonomy.nodes = _nodes(path, graph, classes)
    taxonomy.axioms = list(formulas)
    _link(taxonomy, formulas, defined)
    _name_a_cycle(graph, taxonomy)
    return taxonomy


def _link(taxonomy: Taxonomy, formulas: set[Formula], defined: set[Any]) -> None:
    """Adds the links that the formulas give. A defined class cuts across its siblings, so it is never exclusive."""
    links: set[tuple[Any, Any]] = set()
    for formula in formulas:
        if isinstance(formula, Op) and formula.kind == "->":
            links.add((formula.args[0], formula.args[1]))
        elif isinstance(formula, Op) and formula.kind == "<->":
            for one, other in (formula.args, formula.args[::-1]):
                if isinstance(other, Op) and other.kind == "&":
                    links.update((one, part) for part in other.args)
                elif isinstance(other, Op) and other.kind == "|":
                    links.update((part, one) for part in other.args)
    named = sorted(link for link in links if not any(isinstance(side, Op) for side in link) and link[0] != link[1])
    tops = sorted(taxonomy.nodes.keys() - {child for child, _ in named}, key=str)
    for child, parent in [*named, *((top, TOP) for top in tops)]:
        taxonomy.link(child, parent, Link(exclusive=False if child in defined else None))


def _name_a_cycle(graph: Graph, taxonomy: Taxonomy) -> None:
    """Stops at a cycle in SKOS. In OWL and RDFS it says that classes are the same, and gets a warning."""
    if cycle := taxonomy.cycle():
        if (None, RDFS.subClassOf, None) not in graph and (None, OWL.equivalentClass, None) not in graph:
            raise located(taxonomy.source, *cycle)
        warn(f"{taxonomy.source}: {cycle[1]} They all hold of the same subjects.")


def _axioms(graph: Graph) -> Iterator[tuple[Any, Any, Any]]:
    for relation in _AXIOMS:
        for subject, target in graph.subject_objects(relation):
            if isinstance(subject, URIRef) or relation not in _CONNECTIVES:  # Otherwise it is part of another axiom.
                yield subject, relation, target
    for group in graph.subjects(RDF.type, OWL.AllDisjointClasses):
        yield from ((group, OWL.members, members) for members in graph.objects(group, OWL.members))


def _formulas(reader: "_Expressions", subject: Any, relation: Any, target: Any) -> list[Formula]:
    if relation == OWL.members:
        return _disjoint([member.surely for member in reader.members(target)])
    left = reader.bounds(subject)
    if relation == OWL.disjointUnionOf:
        members = reader.members(target)
        return [*_equivalence(left, _joined(disjoin, members)), *_disjoint([member.surely for member in members])]
    if relation in _UPWARD and target == OWL.Thing:
        return []
    right = reader.joined(relation, target) if relation in _CONNECTIVES else reader.bounds(target)
    if relation == OWL.disjointWith and left.surely == right.surely != FALSE:
        return [negate(left.surely)]
    if relation == OWL.disjointWith:
        return _disjoint([left.surely, right.surely])
    if relation in _UPWARD:
        return _implication(left, right)
    return _implication(right, left) if relation in _DOWNWARD else _equivalence(left, right)


def _implication(narrow: _Bounds, broad: _Bounds) -> list[Formula]:
    """The rules that surely follow. Of "a bicycle with two seats", what is left is "a bicycle"."""
    if narrow.surely == FALSE:
        return []
    consequents = [broad.possibly] if broad.is_exact else conjuncts(broad.possibly)
    return [Op("->", (narrow.surely, each)) for each in consequents if each != narrow.surely]


def _equivalence(left: _Bounds, right: _Bounds) -> list[Formula]:
    if not (left.is_exact and right.is_exact):
        return _implication(left, right) + _implication(right, left)
    return [] if left == right else [Op("<->", tuple(sorted((left.surely, right.surely), key=render)))]


def _joined(join: Callable[[Iterable[Formula]], Formula], members: list[_Bounds]) -> _Bounds:
    return _Bounds(join(member.surely for member in members), join(member.possibly for member in members))


def _disjoint(members: list[Formula]) -> list[Formula]:
    """The rule that these are disjoint. They are sorted, so that saying it from either side gives one rule."""
    distinct = sorted(set(members) - {FALSE}, key=render)
    return [Op("at_most_one", tuple(distinct))] if len(distinct) > 1 else []


class _Expressions:
    """Reads the class expressions of one axiom. Blank nodes can loop, or share parts so as to unfold without end."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._budget = 100_000
        self.left_out: set[str] = set()

    def bounds(self, node: Any, depth: int = 0) -> _Bounds:
        self._budget -= 1
        if depth > MAX_DEPTH or self._budget < 0:
            raise _Inexpressible("class expressions that are too deep")
        if node in (OWL.Thing, OWL.Nothing):
            return self._unknown(_short(node))
        if isinstance(node, URIRef):
            return _Bounds(node, node)
        if not isinstance(node, BNode):
            raise _Inexpressible("text in place of a class")
        for connective in _CONNECTIVES:
            if (target := self._graph.value(node, connective)) is not None:
                return self.joined(connective, target, depth + 1)
        is_restriction = (node, OWL.onProperty, None) in self._graph
        return self._unknown("owl:Restriction" if is_restriction else "other class expressions")

    def _unknown(self, construct: str) -> _Bounds:
        self.left_out.add(construct)
        return _Bounds(FALSE, TRUE)

    def joined(self, connective: Any, target: Any, depth: int = 0) -> _Bounds:
        if connective == OWL.complementOf:
            inner = self.bounds(target, depth)
            return _Bounds(negate(inner.possibly), negate(inner.surely))
        return _joined(disjoin if connective == OWL.unionOf else conjoin, self.members(target, depth))

    def members(self, head: Any, depth: int = 0) -> list[_Bounds]:
        try:
            nodes = list(self._graph.items(head))
        except ValueError:  # A list that loops.
            nodes = []
        if not nodes:
            raise _Inexpressible("empty or broken lists")
        return [self.bounds(node, depth) for node in nodes]


def _other_statements(graph: Graph) -> Iterator[str]:
    """The kinds of statement that no rule comes of, apart from annotations."""
    for subject, relation, target in graph:
        if not isinstance(subject, URIRef) or isinstance(target, Literal) or relation in _UNREMARKABLE:
            continue
        if relation != RDF.type:
            yield _short(relation)
        elif target not in (*_UNREMARKABLE_TYPES, _XL.Label):
            yield _short(target) if str(target).startswith((str(OWL), str(RDF))) else "instances"


def _short(node: Any) -> str:
    prefixes = {"owl": OWL, "rdf": RDF, "rdfs": RDFS, "skos": SKOS}
    prefix = next((f"{prefix}:" for prefix, space in prefixes.items() if str(node).startswith(str(space))), "")
    return prefix + _local_name(node)


def _local_name(node: Any) -> str:
    return unquote(re.split(r"[#/:]", str(node).rstrip("#/"))[-1]).strip() or repr(str(node))


def _nodes(path: Location, graph: Graph, classes: list[URIRef]) -> dict[Any, Node]:
    written = {node: _labels(graph, node) for node in classes}
    labels = {node: whole_characters(path, None, _best_label(node, written[node])) for node in classes}
    names = _distinct_names(labels, {node for node in classes if written[node]})
    local_uses = Counter(map(_local_name, classes))
    nodes = {}
    for node in classes:
        ids = [str(node)]
        if local_uses[_local_name(node)] == 1:
            ids.append(_local_name(node))
        if written[node] and written[node][0].text != labels[node]:
            ids.append(written[node][0].text)
        ids = [whole_characters(path, None, each) for each in ids]
        nodes[node] = Node(labels[node], None, ids, whole_characters(path, None, names[node]))
    return nodes


class _Label(NamedTuple):
    language: int
    """0 for English, 1 for none, and 2 for any other."""
    rank: int
    text: str


def _labels(graph: Graph, node: URIRef) -> list[_Label]:
    """The class's labels, the best first."""
    labels = []
    for rank, relation in enumerate(_LABELS):
        for label in graph.objects(node, relation):
            if isinstance(label, Literal) and label.strip():
                language = (label.language or "").lower().partition("-")[0]
                labels.append(_Label({"en": 0, "": 1}.get(language, 2), rank, " ".join(label.split())))
    return sorted(labels)


def _best_label(node: URIRef, labels: list[_Label]) -> str:
    """The class's label, or the words at its IRI's end if the label is marked as not English."""
    local = _local_name(node)
    if not labels:
        return local
    best = labels[0]
    is_in_words = bool(re.fullmatch(r"[A-Za-z_-]{3,}", local))
    is_the_same = re.sub(r"[\W_]", "", best.text).lower() == re.sub(r"[\W_]", "", local).lower()
    return local if best.language == 2 and is_in_words and not is_the_same else best.text


def _distinct_names(labels: dict[URIRef, str], labelled: set[URIRef]) -> dict[URIRef, str]:
    """Classes that share a label go by their local names, and those that share these too by their IRIs.

    Of those, one that alone has a label of its own keeps its name: the others are only mentioned.
    """
    uses = Counter(labels.values())
    names = {node: label if uses[label] == 1 else _local_name(node) for node, label in labels.items()}
    uses = Counter(names.values())
    labelled_uses = Counter(names[node] for node in labelled)
    for node, name in names.items():
        if uses[name] > 1 and not (node in labelled and labelled_uses[name] == 1):
            names[node] = str(node)
    return names
