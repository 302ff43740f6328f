"""The scorer for the records of two tables: it finds each one's candidates, and the log-odds that they match."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack
from scipy.special import expit

from loco_ray.data.record_tables import Known, Records
from loco_ray.logic.matchings import edge_probabilities
from loco_ray.progress import Bar

CANDIDATES = 10
_CELLS_AT_ONCE = 2**24
_PAIRS_AT_ONCE = 20_000
_FOLD = 64
_MOST_CHARACTERS = 1000
_UNTUNED = np.array([6.0, 6.0, 6.0, -9.0])
"""The weight of each similarity, and a constant: the odds are even where their mean is a half."""
_FIRMNESS = 0.1
_LONGEST_STEP = 3
_ROUNDS = 20


class Candidates(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    similarities: np.ndarray
    """[pairs, 3]: cosines of the texts' vectors, of their trigrams, and of the whole records' trigrams."""

    def ends(self, sides: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that are in one pair at most."""
        return self.left, self.right if "object" in sides else np.arange(len(self.right))


def find_candidates(left: Records, right: Records, vectors: np.ndarray, known: Known) -> Candidates:
    """The known pairs, and then each left record's nearest. `vectors` has the left records, then the right ones."""
    size, texts, wholes = len(left.ids), [*left.texts, *right.texts], [*left.wholes, *right.wholes]
    of_texts = _trigrams(texts)
    of_wholes = of_texts if wholes == texts else _trigrams(wholes)
    points = np.hstack([vectors, _sketch(of_texts, of_wholes, vectors.shape[1])], dtype=np.float32)
    is_filled = np.array(list(map(bool, wholes)))
    lefts, rights = np.flatnonzero(is_filled[:size]), np.flatnonzero(is_filled[size:])
    near = rights[nearest(points[lefts], points[size + rights], CANDIDATES)]
    found = np.repeat(lefts, near.shape[1]) * len(right.ids) + near.ravel()
    given = np.array([one * len(right.ids) + other for one, other in known], int)
    first, second = np.divmod(np.concatenate([given, np.setdiff1d(found, given)]), len(right.ids))
    similarities = np.zeros((len(first), 3))
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        for column, rows in enumerate((vectors, of_texts, of_wholes)):
            similarities[part, column] = (rows[first[part]] * rows[size + second[part]]).sum(1)
    return Candidates(first, second, similarities)


def match_log_odds(pairs: Candidates, known: Known, sides: Collection[str], sizes: tuple[int, int]) -> np.ndarray:
    """Each pair's log-odds against its two records having no match.

    The weights are fitted to the known pairs, and then in turns with the matches that they and the rule make likely.
    """
    inputs = np.column_stack([pairs.similarities, np.ones(len(pairs.left))])
    weights, bonus, is_settled = _UNTUNED, 0.0, _settled(pairs, known, sides)
    for counts in [is_settled] * (_ROUNDS * bool(known)) + [np.ones(len(inputs))] * _ROUNDS:
        chances, p = chances_of(pairs, inputs @ weights + bonus, known, sides), expit(inputs @ weights)
        curvature = inputs.T * (counts * p * (1 - p)) @ inputs + _FIRMNESS * np.eye(len(weights))
        step = np.linalg.solve(curvature, inputs.T @ (counts * (chances - p)) - _FIRMNESS * (weights - _UNTUNED))
        weights = weights + step / max(1, np.abs(step).max() / _LONGEST_STEP)
        # The fewer records are left over, the less likely it is that these two are.
        bonus = sum(np.log((size + 1) / (size + 1 - chances.sum())) for size in sizes[: 1 + ("object" in sides)])
    return inputs @ weights + bonus


def chances_of(pairs: Candidates, log_odds: np.ndarray, known: Known, sides: Collection[str]) -> np.ndarray:
    """The probability of each pair, given the rule and the known pairs."""
    chances = edge_probabilities(*pairs.ends(sides), np.where(_settled(pairs, known, sides), -np.inf, log_odds))
    chances[: len(known)] = list(known.values())
    return chances


def _settled(pairs: Candidates, known: Known, sides: Collection[str]) -> np.ndarray:
    """Which pairs are known, or are ruled out by a known match."""
    matched, (left, right) = np.flatnonzero(list(known.values())), pairs.ends(sides)
    return np.isin(left, left[matched]) | np.isin(right, right[matched]) | (np.arange(len(left)) < len(known))


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """[queries, count]: the points with the highest products. Only a few queries' products are held at once."""
    if len(points) <= count:
        return np.tile(np.arange(len(points)), (len(queries), 1))
    # The best lie in the columns, of a folded row, that have the highest maxima. That spares sorting whole rows.
    width = max(count, -(-len(points) // _FOLD))
    step = max(1, min(len(queries), _CELLS_AT_ONCE // (width * _FOLD)))
    products, found = np.full((step, _FOLD * width), -np.inf, np.float32), np.zeros((len(queries), count), int)
    with Bar("Finding candidates" if len(queries) > step else "", len(queries), "records") as bar:
        for start in range(0, len(queries), step):
            own = products[: len(queries) - start]
            np.matmul(queries[start : start + step], points.T, out=own[:, : len(points)])
            columns = own.reshape(len(own), _FOLD, width).max(1).argpartition(-count)[:, -count:]
            places = (columns[:, :, None] + width * np.arange(_FOLD)).reshape(len(own), -1)
            best = np.take_along_axis(own, places, 1).argpartition(-count)[:, -count:]
            found[start : start + step] = np.take_along_axis(places, best, 1)
            bar.advance(len(own))
    return found


def _trigrams(texts: Sequence[str]) -> Any:
    """TF-IDF. Accents and punctuation are dropped, since one table's `PS-LX350H` is another's `PSLX350H`."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def plain(text: str) -> str:
        return re.sub(r"[^\w\s]", "", unicodedata.normalize("NFKD", text[:_MOST_CHARACTERS].casefold())).strip() or "?"

    vectorizer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 3), preprocessor=plain, sublinear_tf=True, dtype=np.float32
    )
    return csr_array(vectorizer.fit_transform(texts))


def _sketch(of_texts: Any, of_wholes: Any, width: int) -> np.ndarray:
    """Short dense rows whose products are near the sums of the two sparse ones'."""
    rows, random = hstack([of_texts, of_wholes], format="csr"), np.random.default_rng(0)
    count = rows.shape[1]
    signs = random.choice(np.array([-1, 1], np.float32), count)
    return (rows @ coo_array((signs, (np.arange(count), random.integers(width, size=count))), (count, width))).toarray()
