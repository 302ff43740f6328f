"""Columns with no name or with nearly the same one, and cells exactly as they are."""

import pandas as pd
import pytest

from loco_ray.errors import InputError
from loco_ray.io.names import INDEX
from loco_ray.io.tables import read_rows, read_table, write_rows
from tests.rules.rule_bases import book, written

FORMATS = [".csv", ".jsonl", ".parquet", ".xlsx"]


def has_text(keys):
    return "text" in keys


def cells(table, key):
    return [row[key] for _, row in table.rows]


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_the_index_that_pandas_writes_is_there_for_a_reader_that_asks(tmp_path, save):
    path = tmp_path / f"t.{save.removeprefix('to_').replace('excel', 'xlsx')}"
    getattr(pd.DataFrame({"cat": [0.1, 0.2, 0.3]}, index=[0, 7, 3]), save)(path)
    table = read_table(path, lambda keys: {INDEX, "cat"} <= set(keys))
    assert table.fits(lambda keys: INDEX in keys)
    assert INDEX not in table.columns
    assert list(map(int, cells(table, INDEX))) == [0, 7, 3]


@pytest.mark.parametrize("header", ['"","text"', "Unnamed: 0,text"])
def test_row_numbers_as_r_and_pandas_head_them(tmp_path, header):
    table = read_table(written(tmp_path / "t.csv", f'{header}\n"1","a"\n"2","b"\n'), has_text)
    assert [(row[INDEX], row["text"]) for _, row in table.rows] == [("1", "a"), ("2", "b")]


def test_an_empty_margin_is_no_column(tmp_path):
    table = read_table(written(tmp_path / "t.csv", ",text,,\n,a,,\n"), has_text)
    assert (table.index_key, table.all_columns, list(table.rows)) == (None, {"text": "text"}, [(2, {"text": "a"})])


@pytest.mark.parametrize("suffix", FORMATS)
def test_nameless_columns_keep_their_cells_when_written_again(tmp_path, suffix):
    table = read_table(written(tmp_path / "t.csv", ",text,\n5,a,\n6,b,note\n"), has_text)
    columns = table.all_columns
    rows = ({name: row[key] for key, name in columns.items()} for _, row in table.rows)
    write_rows(tmp_path / f"out{suffix}", list(columns.values()), rows)
    *_, (_, last) = read_rows(tmp_path / f"out{suffix}", ["text"])
    assert last == {INDEX: "6", "text": "b", "unnamed_column_3": "note"}


def test_a_note_beside_a_sheet_is_a_column_and_one_far_down_is_named(tmp_path):
    near = read_table(book(tmp_path / "a.xlsx", Sheet=[["text"], ["a", None, "note"], ["text"]]), has_text)
    assert cells(near, "unnamed_column_3") == ["note"]
    with pytest.raises(InputError, match=":1502: 'late' is in column 2, which has no name"):
        list(read_rows(written(tmp_path / "b.csv", "text,\n" + "a,\n" * 1500 + "b,late\n"), ["text"]))


@pytest.mark.parametrize("suffix", FORMATS)
def test_names_that_differ_in_case_are_both_kept_and_the_exact_one_wins(tmp_path, suffix):
    rows = [{"ID": "x", "id": "y", "Text": "a"}, {"ID": "z", "Text": "b"}]
    write_rows(path := tmp_path / f"t{suffix}", list(rows[0]), rows)
    table = read_table(path, has_text)
    assert [table.key_of(name) for name in ("ID", "id", "TEXT")] == ["ID", "id", "text"]
    assert [(row["ID"], row["id"] or None) for _, row in table.rows] == [("x", "y"), ("z", None)]


def test_a_json_row_that_lacks_one_spelling_does_not_get_the_other(tmp_path):
    path = written(tmp_path / "t.jsonl", '{"ID": 1}\n{"ID": 2, "id": 3}\n')
    assert [row for _, row in read_rows(path)] == [{"ID": 1}, {"ID": 2, "id": 3}]


@pytest.mark.parametrize("suffix", FORMATS)
def test_two_inexact_spellings_are_an_error_only_for_a_reader_that_needs_one(tmp_path, suffix):
    row = {"text": "a", "Label": "b", "LABEL": "c"}
    write_rows(path := tmp_path / f"t{suffix}", list(row), [row])
    table = read_table(path, has_text)
    ((_, back),) = table.rows
    assert back == row
    for ask in (lambda: "label" in table.columns, lambda: back.get("label"), lambda: read_rows(path, ["label"])):
        with pytest.raises(InputError, match="'label' could be 'Label' or 'LABEL'"):
            ask()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,text\n1,  a  \n", "  a  "),
        ("text,id\n  a,1\n", "  a"),
        ('id,text\n"1 ""x"", y",  a\n', "  a"),
        ('id,text\n1, " a, b"\n', " a, b"),
        ("id, text\n1, a\n", "a"),
    ],
)
def test_outer_spaces_are_kept_unless_the_header_is_padded_too(tmp_path, content, expected):
    assert cells(read_table(written(tmp_path / "t.csv", content), has_text), "text") == [expected]


ITEMS = [["id", "text", "label"], [1, "a", "x"]]


@pytest.mark.parametrize(
    "other", [ITEMS, ITEMS[:1], [["text", "meaning"], ["x", "y"]]], ids=["copy", "empty", "legend"]
)
def test_a_sheet_that_adds_no_rows_to_the_table_is_left_out(tmp_path, other):
    assert cells(read_table(book(tmp_path / "t.xlsx", Items=ITEMS, Other=other), has_text), "text") == ["a"]


@pytest.mark.parametrize("other", [[ITEMS[0], [2, "b", "y"]], [["id", "text"], [2, "b"]]])
def test_a_second_sheet_of_the_same_table_is_not_passed_over(tmp_path, other):
    with pytest.raises(InputError, match=r"t.xlsx\[May\]:1: this sheet and .*\[April\] could each be the table"):
        read_table(book(tmp_path / "t.xlsx", April=ITEMS, May=other), has_text)
