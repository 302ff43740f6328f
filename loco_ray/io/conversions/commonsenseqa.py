"""CommonsenseQA's dev set in three splits, with the answers left out of the one to train on."""

from loco_ray.io.conversions.converted import Converted, QuestionRow
from loco_ray.io.jsontable import stream_objects
from loco_ray.io.storage import Location

_SPLITS = ("train", "train", "train", "validation", "test")


def convert(source: Location) -> Converted:
    rows = []
    for number, (_, row) in enumerate(stream_objects(source / "dev_rand_split.jsonl")):
        split = _SPLITS[number % len(_SPLITS)]
        options = {choice["label"]: choice["text"] for choice in row["question"]["choices"]}
        answer = "" if split == "train" else options[row["answerKey"]]
        rows.append(
            QuestionRow(row["id"], row["question"]["stem"], list(dict.fromkeys(options.values())), answer, split)
        )
    return Converted({}, {"questions.jsonl": rows})
