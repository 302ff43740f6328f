"""Codes that hold their parents' codes: 01 and 01.1, or 11 and 111."""

import re
from collections.abc import Mapping

from loco_ray.errors import located

Segments = tuple[str, ...]


def parent_codes(source: str, lines: Mapping[str, int | None], are_codes: bool) -> dict[str, str]:
    """The parent of each code that has one. `lines` has the codes in the file's order.

    Without dots, digits nest only if a header calls them codes: the ids 1 and 12 are not related.
    """
    is_dotted = any(re.search(r"\.(?!0$)\w", code) for code in lines)
    codes = {_segments(code, is_dotted): code for code in lines}
    if len(codes) < len(lines):  # A00 and A00.0 are two codes, where 1 and 1.0 would be one.
        codes = {tuple(re.split(r"[.-]", code)): code for code in lines}
    by_digits = _by_digits(codes, is_dotted) if is_dotted or are_codes else {}
    if by_digits is None:
        cause = "cannot tell whether a code such as 1.12 is below 1.1 or beside it. Add a 'parent' column."
        raise located(source, None, cause)
    parents = {}
    for segments, code in codes.items():
        above = [segments[:length] for length in range(1, len(segments)) if segments[:length] in codes]
        if parent := by_digits.get(segments) or (above[-1] if above else None):
            parents[code] = codes[parent]
    for segments, code in codes.items():
        if parents and "." in code and segments[1:] and code not in parents:
            raise located(source, lines[code], f"the code {code!r} is below {segments[0]!r}, which has no row.")
    return parents


def _segments(code: str, is_dotted: bool) -> Segments:
    """The code's parts, without the zeros that a spreadsheet drops from 01, or adds to make it 1.0."""
    first, *rest = re.split(r"[.-]", re.sub(r"^(\d[\d.]*?)(?:\.0+)+$", r"\1", code).rstrip("."))
    return (first.lstrip("0") or first if is_dotted else first, *rest)


def _by_digits(codes: Mapping[Segments, str], is_dotted: bool) -> dict[Segments, Segments] | None:
    """The parents of codes that add digits, as 01.11 does to 01.1. None if the file does not show whether they nest.

    In an outline, 1.11 is a sibling of 1.1: there it follows 1.10, and comes after 1.2.
    """
    parents = {}
    for *start, last in codes:
        shorter = [(*start, last[:length]) for length in range(1, len(last))]
        if (start or not is_dotted) and last[-1:].isdigit() and (listed := [each for each in shorter if each in codes]):
            parents[*start, last] = listed[-1]
    if all(_has_predecessor(segments, codes) for segments in parents):
        return {}
    shortest = min(len(segments[-1]) for segments in codes if segments[1:] or not is_dotted)
    longer = [segments for segments in codes if len(segments[-1]) > shortest and (segments[1:] or not is_dotted)]
    if len(parents) < 0.8 * len(longer):
        return {}
    places = {segments: place for place, segments in enumerate(codes)}
    if shortest > 1 or any(places[segments] == places[parent] + 1 for segments, parent in parents.items()):
        return parents
    return None if is_dotted else {}


def _has_predecessor(segments: Segments, codes: Mapping[Segments, str]) -> bool:
    *start, last = segments
    return last.isdecimal() and len(last) < 10 and (*start, str(int(last) - 1)) in codes
