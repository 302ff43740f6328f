"""The metrics of answers about groups, counted for each group or pair. docs/guides/relations.md defines them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from loco_ray.evaluation.answers import NEITHER, NO, YES, numbered
from loco_ray.evaluation.consistency import Columns, implication_checks, negation_pairs
from loco_ray.evaluation.group_answers import GroupAnswers
from loco_ray.evaluation.rates import Rate
from loco_ray.logic.formula import Op
from loco_ray.records import Atom
from loco_ray.rules.rulebase import Rule
from loco_ray.rules.traits import traits_of
from loco_ray.rules.verdicts import atom_columns, broken, flags

Check = tuple[str, np.ndarray, np.ndarray]
"""A metric, and for each thing that it applies to, the unit and whether it fails."""


def group_checks(table: GroupAnswers) -> Iterator[Check]:
    answers = table.answers
    paired, alike = negation_pairs(answers)
    yield "neg", answers.subject[paired], alike[paired]
    inconsistent = answers.by_subject(alike) > 0
    truth, negations = table.by_atom(answers.truth), table.by_atom(answers.negation_believed)
    for instances in table.asked:
        rule, units, fails = instances.rule, table.units(instances), broken(instances, table.believed)
        yield "rules" if rule.weight is None else "soft_rules", units, fails
        if rule.weight is None:
            inconsistent[table.unit_of_atom[instances.atoms[fails]]] = True
            columns = Columns(*(atom_columns(instances, values) for values in (truth, table.believed, negations)))
            for key, applicable, violated in implication_checks(rule.formula, columns):
                applies = flags(instances, applicable)
                yield key, units[applies], flags(instances, violated)[applies]
    hard, intended = traits_of(table.rule_base), traits_of(table.rule_base, with_soft=True)
    for name in dict.fromkeys([*intended.orders, *intended.equivalences]):
        units, fails = _triples(table, name)
        yield "triples", units, fails
        if name in hard.orders or name in hard.equivalences:  # Pairs asked one way round may complete no rule.
            inconsistent[units[fails]] = True
    judged = np.flatnonzero(answers.having(answers.believed != NEITHER))
    yield "subjects_consistent", judged, inconsistent[judged]
    yield from _swaps(table)
    yield _labelled_pairs(table)


def per_rule(table: GroupAnswers) -> dict[str, dict[str, Any]]:
    rates = {}
    for instances in table.asked:
        fails = broken(instances, table.believed)
        rates[instances.rule.name] = Rate(int(fails.sum()), len(fails)).as_violations()
    return rates


def _swaps(table: GroupAnswers) -> Iterator[Check]:
    """Pairs that were answered both ways round, under a relation whose two ways the rules tie together."""
    graph, traits = table.rules.graph, traits_of(table.rule_base, with_soft=True)
    for name in dict.fromkeys([*traits.asymmetric, *traits.total, *traits.symmetric]):
        there = table.believed[graph.spans[name]]
        back = there[graph.reverses]
        asked = (graph.sources < graph.targets) & (there != NEITHER) & (back != NEITHER)
        flipped = (there == YES) & (back == YES) & (name in traits.asymmetric)
        flipped |= (there == NO) & (back == NO) & (name in traits.total)
        flipped |= (there != back) & (name in traits.symmetric)
        yield "swap", table.unit_of_atom[graph.spans[name]][asked], flipped[asked]


def _triples(table: GroupAnswers, relation: str) -> tuple[np.ndarray, np.ndarray]:
    """For each triple whose three pairs are decided: its unit, and whether it is a cycle, or has just two matches."""
    graph, span = table.rules.graph, table.rules.graph.spans[relation]
    sides = tuple(Atom(relation, tuple(pair)) for pair in ("xy", "yz", "xz"))
    triples = table.rules.joiner.instances(Rule(f"transitive({relation})", Op("&", sides)))
    edges = triples.atoms[(np.diff(triples.places) > 0).all(1)] - span.start
    lean = table.by_atom(table.lean)[span]
    margins = np.where(lean == NEITHER, 0, lean - 0.5)
    if relation in traits_of(table.rule_base, with_soft=True).equivalences:
        outcomes = np.sign(margins + margins[graph.reverses])[edges]
        fails = (outcomes > 0).sum(1) == 2
    else:
        outcomes = (np.sign(margins - margins[graph.reverses]) * _has_winner(table, relation))[edges]
        fails = np.abs(outcomes @ [1, 1, -1]) == 3
    decided = (outcomes != 0).all(1)
    units = np.maximum(table.unit_of_atom[span], table.unit_of_atom[span][graph.reverses])
    return units[edges[decided, 0]], fails[decided]


def _has_winner(table: GroupAnswers, relation: str) -> np.ndarray:
    """For each edge, False where the answers may be a tie: no "yes" in a partial order, or no "no" in a weak one."""
    graph, traits = table.rules.graph, traits_of(table.rule_base, with_soft=True)
    if relation in traits.total and relation in traits.asymmetric:
        return np.ones(len(graph.sources), bool)
    decides = table.believed[graph.spans[relation]] == (YES if relation in traits.asymmetric else NO)
    return decides | decides[graph.reverses]


def _labelled_pairs(table: GroupAnswers) -> Check:
    """A pair is right where all its labelled answers are. Its two ways count apart, as do unconnected relations."""
    answers = table.answers
    rows = [row for row in np.flatnonzero(answers.truth != NEITHER).tolist() if table.beliefs[row].object]
    about = (table.beliefs[row].row for row in rows)
    labels, label = numbered((row.group, *row.arguments, table.rule_base.connected(row.predicate)[0]) for row in about)
    units = np.zeros(len(labels), np.int64)
    units[label] = answers.subject[rows]
    return "pair_accuracy", units, np.bincount(label, answers.believed[rows] != answers.truth[rows], len(labels)) > 0
