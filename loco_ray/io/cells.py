"""What a table's cell means, however it was typed. Nothing is converted until its column asks for it."""

import ast
import json
import math
import re
import unicodedata
import warnings
from functools import lru_cache
from typing import Any

from loco_ray.errors import located

# With the words that Excel saves for its booleans in German, French, Spanish, Italian, Portuguese and Dutch.
_TRUE = "true yes t y 1 1.0 1,0 wahr vrai verdadero vero verdadeiro waar"
_FALSE = "false no f n 0 0.0 0,0 falsch faux falso onwaar"
TRUTH_WORDS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-"])
_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_STRING = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""", re.DOTALL)
"""A Python string, with the space after it where another string follows."""
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def text_cell(value: Any) -> str:
    """The cell as text, trimmed, with plain spaces for no-break ones and with accents composed."""
    text = "" if value is None else str(value).strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def flat_cell(value: Any) -> Any:
    """The value for a format whose cells hold one thing: a list joined with `; `, and an object as JSON."""
    if isinstance(value, list | tuple):
        return "; ".join(str(flat_cell(part)) for part in value if part is not None)
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else value


def is_missing(value: Any) -> bool:
    """Whether a cell of numbers or truths is a gap. Not for names: as a subject, `NA` is one."""
    return text_cell(value).lower() in _MISSING


def truth_of(value: Any) -> bool | None:
    """What a word such as `yes` or `0` says. None for any other cell."""
    return TRUTH_WORDS.get(text_cell(value).lower())


def truth_cell(source: object, line: int | None, column: str, value: Any) -> bool:
    if (truth := truth_of(value)) is None:
        raise located(source, line, f"{column} is {text_cell(value)!r}; expected true or false (or yes/no, 1/0).")
    return truth


def number_cell(value: Any) -> float:
    """The number in a cell, with a decimal point or comma. NaN for anything else, which fails any range check."""
    text = text_cell(value)
    return float(text.replace(",", ".")) if len(text) < 400 and _NUMBER.fullmatch(text) else math.nan


def unpacked(cell: Any) -> Any:
    """The list or object that a cell spells in JSON or as Python prints it. Any other cell as it is."""
    if not (isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{")):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                # NumPy prints no commas, and Python would join its strings into one.
                return ast.literal_eval(_STRING.sub(lambda found: found[0] + "," * bool(found[1]), cell.strip()))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return cell


@lru_cache(2**16)
def name_key(name: str) -> str:
    """The name in lower case with `_` between words, so that `Sea bird` and `SEA-BIRD` are one name."""
    return "_".join(_BETWEEN_WORDS.split(unicodedata.normalize("NFKC", name).strip().lower()))
