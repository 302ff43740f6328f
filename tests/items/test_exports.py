import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.data.items.table import ItemTable
from loco_ray.rules.formats.rules import read_rules
from tests.items.desk import NUMBERED, TREE, items_file, items_in, labels_in, rules_file


def result(question="issue", **value):
    return {"from_name": question, "to_name": "text", "type": next(iter(value)), "value": value}


def annotation(by, *results, **more):
    return {"completed_by": by, "was_cancelled": False, "result": list(results), **more}


def task(number, *annotations, **data):
    guess = [{"result": [result(choices=["praise"])]}]
    return {"id": number, "data": data or {"text": f"t{number}"}, "annotations": annotations, "predictions": guess}


LATE, BOTH = result(choices=["Late"]), result(choices=["late", "broken"])
TASKS = [
    task(11, annotation(1, LATE, result("mood", choices=["calm"]), result("why", text=["broken"]))),
    task(12, annotation(1, BOTH), annotation(2, result(choices=["broken", "late"]))),
    task(13, annotation(1, LATE, was_cancelled=True)),
    task(14),
    task(15, annotation(1, BOTH), annotation(2, LATE, ground_truth=True)),
]


def test_label_studio_tasks(tmp_path):
    expected = {"11": "late.", "12": "broken, late.", "13": "", "14": "", "15": "late."}
    assert labels_in(tmp_path, "tasks.json", TASKS) == expected


def test_label_studio_with_its_own_field_names_and_a_taxonomy(tmp_path):
    paths = result("kind", taxonomy=[["product", "other"], ["delivery"]])
    tasks = [task(1, annotation(1, paths), review=" Hm. ", id=70, stars=2)]
    assert items_in(tmp_path, "tasks.json", tasks, TREE)[0].text == " Hm. "
    assert labels_in(tmp_path, "tasks.json", tasks, TREE) == {"70": "delivery, product, product > other."}


def test_labels_that_were_imported_into_label_studio_are_not_annotations(tmp_path):
    tasks = [task(1, annotation(1, result("label", choices=["late"])), text="a", label="praise", topic="broken")]
    tasks.append(task(2, text="b", label="praise", topic="late"))
    assert labels_in(tmp_path, "tasks.json", tasks) == {"1": "late.", "2": ""}
    assert labels_in(tmp_path, "tasks.json", tasks, labels="topic", ignore="label") == {"1": "broken.", "2": "late."}


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_label_studio_flat(tmp_path, suffix):
    cells = ["late", {"choices": ["late", "broken"]}, [{"taxonomy": [["delivery", "other"]]}], "broken", None]
    rows = [
        {"id": n, "text": f"t{n}", "issue": cell, "annotator": 1, "annotation_id": n, "was_cancelled": n == 4}
        for n, cell in enumerate(cells, 1)
    ]
    rows[-1] |= {"annotator": None, "annotation_id": None}
    if suffix == ".csv":
        rows = [row | {"issue": json.dumps(row["issue"])} if row["id"] in (2, 3) else row for row in rows]
        rows = pd.DataFrame(rows).to_csv(index=False)
    expected = {"1": "late.", "2": "broken, late.", "3": "delivery, delivery > other.", "4": "", "5": ""}
    assert labels_in(tmp_path, f"export{suffix}", rows, TREE) == expected


def test_an_imported_id_beside_label_studios_own(tmp_path):
    content = "ID,annotation_id,annotator,id,issue,text\n901,1,1,1,late,a\n"
    assert labels_in(tmp_path, "export.csv", content) == {"1": "late."}
    assert labels_in(tmp_path, "export.csv", content, subject="ID") == {"901": "late."}


def response(value, user="u1", status="submitted"):
    return {"value": value, "user_id": user, "status": status}


RESPONSES = [[response(["late", "broken"])], [response(["praise"], "u2", "discarded"), response(["late"])], []]
ARGILLA = {
    "2 nested": lambda n, given: {
        "id": f"r{n}",
        "fields": {"text": f"t{n}"},
        "responses": {"issue": given, "stars": [response(3)]},
        "suggestions": {"issue": {"value": ["praise"]}},
    },
    "2 flat": lambda n, given: {
        "id": f"r{n}",
        "status": "completed",
        "text": f"t{n}",
        "issue.responses": [each["value"] for each in given] or None,
        "issue.responses.users": [each["user_id"] for each in given] or None,
        "issue.responses.status": [each["status"] for each in given] or None,
        "issue.suggestion": ["praise"],
    },
    "1 nested": lambda n, given: {
        "external_id": f"r{n}",
        "fields": {"message": f"t{n}"},
        "responses": [each | {"values": {"issue": {"value": each["value"]}}} for each in given],
        "suggestions": [{"question_name": "issue", "value": ["praise"]}],
    },
    "1 flat": lambda n, given: {
        "external_id": f"r{n}",
        "text": f"t{n}",
        "issue": given,
        "issue-suggestion": ["praise"],
        "issue-suggestion-metadata": {"agent": "a model"},
    },
    "1 classification": lambda n, given: {
        "id": f"r{n}",
        "text": None,
        "inputs": {"text": f"t{n}"},
        "prediction": [{"label": "praise", "score": 0.9}],
        "annotation": given[-1]["value"] if given else ["praise"],
        "annotation_agent": "u1",
        "status": "Validated" if given else "Discarded",
    },
}


@pytest.mark.parametrize("saved_as", ["jsonl", "parquet", "csv"])
@pytest.mark.parametrize("form", ARGILLA)
def test_argilla(tmp_path, form, saved_as):
    records = [ARGILLA[form](number, given) for number, given in enumerate(RESPONSES)]
    name = f"records.{saved_as}"
    if saved_as == "parquet":
        pq.write_table(pa.Table.from_pylist(records), tmp_path / name)
    content = {"jsonl": records, "parquet": None, "csv": pd.DataFrame(records).to_csv(index=False)}[saved_as]
    assert labels_in(tmp_path, name, content) == {"r0": "broken, late.", "r1": "late.", "r2": ""}
    assert [item.text for item in items_in(tmp_path, name, content)] == ["t0", "t1", "t2"]


def test_a_question_may_be_a_predicate_or_be_named(tmp_path):
    responses = {"first": [response("late")], "second": [response("late")], "is_broken": [response("no")]}
    records = [{"id": n, "fields": {"text": "a"}, "responses": responses} for n in (1, 2)]
    records[1]["responses"] = responses | {"second": [response("praise")]}
    with pytest.raises(InputError, match="the column 'second' seems to hold labels"):
        labels_in(tmp_path, "a.jsonl", records)
    both = labels_in(tmp_path, "a.jsonl", records, labels=["first.responses", "second"])
    assert both == {"1": "~broken, late.", "2": "~broken, late, praise."}


def judged(text, answer, **more):
    return {"text": text, "_input_hash": len(text), "answer": answer, **more}


def test_prodigy_answers_speak_only_of_their_label(tmp_path):
    tasks = [
        judged("a", "accept", label="LATE"),
        judged("b", "reject", label="LATE"),
        judged("c", "ignore", label="LATE"),
        judged("a", "reject", label="PRAISE"),
    ]
    assert labels_in(tmp_path, "db.jsonl", tasks) == {"1": "late, ~praise", "2": "~late", "3": ""}
    always_yes = [{"subject": n, "predicate": "late", "p": 0.9} for n in (1, 2, 3)]
    assert loco_ray.metrics(always_yes, rules_file(tmp_path), items=tasks).f1 == pytest.approx(2 / 3)


def test_prodigy_choices(tmp_path):
    options = [{"id": number, "text": name} for number, name in enumerate(["praise", "late", "broken"])]
    tasks = [
        judged("a", "accept", options=options, accept=[1, 2]),
        judged("b", "accept", options=options, accept=[]),
        judged("c", "accept", options=options[:2], accept=[1]),
        judged("d", "reject", options=options, accept=[0]),
        judged("e", "reject", options=options, accept=[]),
    ]
    expected = {"1": "broken, late.", "2": ".", "3": "late, ~praise", "4": "~praise", "5": ""}
    assert labels_in(tmp_path, "db.jsonl", tasks) == expected


DOCCANO = [{"id": n, "text": f"t{n}", "label": label, "Comments": []} for n, label in enumerate([["late"], []], 1)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("all.jsonl", DOCCANO),
        ("all.jsonl", [{"id": 1, "data": "a", "label": ["late"]}, {"id": 2, "data": "b", "label": []}]),
        ("tasks.json", [task(1, annotation(1, LATE)), task(2, annotation(1))]),
        ("min.csv", "annotation_id,annotator,id,issue,text\n1,1,1,late,a\n2,1,2,,b\n"),
    ],
)
def test_an_empty_answer_in_a_tools_export_must_be_explained(tmp_path, name, content):
    with pytest.raises(InputError, match=r"no label is chosen.*'unlabelled=\[\]'.*'nothing=\[\]'"):
        labels_in(tmp_path, name, content)
    assert labels_in(tmp_path, name, content, unlabelled=[]) == {"1": "late.", "2": ""}
    assert labels_in(tmp_path, name, content, nothing="[]") == {"1": "late.", "2": "."}


def test_doccano_in_csv_and_in_its_first_form(tmp_path):
    content = "id,data,label\n1,a,late#broken\n2,b,\n"
    assert labels_in(tmp_path, "all.csv", content) == {"1": "broken, late.", "2": ""}
    labels = [{"label": 2, "user": 1}, {"label": 1, "user": 1}]
    first = [{"id": 1, "text": "a", "annotations": labels, "annotation_approver": None}]
    assert labels_in(tmp_path, "file.jsonl", first, NUMBERED) == {"1": "late, praise."}


def test_spacy_cats(tmp_path):
    documents = [{"text": "a", "cats": {"LATE": 1.0, "PRAISE": 0.0}}, {"text": "b", "cats": {}}]
    assert labels_in(tmp_path, "docs.jsonl", documents) == {"1": "late, ~praise", "2": ""}


@pytest.mark.parametrize("name", ["desk.txt", "desk.train", "desk.csv"])
def test_fasttext(tmp_path, name):
    lines = '__label__late __label__broken It came, "at last"\nThanks! __label__praise\nNo label yet\n'
    assert labels_in(tmp_path, name, lines) == {"1": "broken, late.", "2": "praise.", "3": ""}
    assert [item.text for item in items_in(tmp_path, name, lines)] == ['It came, "at last"', "Thanks!", "No label yet"]


RASA = {
    "nlu.yml": """\
version: "3.1"
nlu:
- intent: late
  examples: |
    - where is [my lamp](product)?
- synonym: lamp
  examples: |
    - light
- intent: late+broken
  examples:
  - text: |
      it took [a week]{"entity": "time"} [sic]
    metadata: {mood: cross}
""",
    "nlu.md": """\
## intent:late
- where is [my lamp](product)? <!-- common -->
## synonym:lamp
- light
## intent:late+broken
- it took [a week](time:7) [sic]
""",
    "nlu.json": {
        "rasa_nlu_data": {
            "common_examples": [
                {"text": "where is my lamp?", "intent": "late", "entities": [{"start": 9, "end": 16}]},
                {"text": "it took a week [sic]", "intent": "late+broken"},
            ]
        }
    },
}


@pytest.mark.parametrize("name", RASA)
def test_rasa(tmp_path, name):
    assert labels_in(tmp_path, name, RASA[name]) == {"1": "late.", "2": "broken, late."}
    assert [item.text for item in items_in(tmp_path, name, RASA[name])] == ["where is my lamp?", "it took a week [sic]"]


CLASS = {"_type": "ClassLabel", "names": ["praise", "late", "broken"]}


@pytest.mark.parametrize("name", ["train.parquet", "data.arrow", "train.jsonl", "train.csv"])
@pytest.mark.parametrize(
    ("feature", "cells", "expected"),
    [
        (CLASS, [0, 2, -1], ["praise.", "broken.", ""]),
        ({"_type": "Sequence", "feature": CLASS}, [[1, 2], [0], []], ["broken, late.", "praise.", "."]),
        ([CLASS], [[0, 1, 1], [1, 0, 0], [0, 0, 0]], ["broken, late.", "praise.", "."]),
    ],
)
def test_hugging_face_numbers_are_never_taken_for_ids(tmp_path, name, feature, cells, expected):
    info = {"features": {"text": {"_type": "Value"}, "label": feature}}
    table = pa.table({"text": list("abc"), "label": cells}, metadata={"huggingface": json.dumps({"info": info})})
    content = None
    if name.endswith(".parquet"):
        pq.write_table(table, tmp_path / name)
    elif name.endswith(".arrow"):
        with pa.ipc.new_stream(tmp_path / name, table.schema) as stream:
            stream.write_table(table)
    else:
        items_file(tmp_path, "dataset_info.json", info)
        content = table.to_pylist() if name.endswith(".jsonl") else table.to_pandas().to_csv(index=False)
    assert list(labels_in(tmp_path, name, content, NUMBERED).values()) == expected


DISPUTED = {
    "tasks.json": [task(1, annotation("ann", LATE), annotation("bo", BOTH), annotation("cy", LATE))],
    "records.jsonl": [
        ARGILLA["2 flat"](1, [response("late", "ann"), response("praise", "bo"), response("late", "cy")])
    ],
    "db.jsonl": [
        judged("a", answer, label="late", _annotator_id=who)
        for who, answer in {"ann": "accept", "bo": "reject", "cy": "accept"}.items()
    ],
    "rows.csv": "id,rater,text,label\n1,ann,a,late\n1,bo,a,praise\n1,cy,a,late\n",
    "unnumbered.csv": ",annotator,text,label\n0,ann,a,late\n1,bo,a,praise\n2,cy,a,late\n",
    "wide.csv": "id,worker_id,text,late\n1,ann,a,1\n1,bo,a,0\n1,cy,a,1\n",
}


@pytest.mark.parametrize("name", DISPUTED)
def test_annotators_who_disagree_are_never_added_together(tmp_path, name):
    with pytest.raises(InputError, match=r"'bo' and the annotator 'ann' \(line \d\) disagree.*disagreement=majority"):
        labels_in(tmp_path, name, DISPUTED[name])
    (by_majority,) = items_in(tmp_path, name, DISPUTED[name], disagreement="majority")
    assert by_majority.stated == {"late": True}
    assert list(labels_in(tmp_path, name, DISPUTED[name], disagreement="unlabelled").values()) == [""]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", [{"text": "a", "label": [[0, 1, "late"]]}], "not those of its spans"),
        ("a.jsonl", [{"text": "a", "cats": {"late": 0.7}}], "late is '0.7'; expected true or false"),
        ("a.jsonl", [judged("a", "maybe", label="late")], "a.jsonl:1: this record is not as Prodigy writes one"),
        ("a.json", [task(1, "late")], "not as Label Studio writes one"),
        ("a.json", [task(1, annotation(1, result("mood", choices=["calm"])))], "no answer names a predicate.*: mood"),
        ("a.yml", "- one\n- two\n", "has no 'nlu' list"),
        ("a.yml", "nlu:\n- intent: lait\n  examples: |\n    - a\n", "a.yml:4: the predicate 'lait'"),
        ("a.arrow", "text", "not an Arrow stream"),
    ],
)
def test_unusable_exports(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        labels_in(tmp_path, name, content)


def test_an_export_may_be_given_as_a_list_or_a_frame(tmp_path):
    for items in (TASKS, pd.DataFrame(TASKS)):
        counts = loco_ray.check(rules_file(tmp_path), items=items).counts
        assert (counts["subjects"], counts["facts"], counts["unlabelled"]) == (5, 4, 2)


def test_rows_to_predict_are_streamed_whole_and_their_labels_are_not_read(tmp_path):
    tasks = [task(number, "not an annotation") for number in range(3000)]
    table = ItemTable(items_file(tmp_path, "a.jsonl", tasks), read_rules(rules_file(tmp_path)), lenient=True)
    row = next(iter(table))
    assert (row.subject, row.text, row.cells["annotations"], row.error) == ("0", "t0", ["not an annotation"], None)
    assert next(table.table.rows)[0] == 2
