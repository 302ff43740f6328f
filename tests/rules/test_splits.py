import pytest

from loco_ray import InputError
from loco_ray.config.data import DataConfig
from loco_ray.data.splits import sample_facts, split_facts
from loco_ray.rules.cases import Fact, fact_table
from tests.rules.rule_bases import rule_base_of

RULE_BASE = rule_base_of("ab", [(("->", "a", "b"), None)])
FACTS = [Fact(f"s{number}", name, True) for number in range(10) for name in "ab"]


def split(facts=FACTS, test_facts=None, seed=0, **data):
    return split_facts(RULE_BASE, facts, test_facts, DataConfig(rules="rules.yaml", facts="facts.csv", **data), seed)


def keys(facts):
    return {(subject, name) for subject, known in facts.items() for name in known}


def test_shares_hold_out_whole_subjects_by_the_seed():
    splits = split(validation_subjects=0.1)
    assert [len(part) for part in splits] == [7, 1, 2]
    assert splits.train | splits.validation | splits.test == fact_table(FACTS)
    assert split(FACTS[::-1], validation_subjects=0.1) == splits != split(seed=1, validation_subjects=0.1)


def test_with_no_subject_held_out_the_test_is_the_t2_facts():
    splits = split(train_on="t1", test_subjects=0)
    assert keys(splits.train) == {(f"s{number}", "a") for number in range(10)}
    assert keys(splits.test) == {(f"s{number}", "b") for number in range(10)}


def test_a_share_of_the_t1_facts_can_validate():
    splits = split(train_on="t1", test_subjects=0, validation_share=0.2)
    assert [len(keys(part)) for part in splits] == [8, 2, 10]
    assert keys(splits.train) | keys(splits.validation) == {(f"s{number}", "a") for number in range(10)}


def test_what_the_training_share_leaves_is_tested():
    splits = split(train_share=0.25, test_subjects=0)
    assert (len(keys(splits.train)), len(keys(splits.test) - keys(splits.train))) == (5, 15)


def test_a_facts_own_split_comes_first():
    splits = split([Fact("t", "a", True, "test"), Fact("v", "a", True, "validation"), *FACTS])
    assert splits == (fact_table(FACTS), {"v": {"a": True}}, {"t": {"a": True}})


def test_a_fact_in_the_test_file_is_never_trained_on():
    splits = split(test_facts=[Fact("s0", "a", False)])
    assert splits.test == {"s0": {"a": False}}
    assert keys(splits.train) == keys(fact_table(FACTS)) - {("s0", "a")}


def test_subjects_can_be_listed():
    splits = split(test_subjects=["s1", "s2"], validation_subjects=["s3"])
    assert (list(splits.test), list(splits.validation), len(splits.train)) == (["s1", "s2"], ["s3"], 7)
    with pytest.raises(InputError, match=r"data\.test_subjects: 's11' .* Did you mean 's1'"):
        split(test_subjects=["s11"])
    with pytest.raises(InputError, match="in another split"):
        split(test_subjects=["s1"], validation_subjects=["s1"])


def test_a_sample_is_bounded_and_repeatable():
    facts = fact_table(FACTS)
    sample = sample_facts(facts, 3, 1, seed=0)
    assert [len(known) for known in sample.values()] == [1, 1, 1]
    assert sample == sample_facts(facts, 3, 1, seed=0)
    assert sample_facts(facts, 99, None, seed=0) == facts
