"""What a table's cell means, however it was typed. Nothing is converted until its column asks for it."""

import json
import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

from loco_ray.errors import located

# With the words that Excel saves for its booleans in German, French, Spanish, Italian, Portuguese and Dutch.
_TRUE = "true yes t y 1 1.0 1,0 wahr vrai verdadero vero verdadeiro waar"
_FALSE = "false no f n 0 0.0 0,0 falsch faux falso onwaar"
TRUTH_WORDS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-"])
_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def text_cell(value: Any) -> str:
    """Without differences that cannot be seen: outer and no-break spaces, and accents stored apart from letters."""
    text = "" if value is None else str(value).strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def flat_cell(value: Any) -> Any:
    """The value for a format whose cells hold one thing: a list joined with `; `, and an object as JSON."""
    if isinstance(value, list | tuple):
        return "; ".join(str(flat_cell(part)) for part in value if part is not None)
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else value


def is_missing(value: Any) -> bool:
    """Only for columns of numbers and truths: as a subject, `NA` is a name."""
    return text_cell(value).lower() in _MISSING


def truth_cell(source: object, line: int | None, column: str, value: Any) -> bool:
    truth = TRUTH_WORDS.get(text_cell(value).lower())
    if truth is None:
        raise located(source, line, f"{column} is {text_cell(value)!r}; expected true or false (or yes/no, 1/0).")
    return truth


def number_cell(value: Any) -> float:
    """With a decimal point or comma. NaN for anything else, which fails every check of its range."""
    text = text_cell(value)
    return float(text.replace(",", ".")) if len(text) < 400 and _NUMBER.fullmatch(text) else math.nan


def probability_cell(source: object, line: int | None, column: str, value: Any) -> float:
    if not 0 <= (number := number_cell(value)) <= 1:
        raise located(source, line, f"{column} is {text_cell(value)!r}; expected a probability from 0 to 1.")
    return number


@lru_cache(2**16)
def name_key(name: str) -> str:
    """What `String instrument`, `string_instrument` and `STRING-INSTRUMENT` have in common."""
    return "_".join(_BETWEEN_WORDS.split(unicodedata.normalize("NFKC", name).strip().lower()))
