import os
from pathlib import Path

import pytest

from loco_ray.runtime.session import ray_session

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Tests leave the user's cache and MLflow alone, and never join a cluster of theirs."""
    from loco_ray.files import default_cache_dir

    cache, parser = tmp_path_factory.mktemp("cache"), default_cache_dir() / "spacy"
    parser.mkdir(parents=True, exist_ok=True)
    (cache / "spacy").symlink_to(parser)  # A download, and so worth keeping.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCO_RAY_CACHE", str(cache))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db")
        patch.setenv("RAY_ADDRESS", "local")
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])))
        yield


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def cluster(private_environment):
    """One local Ray for all the tests that need it, started as the product starts it."""
    with ray_session(cpus=4):
        yield
