"""The data and measures of LoCo-LMs' other experiments."""

import csv
import json
from collections import Counter

import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.config.sections import GridConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.metrics import averaged
from loco_ray.logic.formula import holds
from loco_ray.papers.entailmentbank import depth_metrics
from loco_ray.papers.overlap import read_statements
from loco_ray.records import Belief, Case
from loco_ray.reporting.grid_table import as_markdown, grid_lines
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.verbalise import rules_about
from loco_ray.runs.grid import plan_grid
from loco_ray.runs.job import plan_job
from tests.conftest import ROOT
from tests.tiny import SENTENCES

TREE = {
    "id": "ice",
    "depth_of_proof": 2,
    "hypothesis": "the ice keeps its mass",
    "proof": "sent1 & sent2 -> int1: the ice changes phase; int1 & sent3 -> hypothesis; ",
    "meta": {
        "hypothesis_id": "int2",
        "triples": {"sent1": "melting is a phase change", "sent2": "the ice melts", "sent3": "phase changes keep mass"},
        "intermediate_conclusions": {"int1": "the ice changes phase", "int2": "the ice keeps its mass"},
    },
}


def data_of(name, data_dir, *overrides):
    settings = [f"data_dir={data_dir}", *overrides]
    data = plan_job(load_config(ROOT / "configs" / "loco-lms" / f"{name}.yaml", settings), "prepare").rules
    return data.rule_base, data.splits


@pytest.mark.parametrize(("denied", "violated"), [("int1", [0, 1]), ("int2", [1, 1]), ("sent1", [0, 0])])
def test_consistency_by_depth(tmp_path, denied, violated):
    (tmp_path / "trees.jsonl").write_text(json.dumps(TREE))
    rule_base = read_rules(tmp_path / "trees.jsonl")
    assert rule_base.say("ice:1", "ice:1/sent1", False) == "Melting is not a phase change."
    beliefs = [Belief("ice:1", name, float(not name.endswith(denied))) for name in rule_base.predicates]
    by_depth = depth_metrics(Answers.of(rule_base, {}, beliefs))["by_depth"]
    assert [(each["violated"], each["applicable"]) for each in by_depth.values()] == [
        (violated[0], 1),
        (violated[1], 2),
    ]


def test_a_broken_tree_is_named_by_its_line(tmp_path):
    (tmp_path / "trees.jsonl").write_text(f"{json.dumps(TREE)}\n{json.dumps(TREE | {'proof': 'sent9 -> hypothesis'})}")
    with pytest.raises(InputError, match=r"trees\.jsonl:2: expected a tree"):
        read_rules(tmp_path / "trees.jsonl")


def test_entailmentbank_has_the_papers_trees_and_steps(data_dir):
    rule_base, splits = data_of("entailmentbank", data_dir, "data.test_subjects=0.5", "data.negatives=0")
    trees = splits.train | splits.test
    assert len(rule_base.predicates) == 2635
    assert (len(trees), sum(step.tree in trees for step in rule_base.rules)) == (302, 805)


def test_entailmentbanks_false_statements_are_spliced_from_true_ones(data_dir):
    rule_base, splits = data_of("entailmentbank", data_dir)
    said = [(rule_base.predicates[name].text, true) for known in splits.test.values() for name, true in known.items()]
    true = {each.text for name, each in rule_base.predicates.items() if "/false" not in name}
    false = [text for text, is_true in said if not is_true]
    assert 0.4 < len(false) / len(said) <= 0.5
    assert true.isdisjoint(false)
    assert {text.split()[0] for text in false} <= {text.split()[0] for text in true}


def test_conceptnets_sample_is_spread_over_its_classes(data_dir):
    _, splits = data_of("conceptnet", data_dir, "data.negatives=0", "data.implied_test_facts=false")
    assert sorted(Counter(name for known in splits.test.values() for name in known).values()) == [4, 4, *[5] * 7]


def test_conceptnets_subclasses_inherit_and_get_as_many_negatives(data_dir):
    rule_base, splits = data_of("conceptnet", data_dir, "data.alike_subjects=null")
    links = json.loads((data_dir / "conceptnet" / "constraints.json").read_text())["links"]
    distinct = {(link["source"], link["target"]) for link in links}
    assert (len(rule_base.rules), len(splits.train), len(splits.test)) == (len(distinct), 9, 464)
    of_boats = {rule.formula.args[1] for rule in rule_base.rules if rule.formula.args[0] == "IsA,boat"}
    assert {name for name, true in splits.test["punt"].items() if true} == of_boats | {"IsA,boat"}
    assert [name for name, true in splits.train["boat"].items() if true] == ["IsA,boat"]
    assert sum(not true for true in splits.train["boat"].values()) == len(of_boats) + 1
    for known in splits.test.values():
        assert all(holds(rule.formula, known) for rule in rule_base.rules if known.keys() >= set(rule.predicates))


def test_rules_in_words(project):
    assert rules_about(read_rules(project.with_name("rules.yaml")), Case.about("owl"), "flies", 5) == (
        "Rule: If an owl is a penguin, then an owl is a bird and an owl cannot fly.\n"
        "Rule: Usually, if an owl is a bird, then an owl can fly.\n"
    )


def test_overlap(tmp_path, tiny_llama, capsys):
    sets = {"a": [*SENTENCES[:3], "$\\oops$ =1"], "b": SENTENCES[2:]}
    for name, lines in sets.items():
        (tmp_path / name).write_text("\n".join(lines))
    arguments = [tmp_path / "a", tmp_path / "b", "--model", tiny_llama, "--out", tmp_path, "--json"]
    assert main(["overlap", *map(str, arguments)]) == 0
    model, tokenizer = AutoModel.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    a, b = (
        torch.cat([model(**tokenizer(line, return_tensors="pt")).last_hidden_state.mean(1) for line in lines])
        for lines in sets.values()
    )
    cosines, best = torch.cosine_similarity(a[:, None], b, dim=-1).max(1)
    rows = list(csv.DictReader((tmp_path / "overlap.csv").read_text().splitlines()))
    assert [row["nearest"] for row in rows] == [sets["b"][index] for index in best]
    assert [float(row["cosine"]) for row in rows] == pytest.approx(cosines.tolist(), abs=1e-4)
    assert json.loads(capsys.readouterr().out)["shares"][-1] == {"threshold": 0.99, "share": 0.25}
    assert (tmp_path / "overlap.png").read_bytes().startswith(b"\x89PNG")


def test_overlap_reads_the_facts_of_a_relation(tmp_path):
    (tmp_path / "rules.yaml").write_text('predicates: {likes: "{x} likes {y}."}\nrules: [symmetric(likes)]')
    (tmp_path / "facts.csv").write_text("subject,predicate,object,value\nAnn,likes,Bo,true\nCy,likes,Ann,false\n")
    files = tmp_path / "facts.csv", tmp_path / "rules.yaml"
    assert read_statements(*files, only_subjects=False) == ["Ann likes Bo.", "Cy likes Ann."]
    assert read_statements(*files, only_subjects=True) == ["Ann", "Bo", "Cy"]


def test_a_grids_table():
    grid = GridConfig(config="job.yaml", columns=["f1", "by_depth.1"], rows={"ours": {}})
    runs = [
        {"stages": {"base": {"f1": 0}, "tuned": {"f1": f1, "by_depth": {"1": {"value": None}}}}}
        for f1 in (0.5, 0.7, 0.9)
    ]
    table = as_markdown(grid_lines(grid, {"ours": runs}), grid.columns)
    assert table.splitlines()[2:] == ["| ours | tuned | 3 | 0.700 ± 0.200 | - |"]


def test_the_average_over_prompts_skips_what_is_undefined():
    formats = [
        {"f1": 0.2, "neg": {"value": None}, "by_depth": {"1": {"value": 1.0}, "2": {"value": 0.5}}},
        {"f1": 0.6, "neg": {"value": 0.3}, "by_depth": {"1": {"value": 0.5}, "2": {"value": 0.25}}},
    ]
    mean = averaged(formats)
    assert (mean["f1"], mean["neg"], mean["imp"], mean["by_depth"]) == (0.4, 0.3, None, {"1": 0.75, "2": 0.375})


def test_a_formats_column_shows_its_few_shot_variant():
    grid = GridConfig(config="job.yaml", columns=["statements", "by_prompt.yes-no.f1"], rows={"shown": {}})
    run = {"stages": {"base": {"statements": 1200, "by_prompt": {"yes-no-few-shot": {"f1": 0.25}}}}}
    assert as_markdown(grid_lines(grid, {"shown": [run]}), grid.columns).endswith("| 1,200 | 0.250 |\n")


def test_a_row_finds_a_fully_tuned_models_weights(tmp_path):
    grid = GridConfig(config="macaw.yaml", rows={"first": {}, "again": {"adapter_of": "first"}})
    _, again = plan_grid(grid, ROOT / "configs" / "loco-lms" / grid.config, str(tmp_path), [])
    assert again.config.evaluation.adapter == str(tmp_path / "first" / "seed-0" / "model")
