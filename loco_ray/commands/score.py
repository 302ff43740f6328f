"""`score`."""

import json
import sys
from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_dtype, add_model_arguments
from loco_ray.errors import InputError, located
from loco_ray.io.storage import location

_CHUNK = 1024


def register(commands: Any) -> None:
    parser = add_command(commands, "score", "Print the probability that a model calls each statement true.", run)
    parser.add_argument("file", type=location, help="a statement on each line; - for standard input")
    add_model_arguments(parser)
    add_dtype(parser)


def run(options: Namespace) -> int:
    from loco_ray.model.devices import within_memory

    with within_memory():
        return _score(options)


def _score(options: Namespace) -> int:
    from loco_ray.io.text import read_saved_text
    from loco_ray.model.adapters import spec_for
    from loco_ray.model.agreement import FEWER_BITS, comparable, compared, in_words
    from loco_ray.model.engines import StatementEngine, warn_of_low_label_mass
    from loco_ray.model.hub import resolve_model
    from loco_ray.progress import Bar, say

    text = sys.stdin.read() if str(options.file) == "-" else read_saved_text(options.file)
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    spec = spec_for(options.model, options.adapter, options.prompt).in_dtype(options.dtype)
    resolve_model(spec.model)
    engine, questions = comparable(StatementEngine, spec), []
    for number, statement in lines.items():
        try:
            questions += engine.encode([statement])
        except InputError as error:
            raise located(options.file, number, str(error)) from None
    statements, mass = list(lines.values()), 0.0
    with Bar("Scoring", len(statements), "statements") as bar:
        for start in range(0, len(statements), _CHUNK):
            scores = engine.compute(questions[start : start + _CHUNK])
            for statement, (p, label_mass) in zip(statements[start : start + _CHUNK], scores, strict=True):
                print(json.dumps({"text": statement, "p": p}))
                mass += label_mass / len(statements)
            bar.advance(len(scores))
    if statements:
        warn_of_low_label_mass("the model", mass)
    if statements and spec.model.dtype in FEWER_BITS:
        say(in_words(spec.model.dtype, compared(engine, statements)))
    return 0
