"""Compiled circuits, and the limits at which others failed, stored under the hash of their shape."""

import io
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import numpy as np

from loco_ray.io.files import atomic, hash_json, write_json
from loco_ray.io.storage import Location
from loco_ray.logic.compiler import Failure, compile_here
from loco_ray.records import Circuit, Limits

FORMAT_VERSION = 1

CompileMany = Callable[[list[str], Limits], Iterable[tuple[str, Circuit | Failure]]]


@dataclass
class Compiled:
    circuits: dict[str, Circuit] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    reused: int = 0


@dataclass(frozen=True)
class CircuitCache:
    folder: Location
    limits: Limits = field(default_factory=Limits)
    compile_many: CompileMany = compile_here

    def fetch(self, shapes: Iterable[str]) -> Compiled:
        """Compile only those that are not stored whole already, nor known to pass these limits."""
        compiled = Compiled()
        missing = []
        for shape in dict.fromkeys(shapes):
            if circuit := self._load(shape):
                compiled.circuits[shape] = circuit
                compiled.reused += 1
            elif failure := self._earlier_failure(shape):
                compiled.failures[shape] = failure
            else:
                missing.append(shape)
        for shape, result in self.compile_many(missing, self.limits) if missing else ():
            if isinstance(result, Failure):
                compiled.failures[shape] = result
                if result.is_at_limit:
                    write_json(self._path(shape, "failed.json"), {"cause": result.cause, **self.limits._asdict()})
            else:
                compiled.circuits[shape] = result
                with atomic(self._path(shape)) as draft, draft.open("wb") as file:
                    np.savez(file, **asdict(result))
        return compiled

    def _path(self, shape: str, suffix: str = "npz") -> Location:
        return self.folder / "circuits" / f"{hash_json([FORMAT_VERSION, shape])}.{suffix}"

    def _earlier_failure(self, shape: str) -> Failure | None:
        with suppress(OSError, ValueError, KeyError, TypeError):  # Absent, or damaged.
            record = json.loads(self._path(shape, "failed.json").read_bytes())
            if self.limits.seconds <= record["seconds"] and self.limits.memory_mb <= record["memory_mb"]:
                return Failure(f"{record['cause']} earlier, and only a higher limit tries it again", is_at_limit=True)
        return None

    def _load(self, shape: str) -> Circuit | None:
        try:
            with np.load(io.BytesIO(self._path(shape).read_bytes())) as arrays:
                return Circuit(int(arrays["variables"]), int(arrays["root"]), arrays["offsets"], arrays["elements"])
        except Exception:  # Absent, or damaged: zipfile and NumPy have many ways of saying so.
            return None
