"""Files as people save them give the clean file's result, or an error that names the cause."""

import csv
import json
import unicodedata
import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from loco_ray import InputError
from loco_ray.data.belief_files import read_beliefs, write_beliefs
from loco_ray.data.facts import read_facts
from loco_ray.io import workbook
from loco_ray.io.tables import read_rows, write_rows
from loco_ray.io.yamlfile import read_yaml
from loco_ray.records import Belief
from loco_ray.rules.cases import Fact, fact_table
from loco_ray.rules.check import require_groundable
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import Rule, RuleBase
from tests.rules.rule_bases import BIRDS, birds, book, written

LONG = "subject,predicate,value\nAdélie,bird,true\nAdélie,flies,false\nNA,bird,false\n007,flies,true\nno,bird,true\n"
WIDE = "subject,bird,flies\nAdélie,true,false\nNA,false,\n007,,true\nno,true,\n"
FACTS = {"Adélie": {"bird": True, "flies": False}, "NA": {"bird": False}, "007": {"flies": True}, "no": {"bird": True}}
CAFE_RULE = """rules: [{name: my rule, rule: 'café -> "sea bird"'}]"""
AWKWARD = ["=1+1", "<script>alert(1)</script>", "@x", "-", "NA", "#N/A", "007", "no", "1e5", "{x}", "'=a", "a_x0041_b"]


def header_changed(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
    "semicolons": lambda text: text.replace(",", ";"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Birds, fish, and more, 2024\n\n" + text.replace(",", ";"),
    "padded title": lambda text: "Subject,,\n,,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "header case": lambda text: header_changed(text, lambda header: header.upper().replace(",", " , ")),
    "spaces": lambda text: text.replace(",", ", "),
    "yes and no": lambda text: text.replace("true", "Yes").replace("false", "NO"),
    "digits": lambda text: text.replace("true", "1").replace("false", "0.0"),
    "german excel": lambda text: text.replace("true", "WAHR").replace("false", "FALSCH").replace(",", ";"),
    "index column": lambda text: "".join(f"{n or ''},{line}" for n, line in enumerate(text.splitlines(True))),
    "copied from a chat": lambda text: f"```csv\n{text}```\n",
    "two files joined": lambda text: text + text,
}


@pytest.mark.parametrize("clean", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_table_gives_the_same_facts(tmp_path, clean, way):
    data = RESAVED[way](clean)
    (tmp_path / "f.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    assert fact_table(read_facts(tmp_path / "f.csv", birds(tmp_path))) == FACTS


@pytest.mark.parametrize("clean", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("suffix", [".tsv", ".jsonl", ".json", ".parquet", ".xlsx"])
def test_every_format_gives_the_same_facts(tmp_path, clean, suffix):
    typed = {"true": True, "false": False, "": None}
    rows = [{key: typed.get(cell, cell) for key, cell in row.items()} for row in csv.DictReader(clean.splitlines())]
    write_rows(tmp_path / f"f{suffix}", list(rows[0]), rows)
    assert fact_table(read_facts(tmp_path / f"f{suffix}", birds(tmp_path))) == FACTS


def test_wide_facts_take_a_split_and_leave_gaps_unknown(tmp_path):
    path = written(tmp_path / "f.csv", "Subject,Split,bird,seen,animal\nemu,test,y,2020,NA\n")
    assert read_facts(path, birds(tmp_path)) == [Fact("emu", "bird", True, "test", 2)]


def test_predicates_that_differ_only_in_case_are_not_confused(tmp_path):
    rules = 'predicates: {Polish: "{x} is Polish.", polish: "{x} is polish."}\nrules: []'
    rule_base = read_rules(written(tmp_path / "r.yaml", rules))
    assert read_facts(written(tmp_path / "f.csv", "subject,Polish\nwax,no"), rule_base)[0].predicate == "Polish"
    with pytest.raises(InputError, match="'POLISH' could be 'Polish' or 'polish'"):
        read_facts(written(tmp_path / "f.csv", "subject,POLISH\nwax,no"), rule_base)


def test_beliefs_with_decimal_commas_keep_the_names_of_other_columns(tmp_path):
    path = written(
        tmp_path / "b.csv", "Subject;Predicate;P;P negated;My Note\nemu;Bird;0,9;1,5E-03;a\ncat;bird;1;NA;\n"
    )
    assert read_beliefs(path, birds(tmp_path)) == [
        Belief("emu", "bird", 0.9, 0.0015, extra=(("My Note", "a"),)),
        Belief("cat", "bird", 1.0, extra=(("My Note", ""),)),
    ]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"])
def test_awkward_subjects_come_back_unchanged(tmp_path, suffix):
    table = [Belief(subject, "bird", 0.25, answer=False) for subject in AWKWARD]
    write_beliefs(tmp_path / f"b{suffix}", table)
    assert read_beliefs(tmp_path / f"b{suffix}") == table


def test_a_written_workbook_holds_text_and_numbers_and_no_formula(tmp_path):
    write_beliefs(tmp_path / "b.xlsx", [Belief(subject, "bird", 0.25) for subject in AWKWARD])
    rows = list(openpyxl.load_workbook(tmp_path / "b.xlsx").active.iter_rows(min_row=2))
    stored = [(unescape(row[0].value), row[0].data_type, row[2].value) for row in rows]
    assert stored == [(subject, "s", 0.25) for subject in AWKWARD]


@pytest.mark.parametrize(
    ("name", "text"), [("t.xlsx", "🐧" * 20_000), ("t.xlsx", "a" * 40_000), ("t.xls", "a")], ids=len
)
def test_what_a_workbook_cannot_hold_is_refused_and_nothing_is_written(tmp_path, name, text):
    with pytest.raises(InputError, match=r"\.csv"):
        write_rows(tmp_path / name, ["text"], [{"text": text}])
    assert not list(tmp_path.iterdir())


def test_the_sheet_that_fits_is_read_as_it_is_shown(tmp_path):
    rows = [["Survey"], [], [None, "subject", "predicate", "value"], [None, 7, "bird", True, "a note"]]
    rows += [[None, None, "flies", 0]]
    path = book(tmp_path / "f.xlsx", Notes=[["Read me"]], Old=rows[:4], Facts=rows, Blank=rows[:3])
    sheets = openpyxl.load_workbook(path)
    sheets["Old"].sheet_state = "hidden"
    sheets["Facts"]["B4"].number_format = "000"
    sheets["Facts"].merge_cells("B4:B5")
    sheets.save(path)
    assert read_facts(path, birds(tmp_path)) == [
        Fact("007", "bird", True, None, 4),
        Fact("007", "flies", False, None, 5),
    ]


def test_a_formula_with_no_saved_result_is_not_taken_for_a_gap(tmp_path):
    path = book(tmp_path / "f.xlsx", Facts=[["subject", "bird", "animal"], ["emu", True, "=B2"]])
    with pytest.raises(InputError, match=r"f.xlsx:2: the formula =B2 has no saved result"):
        read_facts(path, birds(tmp_path))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f.csv", b"subject,bird\nemu,yes\n\nemu,no\n", ":4: 'bird' of 'emu' has another value on line 2"),
        ("f.csv", b"subject,bird,bird\nemu,yes,no\n", ":1: the column 'bird' appears twice"),
        ("f.csv", b"subject,bird,Bird\nemu,yes,no\n", ":1: 'bird' and 'Bird' both name 'bird'"),
        ("f.csv", b"subject,bird\nemu,x\n", ":2: bird is 'x'; expected true or false"),
        ("f.csv", b"Title\nanimal,bird\nemu,yes\n", ":2: no 'subject' column among: animal, bird"),
        ("f.csv", b'subject,bird\n"two\nlines",maybe\n', ":2: bird is 'maybe'"),
        ("f.csv", "subject,bird\né,no\n".encode() + b"\xe9,no\n", ":3: this is not UTF-8 or Windows-1252"),
        ("f.csv", LONG.encode("utf-16-le"), ": this is not text, or is UTF-16 with no byte-order mark"),
        ("f.jsonl", b'\n{"subject": "emu", "bird": 1, "bird": 0}', ":2: the key 'bird' is already on line 2"),
        ("f.jsonl", rb'{"subject": "\ud800", "bird": 1}', ":1: .* half of a Unicode surrogate pair"),
        ("f.json", b'{"emu": {"bird": "no"},\n"{": {},\n"emu": {}}', ":3: the key 'emu' is already on line 1"),
        ("f.json", rb'{"\ud800": {"bird": "no"}}', ":1: .* half of a Unicode surrogate pair"),
        ("f.json", b'{"a":' * 5000, ": not usable JSON"),
        ("f.xlsx", LONG.encode(), ": not a readable xlsx workbook"),
        ("f.xls", b"", ": .xls files are not read. Save it as .xlsx or CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_their_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=name + message):
        read_facts(tmp_path / name, birds(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_yaml_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("on: no\r\nagent: 007\r\nname: café\r\n".encode(encoding))
    assert read_yaml(tmp_path / "c.yaml").content == {"on": "no", "agent": "007", "name": "café"}


@pytest.mark.parametrize(("text", "hint"), [("a:\n\tb: c", "not tabs"), ("a:\xa0b\nc: d", "no-break space")])
def test_a_yaml_fault_that_cannot_be_seen_is_named(tmp_path, text, hint):
    with pytest.raises(InputError, match=f"c.yaml:2: .*{hint}"):
        read_yaml(written(tmp_path / "c.yaml", text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "name,if,then\nmy rule,café,sea bird"),
        ("r.yaml", 'predicates: {café: "{x} is a café.", sea bird: "{x} is a sea bird."}\n' + CAFE_RULE),
    ],
    ids=["table", "yaml"],
)
def test_no_break_spaces_and_separate_accents_make_no_difference_to_rules(tmp_path, name, text):
    pasted = unicodedata.normalize("NFD", text).replace("my ", "my\xa0").replace("sea ", "sea\xa0")
    rule_base = read_rules(written(tmp_path / name, pasted))
    assert [(rule.name, rule.predicates) for rule in rule_base.rules] == [("my rule", ["café", "sea bird"])]
    assert rule_base.say("auk", "sea bird") == "An auk is a sea bird."


def test_yaml_escapes_give_whole_characters_or_an_error(tmp_path):
    assert read_yaml(written(tmp_path / "c.yaml", json.dumps({"a": "🐧"}))).content == {"a": "🐧"}
    for escape in (r"\ud800", r"\UFFFFFFFF"):
        with pytest.raises(InputError, match=r"c\.yaml"):
            read_yaml(written(tmp_path / "c.yaml", f'a: "{escape}"'))


@pytest.mark.parametrize(("name", "megabytes"), [("r.yaml", 64), ("r.ttl", 64), ("r.csv", 1024), ("r.json", 1024)])
def test_a_file_past_the_limit_is_refused(tmp_path, name, megabytes):
    with (tmp_path / name).open("wb") as file:
        file.truncate(megabytes * 2**20 + 1)
    with pytest.raises(InputError, match=f"over the limit of {megabytes:,} MB"):
        read_rules(tmp_path / name)
    (tmp_path / name).unlink()


def test_our_own_belief_tables_have_no_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("loco_ray.io.tables.MAX_TABLE_BYTES", 10)
    write_beliefs(tmp_path / "b.csv", table := [Belief("emu", "bird", 0.5)])
    assert read_beliefs(tmp_path / "b.csv", ours=True) == table
    with pytest.raises(InputError, match="over the limit"):
        read_beliefs(tmp_path / "b.csv")


def test_small_files_that_unpack_into_huge_ones_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(workbook, "MAX_CELLS", 10_000)
    monkeypatch.setattr("loco_ray.io.parquet.MAX_CELLS", 100)
    with zipfile.ZipFile(book(tmp_path / "bomb.xlsx", Sheet=[["a"]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**20)
    book(tmp_path / "far.xlsx", Sheet=[["a"], {"XFD": 1}])
    write_rows(tmp_path / "long.parquet", ["a"], [{"a": 1}] * 101)
    for name, message in {"bomb.xlsx": "unpacks to over", "far.xlsx": "too many", "long.parquet": "100 cells"}.items():
        with pytest.raises(InputError, match=message):
            list(read_rows(tmp_path / name))


def test_the_grounding_limit():
    rule_base = RuleBase("r", {}, [Rule("a", "a")] * 10_000)
    facts = [Fact(f"s{number}", "a", True) for number in range(10_001)]
    require_groundable(rule_base, facts[:-1] * 2, "f.csv")
    with pytest.raises(InputError, match=r"f.csv: .* 100,010,000 ground rules.* at most 10,000 subjects"):
        require_groundable(rule_base, facts, "f.csv")


@pytest.mark.parametrize(("cell", "weight"), [("0,5", 0.5), ("0,125", 0.125), ("1.000", 1), ("1,000", None)])
def test_a_weight_takes_a_decimal_comma_unless_it_could_mark_thousands(tmp_path, cell, weight):
    path = written(tmp_path / "r.yaml", BIRDS.replace("0.5", f'"{cell}"'))
    if weight:
        assert read_rules(path).rules[-1].weight == weight
    else:
        with pytest.raises(InputError, match=r":10: .* Write 1000 or 1.000"):
            read_rules(path)


def test_a_rule_table_in_windows_1252_is_warned_of_once(tmp_path, capsys):
    (tmp_path / "rules.csv").write_bytes("level 1,level 2\nDrinks,Café\nDrinks,Tea\n".encode("cp1252"))
    assert "Café" in read_rules(tmp_path / "rules.csv").predicates
    assert capsys.readouterr().err.count("Windows-1252") == 1
