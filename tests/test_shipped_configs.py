"""Every shipped config trains for a few steps on a tiny model, with no Ray, and every grid's rows are usable."""

import math

import pytest
import torch

from benchmarks.cct_arms import InProcess
from loco_ray.config.loading import load_config, load_section
from loco_ray.config.sections import GridConfig
from loco_ray.logic.cache import CircuitCache
from loco_ray.packs.shards import ground_shard, write_packs
from loco_ray.pipeline.grid import plan_grid
from loco_ray.pipeline.job import plan_job
from loco_ray.training.setup import build_trainer
from tests.conftest import ROOT
from tests.tiny import save_model

GRIDS = sorted((ROOT / "configs" / "grids").glob("*.yaml"))
CONFIGS = sorted({*(ROOT / "configs").rglob("*.yaml"), *(ROOT / "examples").rglob("job.yaml")} - set(GRIDS))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_configs(request, path, tmp_path, tiny_llama):
    shipped = load_config(path)
    model = save_model(tmp_path / "t5", "t5") if any(n in shipped.model.name for n in ("t5", "macaw")) else tiny_llama
    overrides = [f"output_dir={tmp_path}/run", f"model.name={model}", "train.max_steps=2", "train.packs_per_step=1"]
    if "data_dir" in path.read_text():
        overrides.append(f"data_dir={request.getfixturevalue('data_dir')}")
    overrides += ["problems.train_size=12"] if shipped.problems else []
    overrides += ["perplexity.window=64", f"perplexity.text={ROOT}/README.md"] if shipped.perplexity else []
    overrides += [f"train.anchor.text={ROOT}/Makefile"] if shipped.train.anchor else []
    job, packs = plan_job(load_config(path, overrides), "train"), tmp_path / "packs.parquet"
    config = job.config
    if job.rules:
        one_subject = dict([next(iter(job.rules.splits.train.items()))])
        summary = ground_shard(config, job.rules.rule_base, (), one_subject, packs)
    else:
        summary = write_packs(list(InProcess(job, job.problems, config.problems, ["train"]).packs("train")), packs)
    circuits = CircuitCache(config.cache_dir).fetch(summary.shapes).circuits
    anchor = config.train.anchor and job.text(config.train.anchor.text)
    trainer, _ = build_trainer(config, {"train": [packs], "validation": []}, circuits, torch.device("cpu"), anchor)
    history = list(trainer.steps())
    assert history
    assert all(0 < record["gradient_norm"] < math.inf for record in history)


@pytest.mark.parametrize("path", GRIDS, ids=lambda path: path.stem)
def test_grids(path):
    grid = load_section(GridConfig, path, [], {})
    cells = plan_grid(grid, path.parent / grid.config, "runs/grid", [])
    assert len({cell.config.output_dir for cell in cells}) == len(grid.rows)
    for row in grid.rows.values():
        other, _, name = (row.adapter_of or "").rpartition("/")
        assert not other or name in load_section(GridConfig, path.with_stem(other), [], {}).rows


def test_the_packaged_demo_is_the_shipped_one():
    assert load_config("package:demo/demo.yaml").train == load_config(ROOT / "configs" / "demo.yaml").train
