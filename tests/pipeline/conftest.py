import pytest

from tests.conftest import write_project
from tests.jobs import run_here
from tests.table import TINY_MODEL, TableBackend


@pytest.fixture
def job_file(tmp_path):
    return write_project(tmp_path, TINY_MODEL)


@pytest.fixture
def job(job_file):
    """Runs a command with models that answer from a table, and gives its results and the backend that it used."""

    def run(command, *overrides):
        backend = TableBackend()
        return run_here(job_file, *overrides, command=command, backend=backend), backend

    return run
