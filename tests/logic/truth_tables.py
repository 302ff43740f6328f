"""Random formulas and their truth tables, in code that shares nothing with the product.

A tree is a name, or a tuple of an operator and its operands.
"""

from itertools import product

import torch
from torch.nn.functional import logsigmoid

OPERATORS = {
    "~": lambda values: not values[0],
    "&": all,
    "|": any,
    "^": lambda values: sum(values) % 2 == 1,
    "->": lambda values: values[0] <= values[1],
    "<->": lambda values: values[0] == values[1],
    "exactly_one": lambda values: sum(values) == 1,
    "at_most_one": lambda values: sum(values) <= 1,
    "at_least_one": any,
}


def random_tree(rng, names, depth=3, operator=None):
    if operator is None and (depth == 0 or rng.random() < 0.25):
        return rng.choice(names)
    operator = operator or rng.choice(list(OPERATORS))
    arity = {"~": 1, "->": 2, "<->": 2}.get(operator) or rng.randint(1 if operator.isidentifier() else 2, 3)
    return (operator, *(random_tree(rng, names, depth - 1) for _ in range(arity)))


def text_of(tree):
    if isinstance(tree, str):
        return tree
    operator, parts = tree[0], [text_of(operand) for operand in tree[1:]]
    if operator.isidentifier():
        return f"{operator}({', '.join(parts)})"
    return f"~{parts[0]}" if operator == "~" else "(" + f" {operator} ".join(parts) + ")"


def names_in(tree):
    return {tree} if isinstance(tree, str) else set().union(*map(names_in, tree[1:]))


def is_true(tree, world):
    return world[tree] if isinstance(tree, str) else OPERATORS[tree[0]]([is_true(part, world) for part in tree[1:]])


def worlds(names):
    return [dict(zip(names, values, strict=True)) for values in product((False, True), repeat=len(names))]


def models(trees, names, known=None):
    agreeing = (world for world in worlds(names) if (known or {}).items() <= world.items())
    return [world for world in agreeing if all(is_true(tree, world) for tree in trees)]


def table_loss(tree, names, logits):
    """-log of the summed probability of the rows that make the tree true. `logits` is [..., names]."""
    signs = torch.tensor([[1 if world[name] else -1 for name in names] for world in models([tree], names)])
    return -logsigmoid(logits[..., None, :] * signs).sum(-1).logsumexp(-1)


def hard_formula(rng, variables=150):
    """A random 3-CNF, whose treewidth no compiler survives."""
    clauses = (
        " | ".join(f"{rng.choice(['', '~'])}v{number}" for number in rng.sample(range(variables), 3))
        for _ in range(3 * variables)
    )
    return " & ".join(f"({clause})" for clause in clauses)
