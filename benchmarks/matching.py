"""`predict --against` with its defaults, on Abt-Buy and DBLP-ACM: F1 with the rule, and without."""

from pathlib import Path

import numpy as np

from benchmarks.common import Result
from loco_ray.config.data import ColumnsConfig
from loco_ray.data.record_tables import Records, known_in, open_known, open_records, records_of
from loco_ray.data.tables import Beliefs
from loco_ray.inference.matching import DEFAULT_ENCODER, Match, match
from loco_ray.rules.built_in import MATCHING
from loco_ray.runs.tuned import open_model

_SETS = {
    "abt_buy": ("Abt.csv", "Buy.csv", "abt_buy_perfectMapping.csv"),
    "dblp_acm": ("DBLP2.csv", "ACM.csv", "DBLP-ACM_perfectMapping.csv"),
}
_KEPT = {"whole": (1, 1), "half_of_the_second": (1, 0.5), "half_of_each": (0.5, 0.5)}
_KNOWN = 20


def measure(data: Path, rounds: int) -> Result:
    model, columns = open_model(None, DEFAULT_ENCODER, MATCHING), ColumnsConfig()
    result: Result = {}
    for name, (*files, answers) in _SETS.items():
        items, against = (open_records(data / "matching" / file, columns) for file in files)
        tables = records_of(items, against, columns)
        places = known_in(open_known(data / "matching" / answers), *tables, "match")
        truth = {(tables[0].ids[one], tables[1].ids[other]) for one, other in places}
        for cut, shares in _KEPT.items():
            random = np.random.default_rng(0)
            left, right = (
                _some(table, random.random(len(table.ids)) < kept) for table, kept in zip(tables, shares, strict=True)
            )
            true = [(one, other) for one, other in sorted(truth) if one in left.ids and other in right.ids]
            given = [true[place] for place in random.choice(len(true), _KNOWN, replace=False)]
            for facts in ([], given):
                known = {(left.ids.index(one), right.ids.index(other)): True for one, other in facts}
                matches, beliefs = match(model, left, right, known)
                found, sought = {each[:2] for each in matches if each.object} - set(facts), set(true) - set(facts)
                result[f"{name}_{cut}_f1{'_with_known' * bool(facts)}"] = (
                    2 * len(found & sought) / (len(found) + len(sought))
                )
                if not facts:
                    result |= {f"{name}_{cut}_{key}": value for key, value in _beside(matches, beliefs, sought).items()}
    return result


def _some(table: Records, kept: np.ndarray) -> Records:
    return Records(*([column[place] for place in np.flatnonzero(kept).tolist()] for column in table))


def _beside(matches: list[Match], beliefs: Beliefs, true: set[tuple[str, str]]) -> Result:
    """Without the rule, the threshold is the best one for these very labels, which flatters it."""
    pairs = [(row.subject.split(":")[-1], row.object.split(":")[-1]) for row in beliefs.keys.rows()]
    hits = np.array([pair in true for pair in pairs])[np.argsort(-beliefs.p, kind="stable")].cumsum()
    matched = {one for one, _ in true}
    are_right = [each[:2] in true if each.object else each.subject not in matched for each in matches]
    return {
        "f1_without_the_rule": float((2 * hits / (np.arange(1, len(hits) + 1) + len(true))).max()),
        "rows_right": float(np.mean(are_right)),
        "mean_confidence": float(np.mean([each.confidence or 0 for each in matches])),
    }
