"""A job's last screen: what happened and what to do next, in three sentences."""

import shlex
from collections.abc import Mapping
from textwrap import fill
from typing import Any

from loco_ray.reporting.html.scores import Card, cards, number

_WIDTH = 100
_STAGES = {
    "base": "before tuning",
    "tuned": "after tuning",
    "corrected": "after correction",
    "hosted": "for the hosted model",
}


def job_summary(results: Mapping[str, Any], command: str) -> str:
    folder = shlex.quote(results["output_dir"])
    if not (stages := results["stages"]):
        done = "The training data is ready" if command == "prepare" else "The model is tuned"
        following = "train" if command == "prepare" else "evaluate"
        return f"{done}, in {folder}.\nNext, give the same config to `loco-ray {following}`, with output_dir={folder}."
    headline = list(cards(stages, results.get("baselines", {})))
    # The report's first figure is about being right, and its last about being consistent.
    sentences = [_in_words(card, "tuned" in stages) for card in headline[:1] + headline[1:][-1:]]
    return "\n".join([*(fill(sentence, _WIDTH) for sentence in sentences), _next_step(results, folder)])


def _in_words(card: Card, is_tuned: bool) -> str:
    names = _STAGES if is_tuned else _STAGES | {"base": "as the model is"}
    *earlier, last = (
        f"{number(value)} {names.get(stage) or stage.replace('corrected_', 'after ')}"
        for stage, value in card.values.items()
    )
    values = f"{', '.join(earlier)} and {last}" if earlier else last
    naive = "" if card.baseline is None else f", where a baseline that knows nothing has {number(card.baseline)}"
    return f"{card.term.label}: {values}{naive}."


def _next_step(results: Mapping[str, Any], folder: str) -> str:
    read = f"Read {results['output_dir']}/report.html for every figure and contradiction"
    if "tuned" not in results["stages"]:
        return f"{read}, then tune the model with `loco-ray run`."
    if "baselines" not in results or "constant" in results["baselines"]:
        return f"{read}, then ask new questions:\n  loco-ray predict --questions FILE --run {folder} --out answers.csv"
    return f"{read}, then label new items:\n  loco-ray predict ITEMS --run {folder} --out labels.csv"
