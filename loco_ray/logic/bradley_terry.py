"""Bradley-Terry strengths: the log-odds that one node beats another is the difference of their strengths."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import LinearOperator, cg

PRIOR = 0.1
"""The precision of a normal prior on each strength. Without one, a node that never lost has no finite strength."""
_MOST_STEPS = 100
_LONGEST_STEP = 2


def differences(size: int, firsts: np.ndarray, seconds: np.ndarray) -> csr_array:
    """The matrix that takes a value for each node to each first's less its second's."""
    rows, signs = np.tile(np.arange(len(firsts)), 2), np.repeat([1.0, -1.0], len(firsts))
    return coo_array((signs, (rows, np.concatenate([firsts, seconds]))), (len(firsts), size)).tocsr()


def fitted_strengths(
    design: csr_array, wins: np.ndarray, games: np.ndarray, start: np.ndarray | None = None, tolerance: float = 1e-9
) -> np.ndarray:
    """The most probable value of each column, by Newton's method. Each row had so many `wins` in so many `games`."""
    values = np.zeros(design.shape[1]) if start is None else start
    turned, shape = design.T.tocsr(), (len(values), len(values))
    squares = turned.power(2)
    for _ in range(_MOST_STEPS):
        p = np.exp(-np.logaddexp(0, -(design @ values)))  # scipy.special is slow to import.
        weights = games * p * (1 - p)
        diagonal = squares @ weights + PRIOR
        curvature = LinearOperator(shape, lambda v, w=weights: turned @ (w * (design @ v)) + PRIOR * v, dtype=float)
        scaling = LinearOperator(shape, lambda v, d=diagonal: v / d, dtype=float)
        step = cg(curvature, turned @ (wins - games * p) - PRIOR * values, rtol=1e-3, M=scaling)[0]
        values = values + step / max(1, np.abs(design @ step).max(initial=0) / _LONGEST_STEP)
        if np.abs(step).max(initial=0) < tolerance:
            break
    return values
