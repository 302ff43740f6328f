"""Runs Python in a process with little memory."""

import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT

needs_a_cap = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
DEFAULT_CAP = 2**31


def run_capped(code, *arguments, cap=DEFAULT_CAP):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({cap}, {cap}))"
    command = [sys.executable, "-c", f"{limit}\n{code}", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
