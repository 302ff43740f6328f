import logging

import pytest

from loco_ray.progress import logger
from tests.released.conftest import stored  # noqa: F401


@pytest.fixture(autouse=True)
def notices_on_standard_error(monkeypatch, caplog):
    """In place of the command line's handler, logging as a program that imports loco-ray has it."""
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    caplog.set_level(logging.INFO, "loco_ray")


@pytest.fixture(autouse=True)
def nothing_on_standard_output(capfd):
    yield
    assert capfd.readouterr().out == ""
