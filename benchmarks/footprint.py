"""The time and memory that a whole command takes."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_SAMPLE_SECONDS = 1.0


def run_command(arguments: list[str]) -> dict[str, int]:
    """Memory is sampled resident size: the command's own, and summed with Ray's, counting shared pages each time."""
    start, own_peak, whole_peak = time.monotonic(), 0, 0
    here = os.environ | {"RAY_ADDRESS": "local"}
    command = psutil.Popen([sys.executable, "-m", "loco_ray", *arguments], stdout=sys.stderr, env=here)
    while command.poll() is None:
        with suppress(psutil.Error):
            resident = [process.memory_info().rss for process in (command, *command.children(recursive=True))]
            own_peak, whole_peak = max(own_peak, resident[0]), max(whole_peak, sum(resident))
        time.sleep(_SAMPLE_SECONDS)
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, f"loco-ray {arguments[0]}")
    seconds = round(time.monotonic() - start)
    return {"seconds": seconds, "command_peak_mb": own_peak >> 20, "with_ray_peak_mb": whole_peak >> 20}
