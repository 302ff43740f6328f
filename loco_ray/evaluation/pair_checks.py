"""The checks that only relations have. docs/guides/relations.md defines them."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from loco_ray.evaluation.answers import NEITHER, NO, YES, Answers
from loco_ray.evaluation.checks import Check
from loco_ray.evaluation.layout import Layout, PairGraph
from loco_ray.io.coded import numbered
from loco_ray.logic.formula import Op
from loco_ray.records import Atom
from loco_ray.rules.absent_pairs import follows_chains
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.rules.traits import backward, forward, traits_of


def pair_checks(answers: Answers, graph: PairGraph) -> Iterator[Check]:
    traits = traits_of(graph.rule_base, with_soft=True)
    for name in dict.fromkeys([*traits.orders, *traits.equivalences]):
        yield _triples(answers, graph, name)
    two_sided = dict.fromkeys([*traits.asymmetric, *traits.total, *traits.symmetric])
    for connected in dict.fromkeys(map(graph.rule_base.connected, two_sided)):
        yield _swaps(answers, graph, [name for name in connected if name in graph.rule_base.relations])
    yield _labelled_pairs(answers)


def rows_on_cycles(layout: Layout, component: RuleBase, values: np.ndarray) -> np.ndarray | None:
    """The rows of each pair that is denied though a chain of accepted pairs joins it.

    None unless the rules make just an order or an equivalence, which takes no solver.
    """
    if not (layout.graph and follows_chains(component)):
        return None
    from loco_ray.logic.orders import reaches  # SciPy is slow to import.

    graph, traits = layout.graph.rules.graph, traits_of(component)
    (name,) = traits.transitive
    there = layout.graph.by_atom(values)[graph.spans[name]]
    back, follows = there[graph.reverses], there == NEITHER
    accepted = (there == YES) | (
        follows & (((back == YES) & (name in traits.symmetric)) | ((back == NO) & (name in traits.total)))
    )
    is_denied = (there == NO) | (
        follows & (((back == NO) & (name in traits.symmetric)) | ((back == YES) & (name in traits.asymmetric)))
    )
    denied = np.flatnonzero(is_denied)
    broken = denied[
        reaches(
            graph.size, graph.sources[accepted], graph.targets[accepted], graph.sources[denied], graph.targets[denied]
        )
    ]
    rows = layout.graph.row_of_atom[graph.spans[name]][np.concatenate([broken, graph.reverses[broken]])]
    return rows[rows != ABSENT]


def _swaps(answers: Answers, pairs: PairGraph, relations: list[str]) -> Check:
    """Pairs that were answered both ways round. One flips if what is said one way rules out what is said the other."""
    graph, traits = pairs.rules.graph, traits_of(pairs.rule_base, with_soft=True)
    there = np.array([pairs.by_atom(answers.believed)[graph.spans[name]] for name in relations])
    back = there[:, graph.reverses]
    is_said = (there != NEITHER).any(0)
    edges = np.flatnonzero((graph.sources < graph.targets) & is_said & is_said[graph.reverses])
    firsts, pattern = numbered(*(there[:, edges] + 1), *(back[:, edges] + 1))

    def flips(edge: int) -> bool:
        one, other = (
            {way(name): bool(value) for name, value in zip(relations, values[:, edge], strict=True) if value != NEITHER}
            for way, values in ((forward, there), (backward, back))
        )
        if traits.allows(one) and traits.allows(other):
            return not traits.allows(one | other)
        return not all(traits.allows({a: one[a], b: other[b]}) for a, b in product(one, other))

    rows = np.max([pairs.row_of_atom[graph.spans[name]][edges] for name in relations], axis=0)
    return Check.of("swap", answers.unit[rows], np.array(list(map(flips, edges[firsts].tolist())), bool)[pattern])


def _triples(answers: Answers, pairs: PairGraph, relation: str) -> Check:
    """Triples whose three pairs are decided. One fails if it is a cycle, or has just two matches."""
    graph, span = pairs.rules.graph, pairs.rules.graph.spans[relation]
    sides = tuple(Atom(relation, tuple(pair)) for pair in ("xy", "yz", "xz"))
    triples = pairs.rules.joiner.instances(Rule(f"transitive({relation})", Op("&", sides)))
    edges = triples.atoms[(np.diff(triples.places) > 0).all(1)] - span.start
    believed = pairs.by_atom(answers.believed)[span]
    margins = np.where(believed == NEITHER, 0, pairs.by_atom(answers.lean)[span] - 0.5)
    if relation in traits_of(pairs.rule_base, with_soft=True).equivalences:
        outcomes = np.sign(margins + margins[graph.reverses])[edges]
        fails = (outcomes > 0).sum(1) == 2
    else:
        has_winner = _has_winner(pairs, believed, relation)
        if tie := traits_of(pairs.rule_base, with_soft=True).tie_of(relation):  # Neither a win nor a tie is a loss.
            tied = pairs.by_atom(answers.believed)[graph.spans[tie]]
            has_lost = (believed == NO) & (tied == NO)
            margins, has_winner = margins * (tied != YES), has_winner | has_lost | has_lost[graph.reverses]
        outcomes = (np.sign((margins - margins[graph.reverses]).round(9)) * has_winner)[edges]
        fails = np.abs(outcomes @ [1, 1, -1]) == 3
    decided = (outcomes != 0).all(1)
    rows = np.maximum(pairs.row_of_atom[span], pairs.row_of_atom[span][graph.reverses])
    return Check.of("triples", answers.unit[rows[edges[decided, 0]]], fails[decided])


def _has_winner(pairs: PairGraph, believed: np.ndarray, relation: str) -> np.ndarray:
    """For each edge, False where the answers may be a tie: no "yes" in a partial order, or no "no" in a weak one."""
    graph, traits = pairs.rules.graph, traits_of(pairs.rule_base, with_soft=True)
    if relation in traits.total and relation in traits.asymmetric:
        return np.ones(len(graph.sources), bool)
    decides = believed == (YES if relation in traits.asymmetric else NO)
    return decides | decides[graph.reverses]


def _labelled_pairs(answers: Answers) -> Check:
    """A pair is right where all its labelled answers are. Its two ways count apart, as do unconnected relations."""
    keys = answers.layout.keys
    rows = np.flatnonzero((answers.truth != NEITHER) & keys.object.apply(bool))
    part = keys.predicate.map(lambda name: answers.layout.rule_base.connected(name)[0])
    firsts, label = numbered(*(column.codes[rows] for column in (keys.group, keys.subject, keys.object, part)))
    is_wrong = np.bincount(label, answers.believed[rows] != answers.truth[rows], len(firsts)) > 0
    return Check.of("pair_accuracy", answers.unit[rows[firsts]], is_wrong)
