from argparse import Namespace

import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.commands.flags import columns_of
from loco_ray.config.data import ColumnsConfig, DataConfig
from loco_ray.data.facts import read_facts
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.rules.formats.rules import read_rules
from loco_ray.runs.job_tables import read_subjects
from tests.items.desk import FLAT, NUMBERED, TREE, in_words, items_file, items_in, labels_in, rules_file


def labels(tmp_path, table, rules=FLAT, **columns):
    return list(labels_in(tmp_path, "items.csv", table, rules, **columns).values())


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("category,subcategory", {}),
        ("Category,Sub-Category", {}),
        ("level 1,level 2", {}),
        ("l1,l2", {}),
        ("coarse_label,fine_label", {}),
        ("label_level_1,label_level_2", {}),
        ("category,intent", {}),
        ("Bereich,Thema", {"labels": ["Bereich", "Thema"]}),
        ("Ebene 1,Ebene 2", {"labels": "Ebene*"}),
    ],
)
def test_a_column_for_each_level(tmp_path, header, columns):
    table = f"text,{header}\na,delivery,late\nb,product,other\nc,delivery,NA\nd,,\n"
    assert labels(tmp_path, table, TREE, **columns) == ["delivery, late.", "product, product > other.", "delivery.", ""]


@pytest.mark.parametrize(
    ("table", "columns", "expected"),
    [
        ("text,label_late,label_praise\na,True,False\n", {}, ["late, ~praise"]),
        ("text,team.late,team.praise\na,1,0\n", {"labels": "team.*"}, ["late, ~praise"]),
        ("text,topic\na,late\nb,\nc,\nd,\n", {}, ["late.", "", "", ""]),
        ("text,intents\na,\"['late', 'broken']\"\n", {}, ["broken, late."]),
        ("text,label,broken\na,late,yes\n", {}, ["broken, late."]),
        ("text,label,label_text\na,1,late\nb,0,praise\n", {}, ["late.", "praise."]),
        ("text,label\na,late\nb,-1\nc,NaN\n", {}, ["late.", "", ""]),
        ("text,label\na,__label__late __label__broken\n", {}, ["broken, late."]),
        ("text,label,ok\na,late,yes\nb,late,no\n", {"value": "ok"}, ["late", "~late"]),
        ("text,label\na,none\nb,NA\nc,other\n", {"nothing": ["none", "other"], "unlabelled": "NA"}, [".", "", "."]),
        ("text,gold,guess\na,late,praise\nb,praise,late\n", {"labels": "gold"}, ["late.", "praise."]),
        ("id,annotator,text,label\n1,x,a,late\n1,x,a,broken\n1,y,a,broken;late\n", {}, ["broken, late."]),
        ("text,rater_1,rater_2,rater_3\na,late,praise,late\n", {"disagreement": "majority"}, ["late."]),
        ("text,rater_1,rater_2\na,late,praise\n", {"disagreement": "majority"}, [""]),
        ("text,label\na,late\na,broken\n", {"subject": "text", "text": "text"}, ["broken, late."]),
        ("text,label\na,late\na,broken\n", {"first_id": 1}, ["late.", "broken."]),
        ("id,text,label\naB,a,late\nAb,b,praise\n", {}, ["late.", "praise."]),
        ("name,label\nPolish,late\npolish,praise\n", {"case": "matters"}, ["late.", "praise."]),
    ],
)
def test_labels_that_are_read(tmp_path, table, columns, expected):
    assert labels(tmp_path, table, **columns) == expected


@pytest.mark.parametrize(
    ("table", "column", "how"),
    [
        ("text,Thema\na,late\nb,\nc,\n", "Thema", "labels=Thema"),
        ("text,target\na,1\n", "target", "labels=target"),
        ("text,label,category\na,late,praise\n", "category", "labels=category"),
        ("text,label,second opinion\na,late,late\nb,late,praise\n", "second opinion", "'labels=second opinion'"),
        ("text,label,category\na,1,late\nb,1,praise\n", "label", "labels=label"),
        ("text,late,brokn,praise\na,1,0,0\n", "brokn", "rename it 'broken'"),
        ("text,label,praised\na,late,1\n", "praised", "rename it 'praise'"),
        ("text,late,kaputt,praise\na,1,0,0\n", "kaputt", "name it after its predicate"),
        ("text,label_late,label_spam\na,0,1\n", "label_spam", "name it after its predicate"),
        ("text,late_flag\na,1\n", "late_flag", r"'labels=\*_flag'"),
        ("text,label,correct\na,late,no\n", "correct", "value=correct"),
        ("text,label,Confidence\na,late,0\nb,late,1\n", "Confidence", "value=Confidence"),
        ("text,mood\na,praise\nb,calm\nc,cross\n", "mood", "labels=mood"),
        ("text,labels,status\na,late,rejected\n", "status", "value=status"),
        ("id,Bewerter,text,label\n1,x,a,late\n1,y,a,broken\n", "Bewerter", "annotator=Bewerter"),
    ],
)
def test_a_column_that_could_change_the_result_is_named_or_passed_over(tmp_path, table, column, how):
    with pytest.raises(InputError, match=f"items.csv:1: the column '{column}' .*{how}.*ignore={column}"):
        labels(tmp_path, table)
    header, *rows = (line.split(",") for line in table.splitlines())
    place = header.index(column)
    without = "\n".join(",".join(row[:place] + row[place + 1 :]) for row in [header, *rows])
    assert labels(tmp_path, table, ignore=column) == labels(tmp_path, without)


def test_a_level_is_not_dropped_for_being_misspelt(tmp_path):
    with pytest.raises(InputError, match="'subcategory' seems to hold labels"):
        labels(tmp_path, "text,category,subcategory\na,delivery,lait\n", TREE)
    assert labels(tmp_path, "text,category,subcategory\na,late,by post\n") == ["late."]


def test_labels_inside_an_object_are_named_with_dots(tmp_path):
    records = [{"text": "a", "meta": {"kind": "late"}}]
    with pytest.raises(InputError, match=r"'meta' seems to hold labels.*labels=meta\.FIELD"):
        labels_in(tmp_path, "a.jsonl", records)
    assert labels_in(tmp_path, "a.jsonl", records, labels="meta.kind") == {"1": "late."}


def test_naming_one_level_does_not_drop_the_next(tmp_path):
    with pytest.raises(InputError, match="'Thema' seems to hold labels"):
        labels(tmp_path, "text,Bereich,Thema\na,delivery,late\n", TREE, labels="Bereich")
    assert labels(tmp_path, "text,Bereich,Thema\na,delivery,late\n", TREE, labels="Thema") == ["late."]


@pytest.mark.parametrize("rules", [FLAT, NUMBERED])
def test_harmless_columns_stop_nothing_and_say_nothing(tmp_path, capsys, rules):
    table = (
        "text,label,date,url,notes,price,verified,tags,suggested,doubt,predicted,broken,status,user\n"
        "a,late,2026-01-02,https://example.org/a,praise,1,yes,red;new,praise,0.9,broken,twice,open,ann\n"
        "b,praise,2026-01-03,https://example.org/b,,2,no,old,late,0.1,late,never,closed,bo\n"
    )
    assert labels(tmp_path, table, rules) == ["late.", "praise."]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("table", "rules", "message"),
    [
        ("text,label\na,late\nb,none\n", FLAT, "items.csv:3: the label 'none' .*unlabelled=none.*nothing=none"),
        ("text,label\na,NA\n", FLAT, "unlabelled=NA.*nothing=NA"),
        ("text,label\na,late\na,broken\n", FLAT, "items.csv:3: this text has other labels on line 2.*first_id=1"),
        ("name,label\nPolish,late\npolish,praise\n", FLAT, "items.csv:3: 'polish' and 'Polish' .*case=matters"),
        ("text,label,late\na,late,no\n", FLAT, "items.csv:2: this row says both"),
        ("text,category\na,Books\n", FLAT, "the predicate 'Books' .*ignore=category"),
        ("text,label\na,0\nb,2\n", FLAT, "'label' is 0, which is no id .*numbers=positions"),
        ("text,label\na,0\nb,2\n", NUMBERED, "the id of 'broken' and the position of 'late'.*numbers=ids"),
        ("text,label\na,[1 0 0]\n", FLAT, "lists of 0 and 1.*late, broken, praise.*numbers=positions"),
        ("text,label\na,[1 0 0 1]\n", NUMBERED, "a list of 4 0s and 1s, and there are 3 predicates"),
    ],
)
def test_what_could_mean_two_things_stops_with_the_flag_that_settles_it(tmp_path, table, rules, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, table, rules)


@pytest.mark.parametrize(
    ("cells", "rules", "numbers", "expected"),
    [
        (["0", "2", "-1", ""], FLAT, "positions", ["late.", "praise.", "", ""]),
        (["0", "2"], NUMBERED, "positions", ["late.", "praise."]),
        (["0", "2"], NUMBERED, "ids", ["broken.", "late."]),
        (["1.0", "2.0", ""], NUMBERED, None, ["praise.", "late.", ""]),
        (["[1 0 1]", "[0 0 0]", ""], NUMBERED, None, ["broken, late.", ".", ""]),
        (['"[1.0, 0.0, 1.0]"'], FLAT, "positions", ["late, praise."]),
    ],
)
def test_class_numbers(tmp_path, cells, rules, numbers, expected):
    table = "text,label\n" + "".join(f"t{row},{cell}\n" for row, cell in enumerate(cells))
    assert labels(tmp_path, table, rules, numbers=numbers) == expected


def test_a_stray_repeat_of_a_text_is_an_item_of_its_own(tmp_path, capsys):
    table = "text,label\n" + "".join(f"t{row},late\n" for row in range(60)) + "t0,praise\n"
    assert labels(tmp_path, table) == ["late."] * 60 + ["praise."]
    assert "items.csv:62: this text has other labels on line 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("table", "ids", "beliefs", "setting"),
    [
        ("text\na\nb\n", ["1", "2"], {"0", "1"}, "first_id=0"),
        ("ticket_no,text\n2,a\n1,b\n", ["1", "2"], {"1", "2"}, "subject=ticket_no"),
        (",text\n0,a\n1,b\n", ["0", "1"], {"1", "2"}, "first_id=1"),
    ],
)
def test_rows_that_the_beliefs_number_otherwise(tmp_path, table, ids, beliefs, setting):
    items = items_in(tmp_path, "items.csv", table)
    assert [item.subject for item in items] == ids
    with pytest.raises(InputError, match=f"If they do, use --columns {setting}"):
        items.require_ids_like(beliefs)
    settled = items_in(tmp_path, "items.csv", table, **dict([setting.split("=")]))
    settled.require_ids_like(beliefs)
    assert {item.subject for item in settled} == beliefs


def test_an_index_may_be_named_as_the_subject(tmp_path):
    table = ",text,label\n7,a,late\n3,a,broken\n"
    assert labels_in(tmp_path, "items.csv", table, subject="(index)") == {"7": "late.", "3": "broken."}


def test_labels_do_not_matter_where_they_are_not_used(tmp_path):
    path = items_file(tmp_path, "items.csv", "text,label,category,split\na,none,late,soon\n")
    (item,) = read_items(path, read_rules(rules_file(tmp_path)), with_labels=False)
    assert (item.text, in_words(item)) == ("a", "")


def test_a_tuned_model_remembers_columns_of_levels(tmp_path):
    path = items_file(tmp_path, "items.csv", "text,A,B,C\na,product,other,late\n")
    habits = Habits("texts", ColumnsConfig(labels=["A", "B"], ignore="C"))
    (item,) = read_items(path, read_rules(rules_file(tmp_path, TREE)), habits=habits)
    assert in_words(item) == "product, product > other."


@pytest.mark.parametrize(
    ("table", "message", "columns", "count"),
    [
        ("subject,predicate,value\nthe lamp,late,1\nThe lamp,broken,1\n", "only in case", {"case": "matters"}, 2),
        ("subject,late,brokn\nlamp,1,1\n", "rename it 'broken'", {"ignore": "brokn"}, 1),
        ("subject,late,kind\nlamp,1,broken\n", "'kind' seems to hold labels", {"ignore": "kind"}, 1),
        ("id,labels\nlamp,none\n", "nothing=none", {"nothing": "none"}, 3),
    ],
)
def test_facts_follow_the_same_rule(tmp_path, table, message, columns, count):
    path, rules = items_file(tmp_path, "facts.csv", table), read_rules(rules_file(tmp_path))
    with pytest.raises(InputError, match=message):
        read_facts(path, rules)
    assert len(read_facts(path, rules, ColumnsConfig(**columns))) == count


def test_a_job_takes_its_split_from_any_column_and_trains_on_no_test_text(tmp_path):
    path = items_file(tmp_path, "items.csv", "id,text,label,set\nA,a,late,train\nB,b,late,train\nC,a,late,test\n")
    data = DataConfig(rules="rules.yaml", items="items.csv")
    _, splits, _ = read_subjects(read_rules(rules_file(tmp_path)), data, {"items": path}, seed=0)
    assert (list(splits.train), list(splits.test)) == (["B"], ["C"])


def test_the_flag_gathers_repeats_and_leaves_out_a_taxonomys_roles():
    flags = ["labels=A", "labels=B", "text=T", "parent=P", "ignore=N"]
    assert columns_of(Namespace(columns=flags)) == {"labels": ["A", "B"], "text": "T", "ignore": "N"}


def test_a_conflict_gives_the_line_of_each_label(tmp_path):
    path = items_file(tmp_path, "items.csv", "id,text,label\n1,a,\n1,a,praise\n1,a,broken\n")
    (conflict,) = loco_ray.check(rules_file(tmp_path), items=path).conflicts
    assert {fact.predicate: fact.line for fact in conflict.facts} == {"praise": 3, "broken": 4}


def test_metrics_match_beliefs_from_0_with_the_right_rows(tmp_path):
    beliefs = [{"id": 0, "late": 0.9, "praise": 0.1}, {"id": 1, "late": 0.1, "praise": 0.9}]
    indexed = items_file(tmp_path, "a.csv", ",text,label\n0,a,late\n1,b,praise\n")
    plain = items_file(tmp_path, "b.csv", "text,label\na,late\nb,praise\n")
    assert loco_ray.metrics(beliefs, rules_file(tmp_path), items=indexed).f1 == 1
    assert loco_ray.metrics(beliefs, rules_file(tmp_path), items=plain, columns={"first_id": 0}).f1 == 1
    with pytest.raises(InputError, match="first_id=0"):
        loco_ray.metrics(beliefs, rules_file(tmp_path), items=plain)


@pytest.mark.parametrize(("written", "in_beliefs"), [("12.0", "12"), ("T1", "t1")])
def test_ids_that_the_beliefs_spell_otherwise(tmp_path, written, in_beliefs):
    items = items_file(tmp_path, "a.csv", f"id,text,label\n{written},a,late\n")
    with pytest.raises(InputError, match=f"a.csv:2: no belief is about '{written}', but some are about '{in_beliefs}'"):
        loco_ray.metrics([{"id": in_beliefs, "late": 0.9}], rules_file(tmp_path), items=items)


def test_published_facts_may_differ_only_in_case(tmp_path):
    path = items_file(tmp_path, "facts.json", {"china": {"late": "yes"}, "China": {"late": "no"}})
    assert [fact.value for fact in read_facts(path, read_rules(rules_file(tmp_path)))] == [True, False]


def test_unlabelled_items_may_have_categories_of_their_own(tmp_path):
    assert labels(tmp_path, "text,product_category,topic\na,Books,Sport\n") == [""]
