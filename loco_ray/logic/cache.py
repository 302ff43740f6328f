"""Compiled circuits, stored under the hash of their shape."""

import io
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

import numpy as np

from loco_ray.io.files import atomic, hash_json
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
        """Compile only those that are not stored whole already."""
        stored = {shape: self._load(shape) for shape in dict.fromkeys(shapes)}
        compiled = Compiled({shape: circuit for shape, circuit in stored.items() if circuit})
        compiled.reused = len(compiled.circuits)
        if missing := [shape for shape, circuit in stored.items() if not circuit]:
            for shape, result in self.compile_many(missing, self.limits):
                if isinstance(result, Failure):
                    compiled.failures[shape] = result
                else:
                    compiled.circuits[shape] = result
                    with atomic(self._path(shape)) as draft, draft.open("wb") as file:
                        np.savez(file, **asdict(result))
        return compiled

    def _path(self, shape: str) -> Location:
        return self.folder / "circuits" / f"{hash_json([FORMAT_VERSION, shape])}.npz"

    def _load(self, shape: str) -> Circuit | None:
        try:
            with np.load(io.BytesIO(self._path(shape).read_bytes())) as arrays:
                return Circuit(int(arrays["variables"]), int(arrays["root"]), arrays["offsets"], arrays["elements"])
        except Exception:  # Absent, or damaged: zipfile and NumPy have many ways of saying so.
            return None
