"""Asks each question in every wording and order, or reads what a log says was answered."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from loco_ray.data.questions.question import Question
from loco_ray.english.option_orders import rotations
from loco_ray.english.sentences import leans_on_context, split_sentences
from loco_ray.english.symmetry import RULES, SymmetryEngine
from loco_ray.errors import InputError
from loco_ray.model.askings import BLANK, FORMATS, Asking
from loco_ray.model.engines import ModelPool
from loco_ray.model.hosted import HostedModel
from loco_ray.model.hosted.asking import Question as Request
from loco_ray.model.hosted.completions import Reply
from loco_ray.model.replies import read_option, without_thinking
from loco_ray.progress import say, warn
from loco_ray.scorers.claims import Claims

# Nobody asks in double negatives, and a pooled answer would suffer from them.
_NATURAL_RULES = tuple(rule for rule in RULES if rule != "double_negation")
# A question that quotes, or speaks of words, may be about the very wording.
_ABOUT_WORDS = re.compile(r"[\"\u201c`]|\b(?:sentence|word|phrase|passive|verb|grammar|spell|translat)", re.IGNORECASE)


class Answered(NamedTuple):
    asking: Asking
    said: str | None
    """The option, or the free answer. None for a reply that cannot be read."""
    p: Mapping[str, float]
    """By option. A written choice has 1."""


@dataclass
class Asker:
    """Local models and endpoints are asked alike, except that an endpoint cannot score a blank."""

    model: ModelPool | HostedModel | None = None
    rules: Sequence[str] = _NATURAL_RULES
    varies: bool = True
    """If not, each wording is asked once, as it is."""
    claims: Claims | None = None
    """For a local model that was tuned on problems. It is asked those as they are written, as its job asked them."""
    rewords_problems: bool = False
    """Whether such a problem, if it has one wording, gains another to be compared with."""

    def ask(self, questions: Sequence[Question], title: str = "") -> list[list[Answered]]:
        plans = self.askings(questions)
        distinct = list(dict.fromkeys(asking for plan in plans for asking in plan))
        if title:
            free = sum(not question.options for question in questions)
            kinds = f", {free:,} of them with no options," if free else ""
            say(f"{len(questions):,} questions{kinds} take {len(distinct):,} requests.")
        found = self._answers(distinct, title)
        return [[found[asking] for asking in plan] for plan in plans]

    def _answers(self, askings: list[Asking], title: str) -> dict[Asking, Answered]:
        assert self.model
        if isinstance(self.model, HostedModel):
            replies = self.model.replies([Request(each.message, each.letters) for each in askings], title, "requests")
            return dict(zip(askings, map(_from_an_endpoint, askings, replies), strict=True))
        results: dict[Asking, Any] = {}
        if self.claims and (problems := [each for each in askings if each.is_problem]):
            results.update(zip(problems, self.claims.ask(self.model, problems, title), strict=True))
        if others := [each for each in askings if each not in results]:
            results.update(zip(others, self.model.map(others, title, "requests"), strict=True))
        return {asking: _from_a_model(asking, result) for asking, result in results.items()}

    def askings(self, questions: Sequence[Question]) -> list[list[Asking]]:
        """For each question, the ways in which it is put to the model."""
        return [self._plan(question) for question in questions]

    def _plan(self, question: Question) -> list[Asking]:
        first, *others = own = [each.asking for each in question.wordings]
        if not self.varies:
            return own
        if self.claims and all(each.is_problem for each in own):
            if self.rewords_problems and not others:
                own.append(first._replace(text=self._rewritten(first.text), context=self._rewritten(first.context)))
            return list(dict.fromkeys(own))
        if self.claims and self.claims.has_head:
            raise InputError(
                f"question {question.id} has no {'premises' if question.options else 'options'}, and this model only "
                "judges whether a conclusion is true, false or unknown. Give a table with premises and question."
            )
        return self._varied(question)

    def _varied(self, question: Question) -> list[Asking]:
        """The question's own wordings in every order. A lone wording gains others, each in one order."""
        wordings = list(dict.fromkeys((each.text, each.context) for each in question.wordings))
        # Rows may list the options differently, and which row comes first must not matter.
        orders = rotations(min(tuple(dict.fromkeys(each.options)) for each in question.wordings))
        plan = [self._asking(*wording, order, orders) for wording in wordings for order in orders]
        if len(wordings) == 1:
            others = [(*wordings[0], number) for number in range(1, FORMATS)]
            if (rewritten := (self._rewritten(wordings[0][0]), self._rewritten(wordings[0][1]))) != wordings[0]:
                others.append((*rewritten, 0))
            for turn, (text, context, number) in enumerate(others, 1):
                plan.append(self._asking(text, context, orders[turn % len(orders)], orders)._replace(format=number))
        return list(dict.fromkeys(plan))

    def _asking(self, text: str, context: str, order: tuple[str, ...], orders: list[tuple[str, ...]]) -> Asking:
        stand_alone = len(orders) == len(order)  # "None of the above" fills no blank.
        in_blank = stand_alone and len(BLANK.findall(text)) == 1 and not isinstance(self.model, HostedModel)
        return Asking(text, context, orders[0] if in_blank else order, in_blank=in_blank)

    def _rewritten(self, text: str) -> str:
        """With each statement that the Symmetry Engine is sure of in other words."""
        sentences = split_sentences(text)
        statements = [each for each in sentences if each.endswith(".") and not BLANK.search(each)]
        if not statements or _ABOUT_WORDS.search(text) or any(map(leans_on_context, sentences)) or not self._engine:
            return text
        for statement, rewrites in zip(statements, self._engine.rewrite(statements), strict=True):
            text = text.replace(statement, rewrites[0].text) if rewrites else text
        return text

    @cached_property
    def _engine(self) -> SymmetryEngine | None:
        try:
            return SymmetryEngine(self.rules) if self.rules else None
        except InputError as error:
            warn(f"only the prompt formats supply other wordings, since {error}")
            return None


def logged(question: Question) -> list[Answered]:
    """The question's rows, each with its `response`."""
    answers = []
    for each in question.wordings:
        response, options = each.response, each.options
        said = read_option(response, options, each.labels) if options else without_thinking(response).strip()
        answers.append(_written(each.asking, said))
    return answers


def _from_a_model(asking: Asking, result: Any) -> Answered:
    if not asking.options:
        return _written(asking, result)
    p = dict(zip(asking.options, result, strict=True))
    return Answered(asking, max(p, key=p.__getitem__), p)


def _from_an_endpoint(asking: Asking, reply: Reply) -> Answered:
    if not asking.options:  # What was cut off may be thinking whose closing mark never came.
        return _written(asking, None if reply.is_cut else reply.text)
    return _written(asking, read_option(reply.text, asking.options, asking.letters, True, reply.is_cut))


def _written(asking: Asking, said: str | None) -> Answered:
    return Answered(asking, said or None, {option: float(option == said) for option in asking.options})
