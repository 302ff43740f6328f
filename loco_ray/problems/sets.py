"""The problems that a job trains, validates and tests on."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from loco_ray.config.sections import ProblemsConfig
from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.problems.formats import read_problems
from loco_ray.problems.generator import generate_problems
from loco_ray.problems.problem import Problem, split_by_story


class ProblemSets(NamedTuple):
    train: list[Problem]
    validation: list[Problem]
    tests: dict[str, list[Problem]]

    def named(self, split: str) -> dict[str, list[Problem]]:
        return self.tests if split == "test" else {split: own} if (own := getattr(self, split)) else {}


def load_problem_sets(
    config: ProblemsConfig, locate: Callable[[str], Location], seed: int, takes_unlabelled: bool = False
) -> ProblemSets:
    """Split by story, and before any rewriting, so that no premises are on both sides."""
    pool = generate_problems(config.generate, seed) if config.generate else []
    for number, path in enumerate(map(locate, config.train)):
        problems = read_problems(path)
        for problem in problems:
            if problem.options or not (problem.label or takes_unlabelled):
                cause = f"problem {problem.id} is not labelled true, false or unknown, so it cannot be trained on."
                advice = "" if problem.options else " The objective agree learns from problems that have no label."
                raise located(path, None, cause + advice)
        pool += [replace(problem, id=f"{number}:{problem.id}") for problem in problems]  # Files may reuse an id.
    tests = {name: read_problems(locate(path)) for name, path in config.test.items()}
    tested = {problem.story for problems in tests.values() for problem in problems}
    pool = [problem for problem in pool if problem.story not in tested]
    if not tests:
        pool, held_out = split_by_story(pool, config.test_share, seed)
        tests = {"test": held_out} if held_out else {}
    train, validation = split_by_story(pool, config.validation_share, seed)

    def sample(problems: list[Problem], size: int | None) -> list[Problem]:
        return random.Random(seed).sample(problems, size) if size and size < len(problems) else problems

    return ProblemSets(
        sample(train, config.train_size),
        sample(validation, config.test_size),
        {name: sample(problems, config.test_size) for name, problems in tests.items()},
    )
