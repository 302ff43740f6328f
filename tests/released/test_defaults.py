"""A run is continued with the defaults that it began with."""

import json
from pathlib import Path

import pytest

from loco_ray.config import releases
from loco_ray.config.loading import load_config
from loco_ray.config.sections import TrainConfig
from loco_ray.pipeline.job import plan_job
from loco_ray.pipeline.runfolder import RunFolder
from tests.released.conftest import stored_by

pytestmark = stored_by("v1")


def without_key(folder, key):
    """Makes the folder one of a release that did not have the key yet."""
    inputs = json.loads((folder / "inputs.json").read_text())
    del inputs["train"][key]
    (folder / "inputs.json").write_text(json.dumps(inputs))
    settings = (folder / "config.yaml").read_text().splitlines(keepends=True)
    (folder / "config.yaml").write_text("".join(line for line in settings if f" {key.split('.')[1]}:" not in line))


def changes(*overrides):
    job = plan_job(load_config(Path("job.yaml"), ["output_dir=cut-off", *overrides]), "run")
    return job.folder.changes("train", job.inputs("train"))


def test_a_key_that_a_record_lacks_means_its_default(stored):
    without_key(stored / "cut-off", "train.weight_decay")
    assert changes() == []
    assert changes("train.weight_decay=0.5") == ["train.weight_decay"]


def test_a_clip_that_release_1_left_out_was_null(stored):
    assert changes("train.clip=1") == ["train.clip"]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_run_continues_with_the_default_that_it_began_with(stored, monkeypatch, is_recorded):
    if not is_recorded:
        without_key(stored / "cut-off", "train.weight_decay")
    monkeypatch.setitem(releases.FORMER_DEFAULTS, "train.weight_decay", 0.01)
    monkeypatch.setattr(TrainConfig.model_fields["weight_decay"], "default", 0.2)
    config = load_config(Path("job.yaml"), ["output_dir=cut-off"])
    later = config.model_copy(
        update={
            "train": TrainConfig.model_construct(
                **config.train.model_dump(exclude_unset=True) | {"lora": config.train.lora}
            )
        }
    )
    assert later.train.weight_decay == 0.2
    job = plan_job(later, "run")
    assert (job.config.train.weight_decay, job.folder.changes("train", job.inputs("train"))) == (0.01, [])
    assert plan_job(later.model_copy(update={"output_dir": stored / "new"}), "run").config.train.weight_decay == 0.2
    assert changes("train.weight_decay=0.2") == ["train.weight_decay"]
    assert RunFolder(stored / "cut-off").settings()["train"]["weight_decay"] == 0.01
