"""A job's inputs, read and checked before any slow work starts."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

from loco_ray.config.loading import data_path, flatten
from loco_ray.config.releases import as_begun
from loco_ray.config.sections import MANNER_KEYS, Config, DataConfig, ModelConfig
from loco_ray.english.symmetry import RULES, ensure_parser
from loco_ray.errors import InputError
from loco_ray.io.files import folder_signature, hash_file, hash_json
from loco_ray.io.storage import Location, location
from loco_ray.io.text import read_saved_text
from loco_ray.model.adapters import HEAD, ScorerSpec, read_note, require_adapter
from loco_ray.model.hub import model_source, resolve_model
from loco_ray.model.prompts import evaluation_prompt, other_prompts, training_prompts
from loco_ray.papers.conceptnet import completed
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.settings import check_gate, check_objectives, check_settings
from loco_ray.problems.sets import ProblemSets, load_problem_sets
from loco_ray.progress import warn
from loco_ray.rules.check import require_consistent, require_groundable
from loco_ray.rules.formats.entailmentbank import trees_deeper_than
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.splits import Splits, split_facts
from loco_ray.runtime.session import is_local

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
    *("model.name", "model.revision", "evaluation.adapter", "evaluation.base"),
    *MANNER_KEYS,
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
    _texts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.config.output_dir)

    @property
    def tuned_weights(self) -> Location:
        chosen = self.config.evaluation.adapter
        return location(chosen).absolute() if chosen else self.folder.tuned(self.config.train.method)

    def is_tuned(self) -> bool:
        return bool(self.config.evaluation.adapter or self.folder.weights())

    def text(self, name: str) -> str:
        """Read once, so that every stage has the same text."""
        if name not in self._texts:
            self._texts[name] = read_saved_text(data_path(self.config, name))
        return self._texts[name]

    def rewrite_rules(self, split: str) -> list[str]:
        symmetry = self.config.symmetry
        return [rule for rule in symmetry.rules or RULES if split == "test" or rule not in symmetry.held_out]

    def spec(self, stage: str) -> ScorerSpec:
        config, prompt = self.config, evaluation_prompt(self.config.prompts)
        if stage == "base":
            return ScorerSpec(config.model, None, prompt)
        if (self.tuned_weights / "config.json").exists():  # A whole model, and not an adapter.
            return ScorerSpec(
                config.model.model_copy(update={"name": str(self.tuned_weights), "revision": None}), None, prompt
            )
        return ScorerSpec(config.model, self.tuned_weights, prompt)

    def inputs(self, stage: str) -> dict[str, Any]:
        """All that decides a stage's output, flat, so that a change can be named."""
        if stage == "tuned":
            return self.inputs("base") | {"the tuned weights": folder_signature(self.tuned_weights)}
        # Only the length of a problem makes packs depend on the model.
        keys = _STAGE_KEYS[stage] - ({"model", "prompts"} if stage == "packs" and not self.problems else set())
        flat = flatten(self.config.model_dump(mode="json", include=keys))
        inputs = {key: value for key, value in flat.items() if ".".join(key.split(".")[:2]) not in _IGNORED_KEYS}
        inputs |= {f"the file of {key}": digest for key, digest in self.hashes.items()}
        if "model" in keys:
            prompts = [self.spec(stage).prompt] if stage == "base" else training_prompts(self.config.prompts)
            inputs |= {"the model's weights": self.revision, "prompts": [prompt.model_dump() for prompt in prompts]}
        if stage == "base":
            inputs["prompts.also_evaluate"] = [
                each.model_dump() for each in other_prompts(self.config.prompts).values()
            ]
        if stage == "train" and (anchor := self.config.train.anchor):
            inputs["train.anchor.text"] = hash_json(self.text(anchor.text))
        return inputs


def plan_job(config: Config, command: str) -> Job:
    folder = RunFolder(config.output_dir)
    folder.require_open()
    if folder.has_training() or folder.results_file.exists():
        config = as_begun(config, folder.settings())
    check_objectives(config)
    if config.evaluation.adapter and command == "evaluate":
        config = _as_tuned(config, location(config.evaluation.adapter))
    check_settings(config, command)
    if command in ("run", "evaluate"):
        check_gate(config, command == "run" or bool(config.evaluation.adapter or folder.weights()))
    splits = [] if command == "evaluate" else ["train"]
    splits += [config.evaluation.split] if command in ("run", "evaluate") else []
    paths = data_files(config)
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
    job = Job(config, rules, problems, {key: hash_file(path) for key, path in paths.items()}, revision)
    if revision:
        _check_texts(job)
    return job


def only_asks_hosted(config: Config, command: str) -> bool:
    return command == "evaluate" and config.hosted is not None


def data_files(config: Config) -> dict[str, Location]:
    files = config.data.model_dump(include={"rules", "facts", "test_facts"}, exclude_none=True) if config.data else {}
    if config.problems:
        files |= {f"problems.train.{number}": name for number, name in enumerate(config.problems.train)}
        files |= {f"problems.test.{key}": name for key, name in config.problems.test.items()}
    return {key: data_path(config, name) for key, name in files.items()}


def _check_texts(job: Job) -> None:
    perplexity, anchor, texts = job.config.perplexity, job.config.train.anchor, []
    uses = [("perplexity.window", perplexity.window, perplexity.text)] if perplexity else []
    uses += [("train.anchor.tokens", anchor.tokens, anchor.text)] if anchor else []
    for key, tokens, name in uses:
        from loco_ray.model.lengths import require_running_text

        texts.append(job.text(name))
        if len(texts[-1].split()) < 2:
            raise InputError(f"{name}: holds no running text.")
        require_running_text(job.config.model, key, tokens)
    if len(set(texts)) < len(texts):
        warn("perplexity is measured on the anchor's own text, which hides any drift elsewhere.")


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
    evaluation = config.evaluation.model_copy(update={"adapter": str(folder.absolute())})
    return config.model_copy(update={"model": model, "prompts": prompts, "evaluation": evaluation})


def _read_rules(config: Config, data: DataConfig, paths: dict[str, Location], needed: list[str]) -> RuleData:
    rule_base = read_rules(paths["rules"])
    facts = {key: read_facts(paths[key], rule_base) for key in ("facts", "test_facts") if key in paths}
    too_deep = trees_deeper_than(rule_base, data.proof_depth) if data.proof_depth else set()
    facts = {key: [fact for fact in rows if fact.subject not in too_deep] for key, rows in facts.items()}
    for key, rows in facts.items():
        require_groundable(rule_base, rows, paths[key])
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
    return RuleData(rule_base, completed(rule_base, splits, data, config.seed))
