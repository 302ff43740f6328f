"""Opens a model with its rules: those of a run folder or an export, or any that are named."""

from dataclasses import replace

from loco_ray.config.migrate import unstored_rules_file
from loco_ray.config.model import ModelConfig, Readout
from loco_ray.data.items.table import Habits
from loco_ray.errors import InputError
from loco_ray.inference.confidence import UNTUNED_HEAD, stored_calibration
from loco_ray.inference.model import Model
from loco_ray.inference.negation_weight import stored_negation_weight
from loco_ray.io.storage import Location, location
from loco_ray.model.adapters import NO_MODEL, NOTE, ScorerSpec, read_note, require_tuned_head, spec_for
from loco_ray.model.hosted import HostedModel, HostedPool
from loco_ray.model.hub import is_nli_model, resolve_model, with_readout
from loco_ray.model.pooling_recipe import stored_head
from loco_ray.model.prompts import find_prompt
from loco_ray.progress import say
from loco_ray.rules.check import require_consistent
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.stored import stored_rules
from loco_ray.runs.runfolder import RunFolder


def open_model(
    folder: Location | None,
    model: str | None,
    rule_base: RuleBase | None,
    readout: Readout | None = None,
    adapter: Location | None = None,
    prompt: str | None = None,
) -> Model:
    """The model of a run or an export, under its own rules unless others are given; or any model under given rules.

    A rule base with decisions can do without a model.
    """
    calibration = None
    if folder:
        spec = tuned_spec(folder)
        if not rule_base:  # The confidence was calibrated under these rules, and no others.
            rule_base, calibration = replace(rules_of(folder), keeps_relations=True), stored_calibration(folder)
    elif model and rule_base:
        spec = pinned(spec_for(model, adapter, prompt), rule_base, readout)
    elif rule_base and rule_base.policy.decisions:
        spec = NO_MODEL
        if rule_base.predicates:
            say("With no model, a predicate that no fact gives stays open.")
    else:
        raise InputError("give --run FOLDER, or else --rules and --model.")
    if readout and readout != spec.model.readout:
        raise InputError(f"the readout {readout} is for an untuned model.")
    require_consistent(rule_base, [], rule_base.source)
    if spec.model.readout == "head":
        rule_base = rule_base.in_use(has_pairs=False)
        require_tuned_head(spec.adapter or location(spec.model.name))
        if not (folder or stored_head(spec.model, spec.adapter)):
            calibration = UNTUNED_HEAD
    return Model(spec, rule_base, calibration, negation_weight=stored_negation_weight(folder) if folder else None)


def hosted_model(model: HostedModel, rule_base: RuleBase) -> Model:
    require_consistent(rule_base, [], rule_base.source)
    spec = ScorerSpec(ModelConfig(name=model.name), None, find_prompt("true-false"))
    return Model(spec, rule_base, pool=HostedPool(model), fits_texts=False)


def pinned(spec: ScorerSpec, rule_base: RuleBase | None = None, readout: Readout | None = None) -> ScorerSpec:
    """The spec with its commit and its readout fixed, so that every worker has the same model.

    Under decisions, an untuned NLI model is read as one.
    """
    model = resolve_model(spec.model)[0]
    if not readout and rule_base and rule_base.policy.decisions and is_nli_model(model):
        readout = "nli"
    if readout and "readout" not in model.model_fields_set:
        model = model.model_copy(update={"readout": readout})
    return spec._replace(model=with_readout(model))


def tuned_spec(path: Location) -> ScorerSpec:
    """The spec of a run's or an export's model. A run's base model is loaded as the run did, at the same commit."""
    folder = RunFolder(path)
    if not folder.job_file.exists():
        if (path / NOTE).exists() and (path / "config.json").exists():
            return spec_for(str(path.absolute()), None, None)
        raise InputError(f"{path} is neither a run folder nor an export.")
    settings = folder.settings()
    weights = location(settings["evaluation"]["adapter"]) if settings["evaluation"]["adapter"] else folder.weights()
    if not weights:
        raise InputError(f"{path} holds no tuned weights. `loco-ray run` with this output_dir makes them.")
    if (weights / "config.json").exists():
        return spec_for(str(weights.absolute()), None, None)
    model = ModelConfig(**settings["model"])
    return spec_for(model.name, weights, None)._replace(model=model)


def rules_of(path: Location) -> RuleBase:
    folder = RunFolder(path)
    if folder.rule_base.exists():
        return stored_rules(path)
    return read_rules(unstored_rules_file(path, folder.settings() if folder.job_file.exists() else {}, folder.job()))


def habits_of(spec: ScorerSpec) -> Habits:
    """What the model is given: names or texts as it was tuned, or if it is untuned, texts where there are some."""
    if not spec.model.name:
        return Habits("nothing")
    if spec.texts or spec.model.readout == "nli":
        return Habits("texts", spec.columns)
    is_tuned = read_note(spec.adapter or location(spec.model.name)).prompt is not None
    return Habits("names" if is_tuned else None, spec.columns)
