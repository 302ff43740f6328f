"""The defaults that a job works out, and settings that go together."""

import json
from functools import partial

import pytest

from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.errors import InputError
from loco_ray.runs.job import plan_job
from tests.endpoint import completion, endpoint, prompt_of
from tests.jobs import run_here
from tests.table import TINY_MODEL


@pytest.mark.parametrize(("subjects", "negatives"), [(20, None), (120, 3)])
def test_names_get_the_same_training_as_facts_and_as_items(tmp_path, subjects, negatives):
    kinds = [f"kind{number}" for number in range(100)]
    (tmp_path / "rules.yaml").write_text(
        json.dumps({"predicates": {kind: f"{{x}} is a {kind}." for kind in kinds}, "rules": ["kind0 -> ~kind1"]})
    )
    labels = {f"thing {number}": kinds[number % 100] for number in range(subjects)}
    facts = [f"{name},{kind},{kind == label}" for name, label in labels.items() for kind in kinds]
    (tmp_path / "facts.csv").write_text("\n".join(["subject,predicate,value", *facts]))
    (tmp_path / "items.csv").write_text("\n".join(["subject,labels", *map(",".join, labels.items())]))

    def training(key):
        data = {"rules": "rules.yaml", key: f"{key}.csv", "test_subjects": 0.1}
        settings = {"data": data, "data_dir": tmp_path, "output_dir": tmp_path / "run", "model": TINY_MODEL}
        config = plan_job(load_config(None, [], settings), "train").config
        return config.packing, config.train

    assert training("facts") == training("items")
    assert training("facts")[0].negatives == negatives


@pytest.fixture
def with_problems(job_file):
    """Runs one step of a job that also has problems."""
    problem = {"premises": ["All red things are round.", "The box is red."], "question": "The box is round."}
    job_file.with_name("mine.jsonl").write_text(json.dumps(problem | {"label": "true"}))
    return partial(run_here, job_file, "problems={test: mine.jsonl, generate: 2}", "train.max_steps=1")


@pytest.fixture
def trusting_endpoint():
    """The setting for a hosted model that accepts each sentence and rejects each denial, but refuses one subject."""

    def answer(request):
        prompt = prompt_of(request)
        return completion("I pass." if "cod" in prompt else "false" if "not" in prompt else "true")

    with endpoint() as server:
        server.answer = answer
        yield f"hosted={{url: '{server.url}', model: trusting}}"


def test_a_hosted_model_is_evaluated_and_gated_on_a_rule_base(project, trusting_endpoint):
    results = run_here(project, trusting_endpoint, "gate.min_f1=0.9", command="evaluate")
    (hosted,) = results["stages"].values()
    # Of the eight statements about the gentoo and the owl, four are true, and each subject breaks both hard rules.
    assert (hosted["abstained"], hosted["rules"]["violated"], hosted["neg"]["violated"]) == (4, 4, 0)
    assert [(check["value"], check["passed"]) for check in results["gate"]["checks"]] == [(pytest.approx(2 / 3), False)]
    assert "A gentoo is a fish." in project.with_name("run").joinpath("report.html").read_text()


def test_a_gate_judges_our_model_beside_a_hosted_one(project, trusting_endpoint):
    results = run_here(project, trusting_endpoint, "train.max_steps=1", "gate.min_f1=1")
    assert list(results["stages"]) == ["hosted", "base", "tuned", "corrected"]
    assert (results["gate"]["stage"], results["gate"]["checks"][0]["value"]) == (
        "tuned",
        results["stages"]["tuned"]["f1"],
    )
    assert main(["compare", f"{results['output_dir']}:hosted", f"{results['output_dir']}:tuned"]) == 0


def test_a_gate_on_perplexity_needs_no_rules(with_problems, tmp_path):
    (tmp_path / "text.txt").write_text("Some running text.")
    settings = ["data=null", "objectives=answers", "perplexity.text=text.txt", "gate.max_perplexity_rise=9"]
    with pytest.raises(InputError, match="needs a 'data' section"):
        with_problems(*settings, "gate.min_f1=0.5")
    results = with_problems(*settings)
    base, tuned = (results["stages"][stage]["perplexity"] for stage in ("base", "tuned"))
    assert [(check["value"], check["passed"]) for check in results["gate"]["checks"]] == [(tuned / base - 1, True)]
