from loco_ray.config.sections import PackingConfig
from loco_ray.records import Case
from loco_ray.rules.formats.rules import read_rules
from loco_ray.training.packs.constraints import ConstraintMaker


def test_only_rules_with_a_false_antecedent_are_sampled(project):
    maker = ConstraintMaker(read_rules(project.parent / "rules.yaml"), PackingConfig(sample_vacuous=True))
    constraints = maker.constraints(["super"], Case.about("owl", {"fish": False, "bird": True}))
    sampled = {constraint.origin: constraint.optional for constraint in constraints}
    assert sampled == {"IsA(penguin,bird)@1": False, "fish -> ~bird": True, "most birds fly": False}


def test_a_factor_about_known_facts_is_never_sampled(project):
    packing = PackingConfig(sample_vacuous=True, factorise=True)
    constraints = ConstraintMaker(read_rules(project.parent / "rules.yaml"), packing).constraints(
        ["super"], Case.about("owl", {"fish": False})
    )
    factors = {({s.atom.predicate for s in c.statements}.pop(), c.optional, c.share) for c in constraints}
    assert factors == {("fish", False, 0.5), ("bird", True, 0.5)}
