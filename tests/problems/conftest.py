import pytest

from loco_ray.data.questions.generator import generate_problems
from loco_ray.english.symmetry import SymmetryEngine


@pytest.fixture(scope="session")
def engine():
    return SymmetryEngine()


@pytest.fixture(scope="session")
def generated():
    return generate_problems(600, seed=0)


@pytest.fixture(scope="session")
def rewrites(engine, generated):
    sentences = sorted({sentence for problem in generated for sentence in problem.original.sentences})
    return dict(zip(sentences, engine.rewrite(sentences), strict=True))
