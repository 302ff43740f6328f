"""What a served language model is asked in an evaluation."""

import math
from statistics import fmean
from typing import NamedTuple

from loco_ray.config.sections import Config, PerplexityConfig, PromptFormat
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import Metrics
from loco_ray.model.engines import Ask, Passage
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import rules_about
from loco_ray.runtime.pool import ModelPool

_PARTS = 32
_REPLIES = {"positive": 1.0, "negative": 0.0, "invalid": 0.5}


class Answers(NamedTuple):
    beliefs: list[Belief]
    about_labels: Metrics
    """What a belief table cannot hold."""


def ask_beliefs(
    model: ModelPool, rule_base: RuleBase, facts: Facts, prompt: PromptFormat, config: Config, title: str
) -> Answers:
    pairs = {}
    for subject, name in ((subject, name) for subject, known in facts.items() for name in known):
        context = rules_about(rule_base, subject, name, config.evaluation.rules_in_prompt)
        pairs[subject, name] = [(context, rule_base.say(subject, name, true)) for true in (True, False)]
    scores = ask_statements(model, {asked for pair in pairs.values() for asked in pair}, prompt, config, title)
    beliefs = [Belief(*row, scores[yes][0], scores[no][0], yes[1]) for row, (yes, no) in pairs.items()]
    mass = fmean(scores[asked][1] for pair in pairs.values() for asked in pair)
    if config.evaluation.answers == "probability":
        return Answers(beliefs, {"label_mass": mass})
    replies = {reply: sum(belief.p == p for belief in beliefs) for reply, p in _REPLIES.items()}
    return Answers(beliefs, {"invalid_share": 1 - mass, "replies": replies})


def ask_statements(
    model: ModelPool, statements: set[tuple[str, str]], prompt: PromptFormat, config: Config, title: str
) -> dict[tuple[str, str], tuple[float, float]]:
    """Each statement comes after the context that goes ahead of its prompt."""
    evaluation, ordered = config.evaluation, sorted(statements)  # Sorted, neighbours share the longest prefixes.
    new_tokens = 0 if evaluation.answers == "probability" else evaluation.new_tokens
    temperature = evaluation.temperature if evaluation.answers == "sampled" else None
    asks = [Ask(text, prompt, context, new_tokens, temperature, config.seed) for context, text in ordered]
    return dict(zip(ordered, model.map(asks, title), strict=True))


def ask_perplexity(model: ModelPool, text: str, config: PerplexityConfig, title: str) -> float:
    passages = [Passage(text, config, slice(part, None, _PARTS)) for part in range(_PARTS)]
    nll, tokens = map(sum, zip(*model.map(passages, title, "parts", per_request=1), strict=True))
    if not tokens:
        raise InputError(f"{config.text}: too short to have a perplexity.")
    return math.exp(nll / tokens)
