"""Short reasoning problems, labelled by a SAT solver, on which all six rewrite rules have work to do.

They test wording, not depth: the answer takes no step or one. Each sentence is made together with its logic.
"""

import random
from typing import NamedTuple

from loco_ray.data.questions.question import Question, Wording
from loco_ray.logic.formula import Formula, Op, conjoin, literal
from loco_ray.logic.sat import Theory
from loco_ray.records import LABELS

_PEOPLE = ("Anna", "Ben", "Clara", "David", "Emma", "Frank", "Laura", "Peter")
_PROPERTIES = ("brave", "calm", "famous", "happy", "honest", "hungry", "polite", "tired")
_COMPARISONS = ("taller", "older", "faster", "richer")
_ACTIONS = {"helped": "help", "followed": "follow", "visited": "visit", "invited": "invite"}
_FAMILIES = (_PROPERTIES, _COMPARISONS, tuple(_ACTIONS))


class _Atom(NamedTuple):
    predicate: str
    people: tuple[str, ...]

    def clause(self, holds: bool = True) -> str:
        subject, other, negation = self.people[0], self.people[-1], "" if holds else "not "
        if self.predicate in _PROPERTIES:
            return f"{subject} is {negation}{self.predicate}"
        if self.predicate in _COMPARISONS:
            return f"{subject} is {negation}{self.predicate} than {other}"
        return f"{subject} {self.predicate if holds else f'did not {_ACTIONS[self.predicate]}'} {other}"


class _Sentence(NamedTuple):
    text: str
    logic: Formula


class _Vocabulary:
    """Hands out each predicate once, so that two sentences share one only by design."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._unused = {family: rng.sample(family, len(family)) for family in _FAMILIES}

    def atom(self, *families: tuple[str, ...]) -> _Atom:
        family = self._rng.choice([family for family in families if self._unused[family]])
        people = self._rng.sample(_PEOPLE, 1 if family is _PROPERTIES else 2)
        return _Atom(self._unused[family].pop(), tuple(people))

    def another(self, atom: _Atom) -> _Atom:
        """The same people, and a predicate of the same family that has not been used."""
        family = next(family for family in _FAMILIES if atom.predicate in family)
        return atom._replace(predicate=self._unused[family].pop())


def generate_problems(count: int, seed: int) -> list[Question]:
    """Distinct problems, with each label as often as the others. A smaller count gives the first of a larger."""
    rng = random.Random(seed)
    problems: list[Question] = []
    seen = set()
    while len(problems) < count:
        premises, question, label = _draw(rng)
        story = frozenset(premises)
        # Labels take turns. Every form of question has each label as often, so this keeps them independent.
        if label == LABELS[len(problems) % len(LABELS)] and (story, question) not in seen:
            seen.add((story, question))
            wording = Wording(question, "\n".join(premises), LABELS)
            problems.append(Question(f"generated-{seed}-{len(problems)}", (wording,), label))
    return problems


def _draw(rng: random.Random) -> tuple[tuple[str, ...], str, str]:
    words, holds = _Vocabulary(rng), rng.random() < 0.5
    properties, *relations = _FAMILIES
    shape = rng.choices(("stated", "conditional", "universal"), weights=(2, 1, 1))[0]
    if shape == "stated":
        topic = words.atom(*relations)
        distractor = rng.choice((_conditional, _universal))(words.atom(properties), words.atom(properties), True)
        premises = [_fact(topic, holds), distractor]
    elif shape == "conditional":
        given, topic = words.atom(*_FAMILIES), words.atom(properties)
        premises = [_fact(given), _conditional(given, topic, holds)]
    else:
        given = words.atom(properties)
        topic = words.another(given)
        premises = [_fact(given), _universal(given, topic, holds), _fact(words.atom(*relations))]
    rng.shuffle(premises)
    asked, affirmed = words.another(topic) if rng.random() < 1 / 3 else topic, rng.random() < 0.5
    theory = Theory([premise.logic for premise in premises])
    label = "unknown"
    if not theory.allows({asked: not affirmed}):
        label = "true"
    elif not theory.allows({asked: affirmed}):
        label = "false"
    return tuple(premise.text for premise in premises), _fact(asked, affirmed).text, label


def _fact(atom: _Atom, holds: bool = True) -> _Sentence:
    return _Sentence(f"{atom.clause(holds)}.", literal(atom, holds))


def _conditional(condition: _Atom, outcome: _Atom, holds: bool) -> _Sentence:
    text = f"If {condition.clause()}, then {outcome.clause(holds)}."
    return _Sentence(text, Op("->", (condition, literal(outcome, holds))))


def _universal(condition: _Atom, outcome: _Atom, holds: bool) -> _Sentence:
    cases = (
        Op("->", (_Atom(condition.predicate, (person,)), literal(_Atom(outcome.predicate, (person,)), holds)))
        for person in _PEOPLE
    )
    return _Sentence(
        f"{'All' if holds else 'No'} {condition.predicate} people are {outcome.predicate}.", conjoin(cases)
    )
