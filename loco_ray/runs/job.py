"""A job's inputs, read and checked before any slow work starts."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from loco_ray.config.base import as_list
from loco_ray.config.keys import flatten, with_defaults
from loco_ray.config.loading import data_path
from loco_ray.config.model import ModelConfig
from loco_ray.config.prompt_formats import PLAIN
from loco_ray.config.sections import MANNER_KEYS, Config
from loco_ray.english.symmetry import RULES, ensure_parser
from loco_ray.errors import InputError
from loco_ray.evaluation.forms import held_out_forms
from loco_ray.evaluation.gate import check_predicate_names
from loco_ray.inference import find_corrector
from loco_ray.io.files import folder_signature, hash_file, hash_json
from loco_ray.io.storage import Location, files_in, location
from loco_ray.io.text import read_saved_text
from loco_ray.model.adapters import (
    HEAD,
    ScorerSpec,
    read_note,
    require_adapter,
    require_continuable,
    require_tuned_head,
)
from loco_ray.model.hub import resolve_model, warn_of_unquantised_experts, with_readout
from loco_ray.model.prompts import evaluation_prompt, is_varied, other_prompts, training_prompts, under_system
from loco_ray.progress import warn
from loco_ray.rules.stored import content_hash
from loco_ray.runs.defaults import with_data_defaults
from loco_ray.runs.plan import Plan, make_plan
from loco_ray.runs.question_data import QuestionSets, question_defaults, read_question_sets
from loco_ray.runs.rule_data import RuleData, fitted_to_model, read_rule_data
from loco_ray.runs.runfolder import CONTENT_OF, RunFolder
from loco_ray.runs.settings import check_readout, check_settings, without_idle_settings

# The config's sections that each stage's output depends on.
_DATA_KEYS = {"seed", "data", "texts", "problems", "symmetry", "model"}
_DATA_FILES = {"rules", "facts", "test_facts", "unlabelled", "items", "validation_items", "test_items"}
_DATA_FILES |= {"questions", "test_questions"}
_STAGE_KEYS = {
    "packs": _DATA_KEYS | {"objectives", "packing", "prompts"},
    "train": _DATA_KEYS | {"objectives", "packing", "train"},
    "base": _DATA_KEYS | {"evaluation"},
}
# Files and models count by their content and not their path, and the rest do not change a result.
_IGNORED_KEYS = (
    *(f"data.{key}" for key in _DATA_FILES),
    *("problems.train", "problems.test"),
    *("model.name", "model.revision", "evaluation.adapter", "evaluation.base"),
    *MANNER_KEYS,
)


@dataclass(frozen=True)
class Job:
    config: Config
    plan: Plan
    rules: RuleData | None
    questions: QuestionSets | None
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

    @property
    def training_config(self) -> Config:
        """The config, with the model that `train.start_from` names if that was tuned in full."""
        config, start = self.config, self.config.train.start_from
        if not start or config.train.method == "lora":
            return config
        return config.model_copy(update={"model": config.model.model_copy(update={"name": start, "revision": None})})

    def text(self, name: str) -> str:
        """Read once, so that every stage has the same text."""
        if name not in self._texts:
            self._texts[name] = read_saved_text(data_path(self.config, name))
        return self._texts[name]

    def rewrite_rules(self, split: str) -> list[str]:
        symmetry = self.config.symmetry
        return [rule for rule in symmetry.rules or RULES if split == "test" or rule not in symmetry.held_out]

    def spec(self, stage: str) -> ScorerSpec:
        base = _base_spec(self.config, self.rules)
        if stage == "base":
            return base
        if (self.tuned_weights / "config.json").exists():  # A whole model, and not an adapter.
            whole = base.model.model_copy(update={"name": str(self.tuned_weights), "revision": None})
            return base._replace(model=whole)
        return base._replace(adapter=self.tuned_weights)

    def inputs(self, stage: str) -> dict[str, Any]:
        """All that decides a stage's output, flat, so that a change can be named."""
        if stage == "tuned":
            return self.inputs("base") | {"the tuned weights": folder_signature(self.tuned_weights)}
        # Only a head's probe, and the length of a problem or a text, make packs depend on more than the readout.
        train = self.config.train
        has_probe = self.config.model.readout == "head" and (train.self_training or train.hold_out)
        reads_model = has_probe or self.questions or (self.rules and self.rules.text_settings)
        keys = _STAGE_KEYS[stage] - ({"model", "prompts"} if stage == "packs" and not reads_model else set())
        flat = flatten(self.config.model_dump(mode="json", include=keys))
        inputs = {key: value for key, value in flat.items() if ".".join(key.split(".")[:2]) not in _IGNORED_KEYS}
        inputs |= {f"the file of {key}": digest for key, digest in self.hashes.items()}
        inputs[f"{CONTENT_OF}the file of rules"] = self._rules_content
        if stage == "packs":
            inputs |= {"train.self_training": train.self_training, "train.hold_out": train.hold_out}
        inputs["model.readout"] = self.config.model.readout
        inputs["model.negations"] = self.config.model.negations
        if "model" in keys:
            prompts = [self.spec(stage).prompt] if stage == "base" else training_prompts(self.config.prompts)
            inputs |= {"the model's weights": self.revision, "prompts": [prompt.model_dump() for prompt in prompts]}
            inputs[f"{CONTENT_OF}the model's weights"] = self._model_content
        if stage != "base" and is_varied(self.config.prompts) and self.config.model.readout == "ask":
            inputs["prompts.train"] = self.config.prompts.train  # It decides the packs' wordings too.
        if self.config.asks_questions:
            inputs["prompts.system"] = self.config.prompts.system
        if stage == "base":
            inputs["prompts.also_evaluate"] = [
                each.model_dump() for each in other_prompts(self.config.prompts).values()
            ]
        if stage == "train" and (start := self.config.train.start_from):
            inputs["train.start_from"] = self._first_weights(location(start))
        if stage == "train" and (anchor := self.config.train.anchor):
            inputs["train.anchor.text"] = hash_json(self.text(anchor.text))
        return inputs

    def _first_weights(self, adapter: Location) -> str | None:
        """Once training is over, the adapter that it began from may have gone."""
        if self.folder.weights():
            return self.folder.recorded("train").get("train.start_from")
        return hash_json([hash_file(adapter / file.name) for file in files_in(adapter)])

    @cached_property
    def _rules_content(self) -> str | None:
        return content_hash(self.rules.as_written) if self.rules else None

    @cached_property
    def _model_content(self) -> str | None:
        """Of a folder on this machine, whose files get new times when it is copied."""
        folder = location(self.config.model.name)
        if not self.revision or not isinstance(folder, Path) or not folder.is_dir():
            return None
        return hash_json({file.name: hash_file(folder / file.name) for file in files_in(folder)})


def plan_job(config: Config, command: str) -> Job:
    folder = RunFolder(config.output_dir)
    folder.require_open()
    config = with_defaults(config, folder.kept_defaults())
    plan = make_plan(config, command, is_tuned=bool(config.evaluation.adapter or folder.weights()))
    if config.evaluation.adapter and command == "evaluate":
        config = _as_tuned(config, location(config.evaluation.adapter))
    if config.problems:  # Varied prompts are made for single sentences.
        config = with_defaults(config, {"prompts.train": [PLAIN]})
    check_settings(config, plan)
    paths = data_files(config)
    rules = None
    questions = read_question_sets(config, paths, plan) if config.asks_questions or config.problems else None
    if questions and config.asks_questions:
        config = with_defaults(config, question_defaults(questions))
    elif config.data:
        validates = config.correction.tune or (plan.trains and config.train.keep == "best")
        rules = read_rule_data(config, paths, plan.required_splits + ["validation"] * validates)
    if config.gate and rules:
        check_predicate_names(config.gate, rules.as_written)
    config, revision = _find_models(config, plan)
    if config.asks_questions and config.model.readout != "ask":
        raise InputError(f"{config.model.name} is no language model, so it cannot answer questions.")
    config = without_idle_settings(config)
    if rules and revision:
        check_readout(config, trains=plan.prepares)
        prompts = [*training_prompts(config.prompts), *other_prompts(config.prompts).values()]
        if config.evaluation.held_out:
            forms = held_out_forms(config.evaluation.split == "test")
            system = evaluation_prompt(config.prompts).system
            prompts += [under_system(form.prompt, system) for form in forms.values() if form.prompt]
        rules = fitted_to_model(rules, _base_spec(config, rules), prompts)
    if rules and (revision or plan.asks_hosted):
        config = with_data_defaults(config, rules)
    if config.train.start_from and plan.trains:  # Only now is the method known, since it follows the readout.
        require_continuable(start := location(config.train.start_from).absolute(), config.model, config.train)
        config = config.model_copy(update={"train": config.train.model_copy(update={"start_from": str(start)})})
    job = Job(config, plan, rules, questions, {key: hash_file(path) for key, path in paths.items()}, revision)
    if revision:
        _check_texts(job)
    return job


def _base_spec(config: Config, rules: RuleData | None) -> ScorerSpec:
    spec = ScorerSpec(config.model, None, evaluation_prompt(config.prompts))
    return spec._replace(texts=rules.text_settings, columns=config.data.columns) if rules and config.data else spec


def _find_models(config: Config, plan: Plan) -> tuple[Config, str | None]:
    """The config with its model pinned, and what identifies the weights, if the job has any use for them."""
    revision = None
    shapes_packs = (
        config.problems
        or config.asks_questions
        or config.model.readout == "head"
        or (config.data and config.data.items)
    )
    if plan.asked.trains or plan.stages or (plan.prepares and shapes_packs):
        model, revision = resolve_model(config.model)
        warn_of_unquantised_experts(model)
        model = with_readout(model) if config.data else model
        config = config.model_copy(update={"model": model})
    if config.data and plan.stages and any(find_corrector(name).uses_nli for name in config.correction.methods):
        resolve_model(ModelConfig(name=config.correction.nli_model))
    if config.problems or (config.invariance_objectives and not config.asks_questions):
        ensure_parser()
    return config, revision


def data_files(config: Config) -> dict[str, Location]:
    files = config.data.model_dump(include=_DATA_FILES, exclude_none=True) if config.data else {}
    if config.asks_questions:
        del files["rules"]
    elif config.data:
        files["rules"], *others = as_list(config.data.rules)
        files |= {f"rules.{number}": name for number, name in enumerate(others, 2)}
    if config.problems:
        files |= {f"problems.train.{number}": name for number, name in enumerate(config.problems.train)}
        files |= {f"problems.test.{key}": name for key, name in config.problems.test.items()}
    return {key: data_path(config, name) for key, name in files.items()}


def _check_texts(job: Job) -> None:
    uses = []
    if perplexity := job.config.perplexity:
        uses.append(("perplexity.window", perplexity.window, perplexity.text))
    if anchor := job.config.train.anchor:
        uses.append(("train.anchor.tokens", anchor.tokens, anchor.text))
    for key, tokens, name in uses:
        from loco_ray.model.lengths import require_running_text

        if len(job.text(name).split()) < 2:
            raise InputError(f"{name}: holds no running text.")
        require_running_text(job.config.model, key, tokens)
    if perplexity and anchor and job.text(perplexity.text) == job.text(anchor.text):
        warn("perplexity is measured on the anchor's own text, which hides any drift elsewhere.")


def _as_tuned(config: Config, folder: Location) -> Config:
    """Ask tuned weights as they were taught, wherever the config does not say otherwise."""
    if not (folder / "config.json").exists():
        require_adapter(folder)
    if (folder / HEAD).exists() != config.trains_head:
        has, wants = ("no", "need one") if config.trains_head else ("a", "use none")
        raise InputError(f"{folder} has {has} classifier head, and this config's objectives {wants}.")
    require_tuned_head(folder)
    settings, prompt, texts, _ = read_note(folder)
    if texts:
        texts = texts.model_copy(update=config.texts.model_dump(exclude_unset=True))
        config = config.model_copy(update={"texts": texts})
    model = config.model.model_copy(update=settings | config.model.model_dump(exclude_unset=True))
    prompts = config.prompts
    if prompt and not prompts.model_fields_set & {"train", "evaluate"}:
        prompts = prompts.model_copy(update={"evaluate": "tuned", "custom": prompts.custom | {"tuned": prompt}})
    evaluation = config.evaluation.model_copy(update={"adapter": str(folder.absolute())})
    return config.model_copy(update={"model": model, "prompts": prompts, "evaluation": evaluation})
