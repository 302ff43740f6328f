import os
from pathlib import Path

import pytest

from loco_ray.progress import print_notices
from loco_ray.runtime.session import ray_session

ROOT = Path(__file__).parents[1]
DATA_FOLDERS = (ROOT / "data", ROOT.parent / "shared" / "data")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Tests leave the user's cache and MLflow alone, and never join a cluster of theirs."""
    from loco_ray.io.files import default_cache_dir

    cache, parser = tmp_path_factory.mktemp("cache"), default_cache_dir() / "spacy"
    parser.mkdir(parents=True, exist_ok=True)
    (cache / "spacy").symlink_to(parser)  # A download, and so worth keeping.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCO_RAY_CACHE", str(cache))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db")
        patch.setenv("RAY_ADDRESS", "local")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.delenv("LOCO_RAY_STORAGE", raising=False)
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])))
        yield


@pytest.fixture(autouse=True)
def notices_on_standard_error():
    print_notices()


@pytest.fixture(scope="session")
def data_dir():
    from loco_ray.io.datasets import catalogue  # It needs pooch, which the GPU kit does without.

    for folder in DATA_FOLDERS:
        if all((folder / name).is_dir() for name in catalogue()):
            return folder
    pytest.skip("the public data sets are not in data/ or ../shared/data: `loco-ray fetch all` gets them")


@pytest.fixture(scope="session")
def cluster(private_environment):
    """One local Ray for all the tests that need it, started as the product starts it."""
    with ray_session(cpus=4), pytest.MonkeyPatch.context() as patch:
        patch.setattr("loco_ray.runtime.backend._MOST_SHARDS_IN_THE_DRIVER", 0)  # So that Ray Data is tested.
        yield


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    from tests.tiny import save_model

    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from tests.tiny import save_model

    return save_model(tmp_path_factory.mktemp("bert"), "bert", labels=["contradiction", "entailment", "neutral"])


@pytest.fixture
def project(tmp_path, tiny_llama):
    return write_project(tmp_path, tiny_llama)


def write_project(tmp_path, tiny_llama):
    """The config file of a small job on a tiny model, with its rules and facts beside it."""
    (tmp_path / "rules.yaml").write_text(
        """
predicates:
  penguin: "{x} is a penguin."
  bird: "{x} is a bird."
  fish: "{x} is a fish."
  flies: "{x} can fly."
rules:
  - {name: "IsA(penguin,bird)@1", rule: penguin -> bird & ~flies}
  - fish -> ~bird
  - {name: most birds fly, rule: bird -> flies, weight: 0.5}
"""
    )
    kinds = {"gentoo": "penguin bird", "owl": "bird flies", "cod": "fish"}
    rows = ["Pingu,penguin,true,train", "wren,bird,true,train", "carp,fish,true,train", "carp,flies,false,train"]
    rows += ["stone,fish,false,train", "robin,bird,true,validation", "robin,fish,false,validation"]
    rows += [f"{s},{p},{p in true},test" for s, true in kinds.items() for p in ("penguin", "bird", "fish", "flies")]
    (tmp_path / "facts.csv").write_text("\n".join(["subject,predicate,value,split", *rows]))
    path = tmp_path / "job.yaml"
    path.write_text(
        f"""output_dir: {tmp_path / "run"}
data: {{rules: rules.yaml, facts: facts.csv}}
model: {{name: {tiny_llama}}}
prompts: {{train: true-false}}
packing: {{statements: 4}}
evaluation: {{held_out: 0}}
train: {{epochs: 2, warmup: 1, packs_per_step: 3, learning_rate: 0.003}}
resources: {{cpus: 1, gpu: false}}
"""
    )
    return path


def pytest_configure(config):
    """Other tests compare with float32 on a processor, and a GPU would make `auto` mean bfloat16."""
    if not config.option.markexpr.startswith("gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection():
    """Some tests import PEFT themselves, before the product has had the chance to do this."""
    from loco_ray.model.quantization import import_bitsandbytes_offline

    import_bitsandbytes_offline()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The tests of each of these folders share a cluster, and so must share a process."""
    import torch

    if not torch.cuda.is_available() and (for_gpus := [item for item in items if item.get_closest_marker("gpu")]):
        config.hook.pytest_deselected(items=for_gpus)
        items[:] = [item for item in items if item not in for_gpus]
    for item in items:
        if (folder := item.path.parent.name) in ("cluster", "runtime"):
            item.add_marker(pytest.mark.xdist_group(folder))
        elif "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("runtime"))
