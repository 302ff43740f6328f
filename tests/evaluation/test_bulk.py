"""Large tables are read by Arrow, and must give just what they give row by row."""

import random

import pytest

import loco_ray
from loco_ray.cli import main
from loco_ray.data.belief_files import read_beliefs
from loco_ray.errors import InputError
from loco_ray.io import columns

RULES = """
predicates: {a: "{x} is an a.", b: "{x} is a b.", c: "{x} is a c.", d: "{x} is a d.", e: "{x} is an e.",
  f: "{x} is an f.", free: "{x} is free."}
rules: [a -> b, b -> c, "at_most_one(a, d)", {rule: d -> c, weight: 1.5}, e ^ f]
"""
CLEAN = "subject,predicate,p\nemu,a,0.9\nemu,b,0.2\nowl,a,0.4\n"


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    return tmp_path / "rules.yaml"


def both_ways(monkeypatch, work):
    outcomes = []
    for worthwhile in (2**40, 0):
        monkeypatch.setattr(columns, "_WORTH_ARROW_BYTES", worthwhile)
        try:
            outcomes.append(work())
        except InputError as error:
            outcomes.append(str(error))
    return outcomes


@pytest.mark.parametrize("settings", [[], ["correction.abstain_below=0.8"], ["correction.negation_weight=0.5"]])
def test_a_random_table_is_measured_and_corrected_alike(tmp_path, rules, monkeypatch, capsys, settings):
    draw, names = random.Random(0), [*"abcdef", "free"]
    asked = [(f"sujet é{number}", name) for number in range(700) for name in names if draw.random() < 0.8]
    draw.shuffle(asked)
    odd = ["", "0.5", "0", "1", "1e-30"]
    rows = [f'{s},{name},{draw.random():.6f},{draw.choice([*odd, draw.random()])},"x, ""y"""' for s, name in asked]
    beliefs, facts, out = (tmp_path / name for name in ("beliefs.csv", "facts.csv", "out.csv"))
    beliefs.write_text("\r\n".join(["Subject,predicate,p,p negated,My note", *rows]), encoding="utf-8-sig")
    stated = [f"{s},{name},{draw.choice(['yes', 'FALSE'])}" for s, name in [*asked[::2], ("unasked", "a")]]
    facts.write_text("\n".join(["subject,predicate,value", *stated]), encoding="utf-8")

    def work():
        assert main(["correct", "--rules", str(rules), "--beliefs", str(beliefs), "--out", str(out), *settings]) == 0
        measured = [
            loco_ray.metrics(table, rules, known).as_dict() for table in (beliefs, out) for known in (facts, None)
        ]
        corrected = read_beliefs(out)
        posteriors = [belief.posterior for belief in corrected]
        return posteriors, [vars(belief) | {"posterior": 0} for belief in corrected], measured, capsys.readouterr()

    by_row, in_bulk = both_ways(monkeypatch, work)
    assert in_bulk[0] == pytest.approx(by_row[0], abs=1e-9)
    assert in_bulk[1:] == by_row[1:]


@pytest.mark.parametrize(
    "row",
    [
        *(" cod,a,0.1", "cod ,a,0.1", "cod,A,0.1", "'=cod,a,0.1", "co\u0301d,a,0.1", "c\xa0d,a,0.1", 'cod, "a",0.1'),
        *(
            '"cod"s,a,0.1',
            '"cod,a,0.1',
            '"co\nd",a,0.1',
            'c"od,a,0.1',
            'cod,a,"0,1"',
            "cod,a,1.1",
            "cod,a,nan",
            "cod,a,",
        ),
        *("cod,a", "cod,a,0.1,", "cod,a,0.1,x", ",,", "", ",a,0.1", "cod,z,0.1", "c\0d,a,0.1", "cod,a,1_0"),
        *("emu,a,0.9", "emu,a,0.1", "subject,predicate,p", "cod,a,0.1\rray,a,0.2", "NA,a,0.1", "007,a,0.1"),
    ],
)
def test_an_odd_row_is_read_or_refused_alike(tmp_path, rules, monkeypatch, row):
    (tmp_path / "b.csv").write_bytes(f"{CLEAN}{row}\nelk,b,0.7\n".encode())
    by_row, in_bulk = both_ways(monkeypatch, lambda: list(loco_ray.correct(tmp_path / "b.csv", rules)))
    assert in_bulk == by_row
