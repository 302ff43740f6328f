"""Grounds and packs with Ray Data, and compiles the shapes that the packs use."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import ray

from loco_ray.config.sections import Config
from loco_ray.errors import InputError
from loco_ray.io.files import write_json
from loco_ray.io.storage import Location, location, remove
from loco_ray.logic.cache import CircuitCache, Compiled
from loco_ray.packs.constraints import COMPONENT, OBJECTIVES
from loco_ray.packs.packfile import FORMAT_VERSION
from loco_ray.packs.shards import Summary, ground_shard, write_packs
from loco_ray.pipeline.job import RuleData
from loco_ray.progress import Bar, say, warn
from loco_ray.records import Pack, share_propositions
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runtime.resources import wait_for_a_processor

MANIFEST = "manifest.json"
SPLITS = ("train", "validation")
_GROUND_RULES_PER_SHARD = 20_000


def prepare(
    config: Config,
    rules: RuleData | None,
    pairs: dict[str, list[Pack]],
    notes: dict[str, Any],
    circuits: CircuitCache,
    folder: Location,
) -> None:
    """Write each split's packs, the rules' and the given pairs', and a manifest of their files, shapes and counts."""
    too_hard: set[str] = set()
    remove(folder)
    try:
        while True:
            shards = [
                (split, write_packs(packs, folder / f"{split}-pairs.parquet"))
                for split, packs in pairs.items()
                if packs
            ]
            if rules and OBJECTIVES.keys() & config.objectives.keys():
                shards += _ground(config, rules, too_hard, folder)
            manifest: dict[str, Any] = _manifest(shards) | {"notes": notes}
            compiled = circuits.fetch(manifest["shapes"])
            _require_usable(compiled, manifest["shapes"], rules.rule_base.source if rules else "the problems")
            if not compiled.failures:
                break
            too_hard.update(compiled.failures)  # Pack again, with these components taken apart.
    except InputError:
        remove(folder)
        raise
    write_json(folder / MANIFEST, manifest)  # Last, since it marks the packs as whole.
    if apart := manifest["taken_apart"]:
        others = f" and {len(apart) - 1} more" if apart[1:] else ""
        warn(
            f"training takes the rules connected to {apart[0]!r}{others} one at a time: together they pass the "
            "compiler's limits or packing.largest_component."
        )
    counts = ", ".join(f"{count:,} {name}" for name, count in manifest["totals"]["train"].items())
    say(f"Prepared {counts}; {len(manifest['shapes'])} shapes, {compiled.reused} of them cached.")


def shard_dataset(rows: list[dict[str, Any]]) -> "ray.data.Dataset":
    """A block for each row, so that each is a task of its own."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.raise_original_map_exception = True  # So that a failed job ends with the cause.
    return ray.data.from_items(rows, override_num_blocks=len(rows))


def _ground(
    config: Config, rules: RuleData, too_hard: Collection[str], folder: Location
) -> Iterator[tuple[str, Summary]]:
    size = max(1, _GROUND_RULES_PER_SHARD // max(1, len(rules.rule_base.rules)))
    shards = []
    for split in SPLITS:
        subjects = sorted(share_propositions(getattr(rules.splits, split)).items())
        for start in range(0, len(subjects), size):
            path = folder / f"{split}-{start // size:05}.parquet"
            shards.append({"split": split, "path": str(path), "facts": json.dumps(subjects[start : start + size])})
    wait_for_a_processor(config.resources)
    with Bar("Grounding", len(shards), "shards") as bar:
        for row in shard_dataset(shards).map(partial(_shard_task, config, rules.rule_base, too_hard)).iter_rows():
            yield row["split"], Summary(*json.loads(row["summary"]))
            bar.advance()


def _shard_task(
    config: Config, rule_base: RuleBase, too_hard: Collection[str], shard: dict[str, str]
) -> dict[str, str]:
    summary = ground_shard(config, rule_base, too_hard, dict(json.loads(shard["facts"])), location(shard["path"]))
    return {"split": shard["split"], "summary": json.dumps(summary)}


def _manifest(shards: list[tuple[str, Summary]]) -> dict[str, Any]:
    totals: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
    shapes: dict[str, str] = {}
    for split, summary in shards:
        totals[split].update(summary.totals)
        for shape, origin in summary.shapes.items():
            # A lone rule's name wins over a component's: that shape cannot be taken apart.
            shapes[shape] = min(origin, shapes.get(shape, origin), key=lambda name: (name.startswith(COMPONENT), name))
    if not totals["train"]["packs"]:
        raise InputError(
            "there is nothing to train on: no objective applies to the training data. Try packing.ground=all."
        )
    return {
        "format_version": FORMAT_VERSION,
        "files": {split: sorted(summary.file for own, summary in shards if own == split) for split in SPLITS},
        "totals": {split: dict(counts) for split, counts in totals.items()},
        "shapes": dict(sorted(shapes.items())),
        "taken_apart": sorted({name for _, summary in shards for name in summary.taken_apart}),
    }


def _require_usable(compiled: Compiled, origins: dict[str, str], source: str) -> None:
    for shape, failure in compiled.failures.items():
        if not origins[shape].startswith(COMPONENT):
            raise InputError(
                f"{source}: cannot compile the rule {origins[shape]!r}: {failure.cause}. "
                "Split it into smaller rules, or raise compiler.seconds or compiler.memory_mb."
            )
    for shape, circuit in compiled.circuits.items():
        if circuit.root < 0:
            raise InputError(f"{source}: the rule {origins[shape]!r} can never hold with these facts.")
