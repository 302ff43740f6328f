"""`Probe`: a head on fixed vectors, which is fitted in a moment, and so can be fitted many times."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax
from threadpoolctl import ThreadpoolController

from loco_ray.inference.solver import Solver
from loco_ray.model.vectors import Vectors, unit
from loco_ray.records import Case
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Scored, as_beliefs

FOLDS = 5
_WORDING_SCALE, _WORDING_BIAS = 10.0, -3.0
_SOFTENING = 0.3  # Of a model's own log-odds, which are far too sure.
_PULL_TO_START = 0.05
_CERTAIN = 20.0
_OF_A_GUESS = 0.3
"""What a guess or a coarse label counts for, beside a full label."""
_MOST_ROWS, _MOST_CELLS = 20_000, 20_000_000
_MOST_DENSE = 256
_CELLS_TO_SOLVE = 200_000
_WORTH_THREADS = 10**9
"""Multiplications in one product."""
_thread_pools = cache(ThreadpoolController)


class Probe:
    """It chooses among *outcomes*: whole sets of labels that obey the rules.

    They are those of the labelled items, one for each predicate, and the solver's answers for a sample of the rest.
    An outcome's score is the sum of its labels' log-odds, so one that no item has yet can still be the likeliest.
    """

    def __init__(
        self, vectors: Vectors, facts: Sequence[Mapping[str, bool]], rule_base: RuleBase, solver: Solver, seed: int = 0
    ) -> None:
        """`facts` has each row's, which may be none."""
        self._names, self._solver, self.seed = list(rule_base.predicates), solver, seed
        shares = _shares_of_wordings(rule_base)
        self.classes = round(shares.sum())
        """Those with no finer class under them."""
        self.vectors, self.start = self._starting_point(vectors, shares)
        self.pull = _PULL_TO_START
        self.has_facts = np.array([bool(known) for known in facts])
        distinct = {id(known): known for known in facts}  # Items with the same labels share one object of facts.
        places = {key: place for place, key in enumerate(distinct)}
        self._kind = np.array([places[id(known)] for known in facts])
        signs = [
            [{True: 1, False: -1, None: 0}[known.get(name)] for name in self._names] for known in distinct.values()
        ]
        self._signs = np.array(signs, np.float32)
        self.outcomes = np.zeros((0, len(self._names)), np.float32)
        self._add_outcomes(np.vstack([self._signs, np.eye(len(self._names))]) * _CERTAIN - 1 / len(self._names))
        sample = self.sample(np.arange(len(facts)), _CELLS_TO_SOLVE // len(self._names) + 1)
        self._add_outcomes(self.vectors[sample] @ self.fit(np.flatnonzero(self.has_facts)).T)

    def allowed(self, rows: np.ndarray) -> np.ndarray:
        """[rows, outcomes]: which agree with each row's facts."""
        return self._allowed[self._kind[rows]]

    @property
    def truth(self) -> np.ndarray:
        """Each row's outcome, or -1 where its facts leave a choice."""
        only = np.where(self._allowed.sum(1) == 1, self._allowed.argmax(1), -1)
        return np.where(self.has_facts, only[self._kind], -1)

    def labels(self, outcome: int) -> list[str]:
        return [self._names[column] for column in np.flatnonzero(self.outcomes[outcome])]

    def sample(self, rows: np.ndarray, most: int | None = None) -> np.ndarray:
        """At most so many of the rows, in order. By default, as many as are quick to fit on."""
        most = most or min(_MOST_ROWS, _MOST_CELLS // max(self.outcomes.shape))
        return rows if len(rows) <= most else np.sort(np.random.default_rng(self.seed).choice(rows, most, False))

    def folds(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit on and those held out, for each fold. Each outcome is spread evenly over the folds."""
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        ordered = shuffled[np.argsort(self.truth[shuffled], kind="stable")]
        for fold in range(min(FOLDS, len(rows))):
            yield np.setdiff1d(rows, ordered[fold::FOLDS]), ordered[fold::FOLDS]

    def fit(self, rows: np.ndarray, guesses: Mapping[int, int] | None = None) -> np.ndarray:
        """The weights that best give these rows' facts, and the outcomes that are guessed for other rows."""
        guesses = guesses or {}
        rows = self.sample(np.setdiff1d(rows, list(guesses)))
        targets = self.allowed(rows).astype(np.float32)
        if (is_coarse := self.truth[rows] < 0).any():
            # Left free, the rows of a coarse label would all drift to whichever finer one leads early on.
            targets = self.given_facts(self.fit(rows[~is_coarse], guesses), rows)
        guessed = np.array(list(guesses.values()), int)[:, None] == np.arange(len(self.outcomes))
        wanted = np.vstack([targets, guessed]) @ self._sums
        vectors = self.vectors[np.concatenate([rows, list(guesses)]).astype(int)]
        counts = np.concatenate([np.where(is_coarse, _OF_A_GUESS, 1), np.full(len(guesses), _OF_A_GUESS)])
        counts = counts.astype(np.float32)

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            change = flat.reshape(self.start.shape).astype(np.float32)
            log_odds = vectors @ (self.start + change).T
            shares, log_totals = _normalised(log_odds @ self._sums.T)
            gradient = ((shares @ self._sums - wanted) * counts[:, None]).T @ vectors + self.pull * change
            total = counts @ (log_totals - (wanted * log_odds).sum(1)) + self.pull / 2 * np.square(change).sum()
            return float(total), gradient.ravel().astype(float)

        if not len(vectors):
            return self.start
        options = {"maxiter": 15 if guesses else 30, "maxcor": 5}
        # NumPy and SciPy each bring a pool of threads, and in turns this short the two only hold each other up.
        with _thread_pools().limit(limits=1 if len(vectors) * self.start.size < _WORTH_THREADS else None):
            best = minimize(loss, np.zeros(self.start.size), jac=True, method="L-BFGS-B", options=options)
        return self.start + best.x.reshape(self.start.shape).astype(np.float32)

    def probabilities(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[rows, outcomes], whatever their facts say."""
        return softmax(self.vectors[rows] @ weights.T @ self._sums.T, 1)

    def given_facts(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return within(self.probabilities(weights, rows), self.allowed(rows))

    def _starting_point(self, given: Vectors, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors and the first weights. A last column holds the bias."""
        texts, weights, bias = given.texts, _SOFTENING * given.weights, _SOFTENING * given.bias
        if given.are_wordings:  # Without what all have in common, no class is near to every text.
            nearest = (texts @ weights[shares > 0].T).argmax(1)  # By class, or the commonest would be taken away.
            texts = unit(texts - np.average(texts, 0, 1 / np.bincount(nearest)[nearest].astype(np.float32)))
            weights = _WORDING_SCALE * shares[:, None] * unit(weights - np.average(weights, 0, shares + 1e-9))
            bias = _WORDING_BIAS * shares - 0.01
        columns = np.column_stack([texts, np.ones(len(texts), np.float32)]), np.column_stack([weights, bias])
        return columns[0].astype(np.float32), columns[1].astype(np.float32)

    def _add_outcomes(self, log_odds: np.ndarray) -> None:
        found: list[np.ndarray] = [self.outcomes]
        size = _CELLS_TO_SOLVE // len(self._names) + 1
        for part in (log_odds[start : start + size] for start in range(0, len(log_odds), size)):
            scores = [Scored(Case.about(str(number)), self._names, row) for number, row in enumerate(part)]
            found.append(self._solver.solve(as_beliefs(None, scores), 0, explains=False).answers.reshape(part.shape))
        # Facts that settle everything are an outcome, even if a soft rule speaks against them.
        found.append(self._signs[self._signs.all(1)] > 0)
        distinct = {row.tobytes(): row for row in np.vstack(found).astype(bool)}
        self.outcomes = np.array(list(distinct.values()), np.float32)
        self._sums = csr_array(self.outcomes) if len(self._names) > _MOST_DENSE else self.outcomes
        self._allowed = self._signs @ (2 * self.outcomes - 1).T == np.abs(self._signs).sum(1, keepdims=True)


def within(probabilities: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each row's probabilities, given that its outcome is an allowed one."""
    kept = (probabilities + 1e-12) * allowed
    return kept / kept.sum(1, keepdims=True).clip(1e-12)


def _shares_of_wordings(rule_base: RuleBase) -> np.ndarray:
    """How much each predicate's words count. A class with finer ones under it leaves it all to them."""
    theory = ground(rule_base, ANY_SUBJECT).theory
    possible = [name for name in rule_base.predicates if theory.allows({name: True})]
    implied = {name: {each for each, value in theory.forced({name: True}).items() if value} for name in possible}
    above = {each for name in possible for each in implied[name] if name not in implied.get(each, ())}
    alike = Counter(frozenset(implied[name]) for name in possible)
    shares = {name: 1 / alike[frozenset(implied[name])] for name in possible if name not in above}
    return np.array([shares.get(name, 0.0) for name in rule_base.predicates])


def _normalised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax of each row, and the log of what it was divided by."""
    highest = scores.max(1, keepdims=True)
    shares = np.exp((scores - highest).clip(-60))  # Smaller numbers are slow to compute with.
    total = shares.sum(1, keepdims=True)
    return shares / total, (np.log(total) + highest)[:, 0]
