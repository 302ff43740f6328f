"""A file's text is read right or refused, whatever its encoding."""

import pytest

from loco_ray.errors import InputError
from loco_ray.io.text import read_saved_text

WESTERN = ["café", "Müller", "£5", "1 €;2 €", "25°C", "¿Qué?", "hääyö päivää", "CRÈME BRÛLÉE", "coração", "“a” — b™"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_western_texts(tmp_path, encoding):
    for text in WESTERN:
        (tmp_path / "t").write_bytes(f"text\n{text}\n".encode(encoding))
        assert read_saved_text(tmp_path / "t") == f"text\n{text}\n"


def test_one_accent_far_down_decides_the_encoding(tmp_path):
    text = "plain\n" * 400_000 + "thé\n"
    (tmp_path / "t").write_bytes(text.encode("latin-1"))
    assert read_saved_text(tmp_path / "t") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, карта не работает", "cp1251"),
        ("Καλημέρα", "cp1253"),
        ("我的卡被扣了两次钱", "gbk"),
        ("カードが二重に請求されました", "cp932"),
        ("Proszę o nową książkę, była mała", "cp1250"),
        ("Un café très sucré", "mac_roman"),
        ("Adélie, très légère", "cp850"),
    ],
)
def test_another_code_page_is_not_taken_for_windows_1252(tmp_path, text, encoding):
    (tmp_path / "t").write_bytes(f"text\n{text}\n".encode(encoding))
    with pytest.raises(InputError, match=":2: this is not UTF-8 or Windows-1252"):
        read_saved_text(tmp_path / "t")
