import pytest

from loco_ray.english.symmetry import SymmetryEngine


@pytest.fixture(scope="session")
def engine():
    return SymmetryEngine()
