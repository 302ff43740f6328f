"""The first stage: every track's packs, their compiled shapes, and a manifest of both."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from loco_ray.errors import InputError
from loco_ray.io.files import write_json
from loco_ray.io.storage import Location, remove
from loco_ray.logic.cache import CircuitCache, Compiled
from loco_ray.progress import say, warn
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.track import Track
from loco_ray.training.packs.constraints import COMPONENT
from loco_ray.training.packs.packfile import FORMAT_VERSION
from loco_ray.training.packs.shards import Summary

MANIFEST = "manifest.json"


def prepare(tracks: Sequence[Track], circuits: CircuitCache, folder: Location, source: str) -> None:
    """Writes the packs and their manifest, and compiles their shapes. `source` names the rules in messages."""
    too_hard: set[str] = set()
    remove(folder)
    try:
        while True:
            manifest = _manifest([summary for track in tracks for summary in track.packs(folder, too_hard)])
            compiled = circuits.fetch(manifest["shapes"])
            _require_usable(compiled, manifest["shapes"], source)
            if not compiled.failures:
                break
            too_hard.update(compiled.failures)  # Pack again, with these components taken apart.
    except InputError:
        remove(folder)
        raise
    for track in tracks:
        manifest["notes"] |= track.pack_notes()
    write_json(folder / MANIFEST, manifest)  # Last, since it marks the packs as whole.
    if apart := manifest["taken_apart"]:
        others = f" and {len(apart) - 1} more" if apart[1:] else ""
        warn(
            f"training takes the rules connected to {apart[0]!r}{others} one at a time: together they pass the "
            "compiler's limits or packing.largest_component."
        )
    counts = ", ".join(f"{count:,} {name}" for name, count in manifest["totals"]["train"].items())
    say(f"Prepared {counts}; {len(manifest['shapes'])} shapes, {compiled.reused} of them cached.")


def _manifest(summaries: list[Summary]) -> dict[str, Any]:
    files: dict[str, list[str]] = {split: [] for split in TRAINING_SPLITS}
    totals: dict[str, Counter[str]] = {split: Counter() for split in TRAINING_SPLITS}
    shapes: dict[str, str] = {}
    taken_apart: set[str] = set()
    for summary in sorted(summaries, key=lambda summary: summary.file):
        files[summary.split].append(summary.file)
        totals[summary.split].update(summary.totals)
        taken_apart.update(summary.taken_apart)
        for shape, origin in summary.shapes.items():
            # A lone rule's name wins over a component's: that shape cannot be taken apart.
            shapes[shape] = min(origin, shapes.get(shape, origin), key=lambda name: (name.startswith(COMPONENT), name))
    if not totals["train"]["packs"]:
        raise InputError(
            "there is nothing to train on: no objective applies to the training data. Try packing.ground=all."
        )
    return {
        "format_version": FORMAT_VERSION,
        "files": files,
        "totals": totals,
        "shapes": dict(sorted(shapes.items())),
        "taken_apart": sorted(taken_apart),
        "notes": {},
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
