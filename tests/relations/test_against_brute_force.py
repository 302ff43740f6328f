"""Conflicts, metrics, correction and the loss, on seeded random groups."""

import random
from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from scipy.special import logit, logsumexp, softmax

import loco_ray
from loco_ray.api.inputs import as_rule_base
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.records import RowId
from loco_ray.rules.groups import group_cases
from loco_ray.training.objectives import PackedSemanticLoss
from loco_ray.training.packs.groups import pieces
from tests.relations.brute_force import (
    RULE_BASES,
    all_atoms,
    atom_of,
    random_group,
    row,
    worlds,
    written,
)
from tests.relations.conftest import packer_for

each_rule_base = pytest.mark.parametrize("laws", RULE_BASES.values(), ids=RULE_BASES)


def groups_and_rows(laws, count, size=None):
    groups = {f"q{seed}": random_group(laws, seed, size) for seed in range(count)}
    groups = {name: group for name, group in groups.items() if group[0]}
    return groups, [row(atom, name, p=each) for name, (_, p) in groups.items() for atom, each in p.items()]


def require_most_probable(laws, groups, corrected, most_with_posteriors=0):
    for name, (names, p) in groups.items():
        columns, scores = worlds(laws, names)
        for atom, each in p.items():
            scores = scores + logit(each) * columns[atom]
        own = [belief for belief in corrected if belief.group == name]
        agreeing = np.all([columns[atom_of(belief)] == belief.answer for belief in own], axis=0)
        assert scores[agreeing].max() == pytest.approx(scores.max())
        for belief in own:
            assert bool(belief.reason) == (belief.answer != (belief.p > 0.5))
            if len(names) <= most_with_posteriors:
                assert belief.posterior == pytest.approx(softmax(scores) @ columns[atom_of(belief)])


@each_rule_base
def test_circuits_give_the_most_probable_world_and_its_posteriors(laws):
    groups, rows = groups_and_rows(laws, 10)
    most = 4 if laws is RULE_BASES["soft transitivity"] else 5
    require_most_probable(laws, groups, loco_ray.correct(rows, written(laws)), most)


@each_rule_base
def test_the_search_gives_the_most_probable_world(laws, monkeypatch):
    monkeypatch.setattr("loco_ray.inference.solver.MOST_IN_A_CIRCUIT", 0)
    monkeypatch.setattr("loco_ray.rules.lazy_sat._MOST_TAKEN_AT_ONCE", 0)
    groups, rows = groups_and_rows(laws, 8)
    require_most_probable(laws, groups, loco_ray.correct(rows, written(laws)))


@pytest.mark.parametrize("name", ["total order", "partial order", "inverse", "equivalence"])
def test_joins_and_chains_do_as_well_as_all_triples(name, monkeypatch):
    """Each graph is a ring with a chord or two, so most of its cycles hold no triangle."""
    monkeypatch.setattr("loco_ray.inference.solver.MOST_IN_A_CIRCUIT", 0)
    monkeypatch.setattr("loco_ray.rules.absent_pairs.MOST_WITH_ALL_PAIRS", 0)
    laws = [law for law in RULE_BASES[name] if not law.weight]
    names = list("ABCDE" if name == "partial order" else "ABCDEF")
    groups = {}
    for seed in range(12):
        rng = random.Random(seed)
        relations = list(written(laws)["predicates"])
        p = {(relations[0], names[n - 1], names[n]): rng.uniform(0.3, 0.98) for n in range(len(names))}
        p |= {(rng.choice(relations), *rng.sample(names, 2)): rng.uniform(0.02, 0.98) for _ in range(seed % 4)}
        groups[f"q{seed}"] = names, p
    rows = [row(atom, name, p=each) for name, (_, p) in groups.items() for atom, each in p.items()]
    corrected = loco_ray.correct(rows, written(laws))
    assert corrected.changed
    require_most_probable(laws, groups, corrected)


@each_rule_base
def test_a_conflict_is_found_where_no_world_fits_and_is_minimal(laws):
    def fits(columns, facts):
        return np.all([columns[atom] == value for atom, value in facts.items()] or [[True]], axis=0).any()

    groups, _ = groups_and_rows(laws, 25)
    facts = {}
    for name, (_, p) in groups.items():
        facts[name] = {atom: each > 0.35 for atom, each in random.Random(name).sample(list(p.items()), min(len(p), 7))}
    found = loco_ray.check(
        written(laws), [row(atom, name, value=v) for name in facts for atom, v in facts[name].items()]
    )
    assert found.conflicts
    for name, (names, _) in groups.items():
        columns, _ = worlds(laws, names)
        own = [conflict for conflict in found.conflicts if conflict.groups == [name]]
        assert bool(own) != fits(columns, facts[name])
        for conflict in own:
            named = [law for law in laws if law.text in {rule.name for rule in conflict.rules}]
            involved = {atom_of(fact): fact.value for fact in conflict.facts}
            entities = sorted({each for atom in involved for each in atom[1:]})
            assert len(entities) > 3 or not fits(worlds(named, entities)[0], involved)
            assert not fits(columns, involved)
            for left_out in involved:
                assert fits(columns, {atom: value for atom, value in involved.items() if atom != left_out})


@each_rule_base
def test_metrics_count_every_tuple_whose_statements_were_asked(laws):
    groups, rows = groups_and_rows(laws, 20)
    truth = {(name, atom): random.Random(f"{name}{atom}").random() < 0.5 for name in groups for atom in groups[name][1]}
    facts = [row(atom, name, value=value) for (name, atom), value in truth.items()]
    measured = loco_ray.metrics(rows, written(laws), facts)
    totals = {"rules": [0, 0], "soft_rules": [0, 0]}
    inconsistent = set()
    for law in laws:
        kept = []
        for name, (names, p) in groups.items():
            asked = [atoms for atoms in law.instances(names) if p.keys() >= set(atoms)]
            own = [law.holds(*(np.bool_(p[atom] > 0.5) for atom in atoms)) for atoms in asked]
            inconsistent |= set() if all(own) or law.weight else {name}
            kept += own
        counted = [len(kept) - sum(kept), len(kept)]
        assert [measured.per_rule[law.text][cell] for cell in ("violated", "applicable")] == counted
        key = "soft_rules" if law.weight else "rules"
        totals[key] = np.add(totals[key], counted).tolist()
    assert {key: [measured[key]["violated"], measured[key]["applicable"]] for key in totals} == totals
    for name, (names, p) in groups.items():
        columns, _ = worlds(laws, names or ["A"])
        if not np.all([columns[atom] == (each > 0.5) for atom, each in p.items()], axis=0).any():
            inconsistent.add(name)
    assert measured["subjects_consistent"]["violated"] == len(inconsistent)
    outcomes = [(value, groups[name][1][atom] > 0.5) for (name, atom), value in truth.items()]
    hits = outcomes.count((True, True))
    assert measured.f1 == pytest.approx(2 * hits / (2 * hits + sum(fact != answer for fact, answer in outcomes)))


def test_swap_flips_and_cycles_are_counted_once_each():
    laws = RULE_BASES["total order"]
    groups, rows = groups_and_rows(laws, 20)
    flips, cycles = [], []
    for names, p in groups.values():
        lean = {
            pair: p.get(("better", *pair), 0.5) - p.get(("better", *pair[::-1]), 0.5) for pair in permutations(names, 2)
        }
        for x, y in combinations(names, 2):
            if p.keys() >= {("better", x, y), ("better", y, x)}:
                flips.append((p["better", x, y] > 0.5) == (p["better", y, x] > 0.5))
        for x, y, z in combinations(names, 3):
            signs = {np.sign(lean[pair]) for pair in ((x, y), (y, z), (z, x))}
            cycles += [] if 0 in signs else [len(signs) == 1]
    measured = loco_ray.metrics(rows, written(laws))
    assert (measured["swap"]["violated"], measured["swap"]["applicable"]) == (sum(flips), len(flips))
    assert (measured["triples"]["violated"], measured["triples"]["applicable"]) == (sum(cycles), len(cycles))
    assert sum(cycles)


@each_rule_base
@pytest.mark.parametrize("size", [3, 5])
def test_the_joint_loss_is_that_of_all_worlds_that_fit_the_facts(laws, size):
    if size == 5 and "worse" in written(laws)["predicates"]:
        size = 4  # Two relations on five entities have more atoms than one circuit takes.
    rng = random.Random(size)
    names = list("ABCDE"[:size])
    atoms = all_atoms(laws, names)
    columns, _ = worlds(laws, names)
    world = rng.randrange(len(columns[atoms[0]]))
    facts = {atom: bool(columns[atom][world]) for atom in rng.sample(atoms, 2)}
    p = {atom: rng.uniform(0.1, 0.9) for atom in atoms}

    fitting = np.all([columns[atom] == value for atom, value in facts.items()], axis=0)
    forced = {atom: columns[atom][fitting][0] for atom in atoms if len(set(columns[atom][fitting])) == 1}
    expected = -logsumexp(sum(np.log(np.where(columns[atom], p[atom], 1 - p[atom])) for atom in atoms)[fitting])
    for law in laws:
        for own in law.instances(names) if law.weight else ():
            ways = np.array(list(np.ndindex(*[2] * len(own))), bool).T
            chance = [forced[atom] if atom in forced else p[atom] for atom in own]
            chances = np.prod([np.where(way, each, 1 - float(each)) for way, each in zip(ways, chance, strict=True)], 0)
            kept = chances @ law.holds(*ways)
            expected -= law.weight * np.log(kept) if kept else 0

    rule_base = as_rule_base(written(laws))
    rows = {atom: RowId(*(row(atom, "q")[key] for key in RowId._fields)) for atom in atoms}
    (case,) = group_cases(
        rule_base, {rows[atom]: value for atom, value in facts.items()}, [RowId(n, "", "", "q") for n in names]
    )
    packer = packer_for(rule_base, "joint")
    packs, taken_apart = packer.packs(pieces(rule_base, case, (), 0))
    by_sentence = {rule_base.say(rows[atom].arguments, atom[0]): logit(p[atom]) for atom in atoms}
    circuits = CircuitCache(default_cache_dir()).fetch(group.shape for pack in packs for group in pack.groups).circuits
    log_odds = torch.tensor([by_sentence[text] for pack in packs for text in pack.texts])
    assert not taken_apart
    assert PackedSemanticLoss(circuits)(packs, log_odds)["joint"].item() == pytest.approx(expected, rel=1e-5)
