"""Numbers and dates as spreadsheets save them. Each function gives every reading that a cell has, and never chooses."""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

from loco_ray.io.cells import text_cell

_LONGEST = 64
_PLAIN_NUMBER = re.compile(r"-?\d+(\.(\d\d?|\d{4,}))?")
_CURRENCY = re.compile(r"(?:US|[ACR])?[$€£¥₹]|USD|EUR|GBP|CHF")
_GROUPED = r"(?:\d+|[1-9]\d{{0,2}}(?P<mark>[{0}'\u2019 \u202f])(?:\d{{2,3}}(?P=mark))*\d{{3}})"
_BY_DECIMAL_MARK = {
    style: (mark, re.compile(rf"(?=.*\d){_GROUPED.format(other)}?(?:[{mark}]\d*)?(?:[eE][+-]?\d{{1,3}})?"))
    for style, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
_TIME = re.compile(r"(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?$", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|[0-3]\d)")
_WITH_MONTH_NAME = [
    f"{weekday}{order} {year}"
    for weekday in ("", "%A ", "%a ")
    for order in ("%d %b", "%d %B", "%b %d", "%B %d")
    for year in ("%Y", "%y")
]
_LAST_SHORT_YEAR = 2039


def number_readings(cell: Any) -> dict[str, Decimal]:
    """The cell's value with a decimal `point`, and with a decimal `comma`. `1,200` has both, and they differ."""
    text = text_cell(cell)
    if len(text) > _LONGEST or isinstance(cell, bool):
        return {}
    if isinstance(cell, Real | Decimal):
        return dict.fromkeys(_BY_DECIMAL_MARK, Decimal(text)) if Decimal(text).is_finite() else {}
    if _PLAIN_NUMBER.fullmatch(text):
        return dict.fromkeys(("point",) if "." in text else _BY_DECIMAL_MARK, Decimal(text))
    text = _CURRENCY.sub("", text, 1).replace("\N{MINUS SIGN}", "-").strip()
    is_negative = text.startswith("-") or text[:1] + text[-1:] == "()"  # As accountants write it.
    digits = text[1:-1] if text[:1] + text[-1:] == "()" else text[text.startswith(("+", "-")) :]
    factor = Decimal("0.01" if digits.endswith("%") else 1) * (-1 if is_negative else 1)
    digits = digits.removesuffix("%").strip()
    readings = {}
    for style, (mark, pattern) in _BY_DECIMAL_MARK.items():
        if found := pattern.fullmatch(digits):
            with suppress(ArithmeticError):
                readings[style] = factor * Decimal(digits.replace(found["mark"] or " ", "").replace(mark, "."))
    return readings


def date_readings(cell: Any) -> dict[str, int]:
    """The cell's day number when read `day-first`, and `month-first`. A time of day is passed over."""
    if len(text := text_cell(cell)) > _LONGEST:
        return {}
    text = _TIME.sub("", text)
    ways: dict[str, tuple[Any, Any, Any]] = {}
    if found := _YEAR_FIRST.fullmatch(text):
        ways = dict.fromkeys(("day-first", "month-first"), (found[1], found[3], found[4]))
    elif found := _YEAR_LAST.fullmatch(text):
        year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
        ways = {"day-first": (year, found[3], found[1]), "month-first": (year, found[1], found[3])}
    elif day := _with_month_name(text):
        ways = dict.fromkeys(("day-first", "month-first"), (day.year, day.month, day.day))
    readings = {}
    for style, parts in ways.items():
        with suppress(ValueError):
            readings[style] = date(*map(int, parts)).toordinal()
    return readings


def _with_month_name(text: str) -> date | None:
    words = " ".join(re.split(r"[\s,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    for form in _WITH_MONTH_NAME:
        with suppress(ValueError):
            day = datetime.strptime(words, form)
            return day if form.endswith("%Y") or 2000 <= day.year <= _LAST_SHORT_YEAR else None
    return None
