"""Tables too large to hold: reading past a bad row, cells as they were written, and flat memory."""

import csv
import json
import os
import random
import tracemalloc
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from loco_ray.api.inputs import InMemory
from loco_ray.errors import InputError
from loco_ray.io import parquet, text
from loco_ray.io.rows import BadRow
from loco_ray.io.tables import read_rows, read_table, require_writable, write_rows

FORMATS = [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"]


def table_of(path, content=None, lenient=True):
    if content is not None:
        path.write_bytes(content.encode())
    return read_table(path, lambda keys: "text" in keys, lenient)


def texts(table):
    return [(line, None if isinstance(row, BadRow) else row["text"]) for line, row in table.rows]


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("t.csv", "2,a,b", "3 cells under 2"),
        ("t.csv", '2,"never closed', "quotes"),
        ("t.csv", '2,"a "stray" quote"', "quotes"),
        ("t.csv", "2," + "x" * 300 + "\0", "not text"),
        ("t.jsonl", '{"text": "cut', "not valid JSON"),
        ("t.jsonl", '{"text": "open"', "not valid JSON"),
        ("t.jsonl", "{", "not valid JSON"),
        ("t.jsonl", "[1]", "expected a JSON object"),
        ("t.jsonl", r'{"text": "\ud800"}', "surrogate"),
        ("t.jsonl", '{"text": 1, "text": 2}', "already on line 3"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("later", ["c", "c, d"])
def test_a_bad_row_costs_no_other_row(tmp_path, name, bad, cause, later):
    if name == "t.csv":
        lines = ["id,text", "1,a", bad, "3,b", "4,c" if later == "c" else f'4,"{later}"']
    else:
        lines = ["", '{"text": "a"}', bad, '{"text": "b"}', json.dumps({"text": later})]
    path = tmp_path / name
    assert texts(table_of(path, "\n".join(lines))) == [(2, "a"), (3, None), (4, "b"), (5, later)]
    message = str(dict(table_of(path).rows)[3].error)
    assert message.startswith(f"{path}:3: ")
    assert cause in message
    with pytest.raises(InputError, match=f"{name}:3: "):
        list(table_of(path, lenient=False).rows)


def test_half_a_character_in_a_list_makes_a_bad_row(tmp_path):
    assert texts(table_of(tmp_path / "t.jsonl", '{"text": ["\\ud800"]}\n{"text": ["a"]}')) == [(1, None), (2, ["a"])]


def test_json_columns_are_those_of_all_rows():
    source = InMemory("items", ".jsonl", '{"Text": "a"}\nbroken\n{"My Id": 1, "text": "b"}')
    assert table_of(source).columns == {"text": "Text", "my_id": "My Id"}


def test_a_file_with_no_sound_row_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=":1: expected a JSON object"):
        table_of(tmp_path / "t.jsonl", "id,text\n1,a\n")


def test_one_column_keeps_its_commas_and_semicolons(tmp_path):
    table = table_of(tmp_path / "t.csv", 'text\nWell, yes; no,\n"two\nlines, quoted"\na\tb|c\n')
    assert texts(table) == [(2, "Well, yes; no,"), (3, "two\nlines, quoted"), (5, "a\tb|c")]
    with pytest.raises(InputError, match=r":2: .* Quote any cell"):
        list(table_of(tmp_path / "t.csv", lenient=False).rows)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("columns", [["text"], ["id", "text"]])
def test_documents_come_back_verbatim(tmp_path, suffix, columns):
    rng = random.Random(0)
    documents = ["".join(rng.choices("ab \"',;\t\n\r=-é\u2028", k=12)) + "." for _ in range(300)]
    documents.append("long " * (4_000 if suffix == ".xlsx" else 40_000))
    write_rows(tmp_path / f"t{suffix}", columns, ({"id": "x", "text": document} for document in documents))
    assert [document for _, document in texts(table_of(tmp_path / f"t{suffix}"))] == documents


def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, b"id;text\n1;a\n")
    os.close(writing)
    assert texts(table_of(Path(f"/dev/fd/{reading}"))) == [(2, "a")]
    os.close(reading)


@pytest.mark.parametrize("suffix", FORMATS)
def test_lists_dates_and_decimals_are_written(tmp_path, suffix):
    moment = datetime(2024, 5, 6, 7, 8, tzinfo=UTC)
    row = {"labels": ["a", "b"], "day": date(2024, 5, 6), "price": Decimal("1.5"), "moment": moment}
    write_rows(path := tmp_path / f"t{suffix}", list(row), [row])
    ((_, back),) = read_rows(path)
    assert back["labels"] == (["a", "b"] if suffix in (".json", ".jsonl", ".parquet") else "a; b")
    assert (str(back["day"]), str(back["price"])) == ("2024-05-06", "1.5")
    assert datetime.fromisoformat(str(back["moment"])) == moment


@pytest.mark.parametrize("batch", [1, 10])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, None, 3], [None, None, 3]),
        ([[], None, ["a"]], [[], None, ["a"]]),
        ([1, 2.5], [1.0, 2.5]),
        ([Decimal("1.5"), Decimal("100.25")], [Decimal("1.5"), Decimal("100.25")]),
        ([1, "a", None, 2], ["1", "a", None, "2"]),
        ([["a", "b"], "c"], ["a; b", "c"]),
        ([[1], ["a"], [2]], ["1", "a", "2"]),
        ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        ([2**70, 1], [str(2**70), "1"]),
        ([{}], ["{}"]),
        ([date(2024, 5, 6), datetime(2024, 5, 6, 7)], ["2024-05-06", "2024-05-06 07:00:00"]),
        ([], []),
    ],
)
def test_a_parquet_column_takes_a_type_that_loses_nothing(tmp_path, monkeypatch, batch, values, expected):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", batch)
    write_rows(tmp_path / "t.parquet", ["a"], ({"a": value} for value in values))
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == {"a": expected}


def test_other_programs_read_what_is_written(tmp_path):
    for suffix in (".csv", ".json", ".xlsx"):
        write_rows(tmp_path / f"t{suffix}", ["a", "b"], iter([{"a": ["=x", "y"]}, {"a": 2, "b": True}]))
    written = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert written == [["a", "b"], ["'=x; y", ""], ["2", "true"]]
    assert json.loads((tmp_path / "t.json").read_text()) == [{"a": ["=x", "y"], "b": None}, {"a": 2, "b": True}]
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values) == [("a", "b"), ("=x; y", None), (2, True)]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failure_half_way_leaves_the_old_file(tmp_path, suffix):
    (path := tmp_path / f"t{suffix}").write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_rows(path, ["a"], ({"a": 1 / number} for number in (1, 0)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 50)
    monkeypatch.setattr(text, "MB", 2**16)
    rows = ({"id": number, "text": f"{number} " * 1000} for number in range(2000))  # About 9 MB.
    tracemalloc.start()
    try:
        write_rows(tmp_path / f"t{suffix}", ["id", "text"], rows)
        assert sum(1 for _ in table_of(tmp_path / f"t{suffix}").rows) == 2000
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_a_bad_output_is_refused_and_a_good_one_leaves_no_trace(tmp_path):
    (tmp_path / "file").touch()
    for name, cause in {"": "a folder", "file/out.csv": "cannot be written", "out.pdf": "not written"}.items():
        with pytest.raises(InputError, match=cause):
            require_writable(tmp_path / name)
    require_writable(tmp_path / "new" / "out.parquet")
    assert os.listdir(tmp_path) == ["file"]
