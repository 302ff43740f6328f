"""A rule table's columns under any headers, and those of its columns that are not read."""

import json
import re
import shlex
from argparse import ArgumentParser

import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.commands.flags import add_columns, add_rules, taxonomy_of
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import written
from tests.rules.test_taxonomies import LINKS, links

GERMAN = "Nr;Bezeichnung;Oberbegriff\n1;Boats;\n2;Rafts;1\n3;Canoes;1\n4;Kayaks;3"
LEVELS = "Boats,Rafts,\nBoats,Canoes,Kayaks"
NESTED = {"nom": "Boats", "enfants": [{"nom": "Rafts"}, {"nom": "Canoes", "enfants": [{"nom": "Kayaks"}]}]}


def read(path, text, flags=""):
    parser = ArgumentParser()
    add_rules(parser)
    add_columns(parser)
    options = parser.parse_args(["--rules", str(written(path, text)), *shlex.split(flags)])
    return read_rules(options.rules, TaxonomyConfig(**taxonomy_of(options)))


def columns(roles):
    return " ".join(f"--columns {role}" for role in roles.split())


@pytest.mark.parametrize(
    ("name", "text", "roles"),
    [
        ("t.csv", GERMAN, "name=Bezeichnung parent=Oberbegriff id=Nr text=Inhalt"),
        ("t.csv", GERMAN, "name=bezeichnung parent=Oberbegriff"),
        ("t.csv", f"大分類,中分類,小分類\n{LEVELS}", "level=大分類 level=中分類 level=小分類"),
        ("t.csv", f"level 2,level 1,art\n{LEVELS}", "levels=level_2,level_1,art"),
        ("t.csv", f"L1,L2,L3\n{LEVELS}", "ignore=L3"),  # It is meant for the items.
        ("t.csv", GERMAN.replace("Oberbegriff", "parent"), "name=Bezeichnung ignore=parent"),
        ("t.csv", "Ruta\nBoats/Rafts\nBoats/Canoes/Kayaks", "path=Ruta"),
        ("t.csv", "Kod,Nazwa\n1,Boats\n1.1,Rafts\n1.2,Canoes\n1.2.1,Kayaks", "id=Kod name=Nazwa"),
        ("t.csv", "name,a,b\nRafts,Boats,\nCanoes,,Boats\nKayaks,Canoes,", "parent=a parent=b"),
        ("t.csv", "ID,id,name,parent\n1,4,Boats,\n2,3,Rafts,1\n3,2,Canoes,1\n4,1,Kayaks,3", "id=ID"),
        ("t.csv", "Regel\n" + "\n".join(sorted(LINKS)), "rule=Regel"),
        ("t.csv", "Wenn,Dann\nRafts,Boats\nCanoes,Boats\nKayaks,Canoes", "if=Wenn then=Dann"),
        ("t.json", json.dumps(NESTED), "name=nom children=enfants"),
    ],
    ids=lambda value: value[:16],
)
def test_named_columns_give_the_same_rules(tmp_path, name, text, roles):
    assert links(read(tmp_path / name, text, columns(roles))) == LINKS


def test_the_command_and_the_function_take_them(tmp_path, capsys):
    from loco_ray.cli import main

    path = written(tmp_path / "t.csv", GERMAN)
    named = {"name": "Bezeichnung", "parent": "Oberbegriff", "id": "Nr"}
    assert loco_ray.check(path, taxonomy={"columns": named}).counts["rules"] == 3
    flags = columns(" ".join(map("=".join, named.items()))).split()
    assert main(["check", "--rules", str(path), "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["rules"] == 3


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ("", "among: Nr, Bezeichnung, Oberbegriff(?s:.*)--columns name=HEADER --columns parent=HEADER"),
        ("name=Bezeichnug parent=Oberbegriff", "no 'bezeichnug' column.* Did you mean 'bezeichnung'"),
        ("name=Bezeichnung parent=Oberbegriff id=Nummer", "no 'nummer' column"),
        ("name=Bezeichnung", "'Oberbegriff' is not read, and could group .* --columns parent=Oberbegriff"),
        ("name=Nr id=Nr", "the column 'Nr' is given two roles"),
    ],
)
def test_a_wrong_or_missing_name_is_pointed_out(tmp_path, roles, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", GERMAN, columns(roles))


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("name,parent,auch unter\nboat,,\nhome,,\nark,boat,home", "auch unter"),
        ("id,name,parent,parent 2\n1,boat,,\n2,home,,\n3,ark,1,2", "parent 2"),
        ("name,parent,disjoint with\nraft,boat,canoe\ncanoe,boat,", "disjoint with"),
        ("name,parent,mutually disjoint\nraft,boat,yes\ncanoe,boat,yes", "mutually disjoint"),
        ("name,parent,relation\nraft,boat,is a\noar,boat,part of", "relation"),
        ("name,parent,status\nraft,boat,active\nark,boat,deprecated", "status"),
        ("name,parent,Satz\nraft,boat,{x} floats.", "Satz"),
        ("name,parent,rule\nraft,boat,raft -> flat", "rule"),
        ("category,subcategory,product\nboat,canoe,kayak", "product"),
        ("L1,L2,Art\nboat,canoe,kayak\nboat,canoe,dugout", "Art"),
        ("Bereich,L1,L2\nwet,boat,raft\nwet,buoy,can\ndry,cart,dray", "Bereich"),
        ("name,Gruppe\nraft,boat\ncanoe,boat\ndray,cart", "Gruppe"),
        ("name,depth\nboat,1\nraft,2", "depth"),
        ("if,then,Gewicht\na,b,\nb,c,2", "Gewicht"),
        ("rule,confidence\na -> b,0.9", "confidence"),
        ("rule,kind\na -> b,hard\nb -> c,soft", "kind"),
        ("if,then,unless\na,b,d", "unless"),
        ("if,und,then\na,c,b\nb,,c", "und"),
        ("rule,enabled\na -> b,yes\nb -> c,no", "enabled"),
        ("rule,predicate,text,wording 2\na | ~a,a,{x} is up.,{x} is awake.", "wording 2"),
    ],
)
def test_a_column_that_could_change_the_rules_stops_until_it_is_settled(tmp_path, text, header):
    with pytest.raises(InputError, match=f"t.csv:1: the column '{header}' is not read") as raised:
        read(tmp_path / "t.csv", text)
    (flag,) = re.findall(r'--columns ignore=(?:\w+|".+")', str(raised.value))
    assert read(tmp_path / "t.csv", text, flag).predicates


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,name,parent,depth,Rang,top,status\n1,boat,,1,2,boat,active\n2,raft,1,2,1,boat,active", {"raft -> boat"}),
        ("name,parent,Beschreibung,synonyms,leaf\nraft,boat,Flat.,canoe,yes\nboat,,,,no", {"raft -> boat"}),
        ("L1,L2,name,owner,Anzahl\nboat,raft,raft,Ann,3\nboat,raft,raft,Bo,4", {"raft -> boat"}),
        ("path,Bemerkung\nboat > raft,Ask the harbour master about these", {"raft -> boat"}),
        ("id,name,count,color,Beschreibung\n1,boat,2,#fff,Floats\n2,cart,2,#fff,Rolls", set()),
        ("id,if,then,notes,added by,page,Jahr\n1,a,b,c,Ann,3.1,2020\n2,b,c,,Ann,,2021", {"a -> b", "b -> c"}),
        ("rule,weight,type\na -> b,,hard\nb -> c,2,soft", {"a -> b", "b -> c"}),
        ("rule,formula\nfirst,a -> b", {"first"}),
    ],
)
def test_harmless_columns_stop_nothing(tmp_path, text, expected):
    rule_base = read(tmp_path / "t.csv", text)
    assert links(rule_base) == expected
    assert "first" not in rule_base.predicates


def test_two_columns_that_differ_in_case_stop(tmp_path):
    with pytest.raises(InputError, match="Weight"):
        read(tmp_path / "t.csv", "rule,Weight,WEIGHT\na -> b,1,2")


def test_an_ignored_column_is_named_and_a_named_weight_is_read(tmp_path, capsys):
    rule_base = read(tmp_path / "t.csv", "if,then,Gewicht,Quelle\na,b,0.5,Buch", columns("weight=Gewicht"))
    assert [rule.weight for rule in rule_base.rules] == [0.5]
    assert "the column 'Quelle' is ignored" in capsys.readouterr().err
