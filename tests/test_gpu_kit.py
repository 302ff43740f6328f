"""The GPU kit runs where only the usual libraries and its own wheels are installed."""

import subprocess
import sys
from pathlib import Path

from benchmarks.gpu.__main__ import TESTS

ABSENT = "defusedxml fastapi mlflow obonet openai openpyxl pooch ray rdflib spacy sqlalchemy"


def test_the_kit_imports_nothing_that_a_gpu_machine_lacks():
    modules = ["tests.conftest", "benchmarks.gpu.full_size", *(name[:-3].replace("/", ".") for name in TESTS)]
    code = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()})); import {', '.join(modules)}"
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
