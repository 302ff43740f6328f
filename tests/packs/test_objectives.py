"""What packs teach, against the objectives' formulas written out one rule at a time."""

import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch

import loco_ray
from loco_ray.config.sections import Config
from loco_ray.data.facts import read_facts
from loco_ray.data.splits import split_facts
from loco_ray.logic.compiler import Compiler
from loco_ray.records import Limits
from loco_ray.rules.cases import cases_of, fact_table
from loco_ray.rules.formats.rules import read_rules
from loco_ray.training.objectives import PackedSemanticLoss, counts
from loco_ray.training.packs.constraints import COMPONENT, OBJECTIVES
from loco_ray.training.packs.packfile import PackTable, to_table
from loco_ray.training.packs.shards import Packer
from tests.logic.truth_tables import is_true, models, names_in, random_tree, table_loss
from tests.rules.rule_bases import rule_base_of

NAMES = list("abcde")
SENTENCES = [*NAMES, *(f"{name}'" for name in NAMES)]
SUBJECTS = ["Tom", "Ann"]


def config_for(objectives, data=None, **packing):
    data = {"rules": "rules.yaml", "facts": "facts.csv"} | (data or {})
    return Config(
        output_dir=".", data_dir=".", data=data, objectives=objectives, packing=packing, prompts={"train": "true-false"}
    )


def packs_for(config, rule_base, facts):
    packer = Packer(rule_base, config, config.output_dir)
    return packer.packs(cases_of(facts))[0]


@pytest.fixture(scope="module")
def packed_loss(tmp_path_factory):
    """Sums by objective, from packs that went through a Parquet file, and logits [subjects, sentences]."""
    path = tmp_path_factory.mktemp("packs") / "packs.parquet"
    places = {f"{s} {t}": (i, j) for i, s in enumerate(SUBJECTS) for j, t in enumerate(SENTENCES)}

    def loss(packs, logits):
        pq.write_table(to_table(packs), path)
        table = PackTable.read([path])
        packs = [table[number] for number in range(len(table))]
        circuits = {group.shape: compiler.compile(group.shape) for pack in packs for group in pack.groups}
        return PackedSemanticLoss(circuits)(packs, torch.stack([logits[places[t]] for p in packs for t in p.texts]))

    with Compiler(Limits()) as compiler:
        yield loss


def random_logits(seed):
    generator = torch.Generator().manual_seed(seed)
    return (2 * torch.randn(2, len(SENTENCES), dtype=torch.float64, generator=generator)).requires_grad_()


def loss_of(tree, logits):
    names = sorted(names_in(tree))
    return table_loss(tree, names, logits[[SENTENCES.index(name) for name in names]])


def assert_same(actual, expected, logits):
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in (actual, expected)))


def literals(known, names=NAMES):
    return [name if value else ("~", name) for name, value in known.items() if name in names]


def pairs(names):
    return [("^", name, f"{name}'") for name in names]


def denial(side):
    return f"{side}'" if isinstance(side, str) else side[1]


def constraint_of(objective, rule, known):
    facts, opposites = literals(known, names_in(rule)), pairs(names_in(rule))
    if objective == "rev-f-imp":
        return ("&", *facts, ("->", denial(rule[2]), denial(rule[1])))
    return (
        "&",
        *{"neg": opposites, "imp": [rule], "f-imp": [*facts, rule], "super": [*facts, rule, *opposites]}[objective],
    )


def random_case(rng, simple):
    """Hard rules that can hold, and for each subject some facts that they allow."""
    while True:
        sides = (rng.sample(NAMES, 2) for _ in range(4))
        rules = [("->", a, rng.choice([b, ("~", b)])) if simple else random_tree(rng, NAMES, 2, "->") for a, b in sides]
        if allowed := models(rules, NAMES):
            chosen = {subject: rng.choice(allowed) for subject in SUBJECTS}
            return rules, {s: {name: world[name] for name in rng.sample(NAMES, 2)} for s, world in chosen.items()}


@pytest.mark.parametrize(("ground", "factorise"), [("known", False), ("all", False), ("all", True)])
@pytest.mark.parametrize("objective", ["neg", "imp", "f-imp", "rev-f-imp", "super"])
def test_packed_loss_equals_rule_by_rule(packed_loss, objective, ground, factorise):
    for seed in range(6):
        rules, facts = random_case(random.Random(seed), simple=objective == "rev-f-imp" or seed % 2)
        weights, logits = [None, 0.5, None, 2.0], random_logits(seed)
        rule_base = rule_base_of(NAMES, zip(rules, weights, strict=True))
        packs = packs_for(config_for(objective, ground=ground, factorise=factorise, statements=6), rule_base, facts)
        expected = [
            (weight or 1) * loss_of(constraint_of(objective, rule, known), logits[row])
            for row, known in enumerate(facts.values())
            for rule, weight in zip(rules, weights, strict=True)
            if ground == "all" or names_in(rule) & known.keys()
        ]
        assert_same(packed_loss(packs, logits)[objective], sum(expected), logits)
        if seed % 2:
            assert counts(packs) == pytest.approx({objective: len(expected)})


def test_objectives_that_share_packs_keep_their_own_sums(packed_loss):
    (rules, facts), logits = random_case(random.Random(0), simple=True), random_logits(0)
    rule_base = rule_base_of(NAMES, [(rule, None) for rule in rules])
    together = packed_loss(packs_for(config_for(list(OBJECTIVES)), rule_base, facts), logits)
    for objective in OBJECTIVES:
        alone = packed_loss(packs_for(config_for(objective), rule_base, facts), logits)
        torch.testing.assert_close(together[objective], alone[objective])


def test_xent_is_cross_entropy_on_the_facts(packed_loss):
    logits, facts = random_logits(0), {"Tom": {"a": True, "c": False}, "Ann": {"b": False}}
    packs = packs_for(config_for("xent"), rule_base_of(NAMES, []), facts)
    targets = torch.tensor([1, 0, 0], dtype=torch.float64)
    expected = torch.nn.BCEWithLogitsLoss(reduction="sum")(logits[[0, 0, 1], [0, 2, 1]], targets)
    assert_same(packed_loss(packs, logits)["xent"], expected, logits)


@pytest.mark.parametrize("seed", range(12))
def test_joint_equals_the_single_whole_formula(packed_loss, seed):
    (rules, facts), logits = random_case(random.Random(seed), simple=seed % 2), random_logits(seed)
    packs = packs_for(config_for("joint", statements=4), rule_base_of(NAMES, [(rule, None) for rule in rules]), facts)
    wholes = [("&", *literals(known), *rules, *pairs(NAMES)) for known in facts.values()]
    assert_same(packed_loss(packs, logits)["joint"], sum(map(loss_of, wholes, logits)), logits)


def test_joint_adds_open_soft_rules_by_their_weight(packed_loss):
    hard, logits = (("->", "a", "b"), None), random_logits(0)
    soft = [(("->", "b", "c"), 0.5), (("->", "d", "e"), 2.0), (("->", "a", ("~", "b")), 3.0)]
    packs = [
        packs_for(config_for("joint"), rule_base_of(NAMES, r), {"Tom": {"a": True}}) for r in ([hard, *soft], [hard])
    ]
    with_soft, without = (packed_loss(each, logits)["joint"] for each in packs)
    informed, uninformed = ("&", "c", *pairs("c")), ("&", soft[1][0], *pairs("de"))
    assert_same(with_soft - without, 0.5 * loss_of(informed, logits[0]) + 2 * loss_of(uninformed, logits[0]), logits)
    required = {text for pack in packs[0] if not pack.optional for text in pack.texts}
    assert required == {f"Tom {name}" for name in ("a", "a'", "b", "b'", "c", "c'")}


@pytest.mark.parametrize("cause", ["did not compile", "too large"])
def test_a_component_falls_back_to_its_separate_rules(packed_loss, cause):
    rules, facts, logits = [("->", "b", "c"), ("->", "c", "d"), ("|", "d", "e")], {"Tom": {"a": True}}, random_logits(0)
    rule_base = rule_base_of(NAMES, [(rule, None) for rule in rules])
    groups = [group for pack in packs_for(config_for("joint"), rule_base, facts) for group in pack.groups]
    (whole,) = [group.shape for group in groups if group.origin.startswith(COMPONENT)]
    config = config_for("joint", largest_component=7 if cause == "too large" else 8)
    too_hard = [whole] if cause == "did not compile" else []
    packer = Packer(rule_base, config, config.output_dir, too_hard)
    packs, taken_apart = packer.packs(cases_of(facts))
    trees = [("&", "a", *pairs("a")), *(("&", rule, *pairs(names_in(rule))) for rule in rules)]
    assert_same(packed_loss(packs, logits)["joint"], sum(loss_of(tree, logits[0]) for tree in trees), logits)
    assert taken_apart == ["r0"]


def taught(packed_loss, objective, rule, known):
    """Whether training from indifference raises or lowers each sentence that it moves."""
    logits = torch.zeros(2, len(SENTENCES), dtype=torch.float64, requires_grad=True)
    packs = packs_for(config_for(objective), rule_base_of(NAMES, [(rule, None)]), {"Tom": known})
    slopes = torch.autograd.grad(packed_loss(packs, logits)[objective], logits)[0][0].tolist()
    return {sentence: slope < 0 for sentence, slope in zip(SENTENCES, slopes, strict=True) if abs(slope) > 1e-9}


def test_an_exclusion_under_super_teaches_b_false_and_not_b_true(packed_loss):
    lessons = taught(packed_loss, "super", ("->", "a", ("~", "b")), {"a": True})
    assert lessons == {"a": True, "a'": False, "b": False, "b'": True}


def test_the_reverse_implication_is_not_the_forward_one(packed_loss):
    rule, exclusion = ("->", "a", "b"), ("->", "a", ("~", "b"))
    assert taught(packed_loss, "f-imp", rule, {"b": False}) == {"a": False, "b": False}
    assert taught(packed_loss, "rev-f-imp", rule, {"b": False}) == {"b": False, "b'": False, "a'": True}
    assert taught(packed_loss, "rev-f-imp", exclusion, {"b": True}) == {"b": True, "a'": True}


def test_a_soft_rule_that_the_facts_break_is_left_out():
    rule, known = ("->", "a", "b"), {"a": True, "b": False}
    assert not is_true(rule, known)
    assert packs_for(config_for(["f-imp", "super"]), rule_base_of(NAMES, [(rule, 1.0)]), {"Tom": known}) == []


@pytest.fixture(scope="module")
def demo():
    folder = Path(loco_ray.__file__).parent / "demo"
    rule_base = read_rules(folder / "rules.yaml")
    return rule_base, read_facts(folder / "facts.csv", rule_base)


def test_packs_hold_distinct_sentences_within_their_size(demo):
    rule_base, facts = demo
    packs = packs_for(config_for("super", statements=8), rule_base, fact_table(facts[:6]))
    for pack in packs:
        assert len(set(pack.texts)) == len(pack.texts)
        assert len(pack.texts) <= 8 or sum(len(group.slots) for group in pack.groups) == 1
    assert len(packs) > 3


@pytest.mark.parametrize("data", [{}, {"train_on": "t1"}, {"train_share": 0.5, "validation_subjects": 0.3}])
def test_changing_held_out_labels_changes_no_pack(demo, data):
    rule_base, facts = demo[0], [fact._replace(split=None) for fact in demo[1][-16 * 6 :]]
    config = config_for(list(OBJECTIVES), data)

    def training_packs(facts):
        train = split_facts(rule_base, facts, None, config.data, 0).train
        return train, to_table(packs_for(config, rule_base, train))

    train, packs = training_packs(facts)
    changed = [f if f.predicate in train.get(f.subject, {}) else f._replace(value=not f.value) for f in facts]
    assert changed != facts
    assert len(packs) > 0
    assert training_packs(changed)[1].equals(packs)
