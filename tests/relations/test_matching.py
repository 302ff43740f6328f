"""`predict --against`, through each door."""

import asyncio
import json
import random
import string
import tracemalloc

import httpx
import numpy as np
import pandas as pd
import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.api.inputs import as_rule_base
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.runs.tuned import open_model
from loco_ray.scorers.matching import nearest
from loco_ray.scorers.readouts import engine_for
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from tests.questions.serving import poster

RULES = {"predicates": {"same": "{x} is {y}."}, "rules": ["one_to_one(same)"]}
_random = random.Random(0)
CODES = ["".join(_random.choices(string.ascii_uppercase, k=8)) for _ in range(40)]
SHOP = [{"id": number, "name": f"lamp {code[:3]}-{code[3:]}"} for number, code in enumerate(CODES[:30])]
DEPOT = [{"id": number, "title": f"{code.lower()} light"} for number, code in enumerate(CODES[:9:-1])]
EXPECTED = [None] * 10 + [str(39 - number) for number in range(10, 30)]


@pytest.fixture(scope="module")
def matcher(tiny_bert):
    return loco_ray.load(model=str(tiny_bert), rules=RULES)


def predict(here, tiny_bert, *flags):
    for name, rows in (("shop", SHOP), ("depot", DEPOT)):
        pd.DataFrame(rows).to_csv(here / f"{name}.csv", index=False)
    assert (
        main(["predict", "shop.csv", "--against", "depot.csv", "--model", str(tiny_bert), "--out", "out.csv", *flags])
        == 0
    )
    return pd.read_csv(here / "out.csv", dtype={"object": str}, keep_default_na=False)


def test_each_item_gets_its_match_or_none_through_every_door(here, tiny_bert, matcher):
    written = predict(here, tiny_bert, "--beliefs", "pairs.csv")
    assert list(written) == ["id", "name", "object", "confidence"]
    assert [name or None for name in written.object] == EXPECTED
    assert pd.read_csv("pairs.csv").answer.sum() == 20
    assert [each.confidence for each in matcher.predict(SHOP, against=DEPOT)] == pytest.approx(written.confidence)
    model = open_model(None, str(tiny_bert), as_rule_base(RULES))
    engine, config = engine_for(model.spec, model.rule_base)(), ServeConfig(model="any")

    async def replica(items, alone):
        return engine.compute(engine.encode(items))

    async def post():
        api = build_api(Answerer(replica, model, config), config, None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return (await client.post("/predict", json={"items": SHOP, "against": DEPOT})).json()["predictions"]

    served = asyncio.run(post())
    assert [each.get("object") for each in served] == EXPECTED
    assert [each["confidence"] for each in served] == pytest.approx(written.confidence)


def test_ray_data_gives_the_same_matches(here, tiny_bert, cluster):
    assert [name or None for name in predict(here, tiny_bert, "--ray").object] == EXPECTED


def test_a_record_goes_to_one_of_two_alike_and_under_a_function_to_both(matcher, tiny_bert):
    twins = [*SHOP, SHOP[20] | {"id": 99}]
    found = matcher.predict(twins, against=DEPOT)
    assert {found[20].object, found[30].object} == {"19", None}
    assert 0.4 < found[20].confidence <= 0.5
    found = loco_ray.load(model=str(tiny_bert), rules=RULES | {"rules": ["functional(same)"]}).predict(
        twins, against=DEPOT
    )
    assert (found[20].object, found[30].object) == ("19", "19")


def test_known_matches_are_kept_and_teach_which_column_counts(matcher):
    """Each name is another record's, and only the serial numbers go together."""
    shop = [{"id": f"s{n}", "name": CODES[n], "serial": f"{CODES[20 + n]} {CODES[20 + n][::-1]}"} for n in range(20)]
    depot = [row | {"id": f"d{n}", "name": CODES[(n + 1) % 20]} for n, row in enumerate(shop)]
    facts = [{"theirs": f"d{n}", "ours": f"s{n}"} for n in range(0, 20, 4)]

    def right(**given):
        return sum(each.object == f"d{n}" for n, each in enumerate(matcher.predict(shop, against=depot, **given)))

    assert right() == 0
    assert right(facts=facts) >= 18


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"against": [*DEPOT, DEPOT[0]]}, "against:31: the id '0' is on line 1 too"),
        ({"facts": [{"subject": 1, "object": 77}]}, "facts:1: no record of the other table has the id '77'"),
        ({"facts": [{"ours": 1, "theirs": 2}]}, "which columns hold the ids"),
        ({"facts": [(1, 2), (1, 3)]}, "give '1' several matches"),
        ({"columns": {"text": "label"}}, "no 'label' column"),
    ],
)
def test_bad_tables_are_named(matcher, given, cause):
    with pytest.raises(InputError, match=cause):
        matcher.predict(SHOP, **{"against": DEPOT} | given)


def test_the_nearest_are_exact_and_their_pairs_are_never_all_held(monkeypatch):
    monkeypatch.setattr("loco_ray.scorers.matching._CELLS_AT_ONCE", 2**16)
    queries, points = np.random.default_rng(0).normal(size=(2, 2001, 8)).astype(np.float32)
    tracemalloc.start()
    found = nearest(queries, points, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(queries) * len(points) / 2
    assert (np.sort(found) == np.sort(np.argsort(queries @ points.T)[:, -5:])).all()


def test_how_a_format_spells_a_number_or_a_date_changes_no_confidence(matcher):
    def confidences(number, day):
        items = [row | {"stock": number, "day": day} for row in SHOP]
        return [each.confidence for each in matcher.predict(items, against=DEPOT)]

    assert confidences("12.0", "2026-01-05T00:00:00.000") == confidences("12", "2026-01-05")


def test_a_request_may_give_the_ids_of_its_facts_as_numbers(here, tiny_bert):
    (here / "match.yaml").write_text(json.dumps(RULES))
    facts = [{"subject": 0, "predicate": "same", "object": 1, "value": True}]
    reply = poster(model=str(tiny_bert), rules="match.yaml")(items=SHOP, against=DEPOT, facts=facts)
    assert reply.json()["predictions"][0] == {"subject": "0", "object": "1", "confidence": 1}
