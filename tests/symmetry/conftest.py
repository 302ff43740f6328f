import pytest

from loco_ray.corpus.symmetry import SymmetryEngine


@pytest.fixture(scope="session")
def engine():
    return SymmetryEngine()
