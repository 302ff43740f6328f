"""int8 and packed weights, and what a job says of them."""

import json
import re

import pytest
import torch

from loco_ray.cli import main
from loco_ray.config.model import ModelConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.model.fast import packed
from loco_ray.model.fast.kernels import OneDnnLinear
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from tests.jobs import run_here
from tests.tiny import SENTENCES


@pytest.fixture(autouse=True)
def tiny_layers_count(monkeypatch):
    monkeypatch.setattr(packed, "MIN_FEATURES", 1)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_packed_weights_change_no_score(tiny_llama):
    scorer = load_scorer(ModelConfig(name=tiny_llama))
    expected = scorer.score(SENTENCES, BUILT_IN["true-false"]).p
    layers = [layer for layer in scorer.model.modules() if type(layer) is torch.nn.Linear]
    for layer in layers:
        layer.__class__ = OneDnnLinear
    packed.pack_linear_layers(scorer.model)
    assert {type(layer) for layer in layers} == {packed.PackedLinear}
    assert scorer.score(SENTENCES, BUILT_IN["true-false"]).p == pytest.approx(expected, abs=1e-5)


def test_int8_is_near_float32_and_independent_of_the_batch(tiny_llama):
    whole, rounded = (load_scorer(ModelConfig(name=tiny_llama, dtype=dtype)) for dtype in ("float32", "int8"))
    expected, found = (scorer.score(SENTENCES, BUILT_IN["true-false"]).p for scorer in (whole, rounded))
    assert rounded.uses_tree
    assert found == pytest.approx(expected, abs=0.05)
    assert found != pytest.approx(expected, abs=1e-5)
    layer = next(layer for layer in rounded.model.modules() if isinstance(layer, packed.Int8Linear))
    rows = torch.randn(2, layer.in_features) * torch.tensor([[1], [1000]])
    assert torch.equal(layer(rows)[0], layer(rows[:1])[0])


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_a_job_counts_the_answers_that_are_those_of_float32(project, tmp_path, dtype):
    results = run_here(project, f"model.dtype={dtype}", command="evaluate")
    exact = run_here(project, f"output_dir={tmp_path}/exact", command="evaluate")
    asked = ("base.csv", "base-validation.csv")
    tables = (
        [belief for file in asked for belief in read_beliefs(tmp_path / name / "beliefs" / file)]
        for name in ("run", "exact")
    )
    answers = ([p > 0.5 for belief in table for p in (belief.p, belief.p_negated)] for table in tables)
    alike = sum(a == b for a, b in zip(*answers, strict=True))
    assert results["stages"]["base"]["float32_agreement"] == {"value": alike / 32, "count": alike, "total": 32}
    assert "float32_agreement" not in exact["stages"]["base"]


def test_score_and_predict_say_it_too(project, tmp_path, tiny_llama, tiny_bert, capsys):
    (tmp_path / "names.txt").write_text("emu\nowl\n")
    assert main(["score", str(tmp_path / "names.txt"), "--model", tiny_llama, "--dtype", "int8"]) == 0
    assert re.search(r"In int8, \d of 2 sampled", capsys.readouterr().err)
    given = [str(tmp_path / "names.txt"), "--rules", str(tmp_path / "rules.yaml"), "--out", str(tmp_path / "out.csv")]
    for model, asked in ((tiny_llama, 16), (tiny_bert, 2)):
        assert main(["predict", *given, "--model", model, "--dtype", "int8", "--json"]) == 0
        out, err = capsys.readouterr()
        assert json.loads(out)["items"] == 2
        assert re.search(rf"In int8, \d+ of {asked} sampled", err)


@pytest.mark.parametrize(
    ("machine", "has_vnni", "dtype", "warns"),
    [
        ("x86_64", True, "bfloat16", True),
        ("x86_64", True, "int8", False),
        ("x86_64", False, "int8", True),
        ("x86_64", False, "float32", False),
        ("arm64", False, "bfloat16", False),
    ],
)
def test_a_type_that_is_emulated_gets_a_warning(tiny_llama, monkeypatch, capsys, machine, has_vnni, dtype, warns):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: has_vnni)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    load_scorer(ModelConfig(name=tiny_llama, dtype=dtype))
    assert (f"no instructions for {dtype}" in capsys.readouterr().err) == warns
