"""A head on ONNX Runtime. Its answers are compared with plain transformers', and with those that a release stored."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import normalize

import loco_ray
from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.errors import InputError
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.documents import TextFitter
from loco_ray.model.head import PredicateHead
from loco_ray.model.head_loading import open_head
from loco_ray.model.onnx.files import FLOAT32, INT8, graph_folder
from loco_ray.model.onnx.int8 import _whole_weights
from loco_ray.model.onnx.running import OnnxHead, open_session
from loco_ray.pyfunc import _load_pyfunc
from loco_ray.runs.job import plan_job
from tests.decisions.test_tuning import cases, policy
from tests.items.conftest import write_table
from tests.jobs import run_here
from tests.model.test_pooling import PROMPT, WORDINGS, as_encoder, log_odds, token_states, write
from tests.released.test_stored import json_lines, served
from tests.tiny import SENTENCES

RELEASED = Path(__file__).parents[1] / "released" / "v2"
RUN, THEN = RELEASED / "texts" / "finished", json_lines(RELEASED / "texts" / "predicted.jsonl")
TEXTS = [row["text"] for row in THEN]
LEAD = "Water is wet.\n"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx") / "export"
    assert loco_ray.export(RUN, out, format="onnx")["largest_gap"] < 1e-4
    return out


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, tiny_bert):
    """An untuned one in int8, with every pooling mode, a dense layer, lower case and a prompt that is not pooled."""
    folder = tmp_path_factory.mktemp("onnx") / "encoder"
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    dense = {"in_features": 6 * 32, "out_features": 16}
    config = as_encoder(tiny_bert, folder, {"pooling_mode": modes, "include_prompt": False}, dense, prompt=LEAD)
    write(folder / "sentence_bert_config.json", {"do_lower_case": True})
    return ScorerSpec(config, None, PROMPT).in_dtype("int8")


def vectors_by_hand(folder):
    dense, skipped = load_file(f"{folder}/2_Dense/model.safetensors"), len(token_states(folder, [LEAD.lower()])[0]) - 1
    rows = []
    for states in token_states(folder, [(LEAD + text).lower() for text in SENTENCES]):
        own = states[skipped:]
        modes = own[0], own.amax(0), own.mean(0), own.sum(0) / len(own) ** 0.5
        places = torch.arange(skipped + 1, len(states) + 1)[:, None]
        rows.append(torch.cat([*modes, (own * places).sum(0) / places.sum(), own[-1]]))
    return normalize((torch.stack(rows) @ dense["linear.weight"].T + dense["linear.bias"]).tanh()).numpy()


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_predict_on_an_export_gives_the_runs_labels_with_no_heavy_import(export, tmp_path, dtype):
    (tmp_path / "items.txt").write_text("\n".join([*TEXTS, "zzz " * 3000]))
    command = ["predict", tmp_path / "items.txt", "--run", export, "--out", tmp_path / "out.jsonl", "--dtype", dtype]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "loco_ray", *command], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "onnxruntime" in imported
    assert not imported & {"torch", "ray", "transformers", "mlflow", "pandas", "scipy"}
    assert "1 texts are longer" in done.stderr
    assert ("In int8, 5 of 5 sampled" in done.stderr) == (dtype == "int8")
    *found, _ = json_lines(tmp_path / "out.jsonl")
    assert [row["labels"] for row in found] == [row["labels"] for row in THEN]
    assert [row["confidence"] for row in found] == pytest.approx([row["confidence"] for row in THEN])


def test_shards_that_are_answered_side_by_side_keep_their_rows(export, tmp_path, monkeypatch):
    monkeypatch.setattr("loco_ray.inference.model._MOST_AT_ONCE", 3)
    (tmp_path / "items.txt").write_text("\n".join(TEXTS * 10))
    assert main(["predict", str(tmp_path / "items.txt"), f"--run={export}", f"--out={tmp_path / 'out.jsonl'}"]) == 0
    assert [row["labels"] for row in json_lines(tmp_path / "out.jsonl")] == [row["labels"] for row in THEN] * 10


def test_an_export_reads_long_texts_and_new_predicates_as_its_run_does(export):
    rules = {"predicates": {"saw": "{x} is about a saw.", "boat": "{x} is a boat."}, "rules": ["saw -> ~boat"]}
    texts = [*TEXTS, "kkk é " * 900 + "zzz " * 900]
    found, expected = (loco_ray.load(folder, rules).predict(texts) for folder in (export, RUN))
    assert [(each.labels, each.was_cut) for each in found] == [(each.labels, each.was_cut) for each in expected]
    assert [each.confidence for each in found] == pytest.approx([each.confidence for each in expected], abs=1e-4)
    assert found[-1].was_cut


def test_the_cards_code_runs_in_plain_onnx_runtime(export, monkeypatch):
    code = re.search(r"```python\n(import json.*?)```", (export / "README.md").read_text(), re.DOTALL)[1]
    monkeypatch.chdir(export)
    exec(code.replace("Your text.", TEXTS[1]), names := {})
    own = load_file(RUN / "model" / "predicates.safetensors")
    vector = normalize(token_states(RUN / "model", [TEXTS[1]])[0].mean(0), dim=0)
    expected = 20 * normalize(own["vectors"]) @ normalize(vector - own["centre"], dim=0) + own["bias"]
    assert names["predicates"] == ["tool", "saw", "drill", "food", "sharp"]
    assert names["log_odds"][0] == pytest.approx(expected.numpy(), abs=1e-3)
    assert not list(export.glob("model*.safetensors"))
    assert sys.prefix.encode() not in (export / FLOAT32).read_bytes()


@pytest.mark.slow
def test_an_export_is_served(export, cluster):
    with served(run=str(export)) as url:
        found = httpx.post(f"{url}/predict", json={"items": TEXTS}, timeout=60).json()["predictions"]
    assert [row["labels"] for row in found] == [row["labels"] for row in THEN]


def test_what_cannot_be_exported_or_run_is_refused(export, tmp_path, capsys):
    assert main(["export", str(RELEASED / "names" / "finished"), "--format=onnx", f"--out={tmp_path / 'out'}"]) == 2
    assert "only a head" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    assert loco_ray.load(export, dtype="bfloat16").predict(TEXTS) == loco_ray.load(export).predict(TEXTS)
    damaged = shutil.copytree(export, tmp_path / "damaged")
    (damaged / FLOAT32).write_bytes((export / FLOAT32).read_bytes()[:1000])
    with pytest.raises(InputError, match=r"model\.onnx: ONNX Runtime cannot load it"):
        loco_ray.load(damaged).predict(TEXTS)


def test_a_copy_that_has_lost_its_head_is_refused(export, tmp_path):
    lacking = shutil.ignore_patterns("predicates.safetensors")
    run, copy = (shutil.copytree(each, tmp_path / each.name, ignore=lacking) for each in (RUN, export))
    for use in (
        lambda: loco_ray.load(copy),
        lambda: loco_ray.load(model=str(copy), rules=RUN.parent / "rules.yaml"),
        lambda: loco_ray.load(run),
        lambda: plan_job(load_config(RUN.parent / "job.yaml", [f"evaluation.adapter={run / 'model'}"]), "evaluate"),
        lambda: loco_ray.export(run, tmp_path / "out"),
    ):
        with pytest.raises(InputError, match=r"lacks its head, predicates\.safetensors"):
            use()


@pytest.mark.parametrize("name", ["model.safetensors", "predicates.safetensors"])
def test_weights_whose_copying_was_cut_off_are_refused(tmp_path, name):
    run = shutil.copytree(RUN, tmp_path / "run")
    (run / "model" / name).write_bytes((RUN / "model" / name).read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cannot .*run/model"):
        loco_ray.load(run).predict(TEXTS)


def test_a_frame_with_no_rows_has_no_predictions(export):
    found = _load_pyfunc(str(export)).predict(pd.DataFrame({"text": []}))
    assert found.empty
    assert {"labels", "confidence"} <= set(found.columns)


def test_a_policys_export_decides_as_its_run_does(tmp_path, tiny_bert, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "policy.yaml", policy(30))
    header = ("text", "days", "refund")
    write_table(tmp_path / "items.csv", [header, *cases([0], 30)])
    write_table(tmp_path / "test.csv", [header, *cases([1], 30)])
    data = {"rules": "policy.yaml", "items": "items.csv", "test_items": "test.csv"}
    write(tmp_path / "job.yaml", {"data": data, "model": str(tiny_bert), "output_dir": "run"})
    run_here(tmp_path / "job.yaml", "train.max_steps=2")
    assert loco_ray.export("run", "out")["statements"] == 2 * 12
    rows = [{"text": text, "days": days} for text, days, _ in cases([2], 30)]
    assert loco_ray.load("out").predict(rows) == loco_ray.load("run").predict(rows)
    monkeypatch.chdir("out")
    exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)[1], {})
    assert "refund_needs" in capsys.readouterr().out


@pytest.mark.parametrize("key", ["model", "train.start_from"])
def test_tuning_an_export_is_refused_before_any_work(export, tmp_path, capsys, key):
    assert main(["run", str(RUN.parent / "job.yaml"), f"{key}={export}", f"output_dir={tmp_path / 'run'}"]) == 2
    assert "cannot be tuned" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_every_pooling_holds_in_the_graph_with_padding_or_without(encoder):
    expected = vectors_by_hand(encoder.model.name)
    head = open_head(encoder.in_dtype("float32"), WORDINGS, on_onnx=True)
    rows = head.encode(SENTENCES)
    assert isinstance(head, OnnxHead)
    assert head.unit_states(rows) == pytest.approx(expected, abs=1e-4)
    assert log_odds(head) == pytest.approx(log_odds(open_head(encoder.in_dtype("float32"), WORDINGS)), abs=0.01)
    ids = np.array([row["input_ids"] + [0] * (99 - len(row["input_ids"])) for row in rows])
    padded = {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64)}
    for name, gap in ((FLOAT32, 1e-4), (INT8, 0.1)):
        assert open_session(graph_folder(encoder) / name).run(["vector"], padded)[0] == pytest.approx(expected, abs=gap)
    long = ["zq é " * 900]
    assert TextFitter(encoder, "").starts(long) == TextFitter(encoder.in_dtype("float32"), "").starts(long) != {}


def test_int8_is_near_float32_and_independent_of_the_batch(encoder):
    head = open_head(encoder, WORDINGS)
    rows = head.encode([*SENTENCES, *(text[::-1] for text in SENTENCES), "a b c", "x y z", "q r s"])
    together = head.unit_states(rows)
    assert 1e-4 < np.abs(together[: len(SENTENCES)] - vectors_by_hand(encoder.model.name)).max() < 0.1
    assert np.vstack([head.unit_states([row]) for row in rows]) == pytest.approx(together, abs=1e-6)


def test_two_neighbouring_products_fit_in_16_bits():
    """As they must on a processor without VNNI."""
    weights = np.random.default_rng(0).uniform(-1, 1, (65, 40)).astype(np.float32)
    whole, scales = _whole_weights(weights)
    assert np.abs(255 * whole[:64].astype(int).reshape(32, 2, 40).sum(1)).max() < 2**15
    assert (np.abs(whole * scales - weights) <= scales * 0.501).all()


def test_a_graph_is_kept_until_the_weights_change(encoder, tmp_path, monkeypatch, capsys):
    def stop(*_, **__):
        raise torch.onnx.OnnxExporterError("an unknown operator")

    open_head(encoder, WORDINGS)
    monkeypatch.setattr(torch.onnx, "export", stop)
    assert isinstance(open_head(encoder, {"other": "other words"}), OnnxHead)
    Path(encoder.model.name, "model.safetensors").touch()
    assert isinstance(open_head(encoder, WORDINGS), PredicateHead)
    assert "an unknown operator" in capsys.readouterr().err
    assert not graph_folder(encoder).exists()
