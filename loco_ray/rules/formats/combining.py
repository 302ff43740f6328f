"""One rule base from one or more files. Every file's predicates are known before any formula is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key
from loco_ray.logic.formula import Formula, rename, variables
from loco_ray.rules.formats.rule_parts import require_unique_names
from loco_ray.rules.formats.taxonomy import Taxonomy
from loco_ray.rules.formats.taxonomy_rules import taxonomy_rules
from loco_ray.rules.policy import Policy
from loco_ray.rules.rulebase import Class, Predicate, Rule, RuleBase


class Declared(NamedTuple):
    predicate: Predicate
    line: int | None = None
    is_written: bool = True
    """As against made from its name."""


class Formulas(NamedTuple):
    rules: list[Rule]
    undeclared: dict[str, Predicate]
    """Predicates that no file declares, where the format allows them."""


@dataclass
class RuleFile:
    source: str
    taxonomies: list[Taxonomy] = field(default_factory=list)
    declared: dict[str, Declared] = field(default_factory=dict)
    read_formulas: Callable[[RuleBase], Formulas] = lambda _: Formulas([], {})
    """It is given the predicates of all the files."""
    wordings: dict[str, str] = field(default_factory=dict)
    derive: Callable[[str], Predicate | None] | None = None
    headers: set[str] = field(default_factory=set)
    """The keys of its tables' columns."""
    policy: Policy = field(default_factory=Policy)
    """Its fields, and its decisions' names. Reading its formulas gives those their meaning."""

    @classmethod
    def of(cls, whole: RuleBase, is_written: bool = True) -> "RuleFile":
        """For a format whose rules speak only of its own predicates."""
        declared = {name: Declared(predicate, None, is_written) for name, predicate in whole.predicates.items()}
        return cls(whole.source, [], declared, lambda _: Formulas(whole.rules, {}), whole.wordings, whole.derive)


def combine(files: Sequence[RuleFile], options: TaxonomyConfig) -> RuleBase:
    source = ", ".join(file.source for file in files)
    chosen = options.model_dump(exclude_defaults=True, exclude={"columns"})
    if chosen and not any(file.taxonomies for file in files):
        raise InputError(f"the option {next(iter(chosen))} applies to a taxonomy, and there is none in {source}.")
    taxonomies = [taxonomy for file in files for taxonomy in file.taxonomies]
    _lend_names(taxonomies)
    classes = _classes(taxonomies)
    predicates = _predicates(files, RuleBase(source, {}, [], classes=classes), options)
    derive = next((file.derive for file in files if file.derive), None)
    vocabulary = RuleBase(
        source, predicates, [], _wordings(files), derive, classes=classes, policy=_policy(files, predicates)
    )
    rules: dict[str, Rule] = {}
    undeclared: dict[str, Predicate] = {}
    for file in files:
        formulas = file.read_formulas(vocabulary)
        undeclared |= formulas.undeclared
        own: dict[str, Rule] = {}
        for taxonomy in file.taxonomies:
            for rule in taxonomy_rules(taxonomy, options):
                _add_rule(own, rule, taxonomy.source)
        require_unique_names(file.source, [*own.values(), *formulas.rules])
        for rule in [*own.values(), *formulas.rules]:
            _add_rule(rules, replace(rule, source=file.source) if len(files) > 1 else rule, file.source)
    _spell_out_decisions(vocabulary.policy, source)
    for name, formula in vocabulary.policy.rules.items():
        if rules.setdefault(name, rule := Rule(name, formula)) is not rule:
            raise located(source, rules[name].line, f"the name {name!r} is taken. Give this rule another.")
    whole = replace(vocabulary, predicates=predicates | undeclared, rules=list(rules.values()))
    if whole.policy:
        whole.in_use(has_pairs=False)  # It refuses a rule that relates items.
    return whole


def _policy(files: Sequence[RuleFile], predicates: dict[str, Predicate]) -> Policy:
    """All the files' fields and decisions. Each is a column, so no two names may be spelt alike."""
    policy = Policy()
    taken = {name_key(name): "predicate" for name in predicates} if any(file.policy for file in files) else {}
    for file in files:
        fields = {name: kind for name, kind in file.policy.fields.items() if policy.fields.get(name) != kind}
        columns = [(name, "decision") for name in file.policy.columns]
        for name, what in [*((name, "field") for name in fields), *columns]:
            if name_key(name) in taken:
                raise located(file.source, None, f"{name!r} is the name of a {taken[name_key(name)]} already.")
            taken[name_key(name)] = what
        policy.fields.update(fields)
        policy.decisions.update(file.policy.decisions)
    return policy


def _spell_out_decisions(policy: Policy, source: str) -> None:
    """Puts each decision's formula in the place of its name, in the others."""
    spelt: dict[str, Formula] = {}
    while waiting := {name: formula for name, formula in policy.decisions.items() if name not in spelt}:
        if not (ready := [name for name, formula in waiting.items() if waiting.keys().isdisjoint(variables(formula))]):
            raise located(source, None, f"of the decisions {', '.join(waiting)}, one rests on itself.")
        spelt.update({name: rename(waiting[name], lambda atom: spelt.get(atom, atom)) for name in ready})
    policy.decisions.update(spelt)


def _lend_names(taxonomies: Sequence[Taxonomy]) -> None:
    """Names each class that one file knows only by its id, from another file that has that id."""
    nodes = [node for taxonomy in taxonomies for node in taxonomy.nodes.values()] if taxonomies[1:] else []
    labels: dict[str, set[str]] = {}
    for node in nodes:
        for identifier in node.ids if node.label not in node.ids else ():
            labels.setdefault(identifier, set()).add(node.label)
    for node in nodes:
        if node.ids == [node.label] and len(labels.get(node.label, ())) == 1:
            (node.label,) = labels[node.label]


def _classes(taxonomies: Sequence[Taxonomy]) -> dict[str, Class]:
    """All the taxonomies' classes. Those of one name are one class."""
    classes: dict[str, Class] = {}
    for taxonomy in taxonomies:
        for name, new in taxonomy.classes().items():
            old = classes.setdefault(name, new)
            if old is not new:
                ids = list(dict.fromkeys(old.ids + new.ids))
                classes[name] = Class(old.label, ids, list(dict.fromkeys(old.parents + new.parents)))
    return classes


def _predicates(files: Sequence[RuleFile], classes: RuleBase, options: TaxonomyConfig) -> dict[str, Predicate]:
    """All the files' predicates. A written sentence replaces one made from a name, and any other two must agree."""
    offers: dict[str, list[tuple[str, Declared]]] = {}
    for file in files:
        for name, declared in _declared(file, classes, options).items():
            offers.setdefault(name, []).append((file.source, declared))
    predicates = {}
    for name, offered in offers.items():
        (first_source, first), *others = [offer for offer in offered if offer[1].is_written] or offered
        for source, other in others:
            if other.predicate != first.predicate:
                where = f"{first_source}:{first.line}" if first.line else first_source
                advice = "Keep one of them." if first.is_written else "Write the one that you want in a rule file."
                sentences = " | ".join(sentence for wording in first.predicate.wordings for sentence in wording)
                raise located(source, other.line, f"{name!r} has other sentences in {where}: {sentences} {advice}")
        predicates[name] = first.predicate
    return predicates


def _declared(file: RuleFile, classes: RuleBase, options: TaxonomyConfig) -> dict[str, Declared]:
    """The file's predicates. One that names a class of another file gives that class its sentence."""
    declared: dict[str, Declared] = {}
    for taxonomy in file.taxonomies:
        made = taxonomy.made_sentences(options)
        for key, node in taxonomy.nodes.items():
            name = taxonomy.names[key]
            if node.sentence or name not in declared:
                declared[name] = Declared(node.sentence or made[name], node.line, node.sentence is not None)
    own_classes = set(declared)
    lines: dict[str, int | None] = {}
    for written, entry in file.declared.items():
        found = [written] if written in classes.classes else classes.candidates(written)
        if len(found) > 1:
            raise located(file.source, entry.line, classes.ambiguity(written))
        name = found[0] if found else written
        if name in lines:
            raise located(file.source, entry.line, f"{written!r} is {name!r}, which is already on line {lines[name]}.")
        lines[name] = entry.line
        if entry.is_written or not found or (name in own_classes and not options.template):
            declared[name] = entry
    return declared


def _wordings(files: Sequence[RuleFile]) -> dict[str, str]:
    wordings: dict[str, str] = {}
    for file in files:
        for subject, wording in file.wordings.items():
            if wordings.setdefault(subject, wording) != wording:
                raise located(file.source, None, f"the subject {subject!r} is {wordings[subject]!r} in another file.")
    return wordings


def _add_rule(rules: dict[str, Rule], rule: Rule, source: str) -> None:
    """Adds the rule, once if two files share it. Another rule of the same name gains its file's name."""
    earlier = rules.setdefault(rule.name, rule)
    if (earlier.formula, earlier.weight) != (rule.formula, rule.weight):
        _add_rule(rules, replace(rule, name=f"{rule.name} ({source.rpartition('/')[2]})"), source)
