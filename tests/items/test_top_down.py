"""Asking top down, with a model that knows each item's class and is otherwise unsure."""

import asyncio
import random
from itertools import product

import httpx
import pytest
import yaml

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.inference.model import Model
from loco_ray.inference.top_down import Hierarchy
from loco_ray.logic.formula import holds
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.prompts import BUILT_IN
from loco_ray.records import Case
from loco_ray.rules.formats.rules import read_rules
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api

SPEC = ScorerSpec(ModelConfig(name="any", negations=False), None, BUILT_IN["true-false"])
CLASSES = ["".join(path) for depth in (1, 2, 3) for path in product("klmnpq", repeat=depth)]


class Knowing:
    """A subject's name is its class."""

    def __init__(self, p=lambda subject, name: 0.9 if subject.startswith(name) else 0.1):
        self.p, self.asked = p, 0

    def map(self, asks, *_, **__):
        self.asked += len(asks)
        return [(self.p(*ask.statement.lower().rstrip(".").split()[-3::2]), 1.0) for ask in asks]


def rule_base(tmp_path, *more):
    links = [f"{name} -> {name[:-1]}" for name in CLASSES if name[1:]]
    sentences = "".join(f'  "{name}": "{{x}} is {name}."\n' for name in CLASSES)
    (tmp_path / "rules.yaml").write_text(f"predicates:\n{sentences}rules: {[*links, *more]}")
    return read_rules(tmp_path / "rules.yaml")


def labels(rules, model, subjects, top_down):
    predictor = Model(SPEC, rules, pool=model, top_down=top_down)
    return [prediction.labels for prediction in predictor.predict([Case.about(subject) for subject in subjects])]


def test_it_gives_the_same_labels_for_fewer_sentences(tmp_path):
    rules, models = rule_base(tmp_path), (Knowing(), Knowing())
    expected = [["k", "kl", "klm"], ["q", "qq"]]
    assert [labels(rules, model, ["klm", "qq"], bool(way)) for way, model in enumerate(models)] == [expected] * 2
    assert (models[0].asked, models[1].asked) == (2 * 258, 2 * (6 + 4 * 6 + 4 * 6))


def test_a_sure_class_is_found_under_a_doubtful_one(tmp_path):
    model = Knowing(lambda _, name: {"k": 0.4, "kl": 0.99}.get(name, 0.01))
    assert labels(rule_base(tmp_path), model, ["it"], True) == [["k", "kl"]]


def test_any_answers_give_labels_that_obey_every_hard_rule(tmp_path):
    rules = rule_base(tmp_path, "kkk | lll | mmm", "qqq <-> ppp", "kl -> mn", "mn -> kl", "at_most_one(k, l, q)")
    draw = random.Random(0)
    for true in labels(rules, Knowing(lambda *_: draw.random() ** 3), [f"s{number}" for number in range(40)], True):
        assert all(holds(rule.formula, {name: name in true for name in CLASSES}) for rule in rules.rules)


def test_the_service_gives_no_probability_for_what_it_did_not_ask(tmp_path):
    model = Knowing(lambda _, name: 0.9 if "klm".startswith(name) else 0.01 if name.startswith("kq") else 0.1)

    async def replica(asks, alone):
        return model.map(asks)

    async def ask():
        config = ServeConfig(model="any")
        api = build_api(Answerer(replica, Model(SPEC, rule_base(tmp_path), top_down=True), config), config, None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return (await client.post("/answer", json={"subject": "it", "predicates": ["klm", "kqq"]})).json()

    asked, unasked = asyncio.run(ask())["answers"]
    assert (asked["p"], asked["answer"]) == (pytest.approx(0.9), True)
    assert (unasked["p"], unasked["answer"], "not asked" in unasked["reason"]) == (None, False, True)


def test_a_plain_proposition_is_asked_whatever_the_subject(tmp_path):
    predicates = {"wet": "{x} is wet.", "rain": "It is rain.", **{name: f"{{x}} is {name}." for name in "klmn"}}
    rules = ["rain -> wet", "l -> k", "n -> m"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"predicates": predicates, "rules": rules}))
    assert Hierarchy(read_rules(tmp_path / "rules.yaml")).parents == {name: [] for name in predicates} | {
        "l": ["k"],
        "n": ["m"],
    }
