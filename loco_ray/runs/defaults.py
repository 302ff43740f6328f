"""The defaults that depend on the readout and on the size of the data. A key that the config sets is kept."""

from math import ceil, inf
from typing import Any, NamedTuple

from loco_ray.config.keys import with_defaults
from loco_ray.config.sections import Config
from loco_ray.model.hub import hidden_width, is_language_model
from loco_ray.progress import say
from loco_ray.runs.rule_data import RuleData

_HEAD_ITEMS_PER_STEP = 24
_HEAD_OTHERS_PER_STEP = 48
_WIDEST_SMALL_ENCODER = 512
_HEAD_OTHERS_FOR_A_STEP = 60
"""So that training grows with the items that are not fully labelled, too."""
_ASK_MOST_FACTS = 10_000
"""Up to this many facts about names are all taught, which takes about 2,500 steps."""
_ASK_ITEMS_PER_STEP = 4
_ASK_FEWEST_STEPS, _ASK_MOST_STEPS = 150, 2000
_MOST_EVALUATED = {"head": 500_000, "ask": 25_000, "nli": 25_000}
"""Answers, which is items times predicates."""


class _Pace(NamedTuple):
    learning_rate: float
    head_learning_rate: float = 3e-3
    frozen_layers: float = 0.0
    fewest_steps: int = 150


def with_data_defaults(config: Config, data: RuleData) -> Config:
    """The config with the defaults that suit the data, whether that came as facts or as items."""
    if data.groups:  # Their packs hold pairs, and are sampled already.
        return config
    predicates, train = len(data.as_written.predicates), data.splits.train.values()
    policy = data.as_written.policy
    settled = sum(policy.has_outcome(known) or len(policy.labels_in(known)) >= predicates for known in train)
    others = len(train) - settled
    defaults: dict[str, Any] = {}
    if config.model.readout == "head":
        defaults = _for_head(config, settled, others)
    elif data.texts or sum(map(len, train)) > _ASK_MOST_FACTS:
        defaults = _for_sampled_asking(settled or others)
    return with_defaults(config, defaults | _for_evaluation(config, data))


def _for_evaluation(config: Config, data: RuleData) -> dict[str, Any]:
    """A sample size, where each subject is asked about every predicate and that makes too many answers."""
    asks_everything = config.model.readout == "head" or (config.data and config.data.items)
    most = max(1, _MOST_EVALUATED[config.model.readout] // max(1, len(data.as_written.predicates)))
    evaluated = len(getattr(data.splits, config.evaluation.split))
    if not asks_everything or evaluated <= most or "subjects" in config.evaluation.model_fields_set:
        return {}
    say(f"A sample of {most:,} of the {evaluated:,} items is evaluated. evaluation.subjects changes that.")
    return {"evaluation.subjects": most}


def _for_head(config: Config, settled: int, others: int) -> dict[str, Any]:
    """A step takes the same number of fully labelled items, however many others come along."""
    budget = _HEAD_OTHERS_PER_STEP / min(_HEAD_ITEMS_PER_STEP, settled or _HEAD_ITEMS_PER_STEP)
    config = with_defaults(config, {"packing.residual_budget": budget})
    leading = max(1, settled or others)
    per_epoch = leading + min(others, config.packing.residual_budget * settled)
    per_step = round(per_epoch * min(1, _HEAD_ITEMS_PER_STEP / leading))
    if "packs_per_step" in config.train.model_fields_set:
        per_step = config.train.packs_per_step
    method = "lora" if is_language_model(config.model) or config.model.quantization else "full"
    if "method" in config.train.model_fields_set:
        method = config.train.method
    pace = _pace(config, method)
    steps = max(pace.fewest_steps, others / _HEAD_OTHERS_FOR_A_STEP)
    return {
        "packing.residual_budget": config.packing.residual_budget,
        "packing.negatives": 256,
        # At full weight, items with a coarse label all drift to whichever finer label leads early on.
        "packing.partial_weight": config.packing.unlabelled_weight if settled else 1.0,
        "train.method": method,
        "train.learning_rate": pace.learning_rate,
        "train.head_learning_rate": pace.head_learning_rate,
        "train.frozen_layers": pace.frozen_layers,
        "train.warmup": 0.1,
        "train.epochs": ceil(steps / ceil(per_epoch / per_step)),
        "train.packs_per_step": per_step,
        "train.packs_per_batch": min(per_step, _HEAD_ITEMS_PER_STEP + _HEAD_OTHERS_PER_STEP),
    }


def _pace(config: Config, method: str) -> _Pace:
    """A small encoder bears high rates, once its lowest layers are left alone. So few steps suit no other rate."""
    if method != "full":
        return _Pace(5e-4)
    if "learning_rate" in config.train.model_fields_set or (hidden_width(config.model) or inf) > _WIDEST_SMALL_ENCODER:
        return _Pace(6e-5)
    return _Pace(2e-4, head_learning_rate=6e-3, frozen_layers=0.34, fewest_steps=90)


def _for_sampled_asking(items: int) -> dict[str, Any]:
    """Each sentence costs a pass, so an item teaches what is true of it and a few things that are not."""
    return {
        "packing.statements": 64,
        "packing.negatives": 3,
        "train.epochs": ceil(_ASK_FEWEST_STEPS / ceil(max(1, items) / _ASK_ITEMS_PER_STEP)),
        "train.max_steps": _ASK_MOST_STEPS,
        "train.packs_per_step": _ASK_ITEMS_PER_STEP,
    }
