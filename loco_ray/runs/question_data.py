"""The questions that a job trains, validates and tests on, and the defaults that suit them."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

from loco_ray.config.prompt_formats import PLAIN
from loco_ray.config.sections import Config
from loco_ray.data.questions.generator import generate_problems
from loco_ray.data.questions.question import Question
from loco_ray.data.questions.reading import read_problems, read_questions
from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location
from loco_ray.progress import warn
from loco_ray.records import AGREE
from loco_ray.runs.plan import Plan
from loco_ray.training.packs.question_packs import PROBLEM_OBJECTIVES

_QUESTIONS_PER_STEP = 8
_FEWEST_STEPS, _MOST_EPOCHS = 30, 10
_HELD_OUT_KEYS = "data.test_subjects and data.validation_subjects"


class QuestionSets(NamedTuple):
    train: list[Question]
    validation: list[Question]
    tests: dict[str, list[Question]]

    def named(self, split: str) -> dict[str, list[Question]]:
        sets = self.tests if split == "test" else {split: getattr(self, split)}
        return {name: questions for name, questions in sets.items() if questions}


def read_question_sets(config: Config, paths: Mapping[str, Location], plan: Plan) -> QuestionSets:
    """From the section `problems`, or else from `data.questions`."""
    sets = _problem_sets(config, paths) if config.problems else _question_sets(config, paths)
    for split in plan.required_splits:
        if not sets.named(split):
            keys = "the problems section's files and shares" if config.problems else _HELD_OUT_KEYS
            raise InputError(f"the {split} split is empty. See {keys}.")
    if plan.prepares and not any(question.answer for question in sets.train):
        if config.problems and (needing := [name for name in config.objectives if name in PROBLEM_OBJECTIVES]):
            raise InputError(f"the objective {needing[0]} needs labels, and no training problem has one.")
        if not (config.problems or config.train.self_training) and set(config.objectives) != {AGREE}:
            raise InputError("no training question has an answer, and train.self_training is false.")
    return sets


def _question_sets(config: Config, paths: Mapping[str, Location]) -> QuestionSets:
    """All the wordings of a question are on one side of a split."""
    data = config.data
    assert data
    sets: dict[str, list[Question]] = {"train": [], "validation": [], "test": []}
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
    train = sample(kept, round(data.train_share * len(kept)), config.seed)
    return QuestionSets(train, sets["validation"], {"test": sets["test"]})


def _problem_sets(config: Config, paths: Mapping[str, Location]) -> QuestionSets:
    """Split by story, and before any rewriting, so that no premises are on both sides."""
    settings, seed = config.problems, config.seed
    assert settings
    pool = generate_problems(settings.generate, seed)
    for number in range(len(settings.train)):
        for problem in read_problems(path := paths[f"problems.train.{number}"]):
            is_claim = problem.original.asking.is_claim
            if not (is_claim and (problem.answer or config.invariance_objectives)):
                cause = f"problem {problem.id} is not labelled true, false or unknown, so it cannot be trained on."
                advice = " The objective agree learns from problems that have no label." if is_claim else ""
                raise located(path, problem.line, cause + advice)
            pool.append(replace(problem, id=f"{number}:{problem.id}"))  # Files may reuse an id.
    tests = {name: read_problems(paths[f"problems.test.{name}"]) for name in settings.test}
    tested = {problem.story for problems in tests.values() for problem in problems}
    pool = [problem for problem in pool if problem.story not in tested]
    if not tests:
        pool, tests["test"] = split_by_story(pool, settings.test_share, seed)
    train, validation = split_by_story(pool, settings.validation_share, seed)
    return QuestionSets(
        sample(train, settings.train_size, seed),
        sample(validation, settings.test_size, seed),
        {name: sample(problems, settings.test_size, seed) for name, problems in tests.items()},
    )


def split_by_story(problems: Sequence[Question], share: float, seed: int) -> tuple[list[Question], list[Question]]:
    """Those kept and those held out, in their order. Whole stories are held out, until they make up `share`."""
    sizes = Counter(problem.story for problem in problems)
    stories = sorted(sizes)
    random.Random(seed).shuffle(stories)
    wanted = max(1, round(share * len(problems))) if share else 0
    held_out = set()
    for story in stories if share == 1 else stories[:-1]:  # Short of all, one story is always kept.
        if wanted <= 0:
            break
        held_out.add(story)
        wanted -= sizes[story]
    return [p for p in problems if p.story not in held_out], [p for p in problems if p.story in held_out]


def question_defaults(sets: QuestionSets) -> dict[str, Any]:
    """By dotted key. One pass is enough, unless it has very few steps."""
    steps = ceil(max(1, len(sets.train)) / _QUESTIONS_PER_STEP)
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


def sample(questions: list[Question], size: int | None, seed: int) -> list[Question]:
    return questions if size is None or size >= len(questions) else random.Random(seed).sample(questions, size)
