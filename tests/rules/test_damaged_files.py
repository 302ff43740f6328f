"""Whatever is done to a file, its reader gives a result or our own error."""

import io
import json
import random
import zipfile

import pytest
from rdflib import Graph

from loco_ray import InputError
from loco_ray.data.belief_files import read_beliefs
from loco_ray.data.facts import read_facts
from loco_ray.data.questions.augmentation import read_converses
from loco_ray.data.questions.reading import read_problems
from loco_ray.io.tables import write_rows
from loco_ray.rules.check import find_conflicts
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import BIRDS, birds
from tests.rules.test_label_lists import LISTS, TREES
from tests.rules.test_ontology import FOOD, NAMESPACE, XML
from tests.rules.test_rule_tables import BY_FORMULA
from tests.rules.test_rule_tables import FOOD as TAXONOMY
from tests.rules.test_saved_files import LONG, WIDE
from tests.rules.test_taxonomies import BASSES, FORMS

ROUNDS = 100
PIECES = [*"\"',;:\t\n\r {}[]()<>&*!|~-_#@\\\0é", "null", "{x}", r"\ud800", '""', "[]", "1e999", "9" * 5000, "\ufeff"]
ROW = {"subject": "emu", "predicate": "bird", "value": True, "p": 0.5}
LINK = {"source": "IsA,dog", "target": "HasA,tail", "weight": "yes_yes", "direction": "forward"}
PROBLEM = {"premises": ["Owls hoot."], "question": "Which?", "options": ["A) x", "B) y"], "answer": "A"}
SAMPLES = {
    "rules.yaml": BIRDS + "subjects: {emperor: the emperor}\n",
    "rules.csv": BY_FORMULA,
    "rules-if.csv": "if,then\nsea bird,not has_fur\na & b,c\n",
    "rules-taxonomy.csv": TAXONOMY,
    "rules.json": json.dumps({"links": [LINK]}),
    "rules.ttl": FOOD + ":a owl:disjointUnionOf (:b [ owl:complementOf :c ]) .",
    "rules.nt": "\n".join(sorted(Graph().parse(data=FOOD, format="turtle").serialize(format="nt").splitlines())),
    "rules.owl": XML.format(entities=NAMESPACE, label="soup"),
    "rules-ids.csv": BASSES,
    "rules.cnf": "c 1 car\nc 2 vehicle\np cnf 2 1\n-1 2 0",
    **{f"rules-{name}": FORMS[name] for name in ("outline.csv", "column.csv", "paths.txt", "fleet.taxonomy")},
    **{
        f"rules-{name}": FORMS[name] for name in ("fleet.obo", "ids.json", "nested.json", "mapping.json", "linked.json")
    },
    **{f"rules-{name}": LISTS[name] for name in ("config.json", "numbered.txt", "table.csv")},
    **{f"rules-{name}": TREES[name] for name in ("codes.csv", "tree.yaml", "studio.xml", "tiers.tsv", "r.csv")},
    "beliefs-wide.csv": "subject,bird,flies\nemu,0.9,0.25\n",
    "facts.csv": LONG,
    "facts-wide.csv": WIDE,
    "facts.json": json.dumps({"emu": {"bird": "yes", "flies": "no"}}),
    "facts.jsonl": json.dumps(ROW),
    "facts.parquet": None,
    "facts.xlsx": None,
    "beliefs.csv": "subject,predicate,p,p_negated,answer\nemu,bird,0.5,0.25,true\n",
    "beliefs.json": json.dumps([ROW]),
    "problems.jsonl": json.dumps(PROBLEM),
    "problems.csv": "premises,question,label\nOwls hoot.,Owls fly.,true\n",
    "converses.yaml": "owns: belongs to\n",
}


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        source = rng.randrange(len(data) + 1)
        piece = rng.choice([b"", rng.randbytes(1), data[source : source + 20], *[rng.choice(PIECES).encode()] * 3])
        data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 1, 5, 30]) :]
    return data


def damaged_inside(data, rng):
    """A change to the archive's own bytes would seldom get past its checksums."""
    original, result = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    victim = rng.choice([*original.namelist(), *["xl/worksheets/sheet1.xml"] * 9])
    with zipfile.ZipFile(result, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, damaged(original.read(name), rng) if name == victim else original.read(name))
    return result.getvalue()


def read_and_use_rules(path):
    rule_base = read_rules(path)
    return find_conflicts(rule_base, []), [rule_base.say("emu", name, False) for name in rule_base.predicates]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path, name):
    path, rng, rule_base = tmp_path / name, random.Random(name), birds(tmp_path)
    read = {
        "rules": read_and_use_rules,
        "facts": lambda path: [rule_base.say(*fact[:3]) for fact in read_facts(path, rule_base)],
        "beliefs": lambda path: [belief.subject for belief in read_beliefs(path, rule_base)],
        "problems": read_problems,
        "converses": read_converses,
    }[path.stem.partition("-")[0]]
    if SAMPLES[name]:
        path.write_text(SAMPLES[name], encoding="utf-8")
    else:
        write_rows(path, list(ROW), [ROW])
    assert read(path)
    clean, refused = path.read_bytes(), 0
    for _ in range(ROUNDS):
        path.write_bytes((damaged_inside if path.suffix == ".xlsx" else damaged)(clean, rng))
        try:
            json.dumps(read(path), ensure_ascii=False, default=str).encode()  # It can be stored.
        except InputError as error:
            assert str(error).startswith(str(path))
            refused += 1
    assert 0 < refused < ROUNDS
