"""Installs the bundled wheels in a scratch folder, then runs the GPU tests and benchmarks. It needs no network.

With no GPU it is a rehearsal: the same steps on the processor, with a tiny model.
"""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.gpu.bundle import ROOT, WHEELS

_MOST_SECONDS = 470
TESTS = ["tests/model/test_devices.py", "tests/model/test_families.py", "tests/model/test_scorer.py"]
TESTS += ["tests/training/test_qlora.py", "tests/training/test_self_training_on_devices.py"]
_SIZES = ["8B", "1B"]  # The one that matters most is first, in case time runs out.


def main() -> int:
    deadline = time.monotonic() + _MOST_SECONDS
    if not (wheels := sorted(map(str, WHEELS.glob("*.whl")))):
        sys.exit(f"{WHEELS} holds no wheels. `make gpu-bundle` gathers them, on a machine with a network.")
    import torch

    on_gpu = torch.cuda.is_available()
    chosen = ["-m", "gpu"] if on_gpu else ["-k", "qlora or bfloat16 or self_training"]
    with tempfile.TemporaryDirectory() as site:
        steps = {
            "install": [
                "pip",
                "install",
                "--quiet",
                "--no-index",
                "--no-deps",
                "--no-compile",
                "--target",
                site,
                *wheels,
            ],
            "tests": ["pytest", "--quiet", "-p", "no:cacheprovider", *chosen, *TESTS],
            **{size: ["benchmarks.gpu.full_size", size] for size in (_SIZES if on_gpu else ["tiny"])},
        }
        environment = os.environ | {
            "PYTHONPATH": f"{ROOT}{os.pathsep}{site}",
            "PYTHONUNBUFFERED": "1",
            "HF_HUB_OFFLINE": "1",
        }
        failed = []
        for name, step in steps.items():
            try:
                left = max(0, deadline - time.monotonic())
                subprocess.run([sys.executable, "-m", *step], cwd=ROOT, env=environment, check=True, timeout=left)
            except subprocess.SubprocessError as error:
                failed.append(f"{name} ({'out of time' if isinstance(error, subprocess.TimeoutExpired) else 'failed'})")
    print(f"Not passed: {', '.join(failed)}" if failed else f"All passed, on {'a GPU' if on_gpu else 'the processor'}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
