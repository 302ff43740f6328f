"""The model and the rules that a run folder or an export holds."""

from loco_ray.config.loading import data_path
from loco_ray.config.sections import Config, ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.files import hash_file
from loco_ray.io.storage import Location, location
from loco_ray.model.adapters import NOTE, ScorerSpec, spec_for
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.stored import stored_rules


def tuned_spec(path: Location) -> ScorerSpec:
    """For a run, the base model is as the run loaded it, at the same commit."""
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
    settings = folder.settings() if folder.job_file.exists() else {}
    if not settings.get("data"):
        raise InputError(f"{path} holds no rule base. Name one beside it.")
    # The first release kept only the file's name and hash.
    source = data_path(Config.model_validate(settings), settings["data"]["rules"])
    if hash_file(source) != folder.job()["sha256"]["rules"]:
        raise InputError(f"{source} has changed since {path} was tuned. To use it all the same, name it as the rules.")
    return read_rules(source)
