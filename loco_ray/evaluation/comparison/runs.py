"""Reads one stage of a run, for comparison."""

from collections.abc import Callable
from typing import NamedTuple

from loco_ray.errors import InputError, located, suggest
from loco_ray.evaluation.collapse import ignores_subject, one_answer
from loco_ray.evaluation.comparison.tallies import Tally, question_tally, story_tallies, subject_tally
from loco_ray.evaluation.subject_counts import FILE_NAME, read_subject_counts
from loco_ray.io.files import read_json, require_format
from loco_ray.io.storage import Location
from loco_ray.records import RUN_FORMAT

_DEFAULT_STAGES = ("tuned", "base", "hosted")


class Run(NamedTuple):
    source: str
    """A folder or an MLflow run's id or name, as the user wrote it."""
    stage: str
    rules: Tally | None
    problems: dict[str, Tally]
    warnings: list[str]

    @property
    def label(self) -> str:
        return f"{self.source}:{self.stage}"


def read_run(source: str, stage: str | None, fetch: Callable[[str], Location]) -> Run:
    """One stage of a run. `fetch` gives the place of one of its files, by its name in the run folder."""

    def required(name: str) -> Location:
        if not (path := fetch(name)).exists():
            raise InputError(f"{source} has no {name}. `loco-ray run` and `loco-ray evaluate` write it.")
        return path

    path = required("results.json")
    results = require_format(path, read_json(path), RUN_FORMAT)
    try:
        stages = results["stages"] | results.get("baselines", {})
        stage = stage or next((name for name in _DEFAULT_STAGES if name in stages), _DEFAULT_STAGES[0])
        if stage not in stages:
            known = ", ".join(stages) or "none"
            raise InputError(f"{source} has no stage {stage!r}.{suggest(stage, stages)} It has: {known}.")
        warnings = list(one_answer(stages[stage])) or list(ignores_subject(stages[stage]))
    except (AttributeError, KeyError, TypeError):
        raise located(path, None, "is damaged: it does not hold each stage's metrics.") from None

    rules = None
    if "f1" in stages[stage]:
        counts = read_subject_counts(path := required(FILE_NAME))
        if stage not in counts["stages"]:
            raise located(path, None, f"has no counts for the stage {stage!r}, which results.json has.")
        rules = subject_tally(counts, stage)
    problems = story_tallies(required(f"predictions/{stage}.csv")) if "problems" in stages[stage] else {}
    if "all_agree" in stages[stage] and stage in results["stages"]:
        problems = {"questions": question_tally(required(f"predictions/{stage}.csv"))}
    return Run(source, stage, rules, problems, warnings)
