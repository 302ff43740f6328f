"""The scorer that asks a language model each sentence and its negation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from loco_ray.config.model import PromptFormat
from loco_ray.config.sections import EvaluationConfig
from loco_ray.model.engines import Ask, ModelPool
from loco_ray.model.prompts import document_context
from loco_ray.records import Case
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import rules_about
from loco_ray.scorers.scored import Request, Scored

Question = tuple[str, str]
"""What goes ahead of the prompt, and the statement inside it."""

_REQUEST = 128
_REPLY_SIGNS = {"positive": 1, "negative": -1, "invalid": 0}


@dataclass(frozen=True)
class AskingScorer:
    model: ModelPool
    rule_base: RuleBase
    prompt: PromptFormat
    settings: EvaluationConfig = EvaluationConfig()  # noqa: RUF009 (it is frozen)
    seed: int = 0
    title: str = ""
    """Of the progress bar; with none, nothing is shown."""
    negations: bool = True

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        from scipy.special import logit  # Slow to import, and a head never needs it.

        questions = [self._questions(*request) for request in requests]
        # A request to the model holds whole cases, so that no text is computed twice.
        each = max((len(own) for request, own in zip(requests, questions, strict=True) if request.case.text), default=0)
        replies = self.ask({question for own in questions for question in own}, each and each * ceil(_REQUEST / each))
        scores = []
        for request, own in zip(requests, questions, strict=True):
            table = np.array([replies[question] for question in own]).reshape(-1, 1 + self.negations, 2)
            log_odds = logit(table[..., 0])
            negated = log_odds[:, 1] if self.negations else None
            scores.append(Scored(*request, log_odds[:, 0], negated, table[..., 1].mean(1)))
        return scores

    def ask(self, questions: Collection[Question], per_request: int = 0) -> dict[Question, tuple[float, float]]:
        """The probability of each statement, and the mass of the labels."""
        ordered = sorted(questions)  # So that neighbours share the longest prefixes.
        new_tokens = 0 if self.settings.answers == "probability" else self.settings.new_tokens
        temperature = self.settings.temperature if self.settings.answers == "sampled" else None
        asks = [Ask(text, self.prompt, context, new_tokens, temperature, self.seed) for context, text in ordered]
        return dict(zip(ordered, self.model.map(asks, self.title, per_request=per_request), strict=True))

    def _questions(self, case: Case, predicates: Sequence[str]) -> list[Question]:
        document = document_context(case.text)
        signs = (True, False) if self.negations else (True,)
        questions = []
        for name in predicates:
            context = document + rules_about(self.rule_base, case, name, self.settings.rules_in_prompt)
            questions += [(context, self.rule_base.say(case.arguments, name, true)) for true in signs]
        return questions


def label_metrics(scores: Sequence[Scored], settings: EvaluationConfig) -> dict[str, Any]:
    """How far the model kept to the two labels, which a belief table cannot hold."""
    masses = [scored.label_mass for scored in scores if scored.label_mass is not None]
    if not masses:
        return {}
    mass = float(np.concatenate(masses).mean())
    if settings.answers == "probability":
        return {"label_mass": mass}
    signs = np.sign(np.concatenate([scored.log_odds for scored in scores]))
    replies = {reply: int((signs == sign).sum()) for reply, sign in _REPLY_SIGNS.items()}
    return {"invalid_share": 1 - mass, "replies": replies}
