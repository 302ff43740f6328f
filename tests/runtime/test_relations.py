"""A graph of pairs, grounded on Ray Data."""

from itertools import combinations

import pyarrow.parquet as pq
import pytest
import yaml

from loco_ray.cli import main
from loco_ray.io.tables import write_rows
from tests.jobs import run_here
from tests.relations.conftest import ORDER, wide


@pytest.mark.slow
def test_a_graphs_pieces_are_packed_as_in_one_process(cluster, tmp_path, tiny_llama):
    pairs = [(f"E{first}", f"E{second}", True) for first, second in combinations(range(120), 2) if second - first < 4]
    write_rows(tmp_path / "facts.csv", ["subject", "object", "better"], wide("better", *pairs))
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(ORDER))
    config = {
        "data": {"rules": "rules.yaml", "facts": "facts.csv"},
        "model": {"name": tiny_llama, "negations": False},
        "prompts": {"train": "true-false"},
    }
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(config))
    assert main(["prepare", str(tmp_path / "job.yaml"), f"output_dir={tmp_path / 'ray'}"]) == 0
    run_here(tmp_path / "job.yaml", f"output_dir={tmp_path / 'local'}", command="prepare")
    on_ray, local = (sorted((tmp_path / name).rglob("train-*.parquet")) for name in ("ray", "local"))
    assert len(on_ray) == 2
    assert list(map(pq.read_table, on_ray)) == list(map(pq.read_table, local))
