"""The best assignment under hard and weighted formulas, by the RC2 solver."""

from collections.abc import Iterable, Mapping
from typing import Any

from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF

from loco_ray.logic.cnf import Encoder
from loco_ray.logic.formula import Formula, literal

# RC2 subtracts weights from each other and compares them with zero, which only integers survive.
_WEIGHT_UNITS = 1_000_000


def best_assignment(
    log_odds: Mapping[Any, float], hard: Iterable[Formula] = (), soft: Iterable[tuple[Formula, float]] = ()
) -> dict[Any, bool]:
    """Maximise the log-odds of the true variables plus the weights of the soft formulas that hold."""
    encoder, problem = Encoder(), WCNF()
    for formula in hard:
        problem.extend(encoder.clauses(formula))
    leanings = [(literal(variable, odds > 0), abs(odds)) for variable, odds in log_odds.items()]
    for formula, weight in [*leanings, *soft]:
        clauses = encoder.clauses(formula)
        if (units := round(weight * _WEIGHT_UNITS)) > 0:
            problem.append(clauses[0] if len(clauses) == 1 else [encoder.literal(formula)], weight=units)
    problem.extend(encoder.definitions)
    if not problem.soft:  # The stratified solver needs one soft clause to start from.
        problem.append([encoder.fresh()], weight=1)
    with RC2Stratified(problem, exhaust=True, minz=True) as solver:
        model = solver.compute()
    if model is None:
        raise ValueError("the hard formulas cannot all hold")
    true = set(model)
    return {variable: number in true for variable, number in encoder.ids.items()}
