"""Input past a limit is refused without being held: each command runs with little memory."""

import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from loco_ray.io.parquet import unpacks_to_more_than
from tests.capped import DEFAULT_CAP, needs_a_cap, run_capped
from tests.conftest import ROOT

pytestmark = needs_a_cap
RULES = ROOT / "loco_ray" / "demo" / "rules.yaml"


def refusal(*arguments, cap=DEFAULT_CAP):
    done = run_capped("import sys; from loco_ray.cli import main; sys.exit(main(sys.argv[1:]))", *arguments, cap=cap)
    assert done.returncode == 2, done.stderr
    return done.stderr


def sparse(path, megabytes):
    with path.open("wb") as file:
        file.truncate(megabytes * 2**20 + 1)


def repeated_text(path):
    """A few kilobytes that stand for 4 GB."""
    text = pa.DictionaryArray.from_arrays(np.zeros(40_000, np.int32), ["long " * 20_000])
    columns = {"subject": text, "predicate": ["bird"] * len(text), "p": [0.5] * len(text)}
    pq.write_table(pa.table(columns), path, store_schema=False)


def one_huge_category(path):
    pq.write_table(pa.table({"subject": pa.DictionaryArray.from_arrays([0] * 200, ["long " * 2_000_000])}), path)


def many_cells(path):
    part = pa.table({str(number): pa.nulls(10**6, pa.bool_()) for number in range(101)})
    pq.write_table(part, path)


def long_lists(path):
    lists = pa.ListArray.from_arrays([0, 101 * 10**6], pa.repeat(True, 101 * 10**6))
    pq.write_table(pa.table({"subject": lists}), path)


def long_cell(path):
    path.write_text(f"subject,predicate,p\n{'a' * 10_000_001},bird,0.5\n")


def large_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("sheet", "w") as sheet:
        for _ in range(513):
            sheet.write(bytes(2**20))


def wide_sheet(path):
    """A space in Excel's last column makes each row 16,384 cells wide."""
    book = Workbook()
    book.active.append(["subject", "predicate", "p"])
    for row in range(2, 1_300):
        book.active.append({"A": f"item {row}", "B": "bird", "C": 0.5, "XFD": " "})
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("b.csv", lambda path: sparse(path, 1024), "over the limit of 1,024 MB"),
        ("b.jsonl", lambda path: sparse(path, 1024), "over the limit of 1,024 MB"),
        ("b.csv", long_cell, "b.csv:2: a cell is over the limit of 10,000,000 characters"),
        ("b.parquet", repeated_text, "unpacked, this table is over the limit of 1,024 MB"),
        ("b.parquet", one_huge_category, "unpacked, this table is over the limit of 1,024 MB"),
        ("b.parquet", many_cells, "over the limit of 100,000,000 cells"),
        pytest.param("b.parquet", long_lists, "over the limit of 100,000,000 cells", marks=pytest.mark.slow),
        ("b.xlsx", large_workbook, "unpacks to over 512 MB"),
        ("b.xlsx", wide_sheet, "spans too many cells"),
    ],
)
def test_a_table_past_a_limit(tmp_path, name, write, cause):
    write(tmp_path / name)
    assert cause in refusal("metrics", "--rules", RULES, "--beliefs", tmp_path / name)
    (tmp_path / name).unlink()


def test_rules_past_their_limit(tmp_path):
    sparse(tmp_path / "rules.yaml", 4096)
    assert "over the limit of 64 MB" in refusal("check", "--rules", tmp_path / "rules.yaml")
    (tmp_path / "rules.yaml").unlink()


def test_a_table_within_the_limits_that_memory_cannot_hold(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(9_000, np.int32), ["long " * 20_000])
    columns = {"subject": text, "predicate": ["bird"] * len(text), "p": [0.5] * len(text)}
    pq.write_table(pa.table(columns), tmp_path / "b.parquet", store_schema=False)
    assert "needs more memory" in refusal("metrics", "--rules", RULES, "--beliefs", tmp_path / "b.parquet", cap=2**30)


@pytest.mark.parametrize("encoding", [{}, {"use_dictionary": False, "column_encoding": {"plain": "DELTA_BYTE_ARRAY"}}])
def test_what_parquet_unpacks_to_is_about_the_size_of_its_text(tmp_path, encoding):
    names = pa.array([f"{number % 20_000:0100}" for number in range(100_000)])
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays(range(100_001), names)], ["inner"])
    columns = {"plain": names, "category": names.dictionary_encode(), "nested": nested, "none": pa.nulls(100_000)}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", **encoding)
    assert [unpacks_to_more_than(tmp_path / "t.parquet", limit) for limit in (29 * 10**6, 35 * 10**6)] == [True, False]
