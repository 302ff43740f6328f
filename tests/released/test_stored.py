"""What the releases stored opens, continues, predicts, compares, exports and serves."""

import csv
import json
from pathlib import Path

import httpx
import pytest
import torch
from safetensors.torch import load_file

import loco_ray
from benchmarks.load import free_port
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.runtime.hosting import hosted
from tests.released.conftest import PROJECTS, WITH_RULES, stored_by
from tests.released.write import ABSTAINING

PREDICTING = WITH_RULES[1:]  # Release 1 had no `predict`.


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def stages(run):
    return json.loads(Path(run, "results.json").read_text())["stages"]


def losses(run):
    return [record["loss"] for record in json.loads(Path(run, "history.json").read_text())]


def weights(folder):
    return {path.name: load_file(path) for path in Path(folder).rglob("*.safetensors")}


def tuned_weights(run):
    return next(folder for folder in (Path(run, "adapter"), Path(run, "model")) if folder.exists())


def assert_same_beliefs(ours, theirs):
    """Each belief of the stored table is in ours, which may have more columns and another order."""
    key = ("group", "subject", "object", "predicate")
    found = {tuple(row.get(part, "") for part in key): row for row in rows(ours)}
    for expected in rows(theirs):
        row = found[tuple(expected.get(part, "") for part in key)]
        assert row.get("answer") == expected.get("answer")
        for column in filter(expected.get, ("p", "p_negated")):
            assert float(row[column]) == pytest.approx(float(expected[column]), abs=1e-3)


def assert_predicted_as_then(found):
    expected = json_lines("predicted.jsonl")
    assert [row["labels"] for row in found] == [row["labels"] for row in expected]
    assert [row["confidence"] for row in found] == pytest.approx([row["confidence"] for row in expected], abs=1e-3)


def assert_holds(found, expected):
    """Every figure that was stored is found again. There may be more."""
    if isinstance(expected, dict):
        for key in expected:
            assert_holds(found[key], expected[key])
    else:
        assert found == pytest.approx(expected, abs=1e-3)


@stored_by(*PROJECTS)
def test_a_run_cut_off_in_training_ends_as_the_whole_one_did(stored, command):
    (checkpoint,) = stored.glob("cut-off/checkpoints/*")
    has_digests = "sha256" in json.loads((stored / "cut-off" / "inputs.json").read_text())
    found, err = command("run", "job.yaml", "output_dir=cut-off", "backend=local")
    assert f"Training continues from step {int(checkpoint.stem.removeprefix('step-'))}." in err
    outputs = 1 + ("base" in stages("finished"))  # Its packs, and the base model's beliefs.
    assert err.count("Reusing" if has_digests else "is made again") == outputs
    assert losses("cut-off") == pytest.approx(losses("finished"), rel=2e-3)
    torch.testing.assert_close(weights("cut-off"), weights("finished"), atol=1e-3, rtol=0)
    for stage, metrics in stages("finished").items():
        assert_holds(found["stages"][stage], {key: metrics[key] for key in metrics.keys() & {"f1", "neg", "accuracy"}})
    for table in stored.glob("finished/beliefs/*.csv"):
        assert_same_beliefs(stored / "cut-off" / "beliefs" / table.name, table)
    comparison, _ = command("compare", "finished", "cut-off")
    compared = comparison["rules"]["metrics"]["f1"] if comparison["rules"] else comparison["problems"]
    assert '"verdict": "same"' in json.dumps(compared)


@stored_by("v1", "v2/names", "v2/relations")
def test_a_finished_run_is_compared_logged_and_never_overwritten(stored, command, capfd):
    comparison, _ = command("compare", "finished:base", "finished")
    assert comparison["rules"]["metrics"]["f1"]["values"] == [stages("finished")[s]["f1"] for s in ("base", "tuned")]
    assert main(["log", "finished"]) == 0
    run_id = capfd.readouterr().out.strip()
    assert command("compare", f"{run_id}:base", run_id)[0]["rules"] == comparison["rules"]
    assert main(["run", "job.yaml", "output_dir=finished"]) == 2


@stored_by(*WITH_RULES)
def test_its_config_and_weights_give_its_beliefs_again(stored, command):
    adapter = f"evaluation.adapter={tuned_weights('finished')}"
    command("evaluate", "finished/config.yaml", "output_dir=again", "backend=local", adapter)
    for table in stored.glob("finished/beliefs/*.csv"):
        assert_same_beliefs(stored / "again" / "beliefs" / table.name, table)


@stored_by(*PREDICTING)
@pytest.mark.parametrize("folder", ["finished", "export"])
def test_a_run_and_its_export_predict_what_they_did(stored, command, folder):
    command("predict", "new.csv", "--run", folder, "--out", "again.jsonl")
    assert_predicted_as_then(json_lines("again.jsonl"))
    predictions = loco_ray.load(folder).predict("new.csv")
    assert_predicted_as_then([{"labels": list(each.labels), "confidence": each.confidence} for each in predictions])


@stored_by(*WITH_RULES)
def test_a_finished_run_is_exported_as_it_was(stored, command):
    command("export", "finished", "--out", "again")
    torch.testing.assert_close(weights("again"), weights("export"))
    if Path("new.csv").exists():
        command("predict", "new.csv", "--run", "again", "--out", "again.jsonl")
        assert_predicted_as_then(json_lines("again.jsonl"))


@stored_by(*WITH_RULES)
def test_belief_tables_give_their_metrics(stored, command):
    known = ["--facts", "facts.csv"] if Path("facts.csv").exists() else ["--items", "test.csv"]
    for stage, expected in stages("finished").items():
        found, _ = command("metrics", "--rules", "rules.yaml", *known, "--beliefs", f"finished/beliefs/{stage}.csv")
        assert_holds(found, {key: expected[key] for key in ("f1", "f1_counts", "neg", "imp", "rules", "statements")})


@stored_by(*WITH_RULES)
def test_a_corrected_table_is_corrected_to_the_same_answers(stored, command):
    tables = ["--beliefs", "beliefs.csv", "--out", "again.csv"]
    command("correct", "--rules", "rules.yaml", *tables, ABSTAINING, "correction.negation_weight=1")
    assert_same_beliefs("again.csv", "beliefs.csv")
    assert [row["reason"] for row in rows("again.csv")] == [row["reason"] for row in rows("beliefs.csv")]


def served(**settings):
    return hosted(ServeConfig(**settings, cpus=1, gpu=False), "127.0.0.1", free_port())


@pytest.mark.parametrize(
    ("stored", "settings"),
    [
        ("v1", {"model": "export", "rules": "rules.yaml"}),
        pytest.param("v2/names", {"run": "finished"}, marks=pytest.mark.slow),
    ],
    indirect=["stored"],
)
def test_a_model_of_names_serves_the_answers_of_its_run(stored, cluster, settings):
    expected = [row for row in rows("finished/beliefs/corrected.csv") if row["subject"] == "owl"]
    with served(**settings) as url:
        answers = httpx.post(f"{url}/answer", json={"subject": "owl"}, timeout=60).json()["answers"]
        (labelled,) = httpx.post(f"{url}/predict", json={"items": ["owl"]}, timeout=60).json()["predictions"]
    assert set(labelled["labels"]) == {row["predicate"] for row in expected if row["answer"] == "true"}
    by_predicate = {answer["predicate"]: answer for answer in answers}
    for row in expected:
        assert by_predicate[row["predicate"]]["p"] == pytest.approx(float(row["p"]), abs=1e-4)
        assert str(by_predicate[row["predicate"]]["answer"]).lower() == row["answer"]


@stored_by("v2/texts", pytest.param("v2/relations", marks=pytest.mark.slow))
def test_an_export_of_texts_serves_what_it_predicted(stored, cluster):
    items = [{"subject": row["id"], "text": row["text"]} for row in rows("new.csv")]
    with served(run="export") as url:
        assert_predicted_as_then(httpx.post(f"{url}/predict", json={"items": items}, timeout=60).json()["predictions"])
