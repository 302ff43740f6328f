"""Brings what an earlier release stored up to today's format. It works on plain data, so that any layer can call it."""

from collections.abc import Collection
from typing import Any

from loco_ray.config.base import as_list
from loco_ray.config.keys import default_of, flatten
from loco_ray.config.model import PromptFormat
from loco_ray.config.prompt_formats import BUILT_IN, PLAIN, Q_AND_A
from loco_ray.config.sections import Config
from loco_ray.errors import InputError
from loco_ray.io.files import hash_file, hash_json
from loco_ray.io.storage import Location
from loco_ray.records import EVERY_SUBJECT

Document = dict[str, Any]

FORMER_DEFAULTS: Document = {
    "prompts.train": ["true-false"],
    "evaluation.unlabelled": 0,
    "evaluation.held_out": 0,
    "model.pooling": "mean",
    "correction.negation_weight": 1.0,
    "train.self_training": False,
    "train.hold_out": 0.0,
    "train.frozen_layers": 0.0,
}
"""By dotted key: what an earlier release did where a config was silent, if today's default does something else.

A key belongs here when its default changes, or when it is new and its default changes a result.
"""

REMOVED_KEYS = {
    "model.prefix_tree": "Remove it. For padded batches, set model.fast=false.",
    "model.chat_template": (
        "Remove it. To ask in a chat, name the format chat in prompts.train and prompts.evaluate, "
        "or one of your own with chat: true."
    ),
}
"""Each with its upgrade step."""

_KEYS_THAT_SETTLE = ("data.columns.", "data.taxonomy.columns.", "data.taxonomy.gaps")
"""They settle what an earlier release guessed of a file, so a run whose record lacks one may go on with it set."""

_WORKED_OUT_KEYS = (
    *("model.readout", "evaluation.subjects"),
    *(f"packing.{name}" for name in ("statements", "negatives", "residual_budget", "partial_weight")),
    *(f"train.{name}" for name in ("method", "epochs", "max_steps", "learning_rate", "warmup", "chat_anchor")),
    *("train.packs_per_step", "train.packs_per_batch", "train.head_learning_rate", "train.frozen_layers"),
)
"""Their defaults depend on the model and the data, in ways that change between releases."""

INPUTS_FORMAT = 2
_NO_STAGES = ("format_version", "sha256")


class RulesGone(InputError):
    """A run holds no copy of its rules, and their file is lost or changed. Its weights can still be exported."""


def migrated_settings(settings: Document) -> Document:
    """A run's config.yaml in today's keys, with what its release did in place of each key that it lacks."""
    for key, former in FORMER_DEFAULTS.items():
        *path, name = key.split(".")
        if (section := _section(settings, path)) is not None:
            section.setdefault(name, former)
    if _was_all_chat(settings) and not _trains_chat(settings["prompts"]):
        settings["train"]["chat_anchor"] = 0  # It held only for formats that were chats of themselves.
    return without_removed_keys(settings)


def without_removed_keys(settings: Document) -> Document:
    """The settings with each removed key replaced by keys that give the same result."""
    if _was_all_chat(settings):
        prompts = _section(settings, ["prompts"]) or {}
        named = [name for key in ("train", "evaluate", "also_evaluate") for name in as_list(prompts.get(key) or [])]
        formats = {name: BUILT_IN[name].model_dump() for name in (PLAIN, Q_AND_A, *named) if name in BUILT_IN}
        formats |= _section(prompts, ["custom"]) or {}
        settings["prompts"] = prompts | {"custom": {name: own | {"chat": True} for name, own in formats.items()}}
    for key in REMOVED_KEYS:
        *path, name = key.split(".")
        (_section(settings, path) or {}).pop(name, None)
    return settings


def migrated_inputs(inputs: Document, settings: Document, rule_base: Document, rules_hash: str | None) -> Document:
    """An inputs.json of format 1 as today's, with the `defaults` that its run goes on with.

    `settings` are the run's own, already migrated. `rule_base` is its rule-base.json as stored, which release 1 did
    not write, and `rules_hash` is today's hash of that.
    """
    former_hash = hash_json([list(rule_base.get("predicates", ())), rule_base | {"limits": None}])
    stored = flatten(settings)
    kept = [*FORMER_DEFAULTS, *(_WORKED_OUT_KEYS if inputs.get("train") else ())]
    defaults = {key: stored[key] for key in kept if key in stored}
    records = {
        stage: {key: rules_hash if value == former_hash else value for key, value in _migrated_record(record).items()}
        for stage, record in inputs.items()
        if stage not in _NO_STAGES
    }
    if train := records.get("train"):
        defaults = {key: default_of(key) for key in _WORKED_OUT_KEYS} | defaults
        train["train.chat_anchor"] = defaults["train.chat_anchor"]
        train.setdefault("train.clip", None)  # Release 1 recorded no key that was null.
    return inputs | records | {"format_version": INPUTS_FORMAT, "defaults": defaults}


def changed_inputs(recorded: Document, inputs: Document, is_same_data: bool) -> list[str]:
    """The keys whose values differ. One that is not on record has the value that the run's release gave it."""

    def is_changed(key: str) -> bool:
        if is_same_data and key not in recorded and key.startswith(_KEYS_THAT_SETTLE):
            return False
        unrecorded = FORMER_DEFAULTS.get(key, default_of(key))
        return recorded.get(key, unrecorded) != inputs.get(key, unrecorded)

    return sorted(filter(is_changed, recorded.keys() | inputs.keys()))


def migrated_calibration(calibration: Document) -> Document:
    """A confidence.json as it is written today. Format 1 held only a slope and an intercept."""
    return {"support_weight": 0.0, "floor": None, "is_measured": True} | calibration


def migrated_note(note: Document) -> Document:
    """The loco_ray.json of tuned weights, as it is written today."""
    model = {"readout": "ask"} | note["model"]
    prompt = note["prompt"] | ({"chat": True} if model.pop("chat_template", False) else {})
    return note | {"model": model, "prompt": prompt}


def migrated_rule_base(rule_base: Document) -> Document:
    """A rule-base.json as it is written today, where the other names of a predicate are the ids of its class."""
    classes = dict(rule_base.get("classes", {}))
    for alias, name in rule_base.get("aliases", {}).items():
        entry = classes.get(name, {"label": name, "parents": [], "ids": []})
        classes[name] = entry | {"ids": [*entry["ids"], alias]}
    return {"limits": {}} | rule_base | {"classes": classes}


def unstored_rules_file(run: Location, settings: Document, job: Document) -> Location:
    """The rules of a run that has no rule-base.json. Release 1 kept only their file's name and hash."""
    from loco_ray.config.loading import data_path  # That module imports this one.

    if not settings.get("data"):
        raise RulesGone(f"{run} holds no rule base. Name one beside it.")
    try:
        source = data_path(Config.model_validate(settings), settings["data"]["rules"])
    except InputError as error:
        raise RulesGone(str(error)) from None
    if hash_file(source) != job["sha256"]["rules"]:
        raise RulesGone(f"{source} has changed since {run} was tuned. To use it all the same, name it as the rules.")
    return source


def migrated_optimizer(checkpoint: Document, trained: Collection[str]) -> Document:
    """The optimiser's state for the trained parameters alone. Release 1 also put idle adapters on vision towers."""
    optimizer = checkpoint["optimizer"]
    kept = [number for number, name in enumerate(checkpoint["parameters"]) if name in trained]
    if len(kept) == len(checkpoint["parameters"]):
        return optimizer
    (group,) = optimizer["param_groups"]
    moments = {new: optimizer["state"][old] for new, old in enumerate(kept)}
    return {"state": moments, "param_groups": [group | {"params": list(moments)}]}


def migrated_counts(counts: Document) -> Document:
    """A subjects.json as it is written today. Release 1 stored no exact matches, and no counts by predicate."""
    if "exact_match" in counts:
        return counts
    cells = {stage: metrics["f1"] for stage, metrics in counts["stages"].items()}
    # Abstentions were not counted, but all stages have the same statements, and a baseline answers each.
    answered = [map(sum, zip(*f1.values(), strict=True)) for f1 in cells.values()]
    labelled = list(map(max, zip(*answered, strict=True)))
    shared = [subject == EVERY_SUBJECT for subject in counts["subjects"]]
    judged = [int(count > 0 and not is_shared) for count, is_shared in zip(labelled, shared, strict=True)]
    judged = judged if any(judged) else [int(count > 0) for count in labelled]
    matches = {}
    for stage, f1 in cells.items():
        right = [tp + tn == count for tp, tn, count in zip(f1["tp"], f1["tn"], labelled, strict=True)]
        are_shared_right = all(is_right for is_right, is_shared in zip(right, shared, strict=True) if is_shared)
        exact = [is_judged * is_right * are_shared_right for is_judged, is_right in zip(judged, right, strict=True)]
        matches[stage] = {"count": exact, "total": judged}
    return counts | {"exact_match": matches, "per_predicate": dict.fromkeys(matches)}


def _migrated_record(record: Document) -> Document:
    in_chat = {"chat": True} if record.get("model.chat_template") else {}
    migrated = {key: value for key, value in record.items() if key not in REMOVED_KEYS}
    for key in migrated.keys() & {"prompts", "prompts.also_evaluate"}:
        migrated[key] = [PromptFormat(**prompt | in_chat).model_dump() for prompt in record[key]]
    return migrated


def _was_all_chat(settings: Document) -> bool:
    # On the command line it is still text, in any of the spellings that pydantic took.
    value = (_section(settings, ["model"]) or {}).get("chat_template")
    return str(value).lower() in ("true", "yes", "on", "t", "y", "1")


def _trains_chat(prompts: Document) -> bool:
    chats = {"varied": True, "chat": True} | {name: own.get("chat") for name, own in prompts["custom"].items()}
    return any(chats.get(name) for name in as_list(prompts["train"]))


def _section(settings: Any, path: list[str]) -> Document | None:
    for name in path:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else None
