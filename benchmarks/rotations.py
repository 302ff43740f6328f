"""Prints the CPU seconds that all rotations of some questions take: sharing their openings, and as separate prompts.

python -m benchmarks.rotations FILE [COUNT]
"""

import sys
import time
from pathlib import Path

from loco_ray.config.model import ModelConfig
from loco_ray.data.questions.reading import read_questions
from loco_ray.english.option_orders import rotations
from loco_ray.model.askings import Asking
from loco_ray.model.loading import load_scorer


def main(path: str, count: str = "20") -> None:
    scorer = load_scorer(ModelConfig())
    questions = [each for each in read_questions(Path(path)) if len(each.options) == 5][: int(count)]
    askings = [[Asking(each.wordings[0].text, "", order) for order in rotations(each.options)] for each in questions]
    encoded = list(map(scorer.encoder.encode_askings, askings))
    scorer.choose(encoded[0])
    seconds = {True: 0.0, False: 0.0}
    for own in encoded:  # A question at a time, so that only its own rotations share anything.
        for scorer.uses_tree in seconds:
            start = time.process_time()
            scorer.choose(own)
            seconds[scorer.uses_tree] += time.process_time() - start
    print(
        f"Shared: {seconds[True]:.1f} s. Separate: {seconds[False]:.1f} s. Ratio: {seconds[True] / seconds[False]:.2f}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
