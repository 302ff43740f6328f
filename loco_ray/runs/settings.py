"""Checks a job's settings against each other: it refuses those that clash, and resets those that cannot act."""

from collections.abc import Sequence
from importlib.util import find_spec
from operator import attrgetter
from typing import Any

from loco_ray.config.keys import default_of
from loco_ray.config.model import HostedConfig, ModelConfig
from loco_ray.config.sections import Config, GateConfig
from loco_ray.english.symmetry import require_rules
from loco_ray.errors import InputError, suggest
from loco_ray.evaluation.agreement import QUESTION_KEYS
from loco_ray.evaluation.gate import check_metric_names
from loco_ray.inference import find_corrector
from loco_ray.model.hosted import Endpoint
from loco_ray.model.onnx.files import is_onnx_export
from loco_ray.model.prompts import evaluation_prompt, other_prompts, training_prompts
from loco_ray.progress import warn_of_idle
from loco_ray.records import AGREE, HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES
from loco_ray.runs.plan import Plan
from loco_ray.training.packs.constraints import OBJECTIVES
from loco_ray.training.packs.question_packs import PROBLEM_OBJECTIVES, QUESTION_OBJECTIVES

_FOR_WRITING = ("train.anchor", "prompts.system")
_FOR_ASKING = (*_FOR_WRITING, "prompts.also_evaluate", "evaluation.answers", "evaluation.rules_in_prompt")
_FOR_RULES = ("data.taxonomy", "data.unlisted", "data.implied_test_facts")


def hosted_endpoint(hosted: HostedConfig, system: str = "") -> Endpoint:
    return Endpoint(hosted.url, hosted.model, hosted.key_variable, hosted.concurrency, hosted.retries, system=system)


def _check_objectives(config: Config) -> None:
    if config.asks_questions and config.problems:
        raise InputError("a job has data.questions or a 'problems' section, not both.")
    if config.asks_questions and set(config.objectives).isdisjoint(QUESTION_OBJECTIVES):
        raise InputError(f"questions need one of the objectives {', '.join(QUESTION_OBJECTIVES)}.")
    if not config.data and not config.problems:
        raise InputError("the config needs a 'data' section, with rules and facts, or a 'problems' section.")
    known = [*OBJECTIVES, *PROBLEM_OBJECTIVES, *INVARIANCE_OBJECTIVES]
    for name in config.objectives:
        if name not in known:
            raise InputError(f"unknown objective {name!r}.{suggest(name, known)} Known: {', '.join(known)}.")
        if name in OBJECTIVES and not config.data:
            raise InputError(f"the objective {name!r} needs a 'data' section, with rules and facts.")
        if name in PROBLEM_OBJECTIVES and not (config.problems or config.asks_questions):
            raise InputError(f"the objective {name!r} needs a 'problems' section.")
    if config.trains_head and (config.data or set(config.objectives) - {*HEAD_OBJECTIVES, AGREE}):
        raise InputError(
            f"{', '.join(HEAD_OBJECTIVES)} train a separate head, and mix with neither a rule base nor other "
            "objectives than agree. To train on problems and rules together, use the objectives answers and agree."
        )


def check_settings(config: Config, plan: Plan) -> None:
    _check_objectives(config)
    for method in config.correction.methods:
        find_corrector(method)
    training_prompts(config.prompts)
    evaluation_prompt(config.prompts)
    other_prompts(config.prompts)
    require_rules([*(config.symmetry.rules or []), *config.symmetry.held_out])
    if config.model.quantization and config.train.method == "full":
        raise InputError("quantised weights cannot be tuned in full. Use train.method=lora.")
    for name in (config.model.name, config.train.start_from) if plan.trains else ():
        if name and is_onnx_export(ModelConfig(name=name)):
            raise InputError(f"{name} is an ONNX export, which cannot be tuned. Name its run's model/ or adapter/.")
    if config.model.quantization and not plan.asked.prepares and not find_spec("bitsandbytes"):
        raise InputError("model.quantization needs bitsandbytes: in loco-ray's folder, run pip install '.[qlora]'.")
    if config.evaluation.adapter and (plan.asked.prepares or plan.asked.trains):
        raise InputError("evaluation.adapter is for the evaluate command: a job that trains evaluates its own.")
    if config.hosted:
        hosted_endpoint(config.hosted)  # It refuses a key in the wrong place, before the config is stored anywhere.
    if reasons := [name for name in _unwritten(config) if name.endswith("-cot") and name not in config.prompts.custom]:
        raise InputError(
            f"{reasons[0]} asks for reasoning before the answer, so it is only for evaluation, with "
            "evaluation.answers=greedy or sampled and room in evaluation.new_tokens."
        )
    if config.trains_head and plan.stages == ("base",):
        raise InputError(
            "there is no head to evaluate yet. Train first, in this output_dir, or set evaluation.adapter."
        )
    if config.gate and plan.evaluated_split:
        _check_gate(config, config.gate, plan)


def check_readout(config: Config, trains: bool) -> None:
    if config.model.readout == "nli" and trains:
        raise InputError("an NLI model is evaluated as it is. To tune one, set model.readout=head.")
    for section in ("problems", "perplexity") if config.model.readout != "ask" else ():
        if getattr(config, section):
            raise InputError(f"{section} needs model.readout=ask, and {config.model.name} is read by a head.")


def without_idle_settings(config: Config) -> Config:
    """The config less the keys and objectives that cannot act on its model or data, with a warning for each."""
    strangers = [name for name in config.objectives if name not in QUESTION_OBJECTIVES]
    idle: list[tuple[str, bool, Sequence[str], Sequence[str]]] = [
        ("a model that is not asked", config.model.readout != "ask", _FOR_ASKING, ["neg", *INVARIANCE_OBJECTIVES]),
        ("model.negations=false", not config.model.negations, [], ["neg"]),
        ("a classifier of problems", config.trains_head, ["perplexity", *_FOR_WRITING], []),
        ("data.questions", config.asks_questions, _FOR_RULES, strangers),
        ("an ONNX export", config.model.dtype == "bfloat16" and is_onnx_export(config.model), ["model.dtype"], []),
    ]
    for beside, applies, keys, objectives in idle:
        if applies:
            given = [key for key in keys if attrgetter(key)(config) != default_of(key)]
            dropped = [name for name in objectives if name in config.objectives]
            if len(dropped) == len(config.objectives):
                raise InputError(f"the objective {dropped[0]} cannot act beside {beside}. Add another, such as joint.")
            warn_of_idle([*given, *(f"the objective {name}" for name in dropped)], beside)
            for key in given:
                config = _with_value(config, key, default_of(key))
            if dropped:
                kept = {name: weight for name, weight in config.objectives.items() if name not in dropped}
                config = _with_value(config, "objectives", kept)
    return config


def _with_value(section: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    return section.model_copy(update={name: _with_value(getattr(section, name), rest, value) if rest else value})


def _check_gate(config: Config, gate: GateConfig, plan: Plan) -> None:
    check_metric_names(gate)
    judges_answers = gate.at_least or gate.min_f1 is not None or gate.min_consistency is not None
    needs = {
        "a 'data' section, with rules and facts": bool(config.data) or not judges_answers,
        "at_least, with metrics of questions such as agreement": not config.asks_questions
        or (
            {gate.min_f1, gate.min_consistency} == {None}
            and gate.stage != "corrected"
            and set(gate.at_least) <= set(QUESTION_KEYS)
        ),
        "data.questions": config.asks_questions or set(gate.at_least).isdisjoint(QUESTION_KEYS),
        "a 'perplexity' section": gate.max_perplexity_rise is None
        or bool(config.perplexity and not config.trains_head),
        "evaluation.base": "base" in plan.stages or (gate.max_perplexity_rise is None and gate.stage != "base"),
        "tuned weights": "tuned" in plan.stages or gate.stage != "tuned",
        "a method in correction.methods": gate.stage != "corrected"
        or bool(config.data and config.correction.methods and plan.stages),
    }
    for need, is_met in needs.items():
        if not is_met:
            raise InputError(f"this gate needs {need}.")


def _unwritten(config: Config) -> list[str]:
    """The prompt formats whose answer is read from the very next tokens."""
    prompts, is_written = config.prompts, config.evaluation.answers != "probability"
    return [*prompts.train, *([] if is_written else [prompts.evaluate or "", *prompts.also_evaluate])]
