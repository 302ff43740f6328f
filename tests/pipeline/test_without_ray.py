import ast
import json
import subprocess
import sys

import pytest

from tests.conftest import ROOT

RUNTIME = sorted(path for path in (ROOT / "loco_ray" / "runtime").glob("*.py") if path.stem != "__init__")

PROGRAM = """
import sys

sys.modules["mlflow"] = None
from loco_ray.cli import main

code = main(["run", sys.argv[1], "backend=local", "--json"])
assert "ray" not in sys.modules and "bitsandbytes" not in sys.modules

from importlib.util import find_spec
from peft.import_utils import is_bnb_available

assert is_bnb_available() == bool(find_spec("bitsandbytes")), "a later 4-bit model would get the wrong adapter"
sys.exit(code)
"""


def test_a_local_job_imports_neither_ray_nor_bitsandbytes_and_needs_no_mlflow(job_file):
    done = subprocess.run([sys.executable, "-c", PROGRAM, job_file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert (list(results["stages"]), results["mlflow_run_id"]) == (["base", "tuned", "corrected"], None)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def imports_ray(path):
    return any(name.partition(".")[0] == "ray" for name in imports_of(path))


@pytest.mark.parametrize("path", RUNTIME, ids=lambda path: path.name)
def test_every_file_in_runtime_needs_ray(path):
    if path.name in ("backend.py", "preload.py"):  # They call the others, and have no call of their own to make.
        assert any(imports_ray(other) and f"loco_ray.runtime.{other.stem}" in imports_of(path) for other in RUNTIME)
    else:
        assert imports_ray(path)
