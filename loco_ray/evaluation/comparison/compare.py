"""Sets runs against the first of them, on the data that they were all evaluated on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from loco_ray.data.tables import with_gaps
from loco_ray.errors import InputError
from loco_ray.evaluation.comparison.bootstrap import (
    CONFIDENCE,
    RESAMPLES,
    SEED,
    Compared,
    Difference,
    compare_predicates,
    compare_ratios,
)
from loco_ray.evaluation.comparison.runs import Run
from loco_ray.evaluation.comparison.tallies import Tally
from loco_ray.evaluation.metrics import SCORE_KEYS
from loco_ray.records import EVERY_SUBJECT

FORMAT_VERSION = 1
_LOWER_IS_BETTER = {"contradiction_rate"}
_FEW_UNITS = 10
_DIFFERENCES = {
    "rules": "their rules differ",
    "facts": "their evaluated facts differ",
    "sentences": "the sentences put to the model differ (evaluation.unlabelled=0 asks only those that have a fact)",
    "texts": "their items' texts differ",
    "questions": "their questions differ",
    "problems": "their problems differ",
    "rewrites": "their rewrites differ (these depend on the seed and on the symmetry settings)",
}


def compare_runs(runs: Sequence[Run]) -> dict[str, Any]:
    warnings = [f"{run.label} {what}, so its consistency means little." for run in runs for what in run.warnings]

    def section(what: str, unit: str, tallies: list[Tally | None]) -> dict[str, Any] | None:
        present = [tally for tally in tallies if tally]
        if len(present) < len(runs):
            if present:
                warnings.append(f"{runs[tallies.index(None)].label} has no results on {what}, so that is left out.")
            return None
        for run, tally in zip(runs[1:], present[1:], strict=True):
            if differences := _what_differs(present[0], tally, unit):
                cause = "; ".join(differences)
                raise InputError(f"{runs[0].label} and {run.label} cannot be compared on {what}: {cause}.")
        measured = _measure(present, unit)
        if measured[unit] < _FEW_UNITS:
            warnings.append(
                f"{what} has too few {_plural(present[0], unit)} ({measured[unit]}) for the intervals to be trusted."
            )
        return measured

    rules = section("the rule base", "subjects", [run.rules for run in runs])
    older = [run.label for run in runs if run.rules and run.rules.per_predicate is None]
    if rules and older:
        warnings.append(f"{older[0]} was stored without counts by predicate, so macro_f1 is left out.")
    problems = {
        name: measured
        for name in dict.fromkeys(name for run in runs for name in run.problems)
        if (measured := section(f"the problem set {name}", "stories", [run.problems.get(name) for run in runs]))
    }
    if not rules and not problems:
        held = "; ".join(
            f"{run.label} on {', '.join(['a rule base'] * bool(run.rules) + [*run.problems])}" for run in runs
        )
        raise InputError(f"the runs were evaluated on different data: {held}.")
    return {
        "format_version": FORMAT_VERSION,
        "runs": [{"run": run.source, "stage": run.stage} for run in runs],
        "bootstrap": {"resamples": RESAMPLES, "seed": SEED, "confidence": CONFIDENCE},
        "rules": rules,
        "problems": problems,
        "warnings": warnings,
    }


def _plural(tally: Tally, unit: str) -> str:
    return f"{tally.unit}s" if tally.unit else unit


def _what_differs(first: Tally, other: Tally, unit: str) -> list[str]:
    changed = [key for key in _DIFFERENCES if first.hashes.get(key) != other.hashes.get(key)]
    if first.units != other.units:
        odd = sorted(set(first.units) ^ set(other.units))
        example = f", such as {odd[0]!r}," if unit == "subjects" and odd else ""
        sizes = f"they have {len(first.units):,} and {len(other.units):,} {_plural(first, unit)}"
        return [_DIFFERENCES[key] for key in changed if key == "rules"] + [
            f"{sizes}, of which {len(odd):,}{example} only in one"
        ]
    if "problems" in changed:  # Other problems have other rewrites, of course.
        changed = ["problems"]
    return [_DIFFERENCES[key] for key in changed]


def _measure(tallies: list[Tally], unit: str) -> dict[str, Any]:
    keys = list(tallies[0].metrics)
    counts = np.stack([np.stack([tally.metrics[key] for key in keys], axis=1) for tally in tallies], axis=1)
    # Rows about plain propositions belong to no subject.
    fixed = [name == EVERY_SUBJECT for name in tallies[0].units]
    compared = dict(zip(keys, compare_ratios(counts, fixed), strict=True))
    measured: dict[str, Any] = {unit: fixed.count(False), "metrics": {}}
    if tallies[0].unit:
        measured["unit"] = tallies[0].unit
    outcomes = [tally.per_predicate for tally in tallies if tally.per_predicate is not None]
    if len(outcomes) == len(tallies):
        compared["macro_f1"], by_predicate = compare_predicates(outcomes, fixed)
        compared = {key: compared[key] for key in SCORE_KEYS if key in compared}
        measured["per_predicate"] = {name: {"f1": _entry("f1", each)} for name, each in by_predicate.items()}
    measured["metrics"] = {key: _entry(key, each) for key, each in compared.items()}
    return measured


def _entry(key: str, compared: Compared) -> dict[str, Any]:
    return {
        "values": with_gaps(compared.values),
        "differences": [None, *(_judged(key, difference) for difference in compared.differences)],
    }


def _judged(key: str, difference: Difference) -> dict[str, Any]:
    _, low, high = difference
    verdict = None
    if low == high == 0:
        verdict = "same"
    elif low is not None and high is not None:
        verdict = "unclear" if low <= 0 <= high else "better" if (high < 0) == (key in _LOWER_IS_BETTER) else "worse"
    return difference._asdict() | {"verdict": verdict}
