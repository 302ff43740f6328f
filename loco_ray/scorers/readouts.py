"""The ways of reading a model's beliefs. Each has an engine, which holds the model, and a scorer, which asks it."""

from collections.abc import Callable
from functools import partial

from loco_ray.config.sections import EvaluationConfig
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.agreement import comparable
from loco_ray.model.engines import ClassifierEngine, Engine, HeadEngine, ModelPool, NliEngine, StatementEngine
from loco_ray.model.onnx.files import runs_on_onnx
from loco_ray.model.vectors import VectorEngine
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import topics
from loco_ray.scorers.ask import AskingScorer
from loco_ray.scorers.claims import has_classifier
from loco_ray.scorers.head import HeadScorer
from loco_ray.scorers.nli import NliScorer
from loco_ray.scorers.scored import Scorer


def engine_for(spec: ScorerSpec, rule_base: RuleBase | None) -> Callable[[], Engine]:
    if has_classifier(spec):
        return partial(comparable, ClassifierEngine, spec)
    if spec.model.readout == "head":
        assert rule_base
        if rule_base.relations and not rule_base.of_one.predicates:
            return partial(VectorEngine, spec, {"": "a record"})
        build = partial(HeadEngine, wordings=topics(rule_base), on_onnx=runs_on_onnx(spec.model))
        return partial(comparable, build, spec)
    return partial(comparable, _nli_engine if spec.model.readout == "nli" else StatementEngine, spec)


def _nli_engine(spec: ScorerSpec) -> Engine:
    return NliEngine(spec.model)


def scorer_for(
    spec: ScorerSpec,
    model: ModelPool,
    rule_base: RuleBase,
    settings: EvaluationConfig | None = None,
    seed: int = 0,
    title: str = "",
) -> Scorer:
    if spec.model.readout == "head":
        return HeadScorer(model, rule_base, title)
    if spec.model.readout == "nli":
        return NliScorer(model, rule_base, title)
    return AskingScorer(
        model, rule_base, spec.prompt, settings or EvaluationConfig(), seed, title, spec.model.negations
    )
