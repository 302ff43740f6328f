"""Every shipped config is run, evaluated and corrected on a tiny model, and every grid's rows are usable."""

import json

import pytest

from loco_ray.config.loading import load_config, load_section
from loco_ray.config.sections import GridConfig
from loco_ray.io.conversions import CONVERTERS, convert
from loco_ray.runs.grid import plan_grid
from tests.conftest import ROOT
from tests.jobs import run_here
from tests.tiny import save_model

GRIDS = sorted((ROOT / "configs" / "grids").glob("*.yaml"))
TEXT_DEMO = ROOT / "loco_ray" / "demo" / "texts" / "demo.yaml"
CONFIGS = sorted({*(ROOT / "configs").rglob("*.yaml"), *(ROOT / "examples").rglob("job.yaml"), TEXT_DEMO} - set(GRIDS))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_configs(request, path, tmp_path, tiny_llama, tiny_bert):
    shipped = load_config(path)
    model = save_model(tmp_path / "t5", "t5") if any(n in shipped.model.name for n in ("t5", "macaw")) else tiny_llama
    overrides = [f"output_dir={tmp_path}/run", f"model.name={model}", "train.max_steps=2", "train.packs_per_step=1"]
    if "data_dir" in path.read_text():
        data_dir = request.getfixturevalue("data_dir")
        if shipped.data and (name := (shipped.data.questions or shipped.data.rules).partition("/")[0]) in CONVERTERS:
            convert(name, data_dir / name, tmp_path / name)
            data_dir = tmp_path
            overrides += [f"data.train_share={0.01 if shipped.asks_questions else 0.1}", "data.validation_items=null"]
        overrides.append(f"data_dir={data_dir}")
    if "MiniLM" in shipped.model.name and shipped.data:
        overrides.append(f"model.name={tiny_bert}")
    if shipped.data and shipped.data.unlabelled:
        (tmp_path / "nouns.txt").write_text((ROOT / shipped.data.unlabelled).read_text().splitlines()[0])
        overrides.append(f"data.unlabelled={tmp_path}/nouns.txt")
    if any(name.startswith("layer.") for name in shipped.train.lora.targets):
        overrides += [
            f"model.name={tiny_bert}",
            f"train.lora.targets={[n.replace('5', '1') for n in shipped.train.lora.targets]}",
        ]
    if shipped.perplexity:
        overrides += ["perplexity.window=64", "perplexity.max_tokens=128", f"perplexity.text={ROOT}/README.md"]
    if shipped.train.anchor:
        overrides.append(f"train.anchor.text={ROOT}/Makefile")
    if shipped.problems:
        overrides += ["problems.train_size=12", "problems.test_size=3", "problems.max_tokens=512"]
    methods = shipped.correction.methods or ["exact"]
    if shipped.data:
        overrides += ["evaluation.subjects=2", "evaluation.facts_per_subject=4"]
        overrides += [f"correction.methods={methods}", f"correction.nli_model={tiny_bert}"]

    results = run_here(path, *overrides)
    stages = results["stages"]
    assert results["finished"]
    assert 1 <= len(json.loads((tmp_path / "run" / "history.json").read_text())) <= 2
    assert ("gate" in results) == bool(shipped.gate)
    assert ("perplexity" in stages["tuned"]) == bool(shipped.perplexity)
    if shipped.problems:
        tests = stages["tuned"]["problems"]
        assert set(tests) == (set(shipped.problems.test) or {"test"})
        assert all(test["accuracy"]["total"] for test in tests.values())
    elif shipped.asks_questions:
        assert stages["tuned"]["askings"] == stages["base"]["askings"] > 0
    else:
        assert [stage["method"] for stage in stages.values() if "method" in stage] == methods
        assert stages["tuned"]["statements"] == stages["corrected"]["statements"] > 0
        assert ("base" in stages) == shipped.evaluation.base
        assert stages["corrected"]["subjects_consistent"]["violated"] == 0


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
