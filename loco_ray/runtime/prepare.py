"""Grounds and packs with Ray Data, and compiles the shapes that the packs use."""

import json
from collections import Counter
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import ray

from loco_ray.config import Config
from loco_ray.corpus.grounding import COMPONENT
from loco_ray.corpus.packfile import FORMAT_VERSION
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.corpus.shards import write_shard
from loco_ray.errors import InputError
from loco_ray.files import atomic, write_json
from loco_ray.logic.cache import CircuitCache
from loco_ray.progress import Bar, say, warn
from loco_ray.records import Facts, share_propositions

MANIFEST = "manifest.json"
_GROUND_RULES_PER_SHARD = 20_000
_TOTALS = ("packs", "constraints", "statements")


def prepare(
    config: Config, rule_base: RuleBase, splits: dict[str, Facts], circuits: CircuitCache, folder: Path
) -> None:
    """Write each split's packs as Parquet, and a manifest of their files, shapes and counts."""
    too_hard: set[str] = set()
    while True:
        with atomic(folder) as draft:
            manifest = _pack(config, rule_base, splits, too_hard, draft)
            origins = manifest["shapes"]
            compiled = circuits.fetch(origins)
            for shape, failure in compiled.failures.items():
                if not origins[shape].startswith(COMPONENT):
                    raise InputError(
                        f"{rule_base.source}: cannot compile the rule {origins[shape]!r}: {failure.cause}. "
                        "Split it into smaller rules, or raise compiler.seconds or compiler.memory_mb."
                    )
            for shape, circuit in compiled.circuits.items():
                if circuit.root < 0:
                    raise InputError(
                        f"{rule_base.source}: the rule {origins[shape]!r} can never hold with these facts."
                    )
            if not compiled.failures:
                write_json(draft / MANIFEST, manifest)
                break
            too_hard.update(compiled.failures)  # Pack again, with these components taken apart.
    if apart := manifest["taken_apart"]:
        warn(
            f"training takes the rules connected to {apart[0]!r}{f' and {len(apart) - 1} more' if apart[1:] else ''} one at a "
            "time: together they pass the compiler's limits or packing.largest_component."
        )
    counts = ", ".join(f"{manifest['train'][name]:,} {name}" for name in _TOTALS)
    say(f"Prepared {counts}; {len(origins)} shapes, {compiled.reused} of them cached.")


def shard_dataset(rows: list[dict[str, Any]]) -> "ray.data.Dataset":
    """A block for each row, so that each is a task of its own."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    return ray.data.from_items(rows, override_num_blocks=len(rows))


def _pack(
    config: Config, rule_base: RuleBase, splits: dict[str, Facts], too_hard: Collection[str], folder: Path
) -> dict[str, Any]:
    folder.mkdir()
    size = max(1, _GROUND_RULES_PER_SHARD // max(1, len(rule_base.rules)))
    shards = []
    for split, facts in splits.items():
        subjects = sorted(share_propositions(facts).items())
        shards += [
            {
                "split": split,
                "file": f"{split}-{start // size:05}.parquet",
                "facts": json.dumps(subjects[start : start + size]),
            }
            for start in range(0, len(subjects), size)
        ]
    totals: dict[str, Counter[str]] = {split: Counter() for split in splits}
    shapes: dict[str, str] = {}
    apart: set[str] = set()
    work = partial(_shard_task, config, rule_base, too_hard, folder)
    with Bar("Grounding", len(shards), "shards") as bar:
        for row in shard_dataset(shards).map(work).iter_rows():
            summary = json.loads(row["summary"])
            totals[row["split"]].update({name: summary[name] for name in _TOTALS})
            for shape, origin in summary["shapes"].items():
                # A lone rule's name wins over a component's: that shape cannot be taken apart.
                shapes[shape] = min(origin, shapes.get(shape, origin), key=lambda o: (o.startswith(COMPONENT), o))
            apart.update(summary["taken_apart"])
            bar.advance()
    if not totals["train"]["packs"]:
        raise InputError("there is nothing to train on: no rule mentions a training fact. Try packing.ground=all.")
    files = {split: [shard["file"] for shard in shards if shard["split"] == split] for split in splits}
    return {
        "format_version": FORMAT_VERSION,
        **{split: {"files": files[split], **totals[split]} for split in splits},
        "shapes": dict(sorted(shapes.items())),
        "taken_apart": sorted(apart),
    }


def _shard_task(
    config: Config, rule_base: RuleBase, too_hard: Collection[str], folder: Path, shard: dict[str, str]
) -> dict[str, str]:
    summary = write_shard(config, rule_base, too_hard, dict(json.loads(shard["facts"])), folder / shard["file"])
    return {"split": shard["split"], "summary": json.dumps(summary)}
