"""Scoring in bfloat16 and int8, against lm-evaluation-harness in float32, with the answers that each changes."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, median

from benchmarks.common import MOST_CHANGED, Result, fast_types, race, ratio, silver_statements
from benchmarks.harness import SKIPPED, STATEMENTS, fastest_harness, harness_scores
from benchmarks.padded import MODEL, PROMPT, load_plain
from benchmarks.tuned import CONFIGS, tuned_run
from loco_ray.model.devices import default_device
from loco_ray.model.loading import load_scorer

_COMPARED = 2048


def measure(data: Path, rounds: int) -> Result:
    if not find_spec("lm_eval"):
        return SKIPPED
    if not (modes := fast_types()):
        return {"ratio": None, "skipped": "this processor has no instructions for bfloat16 or int8"}
    device = default_device().type
    run = tuned_run(CONFIGS / "beliefbank" / "cpu.yaml", f"data_dir={data.absolute()}", "train.epochs=1")
    scorers = {mode: load_scorer(MODEL.model_copy(update={"dtype": mode}), run / "adapter") for mode in modes}
    compared, statements = silver_statements(data, _COMPARED), silver_statements(data, STATEMENTS[device])
    expected = load_scorer(MODEL, run / "adapter").score(compared, PROMPT).p
    changed = {}
    for mode, scorer in scorers.items():
        pairs = zip(scorer.score(compared, PROMPT).p, expected, strict=True)
        changed[mode] = fmean((ours > 0.5) != (exact > 0.5) for ours, exact in pairs)
    sides = {mode: partial(scorer.score, statements, PROMPT) for mode, scorer in scorers.items()}
    harness = fastest_harness(*load_plain(), statements)
    seconds = race({**sides, "harness": partial(harness_scores, harness, statements)}, rounds)
    ratios = {mode: ratio(seconds["harness"], seconds[mode]) for mode in modes}
    best = max((mode for mode in modes if changed[mode] <= MOST_CHANGED), key=ratios.__getitem__, default=None)
    return {
        "ratio": ratios[best] if best else None,
        "mode": best,
        **{f"{mode}_ratio": ratios[mode] for mode in modes},
        **{f"{mode}_changed": changed[mode] for mode in modes},
        "baseline_per_second": len(statements) / median(seconds["harness"]),
    }
