"""Baselines: a table's statements, answered without thought."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from loco_ray.evaluation.answers import NEITHER, NO, YES, Answers
from loco_ray.evaluation.layout import PairGraph
from loco_ray.records import Atom, Facts, by_row
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.groups import EntityId
from loco_ray.rules.traits import backward, forward, traits_of


def baselines(
    answers: Answers, training: Facts | None = None, texts: Mapping[EntityId, str] = {}
) -> dict[str, Answers]:
    """Each baseline's answers, by its name. `texts` has those of the entities that relations join."""
    commonly_true = answers.by_predicate(answers.truth == YES) > answers.by_predicate(answers.truth == NO)
    commonest, yes = commonly_true[answers.predicate], np.ones(len(answers.truth), bool)
    found = {
        "always_yes": answers.answered(yes, yes),
        "always_no": answers.answered(~yes, ~yes),
        "ignore_subject": answers.answered(commonest, ~commonest),
    }
    if graph := answers.layout.graph:
        winners = _winners(answers, graph, texts, training)
        found |= {name: _answers(graph, found["ignore_subject"], source_wins) for name, source_wins in winners.items()}
    elif seen := Counter(fact for known in (training or {}).values() for fact in known.items()):
        looked_up = np.array([seen[name, True] >= seen[name, False] for name in answers.predicates], bool)
        found["lookup_table"] = answers.answered(looked_up[answers.predicate], ~looked_up[answers.predicate])
    return found


def _winners(
    answers: Answers, table: PairGraph, texts: Mapping[EntityId, str], training: Facts | None
) -> dict[str, dict[str, np.ndarray]]:
    """By baseline and by relation with winners, whether each edge's source wins: as the first, longer or stronger.

    Strengths are fitted to the `training` facts, or where there was no training, to the table's own answers.
    """
    if not (leads := traits_of(table.rule_base, with_soft=True).leads):
        return {}
    graph = table.rules.graph
    lengths = np.array([len(texts.get((entity.group, entity.name), "")) for entity in table.case.entities])
    winners = {"first_wins": dict.fromkeys(leads, np.ones(len(graph.sources), bool))}
    if lengths.any():
        winners["longer_wins"] = dict.fromkeys(leads, _higher(table, lengths))
    scores = {
        name: _own(answers, table, name) if training is None else _taught(table, name, training) for name in leads
    }
    if training is None or any(map(np.any, scores.values())):
        winners["entity_score"] = {name: _higher(table, each) for name, each in scores.items()}
    return winners


def _higher(table: PairGraph, scores: np.ndarray) -> np.ndarray:
    """For each edge, whether its source wins. Where the scores are equal it does, as under `first_wins`."""
    return scores[table.rules.graph.sources] >= scores[table.rules.graph.targets]


def _answers(table: PairGraph, otherwise: Answers, source_wins: Mapping[str, np.ndarray]) -> Answers:
    """The answers that follow from each winner. What the rules leave open is answered as `otherwise` does."""
    graph, traits = table.rules.graph, traits_of(table.rule_base, with_soft=True)
    values = table.by_atom(otherwise.believed) == 1
    for lead, wins in source_wins.items():
        for source_won in (True, False):
            forced = traits.forced({forward(lead): source_won, backward(lead): not source_won})
            for name in table.rule_base.relations:
                if name in table.rule_base.connected(lead) and forward(name) in forced:
                    values[graph.spans[name]][wins == source_won] = forced[forward(name)]
    believed = otherwise.believed.astype(bool)
    located = table.row_of_atom != ABSENT
    believed[table.row_of_atom[located]] = values[located]
    return otherwise.answered(believed, ~believed)


def _taught(table: PairGraph, relation: str, training: Facts) -> np.ndarray:
    from loco_ray.logic.orders import fitted_scores  # SciPy is slow to import.

    places = {(entity.group, entity.name): place for place, entity in enumerate(table.case.entities)}
    size = len(places)
    stated: dict[tuple[int, int], dict[Atom, bool]] = {}
    for row, value in by_row(training).items():
        if row.object and row.predicate in table.rule_base.connected(relation):
            first, second = (places.setdefault((row.group, name), len(places)) for name in row.arguments)
            stated.setdefault((first, second), {})[forward(row.predicate)] = value
    forced = map(traits_of(table.rule_base, with_soft=True).forced, stated.values())
    margins = [known.get(forward(relation), 0.5) - known.get(backward(relation), 0.5) for known in forced]
    sources, targets = np.array(list(stated), np.int64).reshape(-1, 2).T
    return fitted_scores(len(places), sources, targets, np.array(margins, float))[:size]


def _own(answers: Answers, table: PairGraph, relation: str) -> np.ndarray:
    from loco_ray.logic.orders import fitted_scores

    graph = table.rules.graph
    lean = table.by_atom(np.where(answers.believed == NEITHER, NEITHER, answers.lean))[graph.spans[relation]]
    return fitted_scores(graph.size, graph.sources[lean >= 0], graph.targets[lean >= 0], lean[lean >= 0] - 0.5)
