"""What is replaced keeps its permissions, and a workbook keeps its cells."""

import os
import stat
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

from loco_ray.errors import InputError
from loco_ray.io.files import atomic, write_text
from loco_ray.io.tables import read_rows, write_rows
from tests.rules.rule_bases import book


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("kept", [0o600, 0o664, 0o444], ids=oct)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_a_replaced_table_keeps_its_mode_and_its_draft_is_private(tmp_path, suffix, kept):
    (path := tmp_path / f"t{suffix}").touch()
    path.chmod(kept)
    os.utime(path, (0, 0))

    def rows():
        assert not any(mode(other) & 0o077 for other in tmp_path.rglob("*") if other != path)
        yield {"a": "new"}

    write_rows(path, ["a"], rows())
    assert (mode(path), list(tmp_path.iterdir()), next(read_rows(path))[1]) == (kept, [path], {"a": "new"})
    assert path.stat().st_mtime > 0


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_text(tmp_path / "new", "")
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


def test_a_link_stays_a_link(tmp_path):
    write_text(tmp_path / "elsewhere" / "real", "old")
    (tmp_path / "link").symlink_to("elsewhere/real")
    write_text(tmp_path / "link", "new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "elsewhere" / "real").read_text()) == (True, "new")


def test_a_replaced_folder_keeps_its_modes(tmp_path):
    for name in ("kept", "gone"):
        write_text(tmp_path / "folder" / name, "old")
    (folder := tmp_path / "folder").chmod(0o750)
    (folder / "kept").chmod(0o600)
    with atomic(folder) as draft:
        write_text(draft / "kept", "new")
    assert (mode(folder), [(mode(file), file.read_text()) for file in folder.iterdir()]) == (0o750, [(0o600, "new")])


def through_a_workbook(path, values):
    write_rows(path, ["a"], [{"a": value} for value in values])
    return [row["a"] for _, row in read_rows(path)]


def test_a_workbook_keeps_texts_and_numbers(tmp_path):
    texts = ["lone\rcr", "a\r\nb", "  b ", "_x0041_", "_x000D_", "_x005F_x000D_", "_x0041\a", "007", "1" * 20, "=A1"]
    values = [*texts, 0.1 + 0.2, 1e-20, 10**15 - 1, True, date(2024, 5, 6), datetime(2024, 5, 6, 7, 8, 9)]
    assert through_a_workbook(tmp_path / "t.xlsx", values) == values
    stored = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "t.xlsx").active.values]
    assert stored[1:5] == ["lone\rcr", "a\r\nb", "  b ", "_x005F_x0041_"]


def test_what_excel_would_round_is_written_as_text(tmp_path):
    values = [2**60 + 1, Decimal("0.12345678901234567890"), float("inf"), date(1850, 1, 2)]
    assert through_a_workbook(tmp_path / "t.xlsx", values) == list(map(str, values))


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="16,384 columns"):
        write_rows(tmp_path / "t.xlsx", list(map(str, range(16_385))), [])


def test_the_escapes_in_excels_shared_strings_are_read(tmp_path):
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    changes = {
        't="inlineStr"><is><t>shared</t></is>': 't="s"><v>0</v>',
        "</Types>": f'<Override PartName="/xl/strings.xml" ContentType="{kind}"/></Types>',
        '"/xl/sharedStrings.xml" ContentType="': '"/xl/sharedStrings.xml" ContentType="unused',
    }
    plain = book(tmp_path / "plain.xlsx", Sheet=[["a"], ["shared"]])
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        for name in parts.namelist():
            xml = parts.read(name).decode()
            for old, new in changes.items():
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
        archive.writestr("xl/strings.xml", f'<sst xmlns="{main}"><si><t>a_x000D_b_x005F_x000D_</t></si></sst>')
    assert next(read_rows(tmp_path / "t.xlsx"))[1] == {"a": "a\rb_x000D_"}


@pytest.mark.parametrize("formula", ['=A1&" b"', "=TRIM(C2)", "=1+1"])
def test_a_formula_with_no_result_is_refused_only_within_the_table(tmp_path, formula):
    around = book(tmp_path / "a.xlsx", Sums=[[formula]], Items=[[formula], ["text"], ["=) thanks"]])
    assert [row for _, row in read_rows(around, ["text"])] == [{"text": "=) thanks"}]
    with pytest.raises(InputError, match=r"b.xlsx:2: the formula .* has no saved result"):
        list(read_rows(book(tmp_path / "b.xlsx", Items=[["text"], [formula]]), ["text"]))
