"""A policy behind `predict`, Python and HTTP."""

import asyncio
import csv
from datetime import date
from pathlib import Path

import httpx
import pandas as pd
import pytest

import loco_ray
from loco_ray.api.inputs import as_rule_base
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.errors import InputError
from loco_ray.inference.model import Model
from loco_ray.model.adapters import NO_MODEL
from loco_ray.records import Case
from loco_ray.rules.stored import store_rules, stored_rules
from loco_ray.runs.tuned import open_model
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from tests.questions.serving import poster

EXAMPLE = Path(__file__).parents[2] / "examples" / "refunds"
POLICY, TICKETS = EXAMPLE / "policy.yaml", EXAMPLE / "tickets.csv"
COLUMNS_ALONE = {
    "fields": {"price": "number", "day": "date"},
    "decisions": {"big": "price > 1000", "late": "day >= 2026-04-01"},
}


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def posted(model, items):
    async def ask():
        config = ServeConfig(rules="any")
        transport = httpx.ASGITransport(build_api(Answerer(None, model, config), config, None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return (await client.post("/predict", json={"items": items})).json()

    return asyncio.run(ask())


def test_every_door_decides_alike_with_no_model(tmp_path):
    assert main(["predict", str(TICKETS), "--rules", str(POLICY), "--out", str(tmp_path / "out.csv")]) == 0
    columns = as_rule_base(POLICY).policy.columns
    written = [{name: row[name] for name in columns} for row in rows_of(tmp_path / "out.csv")]
    assert [row["refund"] for row in written] == ["unknown", "no", "unknown", "unknown", "unknown"]
    assert written[1]["refund_because"] == "gift_card is yes."
    assert (written[2]["manager"], written[2]["manager_because"]) == ("no", "price is at most 500.")
    assert [written[row]["refund_needs"] for row in (0, 4)] == ["damaged", "damaged; delivered; opened"]
    frame = pd.read_csv(TICKETS, parse_dates=["delivered", "asked"])
    assert loco_ray.load(rules=POLICY).predict(frame).to_pandas()[columns].to_dict("records") == written
    store_rules(tmp_path, as_rule_base(POLICY))
    items = [{key: cell for key, cell in row.items() if key != "id"} for row in rows_of(TICKETS)]
    assert posted(open_model(None, None, stored_rules(tmp_path)), items) == {"predictions": written}
    assert (
        "body.items.0: 'prize' is not a field"
        in posted(Model(NO_MODEL, as_rule_base(POLICY)), [{"prize": 1}])["detail"]
    )


def test_a_bad_cell_or_a_broken_rule_fails_only_its_row(tmp_path, capsys):
    lines = TICKETS.read_text().splitlines()
    lines[1], lines[4] = lines[1].replace("640", "lots"), lines[4].replace("02-20", "03-20")
    (tmp_path / "in.csv").write_text("\n".join(lines))
    assert main(["predict", str(tmp_path / "in.csv"), "--rules", str(POLICY), "--out", str(tmp_path / "out.csv")]) == 1
    assert [row["refund"] for row in rows_of(tmp_path / "out.csv")] == ["", "no", "unknown", "", "unknown"]
    said = " ".join(capsys.readouterr().err.split())
    assert "in.csv:2: the column 'price' holds 'lots'" in said
    assert "in.csv:5: what is known breaks 'no request before delivery'" in said


@pytest.mark.parametrize(
    ("field", "cells", "settings", "expected"),
    [
        ("price", ["$1,200.50", "1 200", "(1,200.00)", "1.200,50 €", "999,5", "1.2E+03", 1.234], {}, "yynynyn"),
        ("price", ["1,200", "1,003.5"], {}, "yy"),
        ("price", ["1.200", "3.5"], {}, "nn"),
        ("price", ["1.200", "1.003,5"], {}, "yy"),
        ("price", ["1,200"], {"decimal": "comma"}, "n"),
        ("price", ["1,200", "7.5"], {}, "decimal=point"),
        ("price", ["1,200", "1,003.5", "3,5"], {}, "decimal=point"),
        ("price", ["12,34,5"], {}, "expected a number"),
        (
            "day",
            ["03.04.2026", "4/13/26", "3 Apr 2026", "March 4, 2026", "2026/4/1 09:30", date(2026, 3, 31)],
            {},
            "yyynyn",
        ),
        ("day", ["03/04/2026", "25/03/2026"], {}, "yn"),
        ("day", ["03.04.2026", "04.25.2026"], {}, "ny"),
        ("day", ["03/04/2026"], {"dates": "month-first"}, "n"),
        ("day", ["03/04/2026", "2026-04-25"], {}, "dates=day-first"),
        ("day", ["2026-02-30"], {}, "expected a date"),
    ],
)
def test_numbers_and_dates_are_read_and_never_guessed(field, cells, settings, expected):
    model, decision = loco_ray.load(rules=COLUMNS_ALONE), {"price": "big", "day": "late"}[field]
    rows = [{"price": None, "day": None, field: cell} for cell in cells]
    if set(expected) <= set("yn"):
        assert "".join(row[decision][0] for row in model.predict(rows, columns=settings)) == expected
    else:
        with pytest.raises(InputError, match=f"items:1: the column '{field}'.*{expected}"):
            model.predict(rows, columns=settings)


@pytest.mark.parametrize(
    ("decisions", "cause"),
    [
        ({"a": "price"}, "needs a comparison"),
        ({"a": "price > 1,200"}, "expected a number"),
        ({"a": "day < 03/04/2026"}, "in the form 2026-01-31"),
        ({"a": "price < day"}, "different types"),
        ({"a": "cost < 3"}, "unknown predicate 'cost'"),
        ({"a": "b", "b": "a"}, "rests on itself"),
        ({"Price": "price < 3"}, "name of a field already"),
    ],
)
def test_a_policy_that_cannot_be_meant_is_refused(decisions, cause):
    with pytest.raises(InputError, match=cause):
        as_rule_base(COLUMNS_ALONE | {"decisions": decisions})


class Reader:
    """An NLI model that finds `+word` or `-word` in a text, and counts what it is asked."""

    def __init__(self):
        self.asked = []

    def map(self, pairs, *_):
        self.asked += pairs
        found = [
            (f"+{word}" in text, f"-{word}" in text) for text, sentence in pairs for word in [sentence.split()[-1][:-1]]
        ]
        return [[0.8 if yes else 0.1, 0.8 if no else 0.1] for yes, no in found]


def test_only_what_can_change_a_decision_is_asked_and_neutral_stays_open():
    spec = NO_MODEL._replace(model=NO_MODEL.model.model_copy(update={"name": "any", "readout": "nli"}))
    model = Model(spec, as_rule_base(POLICY), pool=(reader := Reader()), fits_texts=False)
    recent = {"gift_card": False, "asked - delivered <= 30": True, "channel = web": True}
    texts = {"gift": {"gift_card": True}, "+damaged": recent, "-damaged -opened": recent, "+opened": recent}
    cases = [Case.about("same id", known, text) for text, known in texts.items()]
    assert [each.cells[:3] for each in model.decide(cases)] == [
        ("no", "gift_card is yes.", ""),
        ("yes", "gift_card is no. This text says that the item arrived damaged.", ""),
        (
            "yes",
            "gift_card is no. asked minus delivered is at most 30 days. channel is web. "
            + model.worded(cases).say("same id", "opened", False),
            "",
        ),
        ("unknown", "", "damaged"),
    ]
    assert [text for text, _ in reader.asked] == [
        "+damaged",
        "-damaged -opened",
        "+opened",
        "-damaged -opened",
        "+opened",
    ]
    assert reader.asked[0][1] == "The item arrived damaged."
    assert [each.cells[0] for each in model.abstaining_below(0.9).decide(cases)] == ["no", *["unknown"] * 3]


class Doubter:
    """A language model that is fairly sure that anything is a bird."""

    def map(self, asks, *_, **__):
        return [(0.5 if " not " in ask.statement else 0.7, 1.0) for ask in asks]


def test_a_doubtful_answer_is_left_open_and_namesakes_keep_their_own_fields():
    rules = {"fields": {"kilos": "number"}, "predicates": {"bird": "{x} is a bird.", "flies": "{x} can fly."}}
    spec = NO_MODEL._replace(model=NO_MODEL.model.model_copy(update={"name": "any"}))
    cases = [Case.about("emu", {"kilos <= 20": is_light}) for is_light in (True, False)]
    model = Model(spec, as_rule_base(rules | {"decisions": {"cage": "bird & kilos <= 20"}}), pool=Doubter())
    assert [each.cells[:2] for each in model.decide(cases)] == [
        ("yes", "kilos is at most 20. An emu is a bird."),
        ("no", "kilos is more than 20."),
    ]
    assert model.abstaining_below(0.8).decide(cases)[0].cells == ("unknown", "", "bird")
    model = Model(spec, as_rule_base(rules | {"rules": ["kilos > 20 -> ~flies"]}), pool=Doubter())
    assert [each.labels for each in model.predict(cases)] == [["bird", "flies"], ["bird"]]


def test_over_http_an_empty_text_leaves_its_conditions_open(tiny_llama):
    item = {"subject": "t1", "text": None, "gift_card": False, "channel": "shop"}
    (decided,) = poster(model=str(tiny_llama), rules=str(POLICY))(items=[item]).json()["predictions"]
    assert (decided["refund"], decided["refund_needs"]) == ("unknown", "damaged")
