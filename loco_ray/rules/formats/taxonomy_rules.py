"""A taxonomy's rules: one for each link to a parent, and at most one for each family of siblings."""

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.logic.formula import Formula, Op, conjoin, disjoin, rename, render
from loco_ray.progress import warn
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy
from loco_ray.rules.rulebase import Rule


def taxonomy_rules(taxonomy: Taxonomy, options: TaxonomyConfig) -> list[Rule]:
    rules = _links(taxonomy) if taxonomy.axioms is None else _axioms(taxonomy, taxonomy.axioms)
    families = _families(taxonomy)
    is_exclusive = options.exclusive_siblings or options.exactly_one_child
    overlapping = _overlapping(taxonomy) if is_exclusive else set()
    for (parent, group), family in families.items():
        kind = _kind(taxonomy, parent, group)
        exclusive = {}
        for key, link in family.items():
            by_option = is_exclusive and link.exclusive is None and (key, parent) not in overlapping
            if link.exclusive or by_option:
                exclusive[key] = link
        if options.exactly_one_child and (parent is not TOP or len(family) > 1):
            rules.append(_exactly_one(taxonomy, parent, kind, family, exclusive))
        elif len(exclusive) > 1:
            formula = Op("at_most_one", _names(taxonomy, exclusive))
            rules.append(Rule(f"at most one {kind}", formula, line=_first_line(exclusive)))
    return rules


def _links(taxonomy: Taxonomy) -> list[Rule]:
    rules = []
    for (key, parent), link in taxonomy.links.items():
        if parent is not TOP:
            formula = Op("->", (taxonomy.names[key], taxonomy.names[parent]))
            rules.append(Rule(render(formula), formula, line=link.line))
    return rules


def _axioms(taxonomy: Taxonomy, axioms: list[Formula]) -> list[Rule]:
    """An ontology's rules, sorted by name, since a graph has no order of its own."""
    formulas = [rename(axiom, taxonomy.names.__getitem__) for axiom in axioms]
    named = {render(formula): formula for formula in formulas}
    return [Rule(name, named[name]) for name in sorted(named)]


def _families(taxonomy: Taxonomy) -> dict[tuple[Key, str], dict[Key, Link]]:
    """The siblings, by their parent and group. Families in which the file marks a class exclusive come first."""
    families: dict[tuple[Key, str], dict[Key, Link]] = {}
    for (_, parent), link in taxonomy.links.items():
        if link.exclusive:
            families.setdefault((parent, link.group), {})
    for (key, parent), link in taxonomy.links.items():
        if parent is not TOP or link.exclusive or not taxonomy.parents[key]:
            families.setdefault((parent, link.group), {})[key] = link
    for key, parents in taxonomy.parents.items():
        if not parents and (key, TOP) not in taxonomy.links:
            families.setdefault((TOP, ""), {})[key] = Link(taxonomy.nodes[key].line)
    return families


def _overlapping(taxonomy: Taxonomy) -> set[tuple[Key, Key]]:
    """The links of siblings that have a class in common below them. Were they exclusive, it could never hold."""
    overlapping: set[tuple[Key, Key]] = set()
    shared = [key for key, parents in taxonomy.parents.items() if len(parents) > 1]
    for start in shared:
        children: dict[Key, list[Key]] = {start: []}
        waiting = [start]
        while waiting:
            key = waiting.pop()
            for parent in taxonomy.parents[key] or [TOP]:
                if parent not in children and parent is not TOP:
                    waiting.append(parent)
                children.setdefault(parent, []).append(key)
        for parent, keys in children.items():
            if len(keys) > 1:
                overlapping.update((key, parent) for key in keys)
    if overlapping:
        warn(
            f"{taxonomy.source}: {len({key for key, _ in overlapping}):,} classes are not made exclusive, because each "
            f"shares with a sibling a class that has several parents, such as {taxonomy.names[shared[0]]!r}."
        )
    return overlapping


def _exactly_one(
    taxonomy: Taxonomy, parent: Key, kind: str, family: dict[Key, Link], exclusive: dict[Key, Link]
) -> Rule:
    children = _names(taxonomy, family)
    formula = disjoin(children)
    is_whole = len(exclusive) == len(family)
    if len(exclusive) > 1 and is_whole:
        formula = Op("exactly_one", children)
    elif len(exclusive) > 1:
        formula = conjoin([formula, Op("at_most_one", _names(taxonomy, exclusive))])
    if parent is not TOP:
        formula = Op("->", (taxonomy.names[parent], formula))
    name = f"{'exactly' if is_whole else 'at least'} one {kind}"
    return Rule(name, formula, line=_first_line(family))


def _names(taxonomy: Taxonomy, family: dict[Key, Link]) -> tuple[str, ...]:
    return tuple(taxonomy.names[key] for key in family)


def _kind(taxonomy: Taxonomy, parent: Key, group: str) -> str:
    if parent is TOP:
        return f"choice of {group}" if group else "top class"
    return f"kind of {taxonomy.names[parent]}" + (f" in {group}" if group else "")


def _first_line(family: dict[Key, Link]) -> int | None:
    return min((link.line for link in family.values() if link.line), default=None)
