"""The rewrite rules. Each yields sentences without their capital and full stop, or None for one it gave up on."""

from collections.abc import Callable, Iterable

from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.rules.active_passive import active_passive
from loco_ray.english.symmetry.rules.contrapositive import contrapositive
from loco_ray.english.symmetry.rules.double_negation import double_negation
from loco_ray.english.symmetry.rules.existential_swap import existential_swap
from loco_ray.english.symmetry.rules.relational_inversion import relational_inversion
from loco_ray.english.symmetry.rules.structural import structural

REWRITERS: dict[str, Callable[[Sentence], Iterable[str | None]]] = {
    "relational_inversion": relational_inversion,
    "double_negation": double_negation,
    "contrapositive": contrapositive,
    "existential_swap": existential_swap,
    "active_passive": active_passive,
    "structural": structural,
}
