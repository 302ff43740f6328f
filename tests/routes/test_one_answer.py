"""A job, `correct`, `predict`, HTTP and Python give the same answers, which are those of brute force."""

import asyncio
import csv
import random

import httpx
import numpy as np
import pytest
import yaml
from scipy.special import logit

import loco_ray
from loco_ray.api.inputs import as_rule_base
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.inference.model import Model
from loco_ray.scorers import readouts
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from tests.jobs import run_here
from tests.relations.brute_force import ASYMMETRIC, CORRECT_WINS, ONE_WINNER, TRANSITIVE, Law, atom_of, worlds, written
from tests.released.conftest import V1
from tests.serving.test_routes import NO_RULES

NAMES = ["Ann", "Bob", "Cy"]
OF_ONE = [
    Law("short -> correct", lambda x: [("short", x), ("correct", x)], lambda a, b: ~a | b),
    Law("short ^ polite", lambda x: [("short", x), ("polite", x)], np.not_equal),
    Law("hard -> ~short", lambda x: [("hard",), ("short", x)], lambda a, b: ~(a & b)),
    Law("polite -> late | hard", lambda x: [("polite", x), ("late",), ("hard",)], lambda a, b, c: ~a | b | c),
    Law("late -> ~hard", lambda: [("late",), ("hard",)], lambda a, b: ~(a & b)),
]
OF_SEVERAL = [[], [], [ONE_WINNER, TRANSITIVE], [ASYMMETRIC, CORRECT_WINS]]
UNUSED = {"tall": "{x} is tall.", "likes": "{x} likes {y}."}


class Drawn:
    """A rule base, what a model says of each statement and of its negation, and the best world."""

    def __init__(self, seed):
        rng = random.Random(seed)
        chosen = rng.sample(OF_ONE, rng.randint(2, 4)) + OF_SEVERAL[seed % len(OF_SEVERAL)]
        self.laws = [law.soft(round(rng.uniform(0.3, 2), 2)) if rng.random() < 0.3 else law for law in chosen]
        self.rules, self.relates = written(self.laws), bool(OF_SEVERAL[seed % len(OF_SEVERAL)])
        self.columns, self.earned = worlds(self.laws, NAMES)
        self.p = {atom: (rng.uniform(0.03, 0.97), rng.uniform(0.2, 0.8)) for atom in self.columns}
        rule_base = as_rule_base(self.rules)
        self.replies = {
            rule_base.say(atom[1:] or "", atom[0], sign): p
            for atom, both in self.p.items()
            for sign, p in zip((True, False), both, strict=True)
        }
        world = rng.randrange(len(self.earned))
        self.known = {atom: bool(self.columns[atom][world]) for atom in rng.sample(list(self.columns), 2)}

    def weights(self, known):
        weights = np.exp(self.earned + sum((logit(p) - logit(q)) * self.columns[a] for a, (p, q) in self.p.items()))
        for atom, value in known.items():
            weights = weights * (self.columns[atom] == value)
        return weights / weights.sum()

    def best(self, known={}):  # noqa: B006
        return {atom for atom, column in self.columns.items() if column[self.weights(known).argmax()]}

    def encode(self, asks):
        return list(asks)

    def compute(self, asks):
        return [(self.replies.get(ask.statement, 0.5), 1.0) for ask in asks]


def row_of(atom, **cells):
    predicate, subject, other, *_ = (*atom, "", "")
    return {"subject": subject, "predicate": predicate, **({"object": other} if other else {}), **cells}


def true_in(beliefs):
    return {atom_of(belief) for belief in beliefs if belief.answer}


def labelled(drawn, rows):
    """Rows of a subject, an object and their labels, as atoms."""
    arity = {atom[0]: len(atom) - 1 for atom in drawn.columns}
    return {
        (name, *(subject, other)[: arity[name]]) for subject, other, labels in rows for name in labels if name in arity
    }


def over_http(drawn, rules, facts):
    async def replica(asks, alone):
        return drawn.compute(asks)

    async def ask():
        config = ServeConfig(model="any")
        answerer = Answerer(replica, Model(NO_RULES.spec, as_rule_base(rules), negation_weight=1), config)
        transport = httpx.ASGITransport(build_api(answerer, config, None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            body = {
                "items": [{"subject": name} for name in NAMES],
                "facts": [{k: v for k, v in f.items() if v != ""} for f in facts],
            }
            return (await client.post("/predict", json=body)).json()["predictions"]

    replies = asyncio.run(ask())
    names = [reply.get("subject", "") for reply in replies] if drawn.relates else NAMES
    return [(name, reply.get("object", ""), reply["labels"]) for name, reply in zip(names, replies, strict=True)]


@pytest.mark.parametrize("seed", range(12))
def test_every_route_gives_the_best_world(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(here := tmp_path)
    drawn = Drawn(seed)
    monkeypatch.setattr(readouts, "StatementEngine", lambda spec: drawn)
    unused = {name: text for name, text in UNUSED.items() if seed % 2 and not (name == "likes" and drawn.relates)}
    rules = drawn.rules | {"predicates": drawn.rules["predicates"] | unused}
    (here / "rules.yaml").write_text(yaml.safe_dump(rules))
    (here / "items.csv").write_text("\n".join(["name", *NAMES]))
    table = [row_of(atom, p=p, p_negated=q) for atom, (p, q) in drawn.p.items()]

    for known in ({}, drawn.known):
        best, facts = drawn.best(known), [row_of(atom, value=value) for atom, value in known.items()]
        corrected = loco_ray.correct(table, rules, facts=facts or None, correction={"negation_weight": 1})
        assert true_in(corrected) == best
        exact = [drawn.weights(known) @ drawn.columns[atom_of(belief)] for belief in corrected]
        assert [belief.posterior for belief in corrected] == pytest.approx(exact, abs=1e-6)
        assert labelled(drawn, over_http(drawn, rules, facts)) == best

        predictions = loco_ray.load(V1 / "export", rules).predict(NAMES, facts=facts or None)
        assert (
            labelled(drawn, [(each.subject, getattr(each, "object", ""), each.labels) for each in predictions]) == best
        )

        with (here / "facts.csv").open("w") as file:
            writer = csv.DictWriter(file, ["subject", "predicate", *["object"] * drawn.relates, "value"])
            writer.writeheader()
            writer.writerows(facts)
        command = (
            f"predict items.csv --rules rules.yaml --model {V1 / 'model'} --out out.csv correction.negation_weight=1"
        )
        assert main([*command.split(), *["--facts=facts.csv"] * bool(known)]) == 0
        with (here / "out.csv").open() as file:
            rows = [
                (row.get("name") or row["subject"], row.get("object"), row["labels"].split("; "))
                for row in csv.DictReader(file)
            ]
        assert labelled(drawn, rows) == best

    job = {"data": {"rules": "rules.yaml", "items": "items.csv", "test_subjects": 1}, "model": str(V1 / "model")}
    (here / "job.yaml").write_text(
        yaml.safe_dump(job | {"correction": {"negation_weight": 1}, "evaluation": {"held_out": 0}})
    )
    run_here(here / "job.yaml", f"output_dir={here / 'run'}", command="evaluate")
    assert (
        true_in(read_beliefs(here / "run/beliefs/corrected.csv", ours=True)) - {("tall", name) for name in NAMES}
        == drawn.best()
    )


@pytest.mark.parametrize("seed", [0, 1, 4, 5, 8, 9])
def test_an_items_confidence_is_the_probability_of_its_labels(seed, monkeypatch):
    drawn = Drawn(seed)
    monkeypatch.setattr(readouts, "StatementEngine", lambda spec: drawn)
    weights, best = drawn.weights({}), drawn.best()
    for prediction in loco_ray.load(V1 / "export", drawn.rules).predict(NAMES):
        own = [atom for atom in drawn.columns if atom[1:] in ((), (prediction.subject,))]
        is_so = np.all([drawn.columns[atom] == (atom in best) for atom in own], axis=0)
        assert prediction.confidence == pytest.approx(weights @ is_so)


def test_an_unused_relation_changes_no_output():
    drawn = Drawn(0)
    more = drawn.rules | {"predicates": drawn.rules["predicates"] | {"likes": UNUSED["likes"]}}
    table = [row_of(atom, p=p, p_negated=q, group="a note") for atom, (p, q) in drawn.p.items()]
    facts = [row_of(atom, value=value) for atom, value in drawn.known.items()]
    assert loco_ray.metrics(table, more, facts).as_dict() == loco_ray.metrics(table, drawn.rules, facts).as_dict()
    assert loco_ray.correct(table, more) == loco_ray.correct(table, drawn.rules)
    checked = [loco_ray.check(rules, facts).as_dict() | {"predicates": 0} for rules in (more, drawn.rules)]
    assert checked[0] == checked[1]
