"""A job's inputs, read and checked before any slow work starts."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from loco_ray.config import Config, ModelConfig
from loco_ray.configfile import data_path, flatten
from loco_ray.corpus.check import require_consistent
from loco_ray.corpus.grounding import OBJECTIVES
from loco_ray.corpus.readers.facts import read_facts
from loco_ray.corpus.readers.rules import read_rules
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.corpus.splits import Splits, sample_facts, split_facts
from loco_ray.errors import InputError, suggest
from loco_ray.files import hash_file
from loco_ray.model.adapters import Reading, require_adapter
from loco_ray.model.hub import folder_signature, resolve_model
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.progress import warn
from loco_ray.records import Facts
from loco_ray.runtime.runfolder import RunFolder

# The config keys and sections that each stage's output depends on.
_PACK_KEYS = ("seed", "data", "objectives", "packing")
_BASE_KEYS = ("seed", "data", "model", "evaluation")
_STAGE_KEYS = {"packs": _PACK_KEYS, "base": _BASE_KEYS, "train": (*_PACK_KEYS, "model", "train")}
# Files count by their hash and not their path, and the rest do not change a result.
_IGNORED_KEYS = {"data.rules", "data.facts", "data.test_facts", "evaluation.adapter", "train.checkpoint_steps"}


@dataclass(frozen=True)
class Job:
    config: Config
    rule_base: RuleBase
    splits: Splits
    hashes: dict[str, str]
    revision: str | None

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.config.output_dir)

    def evaluated(self, split: str | None = None) -> Facts:
        evaluation = self.config.evaluation
        facts = getattr(self.splits, split or evaluation.split)
        return sample_facts(facts, evaluation.subjects, evaluation.facts_per_subject, self.config.seed)

    @property
    def tuned_weights(self) -> Path:
        chosen = self.config.evaluation.adapter
        return Path(chosen).expanduser().absolute() if chosen else self.folder.tuned(self.config.train.method)

    def reading(self, stage: str) -> Reading:
        config, prompt = self.config, evaluation_prompt(self.config.prompts)
        if stage == "base":
            return Reading(config.model, None, prompt)
        if config.train.method == "full" and not config.evaluation.adapter:
            return Reading(
                config.model.model_copy(update={"name": str(self.tuned_weights), "revision": None}), None, prompt
            )
        return Reading(config.model, self.tuned_weights, prompt)

    def inputs(self, stage: str) -> dict[str, Any]:
        """All that decides a stage's output, flat, so that a change can be named."""
        if stage == "tuned":
            return self.inputs("base") | {"the tuned weights": folder_signature(self.tuned_weights)}
        sections = self.config.model_dump(mode="json", include=set(_STAGE_KEYS[stage]))
        inputs = {key: value for key, value in flatten(sections).items() if key not in _IGNORED_KEYS}
        inputs |= {f"the {name} file": digest for name, digest in self.hashes.items()}
        if stage != "packs":
            prompts = training_prompts(self.config.prompts) if stage == "train" else [self.reading(stage).prompt]
            inputs |= {"the model's weights": self.revision, "prompts": [prompt.model_dump() for prompt in prompts]}
        return inputs


def plan_job(config: Config, command: str) -> Job:
    RunFolder(config.output_dir).require_open()
    for name in config.objectives:
        if name not in OBJECTIVES:
            raise InputError(f"unknown objective {name!r}.{suggest(name, OBJECTIVES)} Known: {', '.join(OBJECTIVES)}.")
    training_prompts(config.prompts)
    evaluation_prompt(config.prompts)
    if config.evaluation.adapter:
        if command != "evaluate":
            raise InputError("evaluation.adapter is for the evaluate command: a job that trains evaluates its own.")
        require_adapter(Path(config.evaluation.adapter).expanduser())

    names = config.data.model_dump(include={"rules", "facts", "test_facts"}, exclude_none=True)
    paths = {key: data_path(config, name) for key, name in names.items()}
    rule_base = read_rules(paths["rules"])
    facts = {key: read_facts(path, rule_base) for key, path in paths.items() if key != "rules"}
    impossible = [require_consistent(rule_base, rows, paths[key]).impossible for key, rows in facts.items()][0]  # noqa: RUF015
    if impossible:
        warn(f"the rules never let these be true: {'; '.join(impossible[:10])}{'; ...' if impossible[10:] else ''}")
    splits = split_facts(rule_base, facts["facts"], facts.get("test_facts"), config.data, config.seed)
    _require_splits(config, command, splits, paths["facts"])

    revision = None
    if command != "prepare":
        model, revision = resolve_model(config.model)
        config = config.model_copy(update={"model": model})
    if command in ("run", "evaluate") and set(config.correction.methods) - {"exact"}:
        resolve_model(ModelConfig(name=config.correction.nli_model))
    return Job(config, rule_base, splits, {key: hash_file(path) for key, path in paths.items()}, revision)


def _require_splits(config: Config, command: str, splits: Splits, source: Path) -> None:
    needed = [] if command == "evaluate" else ["train"]
    if command in ("run", "evaluate"):
        needed += [config.evaluation.split, *(["validation"] if config.correction.tune else [])]
    advice = {
        "train": "data.test_subjects, data.validation_subjects, data.train_on and data.train_share",
        "validation": "data.validation_subjects",
        "test": "data.test_subjects or data.test_facts",
    }
    for split in needed:
        if not getattr(splits, split):
            raise InputError(f"{source}: the {split} split is empty. Check the split column, and {advice[split]}.")
