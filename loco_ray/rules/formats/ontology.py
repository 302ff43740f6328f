"""The class hierarchy of a SKOS, RDFS or OWL file, with what it says is disjoint."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from rdflib import OWL, RDF, RDFS, SKOS, BNode, Graph, Literal, URIRef

from loco_ray.english import templates
from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.io.text import whole_characters
from loco_ray.logic.formula import Formula, Op, conjoin, disjoin, negate, rename, render, variables
from loco_ray.logic.parser import MAX_DEPTH
from loco_ray.progress import warn
from loco_ray.rules.formats.rdf import read_graph
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

_CLASS_TYPES = (OWL.Class, RDFS.Class, SKOS.Concept)
_UPWARD = (RDFS.subClassOf, SKOS.broader, SKOS.broaderTransitive)
_DOWNWARD = (SKOS.narrower, SKOS.narrowerTransitive)
_CONNECTIVES = (OWL.unionOf, OWL.intersectionOf, OWL.complementOf)
_AXIOMS = (*_UPWARD, *_DOWNWARD, *_CONNECTIVES, OWL.equivalentClass, OWL.disjointWith, OWL.disjointUnionOf)
_BOOKKEEPING = (SKOS.inScheme, SKOS.topConceptOf, SKOS.hasTopConcept, RDFS.isDefinedBy, RDFS.seeAlso, OWL.versionIRI)
_UNREMARKABLE_TYPES = (*_CLASS_TYPES, OWL.Ontology, OWL.AllDisjointClasses, OWL.AnnotationProperty, SKOS.ConceptScheme)


class _Inexpressible(Exception):
    """An axiom that rules about one subject cannot state. It names the construct."""


def read_ontology(path: Location) -> RuleBase:
    graph = read_graph(path)
    ignored = Counter(_other_statements(graph))
    formulas: set[Formula] = set()
    for subject, relation, target in _axioms(graph):
        try:
            formulas.update(_formulas(graph, subject, relation, target))
        except _Inexpressible as error:
            ignored[str(error)] += 1
    if not formulas:
        raise located(path, None, "holds no class hierarchy: no rdfs:subClassOf, skos:broader or owl:disjointWith.")
    declared = {node for kind in _CLASS_TYPES for node in graph.subjects(RDF.type, kind) if isinstance(node, URIRef)}
    classes = sorted(declared - {OWL.Thing, OWL.Nothing} | {node for each in formulas for node in variables(each)})
    labels = {node: whole_characters(path, None, _label(graph, node)) for node in classes}
    names = {node: whole_characters(path, None, name) for node, name in _distinct_names(labels).items()}
    if ignored:
        counts = ", ".join(f"{name} ({count:,})" for name, count in sorted(ignored.items()))
        warn(f"{path}: only classes, their hierarchy and disjointness are read. Ignored: {counts}.")
    named = {render(each): each for each in (rename(formula, names.__getitem__) for formula in formulas)}
    locals_used = Counter(map(_local_name, classes))
    aliases = {_local_name(node): names[node] for node in classes if locals_used[_local_name(node)] == 1}
    return RuleBase(
        str(path),
        {names[node]: Predicate(*templates.class_sentences(labels[node])) for node in classes},
        [Rule(name, named[name]) for name in sorted(named)],
        aliases=aliases | {str(node): names[node] for node in classes},
    )


def _axioms(graph: Graph) -> Iterator[tuple[Any, Any, Any]]:
    for relation in _AXIOMS:
        for subject, target in graph.subject_objects(relation):
            if isinstance(subject, URIRef) or relation not in _CONNECTIVES:  # Otherwise it is part of another axiom.
                yield subject, relation, target
    for group in graph.subjects(RDF.type, OWL.AllDisjointClasses):
        yield from ((group, OWL.members, members) for members in graph.objects(group, OWL.members))


def _formulas(graph: Graph, subject: Any, relation: Any, target: Any) -> list[Formula]:
    reader = _Expressions(graph)
    if relation == OWL.members:
        return _disjoint(reader.members(target))
    left = reader.formula(subject)
    if relation == OWL.disjointUnionOf:
        members = reader.members(target)
        return [Op("<->", (left, disjoin(members))), *_disjoint(members)]
    if relation in _UPWARD and target == OWL.Thing:
        return []
    right = reader.joined(relation, target) if relation in _CONNECTIVES else reader.formula(target)
    if relation == OWL.disjointWith:
        return _disjoint([left, right]) if left != right else [negate(left)]
    if left == right:
        return []
    if relation in _UPWARD or relation in _DOWNWARD:
        return [Op("->", (left, right) if relation in _UPWARD else (right, left))]
    return [Op("<->", tuple(sorted((left, right), key=render)))]


def _disjoint(members: list[Formula]) -> list[Formula]:
    """Sorted, so that saying it from either side gives one rule."""
    return [Op("at_most_one", tuple(sorted(set(members), key=render)))] if len(set(members)) > 1 else []


class _Expressions:
    """Reads the class expressions of one axiom. Blank nodes can loop, or share parts so as to unfold without end."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._budget = 100_000

    def formula(self, node: Any, depth: int = 0) -> Formula:
        self._budget -= 1
        if depth > MAX_DEPTH or self._budget < 0:
            raise _Inexpressible("class expressions that are too deep")
        if node in (OWL.Thing, OWL.Nothing):
            raise _Inexpressible(_short(node))
        if isinstance(node, URIRef):
            return node
        if not isinstance(node, BNode):
            raise _Inexpressible("text in place of a class")
        for connective in _CONNECTIVES:
            if (target := self._graph.value(node, connective)) is not None:
                return self.joined(connective, target, depth + 1)
        is_restriction = (node, OWL.onProperty, None) in self._graph
        raise _Inexpressible("owl:Restriction" if is_restriction else "other class expressions")

    def joined(self, connective: Any, target: Any, depth: int = 0) -> Formula:
        if connective == OWL.complementOf:
            return negate(self.formula(target, depth))
        return (disjoin if connective == OWL.unionOf else conjoin)(self.members(target, depth))

    def members(self, head: Any, depth: int = 0) -> list[Formula]:
        try:
            nodes = list(self._graph.items(head))
        except ValueError:  # A list that loops.
            nodes = []
        if not nodes:
            raise _Inexpressible("empty or broken lists")
        return [self.formula(node, depth) for node in nodes]


def _other_statements(graph: Graph) -> Iterator[str]:
    """The kinds of statement that no rule comes of, apart from annotations."""
    for subject, relation, target in graph:
        if not isinstance(subject, URIRef) or isinstance(target, Literal) or relation in (*_AXIOMS, *_BOOKKEEPING):
            continue
        if relation != RDF.type:
            yield _short(relation)
        elif target not in _UNREMARKABLE_TYPES:
            yield _short(target) if str(target).startswith((str(OWL), str(RDF))) else "instances"


def _short(node: Any) -> str:
    prefixes = {"owl": OWL, "rdf": RDF, "rdfs": RDFS, "skos": SKOS}
    prefix = next((f"{prefix}:" for prefix, space in prefixes.items() if str(node).startswith(str(space))), "")
    return prefix + _local_name(node)


def _local_name(node: Any) -> str:
    return unquote(re.split(r"[#/:]", str(node).rstrip("#/"))[-1]).strip() or repr(str(node))


def _label(graph: Graph, node: URIRef) -> str:
    """English first, then a label with no language, then any."""
    choices = [
        ({"en": 0, "": 1}.get((label.language or "").lower().partition("-")[0], 2), rank, " ".join(label.split()))
        for rank, relation in enumerate((SKOS.prefLabel, RDFS.label))
        for label in graph.objects(node, relation)
        if isinstance(label, Literal) and label.strip()
    ]
    return min(choices)[2] if choices else _local_name(node)


def _distinct_names(labels: dict[URIRef, str]) -> dict[URIRef, str]:
    """Classes that share a label go by their local names, and those that share these too by their IRIs."""
    names = dict(labels)
    for fallback in (_local_name, str):
        uses = Counter(names.values())
        names = {node: name if uses[name] == 1 else fallback(node) for node, name in names.items()}
    return names
