"""Of two columns that could be meant, the one that the user chose is read, or else the command stops."""

import pyarrow as pa
import pytest

from loco_ray.api.inputs import as_rule_base
from loco_ray.config.data import ColumnsConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.data.facts import read_facts
from loco_ray.data.items.reading import read_items
from loco_ray.data.record_tables import records_of, table_of
from loco_ray.errors import InputError
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import written


@pytest.fixture
def boats():
    return as_rule_base({"predicates": {"raft": "{x} is a raft.", "boat": "{x} is a boat."}, "rules": ["raft -> boat"]})


@pytest.fixture
def same():
    return as_rule_base({"predicates": {"same": "{x} is the same as {y}."}, "rules": ["symmetric(same)"]})


@pytest.mark.parametrize(
    ("table", "settings", "expected"),
    [
        ("subject,predicate,value,fold\nark,raft,1,test", {"split": "fold"}, (True, "test")),
        ("subject,raft,fold\nark,1,test", {"split": "fold"}, (True, "test")),
        ("subject,predicate,value,split\nark,raft,1,test", {"split": "of_the_items"}, (True, "test")),
        ("subject,predicate,value,split\nark,raft,1,test", {"ignore": "split"}, (True, None)),
        ("subject,predicate,value,gold\nark,raft,1,0", {"value": "gold"}, (False, None)),
        ("subject,predicate,gold\nark,raft,0", {"value": "gold"}, (False, None)),
    ],
)
def test_facts_come_from_the_columns_that_are_named(tmp_path, boats, table, settings, expected):
    (fact,) = read_facts(written(tmp_path / "f.csv", table), boats, ColumnsConfig(**settings))
    assert (fact.value, fact.split) == expected


def test_a_list_of_true_pairs_may_name_its_split(tmp_path, same):
    (fact,) = read_facts(
        written(tmp_path / "f.csv", "subject,object,fold\na,b,test"), same, ColumnsConfig(split="fold")
    )
    assert (fact.value, fact.split) == (True, "test")


@pytest.mark.parametrize(
    ("table", "settings", "expected"),
    [
        ("subject,predicate,p,calibrated\nark,raft,0.9,0.25", {"value": "calibrated"}, 0.25),
        ("subject,label,score,confidence\nark,raft,0.9,0.25", {"ignore": "score"}, 0.25),
        # These settings are for the items' table.
        ("subject,label,score\nark,raft,0.9", {"ignore": ["label", "score"], "value": "verdict"}, 0.9),
        ("subject,predicate,p,answer\nark,raft,0.9,false", {"value": "answer"}, 0.9),
    ],
)
def test_beliefs_come_from_the_columns_that_are_named(tmp_path, boats, table, settings, expected):
    (belief,) = read_beliefs(written(tmp_path / "b.csv", table), boats, ColumnsConfig(**settings))
    assert belief.p == expected


def test_neither_of_two_spellings_is_passed_over_in_facts_or_beliefs(tmp_path, boats, same):
    with pytest.raises(InputError, match="'group' could be 'Group' or 'GROUP'"):
        read_beliefs(written(tmp_path / "b.csv", "subject,object,same,Group,GROUP\na,b,0.9,1,1"), same)
    with pytest.raises(InputError, match="'split' could be 'Split' or 'SPLIT'"):
        read_facts(written(tmp_path / "f.csv", "subject,predicate,value,Split,SPLIT\nark,raft,1,test,test"), boats)


def test_a_second_spelling_does_not_replace_the_first(tmp_path, boats):
    with pytest.raises(InputError, match="'Parent' is not read"):
        read_rules(written(tmp_path / "t.yaml", "- {name: raft, parent: boat, Parent: toy}\n- {name: toy}"))
    table = pa.table({"text": ["logs, tied"], "label": ["boat"], "Label": ["raft"]})
    with pa.ipc.new_stream(tmp_path / "t.arrow", table.schema) as stream:
        stream.write(table)
    with pytest.raises(InputError, match="'Label' seems to hold labels"):
        read_items(tmp_path / "t.arrow", boats)
    records = table_of("body", [{"id": "7", "ID": "x9", "name": "ark"}])
    assert records_of(records, records, ColumnsConfig())[0] == (["7"], ["ark"], ["x9 ark"])
