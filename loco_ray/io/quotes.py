"""Tells the quotes of a CSV writer from those that are part of a text, such as `"Free" shipping` or `a 12" gull`."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from loco_ray.io.text import TextFile

_INSIDE = r'(?:[^"]++|"")*+'
_CELL = rf'(?: *+"{_INSIDE}"|[^"\t]*+)'
_WRITTEN_TSV_LINE = re.compile(rf'(?:{_CELL}\t)*+(?:{_CELL}| *+"{_INSIDE})')
_DOUBLED_IN_QUOTES = re.compile(r'(?:^|\t)"[^"\t]*+""[^"\t]')
_BARE_BREAK = re.compile(r"(?<!\r)\n")
_FIRST_LINES = 30


def is_unquoted_tsv(source: TextFile) -> bool:
    """Whether quotes are plain characters here: some are where no writer puts them, and each line is a whole row."""
    with source.open() as file:
        first = [line for line in islice(file, _FIRST_LINES) if "\t" in line]
    if not first or first[0].startswith('"'):
        return False
    ((tabs, _),) = Counter(line.count("\t") for line in first).most_common(1)
    has_stray = is_open = False
    with source.open() as file:
        for line in (line.rstrip("\n") for line in file if '"' in line):
            as_written = _WRITTEN_TSV_LINE.fullmatch('"' + line if is_open else line)
            if line.count("\t") != tabs or (as_written and _DOUBLED_IN_QUOTES.search(line)):
                return False
            has_stray |= not as_written
            is_open ^= line.count('"') % 2 == 1
    return has_stray or is_open


def starts_with_quotes(source: TextFile, separator: str) -> bool:
    """Whether the first cell is quoted for no reason, as by a writer that quotes all text."""
    with source.open() as file:
        return bool(re.match(rf'"[^"{re.escape(separator)}\n]*"', file.readline()))


def is_plainly_rows(cells: list[str], record: str, separator: str) -> bool:
    """Whether each further line of a row starts as its first does, with an id such as `P2` and the separator."""
    if not re.search(r"\d", cells[0]) or "\n" in cells[0] or len(cells) < 2 or _breaks_differ(record):
        return False
    start = re.sub(r"\d+", r"\\d+", re.escape(cells[0] + separator))
    rest = record[len(cells[0]) + 1 :]
    unlike = "" if rest[:1].isdigit() else r"(?!\d)" if rest[:1] == " " else r"(?![\d ])"  # As in `1,000` or `2, 3`.
    return all(re.match(start + unlike, line) for line in _lines(record)[1:])


def may_be_rows(cells: list[str], record: str, separator: str) -> bool:
    """Whether a cell of several lines could as well be rows that two stray quotes have joined."""
    broken = [place for place, cell in enumerate(cells) if "\n" in cell or "\r" in cell]
    if len(broken) != 1 or '"' in cells[broken[0]] or _breaks_differ(record):
        return False
    (place,) = broken
    pieces = _lines(cells[place])
    if len(pieces) < 2:
        return False
    if len(cells) == 1:  # With no separator to go by, the sign is a last quote that reads as inches.
        return cells[0][-1].isdigit() and not all(piece[-1].isdigit() for piece in pieces)
    needed = [len(cells) - 1 - place, *[len(cells) - 1] * (len(pieces) - 2), place]
    if any(piece.count(separator) < count for piece, count in zip(pieces, needed, strict=True)):
        return False
    if f'"{separator} ' in record or f'{separator} "' in record:  # No writer pads its separators.
        return True
    split = [piece for piece, count in zip(pieces, needed, strict=True) if count]
    # A separator at the end could be an empty cell, or "Dear Ann,". Prose has a space after others, but in a number.
    telling = [piece for piece in split if separator in piece.rstrip(separator)]
    if not telling:
        return not cells[-1] and len(split) > 1
    unlike_prose = re.compile(rf"(?<=\S)(?!(?<=\d),\d\d){re.escape(separator)}\S")
    return sum(bool(unlike_prose.search(piece)) for piece in telling) > len(telling) / 2


def has_texts_of_several_lines(records: Iterable[tuple[list[str], str]], separator: str) -> bool:
    """Whether some cell is beyond doubt such a text, which shows that a writer quoted this file."""
    return any(
        len(_lines(record)) > 1
        and not may_be_rows(cells, record, separator)
        and not is_plainly_rows(cells, record, separator)
        for cells, record in records
    )


def _breaks_differ(record: str) -> bool:
    """Whether a row ends in CR LF and has a bare LF inside, as a spreadsheet writes a text of several lines."""
    return record.endswith("\r\n") and bool(_BARE_BREAK.search(record))


def _lines(text: str) -> list[str]:
    return [line for line in re.split(r"[\r\n]", text) if line.strip()]
