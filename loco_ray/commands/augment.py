"""`augment`."""

import json
import shutil
import sys
import tempfile
from argparse import BooleanOptionalAction, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from loco_ray.commands.common import add_command, output_location, require_apart
from loco_ray.errors import located
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location, download, location

# With fewer distinct sentences, one process is done before Ray and its actors have started.
_SMALL = 10_000


def register(commands: Any) -> None:
    parser = add_command(commands, "augment", "Rewrite sentences or problems into others that mean the same.", run)
    parser.add_argument("file", type=location, help="a text file of sentences, or a problem set; - for standard input")
    parser.add_argument("--rules", nargs="+", metavar="RULE", help="the rewrite rules to use (default: all six)")
    parser.add_argument(
        "--converses", type=location, metavar="FILE", help="YAML: a phrase and its converse on each line"
    )
    parser.add_argument(
        "--out", type=output_location, metavar="FILE", help="where to write JSON Lines (default: standard output)"
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses which sentence of a problem is rewritten")
    parser.add_argument(
        "--ray", action=BooleanOptionalAction, help=f"use Ray Data (default: above {_SMALL:,} distinct sentences)"
    )


def run(options: Namespace) -> int:
    from loco_ray.api.backends import make_backend
    from loco_ray.data.questions.augmentation import Augmentation, read_converses
    from loco_ray.english.symmetry import RULES, require_rules
    from loco_ray.progress import Bar, say
    from loco_ray.runs.tools import stream_rewrites

    rules = [rule for word in options.rules or RULES for rule in word.split(",") if rule]
    require_rules(rules)
    require_apart([options.out], [options.file, options.converses])
    converses = read_converses(options.converses) if options.converses else None
    counts: Counter[str | None] = Counter()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loco-ray-augment-")))
        work = stack.enter_context(closing(Augmentation(_readable_twice(options.file, scratch))))
        out = stack.enter_context(_output(options.out))
        # Ray is gone, and standard output is ours again, before the first record is written.
        uses_ray = work.distinct > _SMALL if options.ray is None else options.ray
        backend = make_backend("ray" if uses_ray else "local")
        with backend.session(scratch / "ray.log"), Bar("Rewriting", work.distinct, "distinct sentences") as bar:
            for shard in stream_rewrites(backend, work.sentences(), rules, converses):
                work.keep(shard)
                bar.advance(len(shard))
        for records in work.records(rules, options.seed):
            counts.update(record["rule"] for record in records)
            out.writelines(json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records)
        out.flush()
    say(f"{counts.total():,} pairs from {work.items:,} {work.unit}:")
    for rule in (rule for rule in RULES if rule in rules):
        say(f"  {rule:<22}{counts[rule]:>10,}")
    return 0


def _readable_twice(path: Location, scratch: Path) -> Path:
    if not isinstance(path, Path):
        download(path, scratch / path.name)
        return scratch / path.name
    if str(path) != "-" and not path.is_fifo():
        return path
    copy = scratch / ("stdin" if str(path) == "-" else path.name)
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        shutil.copyfileobj(source, stack.enter_context(copy.open("wb")))
    return copy


@contextmanager
def _output(path: Location | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
        return
    with atomic(path) as draft:
        try:
            file = draft.open("wb")
        except OSError as error:
            raise located(path, None, f"cannot be written: {error.strerror}.") from None
        with file:
            yield file
