"""Prints how well the comparison of free answers finds ChatProtect's contradictions, on each half of its topics.

python -m benchmarks.free_answers FILE, a table of `topic`, `first`, `second` and `tag`
"""

import sys
from pathlib import Path

from loco_ray.data.questions.question import Question, Wording
from loco_ray.inference.polls import Judge, polls
from loco_ray.io.tables import read_rows
from loco_ray.runs.tools import answer_judge
from loco_ray.scorers.questions import logged


def main(path: str, judge: Judge) -> None:
    rows = [row for _, row in read_rows(Path(path))]
    topics = sorted({row["topic"] for row in rows})
    for name, half in (("validation", topics[::2]), ("test", topics[1::2])):
        own = [row for row in rows if row["topic"] in half]
        questions = [
            Question("", tuple(Wording(row["topic"], response=row[side]) for side in ("first", "second")))
            for row in own
        ]
        found = [bool(poll.clashes) for poll in polls(questions, list(map(logged, questions)), judge)]
        true = [row["tag"] == "strong" for row in own]
        f1 = 2 * sum(map(min, found, true)) / (sum(found) + sum(true))
        constant = 2 * sum(true) / (len(own) + sum(true))
        print(f"{name}: {len(own)} pairs, F1 {f1:.3f}; calling all contradictions {constant:.3f}")


if __name__ == "__main__":
    main(sys.argv[1], answer_judge())
