"""The defaults that depend on the readout and on how many items there are. A key that the config sets is kept."""

from math import ceil
from typing import Any

from loco_ray.config.keys import with_defaults
from loco_ray.config.sections import Config
from loco_ray.model.hub import is_language_model
from loco_ray.pipeline.rule_data import RuleData
from loco_ray.progress import say

_HEAD_ITEMS_PER_STEP = 24
_HEAD_OTHERS_PER_STEP = 48
_HEAD_FEWEST_STEPS = 150
_HEAD_OTHERS_FOR_A_STEP = 60
"""So that training grows with the items that are not fully labelled, too."""
_ASK_ITEMS_PER_STEP = 4
_ASK_FEWEST_STEPS, _ASK_MOST_STEPS = 150, 2000
_MOST_EVALUATED = {"head": 500_000, "ask": 25_000}
"""Answers, which is items times predicates."""


def with_item_defaults(config: Config, data: RuleData) -> Config:
    """A job that asks about facts keeps the config's own defaults."""
    assert config.data
    readout = config.model.readout
    if data.groups or (readout == "ask" and not config.data.items):
        return config
    predicates = len(data.as_written.predicates)
    settled = sum(len(known) >= predicates for known in data.splits.train.values())
    others = len(data.splits.train) - settled
    defaults = _for_head(config, settled, others) if readout == "head" else _for_asking(settled or others)
    most = max(1, _MOST_EVALUATED[readout] // max(1, predicates))
    evaluated = len(getattr(data.splits, config.evaluation.split))
    if evaluated > most and "subjects" not in config.evaluation.model_fields_set:
        say(f"A sample of {most:,} of the {evaluated:,} items is evaluated. evaluation.subjects changes that.")
        defaults["evaluation.subjects"] = most
    return with_defaults(config, defaults)


def _for_head(config: Config, settled: int, others: int) -> dict[str, Any]:
    """A step takes the same number of fully labelled items, however many others come along."""
    budget = _HEAD_OTHERS_PER_STEP / min(_HEAD_ITEMS_PER_STEP, settled or _HEAD_ITEMS_PER_STEP)
    config = with_defaults(config, {"packing.residual_budget": budget})
    leading = max(1, settled or others)
    per_epoch = leading + min(others, config.packing.residual_budget * settled)
    per_step = round(per_epoch * min(1, _HEAD_ITEMS_PER_STEP / leading))
    if "packs_per_step" in config.train.model_fields_set:
        per_step = config.train.packs_per_step
    steps = max(_HEAD_FEWEST_STEPS, others / _HEAD_OTHERS_FOR_A_STEP)
    method = "lora" if is_language_model(config.model) or config.model.quantization else "full"
    if "method" in config.train.model_fields_set:
        method = config.train.method
    return {
        "packing.residual_budget": config.packing.residual_budget,
        "packing.negatives": 256,
        # At full weight, items with a coarse label all drift to whichever finer label leads early on.
        "packing.partial_weight": config.packing.unlabelled_weight if settled else 1.0,
        "train.method": method,
        "train.learning_rate": 6e-5 if method == "full" else 5e-4,
        "train.warmup": 0.1,
        "train.epochs": ceil(steps / ceil(per_epoch / per_step)),
        "train.packs_per_step": per_step,
        "train.packs_per_batch": min(per_step, _HEAD_ITEMS_PER_STEP + _HEAD_OTHERS_PER_STEP),
    }


def _for_asking(items: int) -> dict[str, Any]:
    """Each sentence costs a pass, so an item teaches what is true of it and a few things that are not."""
    return {
        "packing.statements": 64,
        "packing.negatives": 3,
        "train.epochs": ceil(_ASK_FEWEST_STEPS / ceil(max(1, items) / _ASK_ITEMS_PER_STEP)),
        "train.max_steps": _ASK_MOST_STEPS,
        "train.packs_per_step": _ASK_ITEMS_PER_STEP,
    }
