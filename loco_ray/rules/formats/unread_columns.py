"""No column of a table of rules or classes is dropped in silence. One that could change the rules stops the command."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches

from loco_ray.errors import located
from loco_ray.io.cells import is_missing, name_key, number_cell, truth_of
from loco_ray.progress import warn
from loco_ray.rules.formats.sheets import Sheet

Suspicion = Callable[[str, list[str]], str | None]
"""From a column's key and its cells, empty where missing: what it could mean, and how to have it read."""

_HARMLESS = re.compile(
    r"""(?:\w+_)?(?:desc|descriptions?|definitions?|notes?|comments?|remarks?|examples?|synonyms?|alias|aliases|keywords?
    |colou?r|icon|image|url|link|slug|owner|author|by|source|reference|section|paragraph|page|version|date|at|year|count
    |total|size|support|frequency|order|position|rank|related|also|language|hotkey|reason|rationale|explanation|shortcut)
    |(?:n|num|number|see)(?:_\w+)?|unnamed:_\d+""",
    re.VERBOSE,
)
_WEIGHT = re.compile(r"(?:\w+_)?(?:weight\w*|confidence|probability|prob|strength|certainty|penalty)")
_SOFTNESS = re.compile(r"(?:is_)?(?:soft|hard|strict)(?:_rule|ness)?")
_LOGIC = re.compile(
    r"(?:and_|or_|only_)?(?:if|then|antecedent|consequent|formula|condition|when)s?(?:_?\d+|_not)?"
    r"|and|or|not|else|unless|except(?:ions?)?|operator|negate|implies|requires|excludes"
)
_CONNECTIVES = frozenset(["iff", "<_>", "equivalent", "excludes", "mutex", "disjoint", "part_of", "partof", "has_part"])
_EXCLUSIVE = re.compile(r"exclus|disjoint|mutex|incompatible|(?:single|multi|multiple)_?(?:choice|select|label)")
_IN_USE = re.compile(r"(?:is_)?(?:active|enabled|valid|in_use|use|include)")
_RETIRED = frozenset(["deprecated", "obsolete", "retired", "disabled", "deleted", "inactive", "archived", "removed"])


def require_harmless(sheet: Sheet, used: Collection[str], *suspicions: Suspicion) -> None:
    """Stops at the first unread column that could change the rules, and names the others in a warning."""
    ignored = []
    for key, header in sheet.columns.items():
        cells = (
            []
            if key in used or key in sheet.ignored
            else ["" if is_missing(cell) else cell for cell in sheet.cells(key)]
        )
        if not any(cells):
            continue
        key = name_key(key)
        for suspicion in () if _HARMLESS.fullmatch(key) else (_sentences, _left_out, _logic, *suspicions):
            if meaning := suspicion(key, cells):
                remedy = f"If it is of no concern, give {flag('ignore', header)} (data.taxonomy.columns in a config)."
                raise located(sheet.source, sheet.line, f"the column {header!r} is not read, and {meaning} {remedy}")
        ignored.append(repr(header))
    if ignored:
        listed = ", ".join(ignored)
        warn(f"{sheet.source}: the {f'columns {listed} are' if ignored[1:] else f'column {listed} is'} ignored.")


def flag(role: str, header: str) -> str:
    """The flag that gives a column this role, as it is typed."""
    return f"--columns {role}={header}" if re.fullmatch(r"\w+", header) else f'--columns {role}="{header}"'


def names_in(cell: str) -> Iterator[str]:
    """The keys of all that a cell could name: itself, or a list's entries, each with or without a denial."""
    for part in (cell, *re.split(r"[,;|&]", cell.strip("[]"))):
        yield name_key(re.sub(r"(?i)^(not\s|~)", "", part.strip("'\" ")))


def weights(sheet: Sheet) -> Suspicion:
    """Suspects a column of weights. Ignoring it would make every soft rule hard."""

    def suspicion(key: str, cells: list[str]) -> str | None:
        numbers = [number_cell(cell.removesuffix("%")) for cell in cells if cell]
        are_numbers = all(0 <= number < math.inf for number in numbers)
        are_uneven = are_numbers and (not all(cells) or any(number % 1 or number < 1 for number in numbers))
        is_called_so = _WEIGHT.fullmatch(key) or sorted(key) == sorted("weight") or (are_numbers and key == "priority")
        if "weight" not in sheet.columns and (is_called_so or (are_uneven and key not in ("id", "no", "nr", "index"))):
            return f"could hold weights. To read it so, give {flag('weight', sheet.columns.get(key, key))}."
        if _SOFTNESS.fullmatch(key) or "soft" in map(str.lower, cells):
            softs = [not is_missing(cell) for cell in sheet.cells("weight")]
            if len(set(zip(cells, softs, strict=True))) > len(set(cells)) or len(set(cells)) > len(set(softs)):
                return "could make rules soft. Give each soft rule a number in a 'weight' column."
            if "soft" in map(str.lower, cells) and not any(softs):
                return "makes rules soft. Give each a number in a 'weight' column."
        return None

    return suspicion


def exclusiveness(sheet: Sheet) -> Suspicion:
    def suspicion(key: str, cells: list[str]) -> str | None:
        if not (_EXCLUSIVE.search(key) or get_close_matches(key, ["exclusive"], cutoff=0.8)):
            return None
        if all(truth_of(cell) is not None for cell in cells if cell):
            remedy = flag("exclusive", sheet.columns.get(key, key))
            return f"could say which siblings share no subject. If yes means that, give {remedy}."
        return None  # Where it names classes, that is found out by itself. Prose, as in "Exclusions", is harmless.

    return suspicion


def _sentences(key: str, cells: list[str]) -> str | None:
    if any("{x}" in cell for cell in cells) or re.search(r"wording|paraphrase|negated|negation", key):
        roles = "--columns sentence=, negated= or wordings="
        return f"could hold sentences. Name it with {roles}. All other wordings go in one column, between |."
    return None


def _left_out(key: str, cells: list[str]) -> str | None:
    truths = set(map(truth_of, cells))
    is_marked = key.removeprefix("is_") in _RETIRED and (True in truths or "x" in map(str.lower, cells))
    is_status = key in ("status", "state") and not _RETIRED.isdisjoint(map(str.lower, cells))
    if is_marked or is_status or (_IN_USE.fullmatch(key) and False in truths):
        return "marks some rows as out of use. Delete those that should not count."
    return None


def _logic(key: str, cells: list[str]) -> str | None:
    is_a_relation = re.search(r"type|kind|relation|link|direction", key) and _CONNECTIVES & set(map(name_key, cells))
    if _LOGIC.fullmatch(key) or is_a_relation:
        return (
            "could be part of a rule. Write each rule whole, in a table of rules: as a formula, or under if and then."
        )
    return None
