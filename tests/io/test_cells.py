"""Cells that spell a list."""

import numpy as np
import pytest

from loco_ray.io.cells import unpacked
from loco_ray.io.tables import write_rows
from loco_ray.rules.formats.rules import read_rules

NAMES = ["wet", "a bird's", "men's wear", 'a 12" gull', "say ' ' twice", "both ' and \"", "back\\", *"abcdefghijklmn"]


@pytest.mark.parametrize("printed", [str(np.array(NAMES)), str(np.array(NAMES, object)), str(NAMES)])
def test_a_printed_list_comes_back_whatever_its_quotes(printed):
    assert unpacked(printed) == NAMES


def test_parents_as_numpy_prints_them(tmp_path):
    tops = ["toys", "men's wear"]
    rows = [*({"name": name} for name in tops), {"name": "cape", "parent": str(np.array(tops))}]
    write_rows(tmp_path / "t.csv", ["name", "parent"], rows)
    assert read_rules(tmp_path / "t.csv").classes["cape"].parents == tops
