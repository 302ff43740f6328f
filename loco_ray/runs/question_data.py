"""The questions that a job trains, validates and tests on, and the defaults that suit them."""

import random
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from loco_ray.config.prompt_formats import PLAIN
from loco_ray.config.sections import Config
from loco_ray.data.questions.question import Question
from loco_ray.data.questions.reading import read_questions
from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location
from loco_ray.progress import warn
from loco_ray.records import AGREE
from loco_ray.runs.plan import Plan

QuestionSets = dict[str, list[Question]]
"""By split."""

_QUESTIONS_PER_STEP = 8
_FEWEST_STEPS, _MOST_EPOCHS = 30, 10


def read_question_sets(config: Config, paths: Mapping[str, Location], plan: Plan) -> QuestionSets:
    """All the wordings of a question are on one side of a split."""
    data = config.data
    assert data
    sets: QuestionSets = {"train": [], "validation": [], "test": []}
    for question in read_questions(paths["questions"], data.columns):
        if (split := question.split or "train") not in sets:
            cause = f"question {question.id} has the split {split!r}; expected train, validation or test."
            raise located(paths["questions"], question.line, cause)
        sets[split].append(question)
    if "test_questions" in paths:
        sets["test"] = read_questions(paths["test_questions"], data.columns)
    for split, chosen in (("test", data.test_subjects), ("validation", data.validation_subjects)):
        if not sets[split]:
            held = _held_out(sets["train"], chosen, config.seed)
            sets[split] = [question for question in sets["train"] if question.id in held]
            sets["train"] = [question for question in sets["train"] if question.id not in held]
    tested = {key for question in sets["test"] + sets["validation"] for key in _keys(question)}
    kept = [question for question in sets["train"] if tested.isdisjoint(_keys(question))]
    if len(kept) < len(sets["train"]):
        warn(f"{len(sets['train']) - len(kept):,} questions are also held out, and so are not trained on.")
    sets["train"] = _sample(kept, round(data.train_share * len(kept)), config.seed)
    for split in plan.required_splits:
        if not sets[split]:
            raise InputError(
                f"the {split} split has no questions. See data.test_subjects and data.validation_subjects."
            )
    is_taught = config.train.self_training or any(question.answer for question in sets["train"])
    if plan.prepares and not is_taught and set(config.objectives) != {AGREE}:
        raise InputError("no training question has an answer, and train.self_training is false.")
    return sets


def evaluated(sets: QuestionSets, config: Config) -> list[Question]:
    return _sample(sets[config.evaluation.split], config.evaluation.subjects, config.seed)


def question_defaults(sets: QuestionSets) -> dict[str, Any]:
    """By dotted key. One pass is enough, unless it has very few steps."""
    steps = ceil(max(1, len(sets["train"])) / _QUESTIONS_PER_STEP)
    return {
        "prompts.train": [PLAIN],
        "train.learning_rate": 5e-4,
        "train.warmup": 0.1,
        "train.epochs": min(_MOST_EPOCHS, ceil(_FEWEST_STEPS / steps)),
        "train.packs_per_step": _QUESTIONS_PER_STEP,
        "train.packs_per_batch": _QUESTIONS_PER_STEP // 2,
    }


def _held_out(questions: Sequence[Question], chosen: float | list[str], seed: int) -> set[str]:
    ids = [question.id for question in questions]
    if not isinstance(chosen, list):
        return set(random.Random(seed).sample(sorted(ids), ceil(chosen * len(ids))))
    if unknown := set(chosen).difference(ids):
        raise InputError(f"no question has the id {min(unknown)!r}, which is to be held out.")
    return set(chosen)


def _keys(question: Question) -> list[tuple[str, str, frozenset[str]]]:
    return [(each.text, each.context, frozenset(each.options)) for each in question.wordings]


def _sample(questions: list[Question], size: int | None, seed: int) -> list[Question]:
    return questions if size is None or size >= len(questions) else random.Random(seed).sample(questions, size)
