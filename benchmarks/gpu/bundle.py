"""Downloads the wheels that a machine with the usual libraries still lacks. docs/development.md lists those."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
WHEELS = ROOT / "gpu-bundle"
_WITH_DEPENDENCIES = ["pydantic"]
_ALONE = ["peft", "klaycircuits", "pysdd", "python-sat", "bitsandbytes", "lemminflect", "threadpoolctl"]
_PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 36))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python-version", default="3.12", help="that of the GPU machine")
    target = ["--python-version", parser.parse_args().python_version, "--only-binary", ":all:"]
    target += [f"--platform={name}" for name in _PLATFORMS]
    shutil.rmtree(WHEELS, ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    download = [*pip, "download", *target, "--constraint", str(ROOT / "constraints.txt"), "--dest", str(WHEELS)]
    subprocess.run([*download, *_WITH_DEPENDENCIES], check=True)
    subprocess.run([*download, "--no-deps", *_ALONE], check=True)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", str(WHEELS), str(ROOT)], check=True)
    print(f"{WHEELS}: {sum(path.stat().st_size for path in WHEELS.iterdir()) / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
