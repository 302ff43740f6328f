"""Relations put to models: splits, a whole job and what is done with it, an endpoint, and HTTP."""

import asyncio
import json
import re
from itertools import combinations, permutations

import httpx
import pytest
import yaml

import loco_ray
from loco_ray.api.inputs import as_rule_base
from loco_ray.cli import main
from loco_ray.config.data import DataConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.data.group_splits import split_groups
from loco_ray.inference.model import Model
from loco_ray.io.tables import read_rows, write_rows
from loco_ray.records import RowId
from loco_ray.rules.cases import Fact
from loco_ray.rules.groups import Roster, group_cases
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from loco_ray.training.packs.groups import pieces
from loco_ray.training.packs.packfile import PackTable
from tests.endpoint import completion, endpoint, prompt_of
from tests.jobs import run_here
from tests.relations.conftest import ORDER, packer_for, wide
from tests.serving.test_routes import NO_RULES

TEXTS = {"a": "Owls fly.", "b": "Cod swim {x}.", "c": "Water is wet."}


def test_groups_are_split_whole():
    facts = [Fact(a, "better", True, object=b, group=f"q{n}") for n in range(10) for a, b in combinations("ABC", 2)]
    shares = split_groups(facts, Roster(), DataConfig(rules="any", facts="any", validation_subjects=0.1), 0)
    groups = {split: {row.group for row in share.facts} for split, share in shares.items()}
    assert {split: len(own) for split, own in groups.items()} == {"train": 7, "validation": 1, "test": 2}
    assert len(set.union(*groups.values())) == 10


def test_no_test_pair_or_its_reverse_is_taught():
    stated = [("A", "B", "train"), ("B", "C", "train"), ("C", "D", "train"), ("A", "C", "train"), ("C", "A", "test")]
    facts = [Fact(first, "better", True, split, object=second) for first, second, split in stated]
    shares = split_groups(facts, Roster(), DataConfig(rules="any", facts="any"), 0)
    assert [row.arguments for row in shares["train"].facts] == [("A", "B"), ("B", "C"), ("C", "D")]

    rule_base = as_rule_base(ORDER)
    (case,) = shares["train"].cases(rule_base, Roster())
    packer = packer_for(rule_base, "joint")
    packs, _ = packer.packs(pieces(rule_base, case, {row.pair for row in shares["test"].facts}, 0))
    taught = {text[0] + text[-2] for pack in packs for text in pack.texts}
    assert taught == {"AB", "BA", "BC", "CB", "CD", "DC", "BD", "DB"}  # Transitivity settles B and D, and A and C too.


def test_a_large_group_is_taught_a_sample_of_its_triples():
    rule_base = as_rule_base(ORDER)
    (case,) = group_cases(rule_base, {}, [RowId(f"E{number}", "") for number in range(20)])
    packer = packer_for(rule_base, "imp", ground="all")
    packs, _ = packer.packs(pieces(rule_base, case, (), 0))
    counts = {2: 0, 3: 0}
    for group in (group for pack in packs for group in pack.groups):
        counts[group.slots.shape[1]] += group.count
    assert counts == {2: 190, 3: 2 * 190}  # Of 6,840 triples.


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_llama):
    """A job with the default prompts and held-out forms, on questions with three answers each."""
    folder = tmp_path_factory.mktemp("judge")
    (folder / "rules.yaml").write_text(yaml.safe_dump(ORDER))
    groups = [f"q{number}" for number in range(4)]
    items = [{"topic": g, "question": f"Why {g}?", "id": name, "text": TEXTS[name]} for g in groups for name in TEXTS]
    write_rows(folder / "items.csv", list(items[0]), items)
    facts = [row | {"topic": g} for g in groups for row in wide("better", ("a", "b", True), ("c", "b", False))]
    write_rows(folder / "facts.csv", list(facts[0]), facts)
    files = {"rules": "rules.yaml", "items": "items.csv", "facts": "facts.csv"}
    config = {
        "data": files | {"columns": {"group": "topic"}, "test_subjects": ["q2", "q3"]},
        "model": tiny_llama,
        "train": {"max_steps": 2},
        "evaluation": {"held_out": 4, "base": False},
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(config))
    return folder, run_here(folder / "job.yaml", f"output_dir={folder / 'run'}")


def test_a_job_measures_corrects_and_reports_by_group(run):
    folder, results = run
    assert (results["evaluated"]["unit"], results["evaluated"]["subjects"]) == ("group", 2)
    tuned, corrected = results["stages"]["tuned"], results["stages"]["corrected"]
    assert tuned["statements"] == 8
    assert tuned["by_form"]["wrapped"]["swap"]["applicable"] == 2
    assert corrected["swap"] == {"value": 1, "violated": 0, "applicable": 4}
    assert results["baselines"]["first_wins"]["pair_accuracy"]["value"] == 0.5
    assert "one winner" in (folder / "run" / "report.html").read_text()


def test_rewrites_of_relations_are_taught_beside_both_texts(run):
    folder = run[0] / "equiv"
    results = run_here(run[0] / "job.yaml", f"output_dir={folder}", "objectives=[equiv]", "evaluation.held_out=0")
    table = PackTable.read([folder / "packs" / "train-rewrites.parquet"])
    packs = [table[number] for number in range(len(table))]
    asked = {f"Why {g}?\n(A) {a}\n(B) {b}" for g in ("q0", "q1") for a, b in permutations(TEXTS.values(), 2)}
    assert {pack.document for pack in packs} == asked
    assert results["stages"]["tuned"]["equiv"]["applicable"] == 8


def test_runs_are_compared_by_group(run, capsys):
    folder = run[0] / "run"
    assert main(["compare", f"{folder}:tuned", f"{folder}:first_wins", "--json"]) == 0
    compared = json.loads(capsys.readouterr().out)["rules"]
    assert (compared["unit"], compared["subjects"]) == ("group", 2)
    assert {"swap", "pair_accuracy"} <= compared["metrics"].keys()


def test_predict_labels_all_pairs_or_those_listed(run, here):
    write_rows(here / "new.csv", ["id", "text"], ({"id": name, "text": text} for name, text in TEXTS.items()))
    given = ["predict", "new.csv", "--run", str(run[0] / "run"), "--out", "out.csv"]
    assert main([*given, "--ranking", "ranking.csv"]) == 0
    won = {(row["subject"], row["object"]) for _, row in read_rows(here / "out.csv") if row["labels"]}
    assert won == set(combinations([row["subject"] for _, row in read_rows(here / "ranking.csv")], 2))
    assert len(won) == 3

    (here / "pairs.csv").write_text("subject,object,note\nb,a,one\na,b,two\n")
    assert main([*given, "--pairs", "pairs.csv"]) == 0
    rows = [row for _, row in read_rows(here / "out.csv")]
    assert [row["note"] for row in rows] == ["one", "two"]
    assert sorted(row["labels"] for row in rows) == ["", "better"]


def test_an_export_predicts_as_its_run_does(run, here):
    assert main(["export", str(run[0] / "run"), "--out", "model"]) == 0
    texts = list(TEXTS.values())
    ours, exported = (loco_ray.load(folder).predict(texts) for folder in (run[0] / "run", here / "model"))
    assert [each.confidence for each in exported] == pytest.approx([each.confidence for each in ours], abs=1e-3)
    assert len(exported.ranking()) == 3
    card = (here / "model" / "README.md").read_text()
    assert r"Text: (A) One text.\n(B) Another text.\n" in card
    assert "2 groups" in card


def test_an_audit_of_a_hosted_judge_finds_that_the_first_always_wins():
    items = [{"question": "Why?", "id": f"id-{name}", "text": text} for name, text in TEXTS.items()]
    with endpoint() as server:
        server.answer = lambda request: completion("false" if "is not better" in prompt_of(request) else "true")
        found = loco_ray.audit(ORDER, items, "judge", url=server.url, columns={"group": "question"})
    prompts = list(map(prompt_of, server.requests))
    assert len(set(prompts)) == 12
    assert any(re.match(r"Text: Why\?\n\(A\) Cod swim \{x}\.\n\(B\) Owls fly\.\n.*\(A\) is better", p) for p in prompts)
    assert not any("id-" in prompt for prompt in prompts)
    assert (found.metrics.swap, found.metrics.neg) == (0, 1)
    assert [each["rule"] for each in found.contradictions] == ["one winner"] * 3
    assert "id-a is better than id-b" in str(found).lower()


def test_the_service_breaks_a_cycle_at_its_weakest_pair():
    wins = {"Ann Bo": 0.9, "Bo Cy": 0.8, "Cy Ann": 0.6}

    async def replica(asks, alone):
        pairs = (" ".join(re.findall(r"[A-Z]\w+", ask.statement)) for ask in asks)
        return [
            (0.5 if " not " in ask.statement else wins.get(pair, 0.5), 1.0)
            for ask, pair in zip(asks, pairs, strict=True)
        ]

    async def send(*requests):
        config = ServeConfig(model="any", max_items=4)
        api = build_api(Answerer(replica, Model(NO_RULES.spec, as_rule_base(ORDER)), config), config, None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return [(await client.post(path, json=body)).json() for path, body in requests]

    names = ["Cy", "Bo", "Ann"]
    whole, listed, unknown, too_many, alone = asyncio.run(
        send(
            ("/predict", {"items": names}),
            ("/predict", {"items": names, "pairs": [["Cy", "Ann"]]}),
            ("/predict", {"items": names, "pairs": [["Cy", "Di"]]}),
            ("/predict", {"items": [*names, "Di"]}),
            ("/answer", {"subject": "Ann"}),
        )
    )
    assert [row["subject"] for row in whole["ranking"]] == ["Ann", "Bo", "Cy"]
    assert listed["predictions"] == [
        {"subject": "Cy", "object": "Ann", "labels": ["better"], "confidence": pytest.approx(0.6)}
    ]
    assert "body.pairs.0" in unknown["detail"]
    assert "6 pairs are over the limit of 4" in too_many["detail"]
    assert "/predict" in alone["detail"]
