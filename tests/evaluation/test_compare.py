import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from loco_ray.cli import main
from loco_ray.evaluation.comparison import bootstrap
from loco_ray.evaluation.comparison.bootstrap import compare_ratios
from loco_ray.evaluation.metrics import F1_KEYS, RELATION_KEYS, SCORE_KEYS, compute_metrics
from loco_ray.evaluation.rates import value_of
from loco_ray.io.files import read_json, write_json
from loco_ray.records import LABELS, Belief
from loco_ray.reporting.html import ReportRules
from tests.evaluation.runs import demo_rules, noisy_beliefs, problem_set, results_of, stored, stored_problems
from tests.evaluation.test_metrics import BELIEFS, FACTS
from tests.logic.truth_tables import random_tree
from tests.rules.rule_bases import birds, rule_base_of


@pytest.fixture
def compare(tmp_path, monkeypatch, capfd):
    """Gives the exit code, the output (parsed, with --json) and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        code, out, err = main(["compare", *arguments.split()]), *capfd.readouterr()
        return code, json.loads(out) if "--json" in arguments and not code else out, err

    return run


def paired_differences(counts, fixed):
    return [metric.differences for metric in compare_ratios(counts, fixed)]


def test_each_subject_gets_its_own_counts(tmp_path):
    document = read_json(stored(tmp_path, ReportRules(birds(tmp_path), FACTS, {"base": BELIEFS})) / "subjects.json")
    counts = document["stages"]["base"]
    assert document["subjects"] == ["cat", "emperor"]
    assert counts["f1"] == {"tp": [0, 3], "fp": [0, 1], "fn": [1, 0], "tn": [3, 0]}
    assert counts["rules"] == {"violated": [0, 1], "applicable": [3, 3]}
    assert counts["neg"] == {"violated": [1, 0], "applicable": [4, 4]}
    assert counts["rev"] == {"violated": [1, 0], "applicable": [1, 0]}


def test_counts_sum_to_the_metrics_with_abstentions_and_plain_propositions(tmp_path):
    rng, names = random.Random(0), list("abcd")
    for _ in range(15):
        rule_base = rule_base_of(names, [(random_tree(rng, names), rng.choice([None, None, 1])) for _ in range(8)], "d")
        asked = [("", "d")] + [(f"S{n}", name) for n in range(70) for name in rng.sample("abc", rng.randint(1, 3))]
        facts = {}
        for subject, name in rng.sample(asked, len(asked) - 9):
            facts.setdefault(subject, {})[name] = rng.random() < 0.5
        table = [Belief(*row, rng.random(), rng.choice([None, 0, 1]), abstained=rng.random() < 0.2) for row in asked]
        rules = ReportRules(rule_base, facts, {"base": table})
        stages, results = read_json(stored(tmp_path, rules) / "subjects.json")["stages"], results_of(rules)
        for stage, metrics in (results["stages"] | results["baselines"]).items():
            for key, cells in stages[stage].items():
                expected = metrics["f1_counts"][key] if key in F1_KEYS else metrics[key]
                assert {cell: sum(column) for cell, column in cells.items()}.items() <= expected.items()


def test_the_interval_is_the_binomial_one_where_one_run_wins_a_fifth_of_the_units():
    # The difference is Binomial(20, 0.2) / 20: 1.2% of it lies below 1, 6.9% below 2, 3.2% above 7 and 1% above 8.
    counts = np.array([[[[0, 1]], [[unit < 4, 1]]] for unit in range(20)])
    assert paired_differences(counts, [False] * 20) == [[pytest.approx((0.2, 0.05, 0.4))]]


def test_runs_are_paired_and_a_fixed_unit_is_in_every_draw():
    # The units vary widely, but the second run is one ahead on each, and twenty on the fixed one.
    counts = np.array([[[[n, 10]], [[n + 1, 10]]] for n in range(8)] + [[[[0, 20]], [[20, 20]]]])
    assert paired_differences(counts, [False] * 8 + [True]) == [[pytest.approx((0.28, 0.28, 0.28))]]
    assert paired_differences(counts[-2:], [False, True]) == [[(pytest.approx(0.7), None, None)]]
    assert paired_differences(counts[-1:], [True]) == [[(1, None, None)]]


def test_intervals_equal_those_from_measuring_each_resampled_table_anew(tmp_path, compare, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 80)
    rule_base, facts, beliefs, _ = rules = demo_rules(base=1, tuned=1.5)
    stored(tmp_path / "a", rules)
    measured = compare("a:base a --json")[1]["rules"]["metrics"]

    subjects, rng, draws = sorted(facts), np.random.default_rng(0), []
    for _ in range(80):
        copies = {f"copy {n}": subjects[i] for n, i in enumerate(rng.integers(len(subjects), size=len(subjects)))}
        drawn = {copy: facts[subject] for copy, subject in copies.items()}
        tables = (
            [replace(b, subject=copy) for copy, subject in copies.items() for b in table if b.subject == subject]
            for table in beliefs.values()
        )
        draws.append([compute_metrics(rule_base, drawn, table) for table in tables])
    stages = results_of(rules)["stages"].values()
    for key in {*SCORE_KEYS} - {"f1_contested", *RELATION_KEYS}:  # What is contested is not decided anew for a draw.
        interval = np.percentile([value_of(tuned[key]) - value_of(base[key]) for base, tuned in draws], [2.5, 97.5])
        assert [measured[key]["differences"][1][end] for end in ("low", "high")] == pytest.approx(interval)
        assert measured[key]["values"] == pytest.approx([value_of(metrics[key]) for metrics in stages])


def test_stages_verdicts_and_undefined_metrics(tmp_path, compare):
    stored(tmp_path / "a", demo_rules(base=1, tuned=4))
    stored(tmp_path / "b:c", demo_rules(base=0.9))
    code, out, err = compare("a:base a b:c a:always_no a:base --json")
    assert [run["stage"] for run in out["runs"]] == ["base", "tuned", "base", "always_no", "base"]
    f1, self_imp = (out["rules"]["metrics"][key]["differences"] for key in ("f1", "self_imp"))
    assert (f1[0], f1[1]["verdict"], f1[3]["verdict"], f1[4]["verdict"]) == (None, "better", "worse", "same")
    assert self_imp[3] == {"value": None, "low": None, "high": None, "verdict": None}
    assert (code, "a:always_no answers “no” to 100%" in err) == (0, True)

    first, again = compare("a b:c --stage base")[1], compare("a b:c --stage base")[1]
    assert first == again
    assert first.startswith("b:c:base against a:base, on 24 subjects\n")


def test_chance_differences_are_unclear(tmp_path, compare):
    rule_base, facts, *_ = demo_rules()
    for seed in range(11):
        stored(tmp_path / str(seed), ReportRules(rule_base, facts, {"base": noisy_beliefs(facts, 1, seed)}))
    differences = compare("0 1 2 3 4 5 6 7 8 9 10 --json")[1]["rules"]["metrics"]["f1"]["differences"][1:]
    assert sum(difference["verdict"] == "unclear" for difference in differences) >= 8


def test_other_data_is_refused_and_the_same_data_in_another_order_is_not(tmp_path, compare):
    rule_base, facts, beliefs, _ = rules = demo_rules(base=1)
    first, *others = facts
    stored(tmp_path / "a", rules)
    for cause, changed in {
        "their rules differ": (replace(rule_base, rules=rule_base.rules[1:]), facts),
        "their evaluated facts differ": (rule_base, facts | {first: dict.fromkeys(facts[first], True)}),
        "the sentences put to the model differ": (replace(rule_base, wordings={first: "the thing"}), facts),
        f"they have 24 and 23 subjects, of which 1, such as {first!r},": (rule_base, {s: facts[s] for s in others}),
    }.items():
        stored(tmp_path / "b", ReportRules(*changed, {"base": noisy_beliefs(changed[1], 1)}))
        code, out, err = compare("a a b")
        assert (code, out) == (2, "")
        assert f"a:base and b:base cannot be compared on the rule base: {cause}" in err

    shuffled = replace(rule_base, source="other.csv", rules=[replace(r, name="x") for r in reversed(rule_base.rules)])
    stored(tmp_path / "b", ReportRules(shuffled, dict(reversed(facts.items())), {"base": beliefs["base"][::-1]}))
    metrics = compare("a b --json")[1]["rules"]["metrics"].values()
    assert {metric["differences"][1]["verdict"] for metric in metrics} == {"same"}


def test_other_texts_under_the_same_ids_are_refused(tmp_path, compare):
    rules = demo_rules(base=1)
    for name in ("a", "b"):
        stored(tmp_path / name, rules._replace(texts=dict.fromkeys(rules.facts, name)))
    code, _, err = compare("a b")
    assert (code, "their items' texts differ" in err) == (2, True)


def test_a_predicate_that_got_worse_is_named(tmp_path, compare):
    rule_base, facts, *_ = demo_rules()
    right = [Belief(s, name, float(truth)) for s, known in facts.items() for name, truth in known.items()]
    no_animals = [replace(belief, p=0.0) if belief.predicate == "animal" else belief for belief in right]
    stored(tmp_path / "a", ReportRules(rule_base, facts, {"base": right, "tuned": no_animals}))
    measured = compare("a:base a --json")[1]["rules"]
    assert measured["per_predicate"]["animal"]["f1"] == {
        "values": [1, 0],
        "differences": [None, {"value": -1, "low": -1, "high": -1, "verdict": "worse"}],
    }
    assert measured["metrics"]["macro_f1"]["values"] == [1, pytest.approx(15 / 16)]
    assert [line.split()[0] for line in compare("a:base a")[1].splitlines() if "f1:" in line] == ["f1:animal"]


@pytest.mark.parametrize("proposition", [0.9, 0.1])
def test_counts_of_release_1_give_all_but_macro_f1(tmp_path, compare, proposition):
    rng = random.Random(0)
    facts = {f"S{n}": {name: rng.random() < 0.5 for name in "ab"} for n in range(40)}
    base = [*noisy_beliefs(facts, 2), Belief("unlabelled", "a", 0.9)]
    tuned = [replace(belief, abstained=rng.random() < 0.2) for belief in base]
    beliefs = {"base": [*base, Belief("", "d", 0.9)], "tuned": [*tuned, Belief("", "d", proposition)]}
    rules = ReportRules(rule_base_of("abd", [], "d"), facts | {"": {"d": True}}, beliefs)
    for name in ("new", "old"):
        counts = read_json(stored(tmp_path / name, rules) / "subjects.json")
    counts["format_version"] = 1
    kept = ("format_version", "sha256", "subjects", "stages")
    write_json(tmp_path / "old" / "subjects.json", {key: counts[key] for key in kept})
    expected = compare("new:base new --json")[1]["rules"]["metrics"]
    assert expected["exact_match"]["values"] == [each["exact_match"] for each in results_of(rules)["stages"].values()]
    del expected["macro_f1"]
    _, out, err = compare("new:base old --json")
    assert out["rules"]["metrics"] == expected
    assert "old:tuned was stored without counts by predicate, so macro_f1 is left out" in err


def test_problems_are_resampled_by_story(tmp_path, compare):
    test, rng = problem_set(20), random.Random(0)
    stored_problems(tmp_path / "right", test, lambda problem: problem.answer)
    # Invalid replies throughout four stories: the binomial interval above, not the narrower one of 60 problems.
    stored_problems(tmp_path / "partly", test, lambda p: None if int(p.id.split("-")[0]) < 4 else p.answer)
    noisy = stored_problems(tmp_path / "noisy", test, lambda problem: rng.choice([None, *LABELS]))
    measured = compare("right partly noisy --json")[1]["problems"]["logic"]
    assert measured["stories"] == 20
    accuracy, contradictions = (measured["metrics"][k]["differences"][1] for k in ("accuracy", "contradiction_rate"))
    assert list(accuracy.values()) == pytest.approx([-0.2, -0.4, -0.05, "worse"])
    assert list(contradictions.values()) == pytest.approx([0.2, 0.05, 0.4, "worse"])
    for key, metric in measured["metrics"].items():
        assert metric["values"][2] == noisy["stages"]["tuned"]["problems"]["logic"][key]["value"]


def test_other_problems_are_refused(tmp_path, compare):
    first, *others = test = problem_set()
    stored_problems(tmp_path / "a", test, lambda problem: "true")
    stored_problems(tmp_path / "questions", problem_set(word="R"), lambda problem: "true")
    stored_problems(
        tmp_path / "rewrites", [replace(first, wordings=first.wordings[:1]), *others], lambda problem: "true"
    )
    stored(tmp_path / "rules", demo_rules(base=1))
    for other, cause in {
        "questions": "their problems differ.",
        "rewrites": "their rewrites differ",
        "rules": "evaluated on different data: a:tuned on logic; rules:base on a rule base.",
    }.items():
        code, _, err = compare(f"a {other}")
        assert (code, cause in err) == (2, True)


def test_unusable_runs_are_explained(tmp_path, compare):
    for name in ("a", "old", "cut", "beyond", "newer", "odd"):
        stored(tmp_path / name, demo_rules(base=1))
    (tmp_path / "old" / "subjects.json").unlink()
    counts = read_json(tmp_path / "a" / "subjects.json")
    write_json(tmp_path / "cut" / "subjects.json", counts | {"subjects": counts["subjects"][1:]})
    counts["per_predicate"]["base"]["bird"]["tp"] = [len(counts["subjects"])]
    write_json(tmp_path / "beyond" / "subjects.json", counts)
    write_json(tmp_path / "newer" / "subjects.json", counts | {"format_version": 3})
    write_json(tmp_path / "odd" / "results.json", {"format_version": 1, "stages": 3})
    for other, cause in {
        "nowhere": "nowhere is neither a run folder nor an MLflow run id",
        ".": ". has no results.json",
        "a:bse": "a has no stage 'bse'. Did you mean 'base'?",
        "old": "old has no subjects.json",
        "cut": "subjects.json: is damaged",
        "beyond": "subjects.json: is damaged",
        "newer": "Upgrade loco-ray",
        "odd": "results.json: is damaged",
    }.items():
        code, out, err = compare(f"a {other}")
        assert (code, out, cause in err) == (2, "", True), err


def test_a_run_in_mlflow_compares_as_its_folder_does(tmp_path, compare, monkeypatch):
    from loco_ray.config.sections import TrackingConfig
    from loco_ray.tracking import tracked

    rules = demo_rules(base=1, tuned=2)
    folder, results = stored(tmp_path / "a", rules), results_of(rules)
    results["stages"]["tuned"] |= stored_problems(folder, problem_set(), lambda p: p.answer)["stages"]["tuned"]
    write_json(folder / "results.json", results)
    uri = os.environ["MLFLOW_TRACKING_URI"]  # The session's database, since a new one takes seconds.
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with tracked(TrackingConfig(uri=uri), "a") as tracker:
        for path in list(folder.iterdir()):
            tracker.artifact(path)
    code, out, err = compare(f"{tracker.run_id}:base {tracker.run_id} --tracking-uri {uri} --json")
    assert (code, out["rules"], out["problems"]) == (0, compare("a:base a --json")[1]["rules"], {})
    assert "base has no results on the problem set logic, so that is left out" in err
    assert compare(f"a {tracker.run_id} --tracking-uri {uri} --json")[1]["problems"]["logic"]["stories"] == 12
    assert compare(f"a {'0' * 32} --tracking-uri {uri}")[0] == 2


def test_mlflow_runs_are_found_by_name(tmp_path, compare):
    from loco_ray.config.sections import TrackingConfig
    from loco_ray.tracking import tracked

    folder, ids = stored(tmp_path / "a", demo_rules(base=1, tuned=2)), []
    for name, experiment in (("""Ann's_"best"%""", "one"), ("Ann-s--best--", "one"), ("twin", "one"), ("twin", "two")):
        with tracked(TrackingConfig(experiment=experiment), name) as tracker:
            ids.append(tracker.run_id)
            for path in folder.iterdir():
                tracker.artifact(path)
    assert compare("""Ann's_"best"%:base a --json""")[1]["rules"] == compare("a:base a --json")[1]["rules"]
    code, _, err = compare("a twin")
    assert (code, [run_id in err for run_id in ids]) == (2, [False, False, True, True])
    assert "twi is neither a run folder nor" in compare("a twi")[2]


def test_folders_are_compared_without_heavy_imports(tmp_path):
    folder = str(stored(tmp_path, demo_rules(base=1)))
    code = "import sys; from loco_ray.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "compare", folder, folder]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split()
    assert not {"ray", "torch", "transformers", "mlflow", "spacy"} & {*loaded}
