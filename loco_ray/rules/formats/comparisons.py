"""Reads a comparison on a field, where one stands in a formula."""

import re
from decimal import Decimal

from loco_ray.errors import InputError, suggest
from loco_ray.io.cells import name_key, truth_of
from loco_ray.io.quantities import date_readings
from loco_ray.logic.formula import Formula, Op, conjoin, disjoin, literal
from loco_ray.rules.policy import Comparison, Policy

_VALUE = r"""(?:["“][^"”]+["”]|'[^']+'|(?:[\w.+/$%]|-(?!>))+)"""
_COMPARISON = re.compile(
    rf"""(?:\s+-\s+(?P<other>{_VALUE}))?\s*
    (?:(?P<sign><=|>=|==|!=|<(?!->)|[>=≤≥≠])\s*(?P<value>{_VALUE}(?:,\d{{3}}\b)*)?
    |\b(?P<among>(?:not\s+)?in)\s*\[(?P<values>\s*{_VALUE}(?:\s*,\s*{_VALUE})*)\s*\])""",
    re.VERBOSE,
)
_AS_STORED = {
    **dict.fromkeys(("<=", "≤"), ("<=", True)),
    **dict.fromkeys((">=", "≥"), ("<", False)),
    **dict.fromkeys(("=", "=="), ("=", True)),
    **dict.fromkeys(("!=", "≠"), ("=", False)),
    "<": ("<", True),
    ">": ("<=", False),
}
_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d{1,30})?|\.\d{1,30})")


def read_comparison(policy: Policy, name: str, rest: str) -> tuple[Formula, int] | None:
    """The formula that starts with a field's name, and how much of the `rest` it takes. None if it is no field."""
    if name not in policy.fields:
        return None
    kind, found = policy.fields[name], _COMPARISON.match(rest)
    if not found and kind == "boolean":
        return policy.atom(Comparison(name)), 0
    if not found or not (found["value"] or found["values"]):
        example = {"number": "<= 30", "date": ">= 2026-01-31", "boolean": "= true"}.get(str(kind), f"= {kind[0]}")
        raise InputError(f"the field {name!r} needs a comparison, as in {name} {example}.")
    other = _unquoted(found["other"] or "")
    if other and (kind not in ("number", "date") or policy.fields.get(other) != kind or other == name):
        raise InputError(f"{name} - {other} needs two number fields or two date fields.")
    if found["among"]:
        among = disjoin(_compared(policy, name, other, "=", each) for each in re.findall(_VALUE, found["values"]))
        return literal(among, found["among"] == "in"), found.end()
    sign, holds = _AS_STORED[found["sign"]]
    return literal(_compared(policy, name, other, sign, found["value"]), holds), found.end()


def _compared(policy: Policy, name: str, other: str, sign: str, written: str) -> Formula:
    kind, value = policy.fields[name], _unquoted(written)
    if sign != "=" and kind not in ("number", "date"):
        raise InputError(f"the field {name!r} has no order. Compare it with =, != or in [...].")
    if isinstance(kind, list) and (own := next((each for each in kind if name_key(each) == name_key(value)), None)):
        return policy.atom(Comparison(name, "=", own))
    if value in policy.fields and value != name and not other:
        return _with_field(policy, name, sign, value)
    if isinstance(kind, list):
        raise InputError(f"{value!r} is not a value of {name!r}.{suggest(value, kind)}")
    if kind == "boolean":
        if (truth := truth_of(value)) is None:
            raise InputError(f"{name!r} is true or false, and not {value!r}.")
        return literal(policy.atom(Comparison(name)), truth)
    if kind == "date" and not other:
        if not (re.fullmatch(r"\d{4}-\d\d-\d\d", value) and date_readings(value)):
            raise InputError(f"{value!r} is neither a field nor a date in the form 2026-01-31.")
        return policy.atom(Comparison(name, sign, value))
    if not _NUMBER.fullmatch(value):
        raise InputError(f"expected a number such as 1200 or 0.5, but found {value!r}.{suggest(value, policy.fields)}")
    return policy.atom(Comparison(name, sign, f"{Decimal(value).normalize() + 0:f}", other))


def _with_field(policy: Policy, name: str, sign: str, other: str) -> Formula:
    kind, others = policy.fields[name], policy.fields[other]
    if isinstance(kind, list) and isinstance(others, list):
        pairs = [(own, each) for own in kind for each in others if name_key(own) == name_key(each)]
        if not pairs:
            raise InputError(f"{name!r} and {other!r} have no value in common.")
        both = ([Comparison(name, "=", own), Comparison(other, "=", each)] for own, each in pairs)
        return disjoin(conjoin(map(policy.atom, each)) for each in both)
    if kind != others:
        raise InputError(f"{name!r} and {other!r} are fields of different types.")
    if kind == "boolean":
        return Op("<->", (policy.atom(Comparison(name)), policy.atom(Comparison(other))))
    return policy.atom(Comparison(name, sign, "", other))


def _unquoted(written: str) -> str:
    return written[1:-1] if written[:1] in ('"', "“", "'") else written
