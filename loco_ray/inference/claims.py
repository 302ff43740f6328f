"""What the NLI correctors share: the claims that answers make, and cached judgements on pairs of them."""

import math
import random
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loco_ray.config.correction import CorrectionConfig
from loco_ray.english import templates
from loco_ray.errors import InputError, located
from loco_ray.io.files import default_cache_dir, hash_json
from loco_ray.io.storage import Location
from loco_ray.records import Belief
from loco_ray.rules.formats.beliefbank import derive_predicate
from loco_ray.rules.rulebase import RuleBase

Pair = tuple[str, str]
"""A premise and a hypothesis."""
Judge = Callable[[Sequence[Pair]], np.ndarray]
"""Pairs in; [pairs, 2] out: the probabilities of entailment and of contradiction."""

_CACHE_VERSION = 1
_PAIRS_PER_COMMIT = 2048


class Claim(NamedTuple):
    """A belief as the papers take it: from the affirmative sentence alone."""

    belief: Belief
    sentence: str

    @property
    def leaning(self) -> bool:
        return self.belief.believed if self.belief.known else self.belief.p > 0.5

    @property
    def log_odds(self) -> float:
        p = float(self.leaning) if self.belief.known else self.belief.p
        return replace(self.belief, p=p, p_negated=None).log_odds

    def answered(self, answer: bool, reason: str) -> Belief:
        if self.belief.known:
            return self.belief
        return replace(self.belief, answer=answer, abstained=False, posterior=None, reason=reason)


def claim_batches(
    beliefs: Sequence[Belief], rule_base: RuleBase | None, config: CorrectionConfig
) -> Iterator[list[Claim]]:
    """The sets of answers that are compared with each other, whatever the order of the table's rows."""
    ordered = sorted(beliefs, key=lambda belief: belief.row)
    for related in [ordered] if config.across_subjects and ordered else _by_linked_subjects(ordered):
        for batch in _dealt(related, config.batch):
            yield [Claim(belief, _sentence(belief, rule_base)) for belief in batch]


def _by_linked_subjects(beliefs: Sequence[Belief]) -> list[list[Belief]]:
    """Each subject's beliefs, joined with those of the subjects that a belief about a relation links it to."""
    from scipy.cluster.hierarchy import DisjointSet  # It is slow to import.

    entities = DisjointSet((belief.group, name) for belief in beliefs for name in belief.row.arguments)
    for belief in beliefs:
        if belief.object:
            entities.merge((belief.group, belief.subject), (belief.group, belief.object))
    linked = defaultdict(list)
    for belief in beliefs:
        linked[entities[belief.group, belief.subject]].append(belief)
    return list(linked.values())


def _dealt(beliefs: list[Belief], most: int) -> list[list[Belief]]:
    """Random batches of about even size, as the work is quadratic. Beliefs about one pair stay together."""
    if len(beliefs) <= most:
        return [beliefs]
    size = math.ceil(len(beliefs) / math.ceil(len(beliefs) / most))
    bundles = defaultdict(list)
    for belief in beliefs:
        bundles[belief.row.pair if belief.object else belief.row].append(belief)
    batches: list[list[Belief]] = []
    for bundle in random.Random(0).sample(list(bundles.values()), len(bundles)):
        if not batches or len(batches[-1]) + len(bundle) > size:
            batches.append([])
        batches[-1] += bundle
    return batches


def relation_matrix(judge: Judge, claims: Sequence[Claim]) -> np.ndarray:
    """[premise, hypothesis, 2], with zeros on the diagonal.

    No negated sentence is judged, because NLI models mostly take any two of them for a contradiction.
    """
    sentences = [claim.sentence for claim in claims]
    apart = ~np.eye(len(sentences), dtype=bool)
    matrix = np.zeros((*apart.shape, 2))
    matrix[apart] = judge([(sentences[premise], sentences[hypothesis]) for premise, hypothesis in np.argwhere(apart)])
    return matrix


class CachedJudge:
    """Asks the model about each pair once, in this job and in later ones."""

    def __init__(self, judge: Judge, cache_dir: Location, model: str, revision: str) -> None:
        self._judge, self._known = judge, dict[Pair, tuple[float, float]]()
        folder = cache_dir if isinstance(cache_dir, Path) else default_cache_dir()  # SQLite needs a disk.
        self._path = folder / "nli" / f"{hash_json([_CACHE_VERSION, model, revision])}.sqlite"

    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        if missing := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            try:
                self._learn(missing)
            except sqlite3.DatabaseError as error:
                cause = f"the NLI cache is unusable: {error}. Delete it, or choose another cache_dir."
                raise located(self._path, None, cause) from None
        return np.array([self._known[pair] for pair in pairs]).reshape(-1, 2)

    def _learn(self, pairs: list[Pair]) -> None:
        with suppress(OSError):  # SQLite reports a folder that could not be made.
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS relations"
                " (premise, hypothesis, entails, contradicts, PRIMARY KEY (premise, hypothesis)) WITHOUT ROWID"
            )
            query = "SELECT entails, contradicts FROM relations WHERE premise = ? AND hypothesis = ?"
            self._known |= {pair: row for pair in pairs if (row := store.execute(query, pair).fetchone())}
            new = [pair for pair in pairs if pair not in self._known]
            for chunk in (new[start : start + _PAIRS_PER_COMMIT] for start in range(0, len(new), _PAIRS_PER_COMMIT)):
                judged = dict(zip(chunk, map(tuple, self._judge(chunk).tolist()), strict=True))
                with store:
                    rows = [(*pair, *relation) for pair, relation in judged.items()]
                    store.executemany("INSERT OR REPLACE INTO relations VALUES (?, ?, ?, ?)", rows)
                self._known |= judged


def _sentence(belief: Belief, rule_base: RuleBase | None) -> str:
    if rule_base:
        return rule_base.say(belief.row.arguments, belief.predicate)
    if belief.text:
        return belief.text
    if belief.subject and not belief.object and (predicate := derive_predicate(belief.predicate)):
        return templates.fill(predicate.text, belief.subject)
    raise InputError(
        f"the NLI model needs a sentence for {belief.predicate!r} of {belief.subject!r}. "
        "Give the rule base, or add a 'text' column to the beliefs."
    )
