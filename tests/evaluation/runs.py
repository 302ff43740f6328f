"""Made-up runs on the demo's rules, stored as a job stores them."""

import math
import random
from functools import cache, partial

from loco_ray.data.facts import read_facts
from loco_ray.evaluation.agreement import problem_metrics
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.baselines import baselines
from loco_ray.evaluation.metrics import compute_metrics, measure
from loco_ray.evaluation.subject_counts import write_subject_counts
from loco_ray.io.files import write_json
from loco_ray.io.tables import write_rows
from loco_ray.records import LABELS, Belief
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.cases import fact_table
from loco_ray.rules.formats.rules import read_rules
from tests.conftest import ROOT
from tests.problems.making import answered, problem, with_rewrites

DEMO = ROOT / "loco_ray" / "demo"


@cache
def demo():
    rule_base = read_rules(DEMO / "rules.yaml")
    return rule_base, fact_table([fact for fact in read_facts(DEMO / "facts.csv", rule_base) if fact.split == "test"])


def baseline_metrics(rule_base, facts, beliefs, training=None):
    return {name: measure(each) for name, each in baselines(Answers.of(rule_base, facts, beliefs), training).items()}


def noisy_beliefs(facts, skill, seed=0):
    """Log-odds of `skill` for the truth, with noise."""
    rng = random.Random(seed)

    def p(truth):
        return 1 / (1 + math.exp(-rng.gauss(skill if truth else -skill, 1.5)))

    return [Belief(s, name, p(truth), p(not truth)) for s, known in facts.items() for name, truth in known.items()]


def demo_rules(**skills):
    rule_base, facts = demo()
    beliefs = {stage: noisy_beliefs(facts, skill, stage) for stage, skill in skills.items()}
    return ReportRules(rule_base, facts, beliefs)


def results_of(rules):
    rule_base, facts, beliefs, _ = rules
    return {
        "format_version": 1,
        "name": "trial",
        "model": {"name": "a/model", "revision": None},
        "stages": {stage: compute_metrics(rule_base, facts, table) for stage, table in beliefs.items()},
        "baselines": baseline_metrics(rule_base, facts, next(iter(beliefs.values()))),
        "evaluated": {"split": "test", "subjects": len(facts)},
    }


def stored(folder, rules):
    write_json(folder / "results.json", results_of(rules))
    rule_base, facts, beliefs, texts = rules
    stages = {stage: Answers.of(rule_base, facts, table) for stage, table in beliefs.items()}
    write_subject_counts(folder / "subjects.json", stages | baselines(next(iter(stages.values()))), texts)
    return folder


def problem_set(stories=12, word="Q"):
    """Three problems a story, each with a rewrite, and a control where it is true or false."""
    opposite, questions = {"true": "false", "false": "true"}, []
    for n in range(stories):
        for label in LABELS:
            told = partial(problem, f"P{n}.", "All P are Q.", id=f"{n}-{label}")
            questions.append(with_rewrites(told(question=f"{word}{label}.", label=label), structural="So it is."))
            if label in opposite:
                questions.append(told(question="Not so.", label=opposite[label], rule="negated_conclusion"))
    return questions


def stored_problems(folder, test, answer, name="logic"):
    """A run whose tuned model gives each wording `answer(problem)`. Returns its results."""
    said = [[answer(each) for _ in each.wordings] for each in test]
    columns = ["set", "id", "rule", "premises", "question", "label", "prediction"]
    rows = [
        (name, each.id, wording.rule, wording.context, wording.text, each.answer, prediction)
        for each, own in zip(test, said, strict=True)
        for wording, prediction in zip(each.wordings, own, strict=True)
    ]
    write_rows(folder / "predictions" / "tuned.csv", columns, (dict(zip(columns, row, strict=True)) for row in rows))
    results = {"format_version": 1, "stages": {"tuned": {"problems": {name: problem_metrics(answered(test, said))}}}}
    write_json(folder / "results.json", results)
    return results
