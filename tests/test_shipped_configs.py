"""Every shipped config trains for a few steps on a tiny model, with no Ray, and every grid's rows are usable."""

import pytest

from loco_ray.config.loading import load_config, load_section
from loco_ray.config.sections import GridConfig
from loco_ray.pipeline.grid import plan_grid
from tests.conftest import ROOT
from tests.jobs import run_here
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
    assert run_here(path, *overrides, command="train")["packs"]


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
