import pytest

from loco_ray import InputError, correct
from loco_ray.data.belief_files import read_beliefs, write_beliefs
from loco_ray.records import Belief
from tests.rules.rule_bases import birds, written


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_a_corrected_table_comes_back_whole(tmp_path, suffix):
    beliefs = [
        Belief("emu", "IsA,bird", 1e-9, 0.1, "An emu is a bird.", True, False, 0.75, "a; b", (("shift", "-1.5"),)),
        Belief("007", "flies", 1.0, abstained=True, extra=(("shift", ""),)),
        Belief("", "cold", 0.5, answer=False, extra=(("shift", "=x"),)),
    ]
    write_beliefs(tmp_path / f"b{suffix}", beliefs)
    assert read_beliefs(tmp_path / f"b{suffix}") == beliefs
    assert read_beliefs(tmp_path / f"b{suffix}").changed == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", ": holds no beliefs"),
        ("emu,bird,1.5", ":2: p is '1.5'"),
        ("emu,bird,nan", ":2: p is 'nan'"),
        ("emu,bird,", ":2: p is ''"),
        ("emu,bird,0.5,maybe", ":2: p_negated is 'maybe'"),
        (",cold,0.5\nemu,cold,0.6", ":3: 'cold' is already given for every subject on line 2"),
    ],
)
def test_faults_name_their_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"b.csv{message}"):
        read_beliefs(written(tmp_path / "b.csv", f"subject,predicate,p,p_negated\n{rows}"))


def test_a_wide_table_holds_a_belief_in_each_cell(tmp_path):
    path = written(tmp_path / "b.csv", "id,text,Penguin,bird,model\nPingu,Noot.,0.9,0.2,v1\nTweety,,,1e-3,v1")
    first, second = (("text", "Noot."), ("model", "v1")), (("text", ""), ("model", "v1"))
    expected = [Belief("Pingu", "penguin", 0.9, extra=first), Belief("Pingu", "bird", 0.2, extra=first)]
    assert read_beliefs(path, birds(tmp_path)) == [*expected, Belief("Tweety", "bird", 0.001, extra=second)]


def test_a_wide_table_is_corrected(tmp_path):
    rules = written(tmp_path / "r.csv", "class,parent\nraft,boat")
    corrected = correct(written(tmp_path / "b.csv", "subject,raft,boat\nArk,0.95,0.4"), rules)
    assert {belief.predicate: belief.answer for belief in corrected} == {"raft": True, "boat": True}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,bird\nemu,2.5", ":2: bird is '2.5'; expected a probability"),
        ("subject,bird\n,0.5", ":2: the subject is empty"),
        (
            "subject,bird,penguins\nemu,0.5,0.6",
            ":1: the column 'penguins' is no predicate, and 'penguin' has no column",
        ),
        ("subject,fish\nemu,0.5", ":1: no 'predicate' column"),
    ],
)
def test_faults_in_a_wide_table(tmp_path, text, message):
    with pytest.raises(InputError, match=f"b.csv{message}"):
        read_beliefs(written(tmp_path / "b.csv", text), birds(tmp_path))
