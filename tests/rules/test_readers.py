import pytest

from loco_ray import InputError
from loco_ray.data.facts import read_facts
from loco_ray.io.tables import read_rows, write_rows
from loco_ray.rules.cases import Fact
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import BIRDS, birds, written

HEADER = "subject,predicate,value\n"


def test_a_rule_base_is_read_with_names_weights_and_lines(tmp_path):
    rule_base = read_rules(written(tmp_path / "r.yaml", BIRDS + "subjects: {emperor: the emperor}\n"))
    assert [(rule.name, rule.weight, rule.line) for rule in rule_base.rules] == [
        ("penguin -> bird", None, 7),
        ("penguins stay down", None, 8),
        ("bird -> animal", None, 9),
        ("most birds fly", 0.5, 10),
    ]
    assert rule_base.t2_predicates == {"flies", "animal"}
    assert rule_base.say("emu", "bird", False) == "An emu is not a bird."
    assert rule_base.say("emperor", "flies") == "The emperor can fly."


def test_names_that_yaml_would_convert_stay_text(tmp_path):
    text = 'predicates: {no: "{x} is off.", 007: "{x} is a spy."}\nrules: [no -> 007, ~no]\n'
    assert [rule.predicates for rule in read_rules(written(tmp_path / "r.yaml", text)).rules] == [["no", "007"], ["no"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("penguin -> bird\n", "penguin -> brid\n", ":7: column 12 of the formula: unknown predicate 'brid'. Did you"),
        ("bird -> animal", "penguin -> bird", ":9: the rule 'penguin -> bird' is already on line 7"),
        ("weight: 0.5", "weight: -1", ":10: the weight is '-1'"),
        ("weight: 0.5", "weight: nan", ":10: the weight is 'nan'"),
        ("weight: 0.5", "wieght: 1", ":10: unknown key 'wieght'. Did you mean 'weight'?"),
        ('"{x} is a bird."', "{x} is a bird.", ":3: not valid YAML"),
        ('"{x} is a bird."', '"Must {x} sing?"', ":3: cannot safely negate"),
        ('"{x} is a bird."', '"{X} is a bird."', ":3: {X} is not a placeholder"),
        ('"{x} cannot fly."', '"It cannot fly."', ":4: either all sentences"),
        ("  animal:", "  bird:", ":5: the key 'bird' is already on line 3"),
        ("rules:", "rule:", ":6: unknown key 'rule'. Did you mean 'rules'?"),
        ("rules:", "format_version: 2\nrules:", ":6: this release reads format 1"),
        (BIRDS, "", ": expected a mapping with 'predicates' and 'rules'"),
        (BIRDS, "predicates: [a]\nrules: []", ":1: 'predicates' must be a mapping"),
        (BIRDS, "predicates: &a {a: *a}", ": nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_in_a_rule_base_name_their_line(tmp_path, old, new, message):
    path = written(tmp_path / "r.yaml", BIRDS.replace(old, new))
    with pytest.raises(InputError) as raised:
        read_rules(path)
    assert str(raised.value).startswith(f"{path}{message}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "expected BeliefBank's constraint graph"),
        ('{"links": [{"source": "IsA,dog"}]}', "link 1 needs"),
        ('{"links": [{"source": "IsA,dog", "target": "Likes,meat", "weight": "yes_yes"}]}', "not a known relation"),
        ('{"links":\n[', ":2: not valid JSON"),
    ],
)
def test_faults_in_a_beliefbank_graph(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_rules(written(tmp_path / "r.json", text))


def test_facts_keep_their_split_and_line(tmp_path):
    path = written(tmp_path / "f.csv", "subject,predicate,value,split\nemu,bird,yes,dev\n\nemu,flies,0\nemu,flies,no\n")
    assert read_facts(path, birds(tmp_path)) == [
        Fact("emu", "bird", True, "validation", 2),
        Fact("emu", "flies", False, None, 4),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,predicate\nemu,bird", ":1: no 'value' column"),
        (HEADER, ": holds no facts"),
        (HEADER + "emu,brid,true", ":2: the predicate 'brid' is not in .* Did you mean 'bird'"),
        (HEADER + "emu,bird,maybe", ":2: value is 'maybe'"),
        (HEADER + ",bird,true", ":2: the subject is empty"),
        (HEADER + "emu,bird,true,1", ":2: 4 cells under 3 columns"),
        (HEADER + 'emu,"bird,true', ":2: not valid CSV"),
        (HEADER + "emu,bird,true\nemu,bird,false", ":3: .* has another value on line 2"),
        (HEADER + ",cold,true\nemu,cold,false", ":3: 'cold' is already given for every subject on line 2"),
        ("subject,predicate,value,split\nemu,bird,true,tset", ":2: split is 'tset'"),
    ],
)
def test_faults_in_facts_name_their_line(tmp_path, text, message):
    rule_base = read_rules(written(tmp_path / "r.yaml", BIRDS.replace("rules:", "  cold: It is cold.\nrules:")))
    with pytest.raises(InputError, match=f"f.csv{message}"):
        read_facts(written(tmp_path / "f.csv", text), rule_base)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_tables_come_back_as_they_were_written(tmp_path, suffix):
    texts = ['a,"b";\tc', "two\nlines", "=SUM(A1)", "'=quoted", "-0.5", "'-0.5", "naïve 猫", "007"]
    rows, path = [{"id": str(index), "text": text} for index, text in enumerate(texts)], tmp_path / f"t{suffix}"
    write_rows(path, ["id", "text"], rows)
    assert [row for _, row in read_rows(path, ["id"])] == rows


def test_csv_guards_formulas_but_not_numbers(tmp_path):
    write_rows(tmp_path / "t.csv", ["cell"], [{"cell": cell} for cell in ("=1+1", "-1+A1", "-0.5", "+1e-3")])
    assert (tmp_path / "t.csv").read_text().split() == ["cell", "'=1+1", "'-1+A1", "-0.5", "+1e-3"]
