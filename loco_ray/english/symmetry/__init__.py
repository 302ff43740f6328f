"""The Symmetry Engine: rewrites of a sentence that keep its meaning. Importing this loads no parser."""

from loco_ray.english.symmetry.engine import RULES, Rewrite, SymmetryEngine, require_rules
from loco_ray.english.symmetry.parser import ensure_parser

__all__ = ["RULES", "Rewrite", "SymmetryEngine", "ensure_parser", "require_rules"]
