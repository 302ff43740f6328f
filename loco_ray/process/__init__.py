"""Settings for a process that is ours: a command, or one of its workers. A program that imports us keeps its own."""

import atexit
import gc
import os

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_SPINS = "3000"
_LOG2_OF_SPINNING_CYCLES = "16"


def tune_this_process() -> None:
    """Call it before NumPy, Arrow and torch are imported."""
    # Imports and tables make millions of lasting objects, and each collection walks through them all.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, 20, 20)
    atexit.register(gc.freeze)
    # A thread that spins while it waits for another keeps that one from a core that a third program shares.
    os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _LOG2_OF_SPINNING_CYCLES)
    # What Arrow's own allocator frees is of no use to NumPy, which does the rest of the work on a table.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
