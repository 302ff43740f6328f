"""Rule bases with relations, each rule also as plain Python, and every world that they allow."""

import random
from collections.abc import Callable
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

SENTENCES = {
    "better": "{x} is better than {y}.",
    "worse": "{x} is worse than {y}.",
    "same": "{x} is the same as {y}.",
    "correct": "{x} is correct.",
    "short": "{x} is short.",
    "polite": "{x} is polite.",
    "hard": "The question is hard.",
    "late": "It is late.",
}
ARITY = {"better": 2, "worse": 2, "same": 2, "correct": 1, "short": 1, "polite": 1, "hard": 0, "late": 0}


class Law(NamedTuple):
    text: str
    atoms: Callable
    """Its atoms for a tuple of entities."""
    holds: Callable
    """Of arrays, one for each of those."""
    tuples: Callable = permutations
    weight: float | None = None

    def instances(self, names):
        return [self.atoms(*chosen) for chosen in self.tuples(names, self.atoms.__code__.co_argcount)]

    def soft(self, weight):
        return self._replace(weight=weight)


def _both_ways(there, back):
    return lambda x, y: [(there, x, y), (back, y, x)]


def _transitive(name):
    return Law(
        f"transitive({name})", lambda x, y, z: [(name, x, y), (name, y, z), (name, x, z)], lambda a, b, c: ~(a & b) | c
    )


ONE_WINNER = Law("better(x, y) ^ better(y, x)", _both_ways("better", "better"), np.not_equal, combinations)
ASYMMETRIC = Law("asymmetric(better)", _both_ways("better", "better"), lambda a, b: ~(a & b), combinations)
INVERSE = Law("inverse(better, worse)", _both_ways("better", "worse"), np.equal)
SYMMETRIC = Law("symmetric(same)", _both_ways("same", "same"), np.equal, combinations)
TRANSITIVE, SAME_TRANSITIVE = _transitive("better"), _transitive("same")
CORRECT_WINS = Law(
    "correct(x) & ~correct(y) -> better(x, y)",
    lambda x, y: [("correct", x), ("correct", y), ("better", x, y)],
    lambda a, b, c: ~a | b | c,
)
ALIKE = Law(
    "same(x, y) & correct(x) -> correct(y)",
    lambda x, y: [("same", x, y), ("correct", x), ("correct", y)],
    lambda a, b, c: ~(a & b) | c,
)
ONE_IF_HARD = Law(
    "hard -> ~(correct(x) & correct(y))",
    lambda x, y: [("hard",), ("correct", x), ("correct", y)],
    lambda a, b, c: ~(a & b & c),
    combinations,
)

RULE_BASES = {
    "total order": [ONE_WINNER, TRANSITIVE],
    "partial order": [ASYMMETRIC, TRANSITIVE],
    "mixed and soft": [ONE_WINNER, TRANSITIVE, CORRECT_WINS.soft(2)],
    "soft transitivity": [ONE_WINNER, TRANSITIVE.soft(0.7), CORRECT_WINS, ONE_IF_HARD.soft(1.5)],
    "inverse": [ONE_WINNER, INVERSE, TRANSITIVE],
    "equivalence": [SYMMETRIC, SAME_TRANSITIVE, ALIKE.soft(1)],
}


def written(laws):
    """As a YAML file holds them."""
    used = {atom[0] for law in laws for atoms in law.instances("abc") for atom in atoms}
    rules = [{"rule": law.text, "weight": law.weight} if law.weight else law.text for law in laws]
    return {"predicates": {name: SENTENCES[name] for name in SENTENCES if name in used}, "rules": rules}


def all_atoms(laws, names):
    return [(name, *chosen) for name in written(laws)["predicates"] for chosen in permutations(names, ARITY[name])]


def worlds(laws, names):
    """By atom, its value in each world that the hard rules allow; and what each world earns from the soft ones."""
    columns, count = {}, 1
    hard = [(law, atoms) for law in laws if law.weight is None for atoms in law.instances(names)]
    for atom in sorted(all_atoms(laws, names), key=lambda atom: sorted(atom[1:], reverse=True)):
        columns = {other: np.tile(column, 2) for other, column in columns.items()}
        columns[atom] = np.repeat([False, True], count)
        allowed = np.ones(2 * count, bool)
        for law, atoms in hard:
            if atom in atoms and columns.keys() >= set(atoms):
                allowed &= law.holds(*map(columns.get, atoms))
        columns = {other: column[allowed] for other, column in columns.items()}
        count = allowed.sum()
    earned = np.zeros(count)
    for law in laws:
        for atoms in law.instances(names) if law.weight else ():
            earned += law.weight * law.holds(*map(columns.get, atoms))
    return columns, earned


def row(atom, group="", **more):
    predicate, subject, other, *_ = (*atom, "", "")
    return {"group": group, "subject": subject, "predicate": predicate, "object": other, **more}


def atom_of(belief):
    return (belief.predicate, *filter(None, (belief.subject, belief.object)))


def random_group(laws, seed, size=None):
    """Names, and a probability for most of their atoms."""
    rng = random.Random(seed)
    names = list("ABCDEFG"[: size or rng.randint(2, 5)])
    share = rng.choice([1, 1, 0.6])
    p = {atom: rng.uniform(0.02, 0.98) for atom in all_atoms(laws, names) if rng.random() < share}
    return sorted({name for atom in p for name in atom[1:]}), p
