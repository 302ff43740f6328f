"""Lists of labels, and trees as tools and libraries write them, against classes and links worked out by hand."""

import json

import pytest

from loco_ray import InputError
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import book, worlds, written
from tests.rules.test_taxonomies import LINKS, NESTED, links

LABELS = ["refund", "late parcel", "none"]
BY_ID = dict(enumerate(LABELS))
BY_LABEL = {label: number for number, label in BY_ID.items()}
LISTS = {
    "id2label.json": json.dumps(BY_ID),
    "label2id.json": json.dumps(BY_LABEL),
    "config.json": json.dumps({"architectures": ["X"], "id2label": BY_ID, "label2id": {"LABEL_0": 0}, "eps": 0.1}),
    "data.yaml": "path: ../parcels\nnames:\n  0: refund\n  1: late parcel\n  2: none",
    "numbered.txt": "0 refund\n1 late parcel\n2 none",
    "tabbed.txt": "refund\t0\nlate parcel\t1\nnone\t2",
    "table.csv": "id,name,description\n0,refund,Wants money back\n1,late parcel,\n2,none,Anything else",
    "headless.csv": "0,refund\n1,late parcel\n2,none",
    "hub.csv": "label,label_text\n0,refund\n1,late parcel\n2,none",
    "objects.yaml": "labels:\n- {id: 0, name: refund}\n- {id: 1, name: late parcel}\n- {id: 2, name: none}",
}
UNNUMBERED = {
    "labels.txt": "# intents\nrefund\n\nlate parcel\r\nnone\n",
    "bullets.txt": "- refund\n- late parcel\n- none",
    "list.json": json.dumps(LABELS),
    "wrapped.json": json.dumps({"version": 2, "labels": LABELS}),
    "list.yaml": "- refund\n- late parcel\n- none",
    "column.csv": "label\nrefund\nlate parcel\nnone",
}
STUDIO = """<!-- fleet -->
<View><Text name="text" value="$text"/><Taxonomy name="kind" toName="text">
  <Choice value="Boats"><Choice value="Rafts" alias="r"/>
  <Choice value="Canoes"><Choice value="Kayaks"/></Choice></Choice>
</Taxonomy></View>"""
TIERS = "Unique ID\tParent ID\tTier 1\tTier 2\tTier 3\n1\t\tBoats\n2\t1\tBoats\tRafts\n3\t1\tBoats\tCanoes\n"
TREES = {
    "tree.yaml": "Boats:\n  - Rafts\n  - Canoes:\n    - Kayaks",
    "keys.yaml": "taxonomy:\n  Boats:\n    Rafts:\n    Canoes:\n      children: [Kayaks]",
    "objects.yaml": json.dumps([NESTED]),
    "mixed.json": json.dumps(
        [
            {"id": 1, "name": "Boats", "children": [{"id": 2, "name": "Rafts"}, {"id": 3, "name": "Canoes"}]},
            {"id": 4, "name": "Kayaks", "parent_id": 3},
        ]
    ),
    "indented.txt": "Boats\n  Rafts\n  Canoes\n    Kayaks",
    "tabs.txt": "Boats\n\tRafts\n\tCanoes\n\t\tKayaks",
    "outline.txt": "1. Boats\n1.1 Rafts\n1.2 Canoes\n1.2.1 Kayaks",
    "slashes.txt": "/Boats\n/Boats/Rafts\n/Boats/Canoes/Kayaks",
    "paths.json": json.dumps({"0": "Boats > Rafts", "1": "Boats > Canoes > Kayaks"}),
    "codes.csv": "Code,Description\n07,Boats\n07.1,Rafts\n07.2,Canoes\n07.2.1,Kayaks",
    "digits.csv": "Level,Code,Title\n1,07,Boats\n2,07.1,Rafts\n2,07.2,Canoes\n3,07.21,Kayaks",
    "undotted.csv": "code,title\n48,Boats\n481,Rafts\n482,Canoes\n4821,Kayaks",
    "fractions.csv": "code,name\n7.0,Boats\n7.1,Rafts\n7.2,Canoes\n7.21,Kayaks",
    "studio.xml": STUDIO,
    "tiers.tsv": TIERS + "4\t3\tBoats\tCanoes\tKayaks",
    "skips-a-tier.tsv": TIERS + "4\t1\tBoats\tCanoes\tKayaks",
    "r.csv": '"","L1","L2","L3"\n"1","Boats","Rafts",NA\n"2","Boats","Canoes","Kayaks"',
    "padded.csv": "L1,L2,L3\nBoats,None,None\nBoats,Rafts,None\nBoats,Canoes,Kayaks",
    "pasted.csv": "path\nBoats > NA > NA\nBoats > Rafts > NA\nBoats > Canoes > Kayaks",
    "r-parents.csv": '"name","parent"\n"Boats",NA\n"Rafts","Boats"\n"Canoes","Boats"\n"Kayaks","Canoes"',
}


def read(tmp_path, name, text, **options):
    return read_rules(written(tmp_path / name, text), TaxonomyConfig(**options))


@pytest.mark.parametrize("name", LISTS | UNNUMBERED)
def test_a_list_gives_its_labels_and_no_ids_but_its_own(tmp_path, name):
    rule_base = read(tmp_path, name, (LISTS | UNNUMBERED)[name])
    assert (list(rule_base.predicates), rule_base.rules) == (LABELS, [])
    assert [rule_base.resolve(number) for number in "012"] == (LABELS if name in LISTS else [None] * 3)


@pytest.mark.parametrize(
    "labels",
    [
        ["1 star", "2 stars", "3 stars"],
        ["Audio", "Video", "Audio/Video"],
        ["in <b>bold</b> type", "plain"],
        ["<=50K", ">50K"],
        ["author", "name", "rule", "date"],
        ["comp.graphics", "comp.os", "Food & Drink"],
    ],
)
def test_labels_that_look_like_more(tmp_path, labels):
    rule_base = read(tmp_path, "labels.txt", "\n".join(labels))
    assert (list(rule_base.predicates), rule_base.rules) == (labels, [])


@pytest.mark.parametrize("name", TREES)
def test_every_tree_gives_the_same_classes_and_links(tmp_path, name):
    rule_base = read(tmp_path, name, TREES[name])
    assert (set(rule_base.predicates), links(rule_base)) == ({"Boats", "Rafts", "Canoes", "Kayaks"}, LINKS)


def test_a_class_answers_to_its_alias_and_to_its_path_as_written(tmp_path):
    assert read(tmp_path, "t.xml", STUDIO).resolve("r") == "Rafts"
    assert read(tmp_path, "t.txt", TREES["slashes.txt"]).resolve("/Boats/Canoes/Kayaks") == "Kayaks"


def test_the_eleventh_entry_of_an_outline_is_not_below_the_first(tmp_path):
    rows = "".join(f"1.{number},size {number}\n" for number in range(1, 13))
    assert links(read(tmp_path, "t.csv", f"code,name\n1,shoe\n{rows}")) == {f"size {n} -> shoe" for n in range(1, 13)}
    assert not read(tmp_path, "t.csv", "code,name\n" + "".join(f"{n},size {n}\n" for n in range(1, 13))).rules


def test_an_id_that_repeats_is_one_class_and_a_part_is_no_subclass(tmp_path):
    def node(name, **inner):
        return {"LabelName": f"/b/{name}"} | {key: list(map(dict, nodes)) for key, nodes in inner.items()}

    ark = node("ark", Part=[node("hull", Subcategory=[node("keel")])])
    tree = node("all", Subcategory=[node("boat", Subcategory=[ark]), node("home", Subcategory=[node("ark")])])
    paths = [written(tmp_path / "t.json", json.dumps(tree))]
    assert len(read_rules(paths).predicates) == 6
    names = "".join(f"/b/{name},{name}\n" for name in ("boat", "home", "ark", "hull", "keel"))
    paths.append(written(tmp_path / "names.csv", f"LabelName,DisplayName\n{names}"))
    named = {"boat -> /b/all", "home -> /b/all", "ark -> boat", "ark -> home", "keel -> hull"}
    assert links(read_rules(paths)) == named
    assert links(read_rules(paths[0], TaxonomyConfig(exclusive_siblings=True))) == links(read_rules(paths[0]))


def test_numbers_in_a_mapping_are_ids_that_another_file_can_name(tmp_path):
    groups = written(tmp_path / "groups.json", '{"money": [0], "bad": [0, 1]}')
    assert links(read_rules(groups)) == {"0 -> money", "0 -> bad", "1 -> bad"}
    rule_base = read_rules([groups, written(tmp_path / "names.json", LISTS["id2label.json"])])
    assert links(rule_base) == {"refund -> money", "refund -> bad", "late parcel -> bad"}


def test_label_studios_choices_exclude_each_other_only_within_a_single_choice(tmp_path):
    controls = """<View>
      <Choices name="wet"><Choice value="yes"/><Choice value="no"/></Choices>
      <View visibleWhen="choice-selected" whenTagName="wet" whenChoiceValue="yes">
        <Choices name="how" choice="multiple"><Choice value="rain"/><Choice value="sea"/></Choices>
      </View></View>"""
    allowed = [[], ["no"], ["rain", "sea", "yes"], ["rain", "yes"], ["sea", "yes"], ["yes"]]
    assert worlds(read(tmp_path, "t.xml", controls)) == allowed
    twice = "".join(f'<Choices name="{name}"><Choice value="yes"/><Choice value="no"/></Choices>' for name in "ab")
    rule_base = read(tmp_path, "t.xml", f"<View>{twice}</View>", exactly_one_child=True)
    assert worlds(rule_base) == [[f"a > {one}", f"b > {other}"] for one in ("no", "yes") for other in ("no", "yes")]


@pytest.mark.parametrize(
    ("text", "gaps", "expected"),
    [
        ('"L1","L2"\n"Americas","NA"\n"Europe",NA', None, {"NA -> Americas"}),
        ("L1,L2\nNA,Canada\nEU,Malta", None, {"Canada -> NA", "Malta -> EU"}),
        ("L1,L2\nAmericas,NA\nEurope,-", [""], {"NA -> Americas"}),
        ("L1,L2\nAmericas,NA\nEurope,null", ["null"], {"NA -> Americas"}),
        ("L1,L2\nAmericas,Peru\nEurope,keine", ["keine"], {"Peru -> Americas"}),
        ("name,parent\nNA,\nCanada,NA", None, {"Canada -> NA"}),
        ("name,parent\nAmericas,NA\nCanada,Americas", None, {"Canada -> Americas"}),
        ("name,parent\nMalta,EU\nCanada,NA", [""], {"Canada -> NA", "Malta -> EU"}),
        ('"name","parent"\n"NA",NA\n"EU",NA\n"Canada","NA"', None, {"Canada -> NA"}),
        ("id,name,parent\n1,none,None\n2,pain,None\n3,ache,2", None, {"ache -> pain"}),
    ],
)
def test_a_word_that_could_be_a_gap_is_settled_by_the_file_or_the_option(tmp_path, text, gaps, expected):
    assert links(read(tmp_path, "t.csv", text, gaps=gaps)) == expected


def test_every_sheet_of_classes_is_read_and_a_sheet_of_items_is_not(tmp_path):
    items = [["text", "L1", "L2"], ["It leaks.", "Boats", "Arks"]]
    first, second = [["L1", "L2"], ["Boats", "Rafts"]], [["L1", "L2", "L3"], ["Boats", "Canoes", "Kayaks"]]
    assert links(read_rules(book(tmp_path / "t.xlsx", Items=items, A=first, B=second))) == LINKS
    first, second = [["class", "parent"], ["Rafts", "Boats"]], [["class", "parent"], ["Kayaks", "Canoes"]]
    assert links(read_rules(book(tmp_path / "u.xlsx", A=first, B=second))) == LINKS - {"Canoes -> Boats"}
    with pytest.raises(InputError, match=r"v\.xlsx\[New\]: .*\[Old\] gives 'Rafts' another parent"):
        read_rules(book(tmp_path / "v.xlsx", Old=first, New=[["class", "parent"], ["Rafts", "Floats"]]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "L1,L2\nAmericas,NA\nEurope,Malta", ":2: 'NA' could be a class or an empty cell. Give --gap 'NA'"),
        ("t.csv", '"L1","L2"\n"Pain","none"\n"Pain","mild"', ":2: 'none' could be a class or an empty cell"),
        ("t.csv", "L1,L2,L3\nBoats,N/A,Kayaks", ":2: 'N/A' could be a class"),
        ("t.csv", "name,parent\nMalta,EU\nCanada,NA", ":3: 'NA' could be a class"),
        ("t.csv", "name,parent\nNA,NA\nEU,NA\nCanada,NA", ":2: 'NA' could be a class"),
        ("t.tsv", TIERS + "4\t4\tBoats\tCanoes\tKayaks", ":5: 'Kayaks' is at the top by its 'Parent ID', and under"),
        ("t.tsv", TIERS + "4\t2\tBoats\tCanoes\tKayaks", ":5: 'Kayaks' is under 'Rafts' .* to follow the tiers"),
        ("t.csv", "name,parent,path\na,,a\nb,,b\nc,a,b > c", ":4: 'c' is under 'a' by its 'parent', and under 'b'"),
        ("t.csv", "id,name,parent_id,parent\n1,a,,\n2,b,,\n3,c,1,b", ":4: the parents '1' and 'b' are two classes"),
        ("t.csv", "code,name\n1,a\n1.1,b\n2.1,c", ":4: the code '2.1' is below '2', which has no row"),
        ("t.csv", "code,name\n1,a\n1.1,b\n1.2,c\n1.12,d", ": cannot tell whether a code such as 1.12"),
        ("t.csv", "code,name\n1,a\n1.1,b\n1.1,c", ":4: the id '1.1' is both 'b' and 'c'"),
        ("t.csv", "level,code,name\n1,A,a\n2,01,b\n3,01.1,c", ":1: the column 'level' is not read"),
        ("t.csv", "name,children\nboat,raft;ark", ":1: the column 'children' is not read"),
        ("t.csv", "author\nrule\ndate", ":1: no 'rule' column, .* among: author"),
        ("t.txt", "# Boats\n- Rafts\n# Carts\n- Drays", ":3: this could be a comment or a heading"),
        ("t.json", json.dumps({"id2label": BY_ID | {"a": "b"}, "label2id": {"LABEL_0": 0}}), ": id2label must map"),
        ("t.txt", "title\nauthor", ":1: 'title' could be a header or a class. .* --columns name=title"),
        ("t.txt", "Boats\nBoats,Rafts\nBoats,Canoes", ":.: no 'rule' column"),
        ("t.txt", "The parcel came too late.\nI want my money back.", ":1: no 'rule' column"),
        ("t.csv", "text,label\nIt came late.,late\nPay me.,refund", ":1: no 'rule' column"),
        ("t.csv", "id,label\n1,late\n2,late\n3,refund\n4,late", ":1: no 'rule' column"),
        ("t.json", json.dumps({"id2label": BY_ID, "label2id": {"refund": 1}}), ": 'refund' is 0 in id2label, and 1"),
        ("t.json", json.dumps(NESTED | {"kinds": [{"name": "Arks"}]}), ": 'kinds' of 'Boats' .* children=kinds"),
        ("t.yaml", "Boats:\n  synonyms: [ships]", ": 'synonyms' would be a class"),
        ("t.xml", '<View><Taxonomy name="t" apiUrl="x.json"/></View>', ": the choices of 't' are not all in this"),
        ("t.xml", "<View>\n<Choices></View>", ":2: not valid XML"),
        ("t.xml", "<boats><raft/></boats>", ": (?!not valid Turtle)"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_doubtful_stops(tmp_path, name, text, message):
    with pytest.raises(InputError, match=name + message):
        read(tmp_path, name, text)
