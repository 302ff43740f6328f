"""Quotes that are part of a text never join rows, and texts of several lines are still read."""

import csv

import pytest

from loco_ray.errors import InputError
from loco_ray.io.tables import read_table


def texts(path, content=None, lenient=False):
    if content is not None:
        path.write_bytes(content.encode())
    return [row["text"] for _, row in read_table(path, lambda keys: "text" in keys, lenient).rows]


JOINED = {
    "whole rows": 'id,text,label\n7,"Wide shelf,a\n8,A lamp,b\n9,Screen of 27",a\n10,A rug,b\n',
    "a further comma": 'id,text,label\nA7,"Wide shelf,a\nA8,A tall, red lamp,b\nA9,Screen of 27",a\n',
    "a blank line": 'id,text\n7,"Wide shelf\n\n8,A lamp\n9,Screen of 27"\n',
    "a short row": 'id,text,label\n7,"Wide shelf,a\n8,A lamp\n9,Screen of 27",a\n',
    "two columns apart": 'id,text,size\n7,"Wide shelf,3\n8,A screen,27"\n',
    "no ids": 'text,label\n"Wide shelf,a\nA lamp,b\nScreen of 27",a\n',
    "no labels yet": 'text,label\n"Wide shelf,\nA lamp,\nScreen of 27",\n',
    "labels of digits": 'text,label\n"Wide shelf,1\nA lamp,0\nShe said no",1\n',
    "names for ids": 'name,text\nshelf,"Wide\nlamp,Tall, and red\nscreen,Of 27"\n',
    "padded": 'id, text\n7, "Wide shelf\n8, Screen of 27"\n',
    "padded, with no ids": 'text, label\n"Wide shelf, a\nScreen of 27", b\n',
    "semicolons": 'text;label\n"Wide shelf;a\nScreen of 27";b\n',
    "tabs": 'text\tlabel\n"Wide shelf\ta\nScreen of 27"\tb\n',
    "beside a real text": 'id,text\n7,"Wide shelf\n8,Screen of 27"\n9,"Two\nlines"\n',
    "one column": 'text\n"Wide shelf\nA lamp\nScreen of 27"\nA rug\n',
}


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=repr)
@pytest.mark.parametrize("way", JOINED)
def test_two_stray_quotes_stop_the_reading(tmp_path, way, ending, lenient):
    with pytest.raises(InputError, match=r"t.csv:2: a quote here and a later one join lines"):
        texts(tmp_path / "t.csv", JOINED[way].replace("\n", ending), lenient)


def test_both_remedies_in_the_message_work(tmp_path):
    assert texts(tmp_path / "t.csv", '"id","text"\n7,"Wide\n8,Of 27"\n') == ["Wide\n8,Of 27"]
    assert texts(tmp_path / "t.csv", 'id,text\n7,"""Wide"\n8,"Of 27"""\n') == ['"Wide', 'Of 27"']


REAL = [
    "Hello, Bob\nThanks, Ann",
    "Dear Bob,\n\nit broke, again.\nRegards,\nAnn",
    "Line 1\nLine 2",
    "It cost\n1,000 dollars\n2,50 each",
    "Steps:\n1, open it\n2, close it",
    'A 12" gull,seen\nat sea,today',
    "def f():\n\treturn None",
    "Ends with a break\n",
]


@pytest.mark.parametrize("columns", [["text"], ["id", "text"], ["text", "label"], ["id", "text", "label"]], ids=str)
@pytest.mark.parametrize(
    "dialect", [{}, {"lineterminator": "\n"}, {"lineterminator": "\n", "delimiter": "\t"}], ids=str
)
def test_texts_of_several_lines_are_read_with_no_fuss(tmp_path, capsys, columns, dialect):
    for text in REAL:
        with (tmp_path / "t.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore", **dialect)
            writer.writeheader()
            writer.writerows({"id": number, "text": each, "label": "a"} for number, each in enumerate([text, "b"]))
        assert texts(tmp_path / "t.csv") == [text, "b"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "content", ['text\r\n"Call\n555 0100"\r\n', 'text\n"Call\n555 0100"\n"Two\nlines"\n', '"text"\n"Call\n555 0100"\n']
)
def test_the_marks_of_a_writer_settle_a_doubtful_text(tmp_path, content):
    assert texts(tmp_path / "t.csv", content)[0] == "Call\n555 0100"


@pytest.mark.parametrize(
    "written",
    [
        ['"Fast" it was not', "  Fine"],
        ['"Never closed', "Fine"],
        ['"Opened', 'He said "no" twice', 'Closed at 27"', '"All of it"'],
    ],
)
def test_an_unquoted_tsv_keeps_its_quotes(tmp_path, written):
    assert texts(tmp_path / "t.tsv", "text\tlabel\n" + "".join(f"{text}\ta\n" for text in written)) == written


def test_a_quoted_tsv_loses_them(tmp_path):
    assert texts(tmp_path / "t.tsv", 'text\tlabel\n"""Fast"", no"\ta\n"b, c"\ta\n') == ['"Fast", no', "b, c"]
