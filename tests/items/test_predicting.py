import asyncio
import json
import stat

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import loco_ray
from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.inference import model as predictor
from loco_ray.inference.confidence import Evidence, calibrate
from loco_ray.model.engines import answer_together
from loco_ray.runs import labelling
from loco_ray.runs.tuned import open_model
from loco_ray.scorers.readouts import engine_for
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from tests.items.conftest import LABELS, RULES, WORDS, read_table, text_of, write_shop, write_table

KINDS = [label for _ in range(4) for label in WORDS]
TEXTS = [text_of(label, 40 + number) for number, label in enumerate(KINDS)]
EXPECTED = [LABELS[label] for label in KINDS]


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rows = [(text, f"={number}+1", "old") for number, text in enumerate(TEXTS)]
    write_table(tmp_path / "new.csv", [("Description", "My Note", "labels"), *rows])
    return lambda *arguments: (main(list(map(str, arguments))), *capfd.readouterr())


def labels_in(path):
    return [row["labels"].split("; ") if row["labels"] else None for row in read_table(path)]


def test_each_row_comes_back_in_order_with_its_labels(command, head_run, tmp_path):
    code, out, _ = command("predict", "new.csv", "--run", head_run, "--out", "out.csv", "--beliefs", "b.csv", "--json")
    assert (code, json.loads(out)) == (0, {"items": 12, "failed": 0, "cut": 0, "abstained": 0})
    rows = read_table(tmp_path / "out.csv")
    assert list(rows[0]) == ["Description", "My Note", "given_labels", "labels", "confidence"]
    assert [(row["Description"], row["My Note"]) for row in rows] == [(t, f"'={n}+1") for n, t in enumerate(TEXTS)]
    assert labels_in(tmp_path / "out.csv") == EXPECTED
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "new.csv", "out.csv"]
    measured = loco_ray.metrics("b.csv", head_run.with_name("rules.yaml"), items="out.csv")
    assert (measured.statements, measured.exact_match, measured.rules) == (60, 1, 1)


def test_an_export_is_labelled_as_it_is_and_then_judges_the_beliefs(command, head_run, tmp_path):
    results = [[{"result": [{"from_name": "kind", "value": {"choices": [kind]}}]}] for kind in KINDS]
    tasks = [{"id": 50 + n, "data": {"review": TEXTS[n]}, "annotations": own} for n, own in enumerate(results)]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    assert command("predict", "tasks.json", "--run", head_run, "--out", "out.json", "--beliefs", "b.csv")[0] == 0
    rows = json.loads((tmp_path / "out.json").read_text())
    assert [row["labels"] for row in rows] == EXPECTED
    assert [{key: row[key] for key in tasks[0]} for row in rows] == tasks
    assert loco_ray.metrics("b.csv", head_run.with_name("rules.yaml"), items="tasks.json").exact_match == 1


def test_a_bad_row_is_named_and_loses_no_other(command, head_run, tmp_path):
    lines = ["id,text", f'1,"{TEXTS[0]}"', "2,", "3,too,many,cells", f"4,{'kkk ' * 99}", f'5,"{TEXTS[2]}"']
    (tmp_path / "new.csv").write_text("\n".join(lines))
    code, _, err = command("predict", "new.csv", "--run", head_run, "--out", "out.csv")
    assert (code, labels_in(tmp_path / "out.csv")) == (1, [LABELS["saw"], None, None, LABELS["drill"], LABELS["food"]])
    assert "new.csv:3: the text is empty" in err
    assert "new.csv:4: 4 cells under 2 columns" in err
    assert "1 texts are longer than the model reads" in err


def test_an_item_that_the_model_refuses_fails_alone(command, tmp_path, tiny_llama):
    write_shop(tmp_path, tiny_llama)
    write_table(tmp_path / "new.csv", [("name",), ("owl",), ("long " * 600,), ("cod",)])
    code, _, err = command("predict", "new.csv", "--rules", "rules.yaml", "--model", tiny_llama, "--out", "out.csv")
    assert (code, [bool(labels) for labels in labels_in(tmp_path / "out.csv")]) == (1, [True, False, True])
    assert "new.csv:3: the statement" in err


def test_a_killed_job_does_only_the_shards_that_are_left(command, head_run, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_AT_ONCE", 3)
    answer, begun = labelling.ShardLabeller.__call__, []

    def dying_once(labeller, number):
        begun.append(number)
        if len(begun) == 3:
            raise KeyboardInterrupt
        return answer(labeller, number)

    monkeypatch.setattr(labelling.ShardLabeller, "__call__", dying_once)
    arguments = ("predict", "new.csv", "--run", head_run, "--out", "out.csv")
    assert command(*arguments)[0] == 130
    assert not (tmp_path / "out.csv").exists()
    assert command(*arguments)[0] == 0
    assert (begun, labels_in(tmp_path / "out.csv")) == ([0, 1, 2, 2, 3], EXPECTED)

    begun.clear()
    assert command(*arguments)[0] == 130
    write_table(tmp_path / "new.csv", [("text",), *zip(reversed(TEXTS))])
    assert command(*arguments)[0] == 0
    assert labels_in(tmp_path / "out.csv") == EXPECTED[::-1], "shards of other items are not reused"


def test_ray_writes_the_same_table(cluster, command, head_run, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_AT_ONCE", 2)
    arguments = ("predict", "new.csv", "--run", head_run, "resources.cpus=1", "resources.gpu=false", "--out")
    assert command(*arguments, "here.csv")[0] == command(*arguments, "ray.csv", "resources.replicas=2")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("here.csv"), pd.read_csv("ray.csv"), atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "new.csv"], "reads or writes that file already"),
        (["--out", "out.csv", "--columns", "text=Blurb"], "no 'Blurb' column"),
        (["--out", "out.csv", "--model", "any"], "give --run FOLDER, or else"),
        (["--out", "out.csv", "--abstain-below", "80"], "a number from 0 to 1"),
    ],
)
def test_unusable_arguments(command, head_run, tmp_path, arguments, message):
    code, _, err = command("predict", "new.csv", "--run", head_run, *arguments)
    assert (code, message in err) == (2, True), err
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_calibration_finds_how_often_a_model_that_is_too_sure_is_right():
    rng = np.random.default_rng(0)
    true_log_odds = rng.normal(1, 1.5, 5000)
    evidence = Evidence(log_expit(4 * true_log_odds + 2), np.full(5000, np.nan))
    calibration = calibrate(evidence, rng.random(5000) < expit(true_log_odds))
    assert np.exp(calibration.log_confidence(evidence)) == pytest.approx(expit(true_log_odds), abs=0.02)


def test_abstaining_needs_a_calibrated_confidence(command, head_run, tmp_path):
    sure = loco_ray.load(head_run).predict(TEXTS[:1])[0].confidence
    assert 0.8 < sure < 0.995, "21 validation items, all right, promise no certainty"
    assert loco_ray.load(head_run, abstain_below=0.999).predict(TEXTS[:1])[0][1:4] == ([], sure, True)
    command("predict", "new.csv", "--run", head_run, "--out", "out.csv", "--abstain-below", "0.999")
    assert {(row["labels"], row["abstained"]) for row in read_table(tmp_path / "out.csv")} == {("", "true")}
    with pytest.raises(InputError, match="calibrated"):
        loco_ray.load(head_run, head_run.with_name("rules.yaml"), abstain_below=0.5)


def test_python_takes_texts_and_tables(head_run):
    model = loco_ray.load(head_run)
    for items in (TEXTS, iter(TEXTS), pd.Series(TEXTS), pd.DataFrame({"text": TEXTS}), [{"body": t} for t in TEXTS]):
        assert [prediction.labels for prediction in model.predict(items)] == EXPECTED
    with pytest.raises(InputError, match="tuned on texts, and there is no text column"):
        model.predict(pd.DataFrame({"name": ["owl"]}))


@pytest.mark.parametrize("run", ["head_run", "ask_run"])
def test_an_export_predicts_as_its_run_does_also_through_mlflow(request, command, run, tmp_path):
    import mlflow.pyfunc

    folder = request.getfixturevalue(run)
    assert command("log", folder)[0] == 0
    code, out, err = command("export", folder, "--out", "model", "--register", run, "--json")
    assert code == 0, err
    assert len({stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "model").iterdir()}) == 1
    expected = loco_ray.load(folder).predict(TEXTS).to_pandas()
    for model in (loco_ray.load("model"), mlflow.pyfunc.load_model(json.loads(out)["registered"])):
        found = model.predict(pd.DataFrame({"text": TEXTS}))
        pd.testing.assert_frame_equal(found.to_pandas() if isinstance(found, list) else found, expected, atol=1e-3)


def test_http_gives_the_same_labels(head_run):
    served = open_model(head_run, None, None)
    engine, config = engine_for(served.spec, served.rule_base)(), ServeConfig(run=str(head_run), max_items=20)

    async def replica(items, alone):
        return answer_together(engine, [items])[0]

    async def post(path, **body):
        api = build_api(Answerer(replica, served, config), config, None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return await client.post(path, json=body)

    items = [*TEXTS, {"subject": 7, "text": "kkk " * 99}]
    *plain, long = asyncio.run(post("/predict", items=items)).json()["predictions"]
    assert [(list(each), each["labels"]) for each in plain] == [(["labels", "confidence"], e) for e in EXPECTED]
    assert (long["labels"], long["cut"]) == (LABELS["drill"], True)
    assert asyncio.run(post("/predict", items=TEXTS[:1], abstain_below=1)).json()["predictions"][0]["labels"] is None
    for path, body in (("/predict", {"items": ["a"] * 21}), ("/predict", {"items": [{"subject": "a"}]})):
        assert asyncio.run(post(path, **body)).status_code == 422
    assert "Use /predict" in asyncio.run(post("/score", statements=["a"])).json()["detail"]


def test_an_audit_needs_no_labels(command, tmp_path, tiny_llama):
    write_shop(tmp_path, tiny_llama)
    write_table(tmp_path / "new.csv", [("text",), ("<b>saw</b>",), ("drill",)])
    inputs = ("audit", "--rules", "rules.yaml", "--items", "new.csv", "--model", tiny_llama)
    code, out, _ = command(*inputs, "--json", "--report", "audit.html", "--beliefs", "b.csv")
    alike = sum((float(row["p"]) > 0.5) == (float(row["p_negated"]) > 0.5) for row in read_table(tmp_path / "b.csv"))
    assert (code, json.loads(out)["f1"], json.loads(out)["neg"]["violated"]) == (0, None, alike)
    assert "&lt;b&gt;saw" in (tmp_path / "audit.html").read_text()
    assert "This text is" in command(*inputs)[1]


def test_a_blank_row_in_memory_is_refused_so_that_answers_stay_in_line(head_run):
    with pytest.raises(InputError, match="row 2 is empty"):
        loco_ray.load(head_run).predict(pd.DataFrame({"text": ["a", None, "b"]}))


def test_a_run_remembers_the_column_that_it_read(tmp_path, tiny_bert):
    (tmp_path / "rules.yaml").write_text(RULES)
    items = [{"blurb": text_of(label, 1), "text": "same", "labels": label} for label in WORDS] * 2
    settings = {"data": {"columns": {"text": "blurb"}}, "train": {"max_steps": 1}, "output_dir": tmp_path / "run"}
    loco_ray.tune(rules=tmp_path / "rules.yaml", items=items, model=tiny_bert, **settings)
    model = loco_ray.load(tmp_path / "run")
    assert model.predict(items) == model.predict([item["blurb"] for item in items])


def test_an_audit_of_a_model_that_knows_texts_needs_them(head_run):
    with pytest.raises(InputError, match="tuned on texts, and there is no text column"):
        loco_ray.audit(head_run.with_name("rules.yaml"), [{"name": "hacksaw"}], head_run)


def test_texts_that_share_an_id_stay_apart_in_the_belief_table(command, head_run, tmp_path):
    write_table(tmp_path / "new.csv", [("id", "text"), ("X", "a"), ("X", "b")])
    command("predict", "new.csv", "--run", head_run, "--out", "out.csv", "--beliefs", "beliefs.csv")
    assert {row["subject"] for row in read_table(tmp_path / "beliefs.csv")} == {"X", "X (line 3)"}
