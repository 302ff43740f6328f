"""A job's inputs, read and checked before any slow work starts."""

from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from loco_ray.config import Config, DataConfig, HostedConfig, ModelConfig
from loco_ray.configfile import data_path, flatten
from loco_ray.corpus.check import require_consistent
from loco_ray.corpus.grounding import OBJECTIVES
from loco_ray.corpus.pair_packs import PROBLEM_OBJECTIVES
from loco_ray.corpus.pairs import require_rules
from loco_ray.corpus.problem_sets import ProblemSets, load_problem_sets
from loco_ray.corpus.readers.facts import read_facts
from loco_ray.corpus.readers.rules import read_rules
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.corpus.splits import Splits, split_facts
from loco_ray.corpus.symmetry import RULES, ensure_parser
from loco_ray.errors import InputError, suggest
from loco_ray.files import folder_signature, hash_file
from loco_ray.model.adapters import HEAD, Reading, read_note, require_adapter
from loco_ray.model.hosted import HostedModel
from loco_ray.model.hub import model_source, resolve_model
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.progress import warn
from loco_ray.records import HEAD_OBJECTIVES
from loco_ray.runtime.runfolder import RunFolder
from loco_ray.runtime.session import is_local
from loco_ray.storage import Location, location

# The config's sections that each stage's output depends on.
_DATA_KEYS = {"seed", "data", "problems", "symmetry", "model"}
_STAGE_KEYS = {
    "packs": _DATA_KEYS | {"objectives", "packing", "prompts"},
    "train": _DATA_KEYS | {"objectives", "packing", "train"},
    "base": _DATA_KEYS | {"evaluation"},
}
# Files and models count by their content and not their path, and the rest do not change a result.
_IGNORED_KEYS = (
    *("data.rules", "data.facts", "data.test_facts", "problems.train", "problems.test"),
    *("model.name", "model.revision", "evaluation.adapter", "train.checkpoint_steps"),
)


class RuleData(NamedTuple):
    rule_base: RuleBase
    splits: Splits


@dataclass(frozen=True)
class Job:
    config: Config
    rules: RuleData | None
    problems: ProblemSets | None
    hashes: dict[str, str]
    revision: str | None

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.config.output_dir)

    @property
    def tuned_weights(self) -> Location:
        chosen = self.config.evaluation.adapter
        return location(chosen).absolute() if chosen else self.folder.tuned(self.config.train.method)

    def is_tuned(self) -> bool:
        return bool(self.config.evaluation.adapter or self.folder.weights())

    def rewrite_rules(self, split: str) -> list[str]:
        symmetry = self.config.symmetry
        return [rule for rule in symmetry.rules or RULES if split == "test" or rule not in symmetry.held_out]

    def reading(self, stage: str) -> Reading:
        config, prompt = self.config, evaluation_prompt(self.config.prompts)
        if stage == "base":
            return Reading(config.model, None, prompt)
        if (self.tuned_weights / "config.json").exists():  # A whole model, and not an adapter.
            return Reading(
                config.model.model_copy(update={"name": str(self.tuned_weights), "revision": None}), None, prompt
            )
        return Reading(config.model, self.tuned_weights, prompt)

    def inputs(self, stage: str) -> dict[str, Any]:
        """All that decides a stage's output, flat, so that a change can be named."""
        if stage == "tuned":
            return self.inputs("base") | {"the tuned weights": folder_signature(self.tuned_weights)}
        # Only the length of a problem makes packs depend on the model.
        keys = _STAGE_KEYS[stage] - ({"model", "prompts"} if stage == "packs" and not self.problems else set())
        flat = flatten(self.config.model_dump(mode="json", include=keys, exclude_none=True))
        inputs = {key: value for key, value in flat.items() if ".".join(key.split(".")[:2]) not in _IGNORED_KEYS}
        inputs |= {f"the file of {key}": digest for key, digest in self.hashes.items()}
        if "model" in keys:
            prompts = [self.reading(stage).prompt] if stage == "base" else training_prompts(self.config.prompts)
            inputs |= {"the model's weights": self.revision, "prompts": [prompt.model_dump() for prompt in prompts]}
        return inputs


def plan_job(config: Config, command: str) -> Job:
    RunFolder(config.output_dir).require_open()
    _check_objectives(config)
    if config.evaluation.adapter and command == "evaluate":
        config = _as_tuned(config, location(config.evaluation.adapter))
    _check_settings(config, command)
    splits = [] if command == "evaluate" else ["train"]
    splits += [config.evaluation.split] if command in ("run", "evaluate") else []
    paths = {key: data_path(config, name) for key, name in _files(config).items()}
    rules = _read_rules(config, config.data, paths, splits) if config.data else None
    problems = load_problem_sets(config.problems, partial(data_path, config), config.seed) if config.problems else None
    for split in splits:
        if problems and not problems.named(split):
            raise InputError(f"the problems' {split} split is empty. Check the problems section's files and shares.")

    revision = None
    if not only_asks_hosted(config, command) and (command != "prepare" or problems):
        model, revision = resolve_model(config.model)
        config = config.model_copy(update={"model": model})
        if is_local():  # On a cluster, each node fetches its own copy.
            model_source(model)
    if rules and command in ("run", "evaluate") and set(config.correction.methods) - {"exact"}:
        resolve_model(ModelConfig(name=config.correction.nli_model))
    if problems or "equiv" in config.objectives:
        ensure_parser()
    return Job(config, rules, problems, {key: hash_file(path) for key, path in paths.items()}, revision)


def only_asks_hosted(config: Config, command: str) -> bool:
    return command == "evaluate" and config.hosted is not None


def hosted_model(hosted: HostedConfig) -> HostedModel:
    return HostedModel(hosted.url, hosted.model, hosted.key_variable, hosted.concurrency, hosted.retries)


def _files(config: Config) -> dict[str, str]:
    files = config.data.model_dump(include={"rules", "facts", "test_facts"}, exclude_none=True) if config.data else {}
    if config.problems:
        files |= {f"problems.train.{number}": name for number, name in enumerate(config.problems.train)}
        files |= {f"problems.test.{key}": name for key, name in config.problems.test.items()}
    return files


def _check_objectives(config: Config) -> None:
    if not config.data and not config.problems:
        raise InputError("the config needs a 'data' section, with rules and facts, or a 'problems' section.")
    known = [*OBJECTIVES, *PROBLEM_OBJECTIVES, "equiv"]
    for name in config.objectives:
        if name not in known:
            raise InputError(f"unknown objective {name!r}.{suggest(name, known)} Known: {', '.join(known)}.")
        if name in OBJECTIVES and not config.data:
            raise InputError(f"the objective {name!r} needs a 'data' section, with rules and facts.")
        if name in PROBLEM_OBJECTIVES and not config.problems:
            raise InputError(f"the objective {name!r} needs a 'problems' section.")
    if config.trains_head and (config.data or set(config.objectives) - set(HEAD_OBJECTIVES)):
        raise InputError(
            f"{', '.join(HEAD_OBJECTIVES)} train a separate head, and mix with neither a rule base nor other "
            "objectives. To train on problems and rules together, use the objectives answers and equiv."
        )


def _check_settings(config: Config, command: str) -> None:
    training_prompts(config.prompts)
    evaluation_prompt(config.prompts)
    require_rules([*(config.symmetry.rules or []), *config.symmetry.held_out])
    if config.hosted and not config.problems:
        raise InputError("a hosted model is evaluated on problems, and the config has no 'problems' section.")
    if config.model.quantization and config.train.method == "full":
        raise InputError("quantised weights cannot be tuned in full. Use train.method=lora.")
    if config.model.quantization and command != "prepare" and not find_spec("bitsandbytes"):
        raise InputError("model.quantization needs bitsandbytes: in loco-ray's folder, run pip install '.[qlora]'.")
    if config.evaluation.adapter and command != "evaluate":
        raise InputError("evaluation.adapter is for the evaluate command: a job that trains evaluates its own.")
    if config.hosted:
        hosted_model(config.hosted)  # It refuses a key in the wrong place, before the config is stored anywhere.


def _as_tuned(config: Config, folder: Location) -> Config:
    """Ask tuned weights as they were taught, wherever the config does not say otherwise."""
    if not (folder / "config.json").exists():
        require_adapter(folder)
    if (folder / HEAD).exists() != config.trains_head:
        has, wants = ("no", "need one") if config.trains_head else ("a", "use none")
        raise InputError(f"{folder} has {has} classifier head, and this config's objectives {wants}.")
    settings, prompt = read_note(folder)
    model = config.model.model_copy(update=settings | config.model.model_dump(exclude_unset=True))
    prompts = config.prompts
    if prompt and not prompts.model_fields_set & {"train", "evaluate"}:
        prompts = prompts.model_copy(update={"evaluate": "tuned", "custom": prompts.custom | {"tuned": prompt}})
    return config.model_copy(update={"model": model, "prompts": prompts})


def _read_rules(config: Config, data: DataConfig, paths: dict[str, Location], needed: list[str]) -> RuleData:
    rule_base = read_rules(paths["rules"])
    facts = {key: read_facts(paths[key], rule_base) for key in ("facts", "test_facts") if key in paths}
    for key, rows in facts.items():
        impossible = require_consistent(rule_base, rows, paths[key]).impossible
    if impossible:
        warn(f"the rules never let these be true: {'; '.join(impossible[:10])}{'; ...' if impossible[10:] else ''}")
    splits = split_facts(rule_base, facts["facts"], facts.get("test_facts"), data, config.seed)
    advice = {
        "train": "data.test_subjects, data.validation_subjects, data.train_on and data.train_share",
        "validation": "data.validation_subjects",
        "test": "data.test_subjects or data.test_facts",
    }
    for split in [*needed, *(["validation"] if config.correction.tune else [])]:
        if not getattr(splits, split):
            raise InputError(
                f"{paths['facts']}: the {split} split is empty. Check the split column, and {advice[split]}."
            )
    return RuleData(rule_base, splits)
