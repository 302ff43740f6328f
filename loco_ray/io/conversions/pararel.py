"""ParaRel: facts as questions with a blank and five options. The splits share neither subjects nor wordings."""

import random
import re
from collections import Counter

from loco_ray.io.conversions.converted import Converted, QuestionRow
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_rows

_RELATIONS = ("P19", "P27", "P36", "P176", "P495")  # Those with enough wordings that end in the object.
_FACTS = {"train": 200, "validation": 60, "test": 100}
"""For each relation."""
_WORDINGS, _WRONG_OPTIONS = 4, 4


def convert(source: Location) -> Converted:
    rows: list[QuestionRow] = []
    used: set[str] = set()
    for relation in _RELATIONS:
        draw = random.Random(relation)
        patterns = [row["pattern"] for _, row in read_rows(source / "patterns" / f"{relation}.jsonl")]
        patterns = [re.sub(r"\[Y\]\W*$", "___.", each) for each in patterns if re.search(r"\[Y\]\W*$", each)]
        draw.shuffle(patterns)
        trained, held_out = patterns[::2][:_WORDINGS], patterns[1::2][:_WORDINGS]
        facts = [(row["sub_label"], row["obj_label"]) for _, row in read_rows(source / "facts" / f"{relation}.jsonl")]
        objects, counts = sorted({answer for _, answer in facts}), Counter(subject for subject, _ in facts)
        facts = [fact for fact in draw.sample(facts, len(facts)) if counts[fact[0]] == 1 and fact[0] not in used]
        splits = [split for split, size in _FACTS.items() for _ in range(size)]
        for number, (split, (subject, answer)) in enumerate(zip(splits, facts, strict=False), 1):
            used.add(subject)
            options = [answer, *draw.sample([each for each in objects if each != answer], _WRONG_OPTIONS)]
            draw.shuffle(options)
            for pattern in trained if split == "train" else held_out:
                rows.append(
                    QuestionRow(f"{relation}-{number}", pattern.replace("[X]", subject), options, answer, split)
                )
    unlabelled = [row._replace(answer="") if row.split == "train" else row for row in rows]
    return Converted({}, {"labelled.jsonl": rows, "questions.jsonl": unlabelled})
