"""Rows of CSV, TSV, JSON Lines and Parquet files. Each is read with the line that it came from."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from loco_ray.errors import located, suggest
from loco_ray.files import atomic, read_bytes, read_text, write_text

Row = tuple[int, dict[str, Any]]

_TRUTH_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LIKE_A_FORMULA = re.compile(r"'*(?![+-][\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@\t\r]")


def read_rows(path: Path, required: Sequence[str] = ()) -> Iterator[Row]:
    """Column names come back trimmed and in lower case. Blank rows are skipped."""
    reader = {".jsonl": _json_rows, ".ndjson": _json_rows, ".parquet": _parquet_rows}.get(path.suffix.lower())
    for line, cells in reader(path) if reader else _delimited_rows(path, required):
        row = {_column_name(name): value for name, value in cells.items()}
        _require(path, line, required, list(row))
        yield line, row


def text_cell(value: Any) -> str:
    return "" if value is None else str(value).strip()


def truth_cell(path: Path, line: int | None, column: str, value: Any) -> bool:
    truth = _TRUTH_WORDS.get(text_cell(value).lower())
    if truth is None:
        raise located(path, line, f"{column} is {text_cell(value)!r}; expected true or false (or yes/no, 1/0).")
    return truth


def probability_cell(path: Path, line: int | None, column: str, value: Any) -> float:
    try:
        number = float(text_cell(value))
    except ValueError:
        number = -1.0
    if not 0 <= number <= 1:
        raise located(path, line, f"{column} is {text_cell(value)!r}; expected a probability from 0 to 1.")
    return number


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """In the format that the file's ending names; CSV where it names none."""
    table = [{column: row.get(column) for column in columns} for row in rows]
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        with atomic(path) as draft:
            pq.write_table(pa.table({column: [row[column] for row in table] for column in columns}), draft)
    elif suffix in (".jsonl", ".ndjson"):
        write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in table))
    else:
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows([map(_guard_cell, columns), *(map(_csv_cell, row.values()) for row in table)])
        write_text(path, text.getvalue())


def _csv_cell(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else _guard_cell(value) if isinstance(value, str) else value


def _guard_cell(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `read_rows` undoes it."""
    return f"'{text}" if _LIKE_A_FORMULA.match(text) else text


def _unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _LIKE_A_FORMULA.match(text) else text


def _column_name(name: str) -> str:
    return name.strip().lower()


def _require(path: Path, line: int, required: Sequence[str], present: list[str]) -> None:
    for name in required:
        if name not in present:
            near = suggest(name, set(present) - set(required))
            hint = " One has a similar name: check its spelling." if near else ""
            raise located(path, line, f"no {name!r} column among: {', '.join(present)}.{hint}")


def _delimited_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    text = read_text(path)
    first_line = text.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",\t;", key=first_line.count), strict=True)
    header: list[str] = []
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = [_column_name(cell) for cell in cells]
                _require(path, reader.line_num, required, header)
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise located(path, reader.line_num, f"the column {twice[0]!r} appears twice.")
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f"{len(cells)} cells under {len(header)} columns. Quote any cell that holds the separator."
                raise located(path, reader.line_num, cause)
            padded = [*map(_unguard_cell, cells), *[""] * len(header)]
            yield reader.line_num, {name: cell for name, cell in zip(header, padded, strict=False) if name}
    except csv.Error as error:
        raise located(path, reader.line_num, f"not valid CSV: {error}.") from None


def _json_rows(path: Path) -> Iterator[Row]:
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        try:
            row = json.loads(text)
        except json.JSONDecodeError as error:
            raise located(path, line, f"not valid JSON: {error.msg}.") from None
        if not isinstance(row, dict):
            raise located(path, line, "each line must be a JSON object.")
        yield line, row


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.read_table(pa.BufferReader(read_bytes(path)))
    except (pa.ArrowException, OSError) as error:
        raise located(path, None, f"not a valid Parquet file: {error}") from None
    yield from enumerate(table.to_pylist(), 1)
